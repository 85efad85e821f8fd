"""A mirror on Samba: against a process pool, and on a cluster whose links are cut.

It needs Samba and root. `--cuts` also needs iproute2.
"""

import argparse
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlsplit

from harness import PIPELINE, print_race, scratch, time_once

sys.path.append(str(Path(__file__).parents[1] / "tests" / "kit"))

HOSTS = {name: f"10.78.0.{n}" for n, name in enumerate(["scheduler", "a", "b", "samba"], 1)}
PAGES_A_FOLDER = 40


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def against_a_pool(folder, options):
    import servers
    from harness import Program
    from sources import agreed_race, ours

    direct, delayed = free_port(), free_port()
    relay = servers.command("relay", delayed, folder, f"{direct}:5")
    with (
        servers.serving(*servers.samba(folder / "share", folder, direct), port=direct),
        servers.serving(*relay, port=delayed),
    ):
        for title, port in {"no delay": direct, "5 ms a round trip": delayed}.items():
            url, out = f"smb://{servers.LOGIN}@127.0.0.1:{port}/share/m", folder / "peer.parquet"
            peer = [sys.executable, __file__, "--peer", url, out]
            programs = {
                "html-pipeline": ours(url, folder / "out"),
                "multiprocessing + smbclient + selectolax": Program(peer, out),
            }
            seconds = agreed_race(programs, options.rounds, 0.99)
            print_race(
                f"{options.pages:,} pages from Samba, which shares the cores: {title}", seconds
            )


def through_cuts(folder, options):
    """Each host is a network namespace, joined to a bridge in a further one."""
    import pyarrow.parquet as pq

    import servers
    from pipeline.cluster import config
    from sources import ours

    prefix = f"pipeline-{os.getpid()}"

    def ip(host, words):
        subprocess.run(["ip", "-n", f"{prefix}-{host}", *words.split()], check=True)

    def start(host, *command):
        return stack.enter_context(
            servers.serving("ip", "netns", "exec", f"{prefix}-{host}", *command)
        )

    def batches():
        return len(list(folder.glob("out/_state/journal/*")))

    with ExitStack() as stack:
        for host in ("switch", *HOSTS):
            subprocess.run(["ip", "netns", "add", f"{prefix}-{host}"], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", f"{prefix}-{host}"])
        ip("switch", "link add lan up type bridge")
        for host, address in HOSTS.items():
            ip("switch", f"link add to-{host} type veth peer name lan netns {prefix}-{host}")
            ip("switch", f"link set to-{host} master lan up")
            for words in (f"address add {address}/24 dev lan", "link set lan up", "link set lo up"):
                ip(host, words)
        start("samba", *servers.samba(folder / "share", folder, 445, f"{HOSTS['samba']}/24"))
        office = config.create(folder / "office", HOSTS["scheduler"]).folder
        start("scheduler", *PIPELINE, "cluster", "scheduler", office)
        for host in "ab":
            copy = shutil.copytree(office, folder / host)
            start(host, *PIPELINE, "cluster", "worker", copy, "--workers", 1)
        time_once(ours(folder / "share" / "m", folder / "local"))  # The others start meanwhile.
        url = f"smb://{servers.LOGIN}@{HOSTS['samba']}/share/m"
        run = start("scheduler", *ours(url, folder / "out").command, "--cluster", office)
        for host in reversed(HOSTS):
            before = batches()
            while batches() == before and run.poll() is None:
                time.sleep(0.05)
            if run.poll() is not None:
                sys.exit(f"The run ended with {run.returncode} before the cut of {host}.")
            print(f"Cutting off {host} for {options.cuts} s", flush=True)
            ip("switch", f"link set to-{host} down")
            time.sleep(options.cuts)
            ip("switch", f"link set to-{host} up")
        status = run.wait(900)
    tables = [pq.read_table(folder / name / "data").sort_by("_path") for name in ("out", "local")]
    is_same = tables[0].equals(tables[1])
    print(f"Exit status {status}, {len(tables[0]):,} rows; those of a local run: {is_same}")
    sys.exit(status or not is_same)


def peer(url, out):
    """The script that people write for a share. Its pool reads while it walks."""
    with multiprocessing.Pool(len(os.sched_getaffinity(0)), peer_login, [url]) as pool:
        import smbclient

        parts = peer_login(url)
        folders = smbclient.walk(
            f"//{parts.hostname}{parts.path}".replace("/", "\\"), port=parts.port
        )
        paths = ((f"{top}\\{name}", parts.port) for top, _, names in folders for name in names)
        rows = pool.imap_unordered(peer_row, paths, 16)
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist(list(rows)), out)


def peer_login(url):
    import smbclient

    parts = urlsplit(url)
    smbclient.register_session(parts.hostname, parts.username, unquote(parts.password), parts.port)
    return parts


def peer_row(place):
    import smbclient
    from selectolax.lexbor import LexborHTMLParser

    with smbclient.open_file(place[0], "rb", share_access="r", port=place[1]) as file:
        tree = LexborHTMLParser(file.read())
    title, h1, link = map(tree.css_first, ("title", "h1", "link[rel=canonical]"))
    return {
        "_path": place[0],
        "title": title and title.text(),
        "h1": h1 and h1.text(),
        "link": link and link.attributes.get("href"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, help="by default 2,000, or 20,000 with --cuts")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--cuts", type=int, metavar="SECONDS", help="cut each link for this long")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        return peer(*options.peer)
    from corpus import link_tree, real_pages

    options.pages = options.pages or (20_000 if options.cuts else 2000)
    with scratch() as folder:
        link_tree(folder / "share" / "m", real_pages(), options.pages, PAGES_A_FOLDER)
        return (through_cuts if options.cuts else against_a_pool)(folder, options)


if __name__ == "__main__":
    main()
