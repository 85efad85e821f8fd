"""What to extract: the spec's model, and its YAML and dict forms."""
