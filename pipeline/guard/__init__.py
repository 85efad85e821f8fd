"""Child processes in which a page may hang, bloat or crash without harm."""
