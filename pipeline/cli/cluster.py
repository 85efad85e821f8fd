"""`pipeline cluster`."""

import dataclasses
import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from pipeline import display
from pipeline.cli import options as shared
from pipeline.display import argument


def configure(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, action: object, summary: str) -> ArgumentParser:
        command = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.add_argument("folder", type=Path, metavar="DIR", help="the cluster's folder")
        command.set_defaults(action=action)
        return command

    init = add("init", _init, "write the folder to copy to every machine")
    init.add_argument(
        "--host", required=True, help="the name or address of the scheduler's machine"
    )
    init.add_argument("--port", default="8786", help="the scheduler's port (default: %(default)s)")
    add("scheduler", _scheduler, "run the scheduler, on the machine named as host")
    worker = add("worker", _worker, "run this machine's workers")
    worker.add_argument("--workers", metavar="N", help="processes (default: one a core)")
    worker.add_argument(
        "--memory-limit", metavar="SIZE", help="for each process (default: an equal share)"
    )
    worker.add_argument(
        "--mount",
        action="append",
        default=[],
        metavar="THERE=HERE",
        help="a shared folder's path on the client and on this machine; repeat it for more",
    )
    shared.add_json(add("status", _status, "list the nodes"))


def main(options: Namespace) -> int:
    options.action(options)
    return 0


def _init(options: Namespace) -> None:
    from pipeline.cluster.config import create

    config = create(options.folder, options.host, options.port)
    folder = argument(config.folder)
    print(
        f"Wrote {config.folder}. Copy it to each machine and to no one else: "
        "its key lets the holder run code on every node.\n\n"
        f"On {config.host}:\n  pipeline cluster scheduler {folder}\n"
        f"On each machine:\n  pipeline cluster worker {folder}\n"
        f"Then, on any of them:\n  pipeline run SOURCE OUT --spec FILE --cluster {folder}"
    )


def _scheduler(options: Namespace) -> None:
    from pipeline.cluster import config, nodes

    nodes.run_scheduler(config.load(options.folder))


def _worker(options: Namespace) -> None:
    from pipeline.cluster import config, mounts, nodes
    from pipeline.spec.document import as_count

    settings = config.load(options.folder)
    own = config.option("--mount", mounts.parse, ";".join(options.mount))
    changes: dict[str, Any] = {"mounts": (*own, *mounts.declared(), *settings.mounts)}
    if options.workers:
        changes["workers"] = config.option("--workers", as_count, options.workers)
    if size := options.memory_limit:
        changes["memory_limit"] = config.option("--memory-limit", config.as_memory, size)
    nodes.run_workers(dataclasses.replace(settings, **changes))


def _status(options: Namespace) -> None:
    from pipeline.cluster.connect import remote_client
    from pipeline.cluster.status import as_shown, cluster_status

    with remote_client(options.folder) as client:
        nodes = cluster_status(client)
    if options.json:
        print(json.dumps({"nodes": nodes}))
    elif not nodes:
        folder = argument(options.folder)
        print(f"No worker has joined. On each machine: pipeline cluster worker {folder}")
    else:
        shown = list(map(as_shown, nodes))
        print(display.text_table(list(shown[0]), ([*node.values()] for node in shown)))
        for node in nodes:
            if node["problem"]:
                print(display.printable(f"! {node['node']} takes no work: {node['problem']}"))
