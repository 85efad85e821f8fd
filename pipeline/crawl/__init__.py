"""Getting pages: `fetch` downloads them, `render` runs their scripts, and `capture` stores them."""
