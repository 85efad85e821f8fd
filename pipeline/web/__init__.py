"""The local web page for building specs and running jobs."""
