"""All that guesses about a page. Presets and `suggest` use it, and exact reading never does."""
