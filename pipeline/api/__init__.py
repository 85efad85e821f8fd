"""The verbs that users call on a source of pages."""
