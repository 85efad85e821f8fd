"""Running a page's scripts in a Chromium that has no network."""
