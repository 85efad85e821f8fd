"""DEST, the folder of WARC files that `fetch` and `render` write."""
