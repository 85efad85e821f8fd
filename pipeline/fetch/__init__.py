"""Making a source: downloading paginated listings, and running pages' scripts."""
