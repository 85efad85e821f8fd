"""A page becomes rows: parse, select, read the text, convert. Only this package parses HTML."""
