"""A page's JSON-LD and microdata, and paths into them."""
