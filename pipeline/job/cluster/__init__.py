"""A job on a cluster of other machines. `job/cluster_runner.py` is the way in.

placement    which worker gets which batch, as workers come and go
client_side  sends the code, checks a worker, and runs a batch on it
messages     what the two sides say to each other
node_side    does the batch, in a guarded process on the worker's machine
relocation   finds the source under a node's own name for it
spot_check   shows that a node's files are the client's
"""
