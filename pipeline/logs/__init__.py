"""Web server access logs: typed rows and counts, on the engine that pages use."""
