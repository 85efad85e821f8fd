"""Local and remote files, atomic writes and locks."""
