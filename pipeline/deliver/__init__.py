"""A dataset's rows, handed on to a database or a file."""
