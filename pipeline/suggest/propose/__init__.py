"""Step 2: selectors and regexes that read the value on the example page."""
