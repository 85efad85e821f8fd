from databases import mongodb_server, mongodb_url, postgres_server, postgres_url

__all__ = ["mongodb_server", "mongodb_url", "postgres_server", "postgres_url"]
