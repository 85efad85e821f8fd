"""Downloading a site: which URLs to ask for, and how to ask politely."""
