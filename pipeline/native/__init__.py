"""Code in Numba that is compiled once for a machine, in the background, and runs without Numba."""
