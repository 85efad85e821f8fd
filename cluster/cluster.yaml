# An example for three office machines. `pipeline cluster init` writes your own, with its key.

# The scheduler's machine, by a name or address that all the others can reach.
host: 192.168.1.10
port: 8786

# The dashboard answers on that machine's 127.0.0.1 only.
dashboard_port: 8787

# Three workers on each four-core machine leave a core for the person who sits at it.
workers: 3
memory_limit: 2GB

# Open these in each machine's firewall, for the scheduler. A worker takes two.
worker_ports: 8800-8819

# The mirror is on a Windows share, which Linux and macOS mount elsewhere.
# Single quotes keep the backslashes.
mounts:
  '\\PC\temp': [/mnt/temp, /Volumes/temp]
