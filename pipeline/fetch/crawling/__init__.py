"""From a job to pages: which URLs to ask for, and how to ask politely."""
