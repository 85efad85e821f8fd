"""The passes over a block that take most time, in Numba. Only the process that compiles loads them.

Each gives exactly what the NumPy code that `logs.passes` names for it gives, which small runs and
machines without Numba use. A pass has a table with a column for each line: it reads the first rows
and fills the others.
"""
