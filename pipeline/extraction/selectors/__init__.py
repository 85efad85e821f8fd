"""CSS and XPath, compiled once into queries that either parser can answer."""
