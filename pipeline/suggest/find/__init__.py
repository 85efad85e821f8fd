"""Step 1: where a value stands on a page, and what is written around it."""
