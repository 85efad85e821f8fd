"""A cluster's folder: the one configuration that every node and client reads."""

import ipaddress
import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.cluster import tls
from pipeline.cluster.mounts import Names, checked
from pipeline.display import argument
from pipeline.errors import SpecError, UsageError
from pipeline.spec.document import as_count, as_size, as_text, as_texts, read_yaml
from pipeline.spec.keys import known_keys, within

FILE = "cluster.yaml"
DEFAULT_PORT = 8786
_TEMPLATE = r"""# The same file goes on every machine. Nodes read it when they start.

# The scheduler's machine, by a name or address that all the others can reach.
host: '{host}'
port: {port}

# The scheduler's dashboard. It answers on that machine's 127.0.0.1 only.
# dashboard_port: 8787

# Worker processes on each machine. The default is one a core.
# workers: 4

# Memory for each worker. The default is an equal share of the machine's.
# memory_limit: 2GB

# The scheduler connects to each worker. For a firewall, give a range with two ports a worker.
# The default is any free port.
# worker_ports: 8800-8899

# One folder under its names on different machines. A node uses the name that works there.
# mounts:
#   '\\PC\temp': /mnt/temp
#   'Z:\': [/mnt/archive, /Volumes/archive]
"""


@dataclass(frozen=True)
class Config:
    """What `cluster.yaml` says."""

    folder: Path
    host: str
    port: int = DEFAULT_PORT
    dashboard_port: int = 8787
    workers: int | None = None
    memory_limit: int | None = None
    worker_ports: range | None = None
    mounts: tuple[Names, ...] = ()

    @property
    def address(self) -> str:
        """Where the scheduler is."""
        return f"tls://{bracketed(self.host)}:{self.port}"


def bracketed(host: str) -> str:
    """A host as it is written before a port."""
    return f"[{host}]" if ":" in host else host


def create(folder: str | os.PathLike[str], host: str, port: int = DEFAULT_PORT) -> Config:
    """Write a new cluster's folder."""
    path = Path(folder).expanduser()
    config = Config(path, option("--host", as_host, host), option("--port", as_port, port))
    if any((path / name).exists() for name in (FILE, tls.KEY, tls.CERTIFICATE)):
        raise UsageError(
            f"{path} already holds a cluster, and a new key would lock out its nodes. "
            f"Edit {path / FILE}, or name a new folder."
        )
    tls.create(path)
    (path / FILE).write_text(_TEMPLATE.format(host=config.host, port=config.port), "utf-8")
    return config


def load(folder: str | os.PathLike[str]) -> Config:
    """The configuration in a cluster's folder."""
    path = Path(folder).expanduser().absolute()
    path = path.parent if path.name == FILE else path
    if not (path / FILE).is_file():
        raise UsageError(
            f"{path} has no {FILE}. Copy the cluster's folder here, or make one with: "
            f"pipeline cluster init {argument(folder)} --host HOST"
        )
    document, origin = read_yaml(path / FILE)
    settings: dict[str, Any] = {}
    with origin.locating():
        stated = known_keys(document, _READERS) if isinstance(document, dict) else {}
        for key in (key for key in stated if stated[key] != ""):
            with within(key):
                settings[key] = _READERS[key](stated[key])
        if "host" not in settings:
            raise SpecError("is missing. Name the scheduler's machine: host: NAME", ("host",))
    return Config(path, **settings)


def option(name: str, read: Callable[[Any], Any], value: object) -> Any:
    """A setting that is given on the command line."""
    try:
        return read(value)
    except SpecError as error:
        raise UsageError(f"{name} {error}") from None


def as_host(value: object) -> str:
    """A name or an IP address."""
    host = as_text(value).strip().strip("[]")
    try:
        is_good = not ipaddress.ip_address(host).is_unspecified
    except ValueError:
        is_good = bool(re.fullmatch(r"(?![\d.]+$)[\w-]+(\.[\w-]+)*\.?", host))
    if not is_good:
        raise SpecError(
            f'is "{host}". Give the name or address by which other machines reach the '
            "scheduler's, with no scheme or port, such as 192.168.1.10."
        )
    return host


def as_port(value: object) -> int:
    """A TCP port."""
    if (port := as_count(value)) > 65535:
        raise SpecError(f"must be a port, from 1 to 65535, not {port}.")
    return port


def as_memory(value: object) -> int:
    """Bytes of memory."""
    return as_size(value, 256 * 2**20, math.inf, "of at least 256MiB, such as 2GB")


def _as_ports(value: object) -> range:
    ports = [as_port(end) for end in re.split("[-:]", as_text(value))]
    if len(ports) != 2 or ports[0] >= ports[1]:
        raise SpecError(f"must be a range such as 8800-8899, not {value!r}.")
    return range(ports[0], ports[1] + 1)


def _as_mounts(value: object) -> tuple[Names, ...]:
    if not isinstance(value, dict):
        raise SpecError(r"must hold indented lines such as '\\PC\temp': /mnt/temp")
    return tuple(checked((name, *as_texts(others))) for name, others in value.items())


_READERS: dict[str, Callable[[object], Any]] = {
    "host": as_host,
    "port": as_port,
    "dashboard_port": as_port,
    "workers": as_count,
    "memory_limit": as_memory,
    "worker_ports": _as_ports,
    "mounts": _as_mounts,
}
