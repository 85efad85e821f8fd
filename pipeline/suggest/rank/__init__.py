"""Step 3: which candidate reads the other pages best."""
