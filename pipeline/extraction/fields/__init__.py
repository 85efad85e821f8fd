"""A field's source gives text, which its other keys turn into a typed value."""
