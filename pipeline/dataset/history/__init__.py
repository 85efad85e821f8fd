"""Every version of each keyed row. docs/history.md describes it."""
