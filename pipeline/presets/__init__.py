"""The rules behind the built-in sets of fields."""
