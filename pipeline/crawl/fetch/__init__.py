"""Downloading paginated listings: which URLs to ask for, and how to ask politely."""
