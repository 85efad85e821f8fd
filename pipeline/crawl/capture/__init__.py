"""What `fetch` and `render` share: DEST, the folder of WARC files, and their report."""
