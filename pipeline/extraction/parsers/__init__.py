"""The two HTML5 parsers behind one interface, and the text of their trees."""
