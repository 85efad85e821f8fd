"""Writing a spec from the values that a user sees on one page."""
