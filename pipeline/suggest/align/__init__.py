"""Pages, or the items of a list, laid side by side: what they share is template, the rest data."""
