"""Dask clusters: starting a local one, and reaching one across the network."""
