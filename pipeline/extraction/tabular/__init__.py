"""Tables read by their headers, and labels with their values."""
