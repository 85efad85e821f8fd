"""A scheduler's host and two worker hosts, each a network namespace, joined by a bridge."""

import json
import shutil
import subprocess
import sys
import uuid

import pytest

from pipeline.cluster import config, tls
from support import cli_json, stored_rows, wait_until

ADDRESSES = {"hub": "10.77.0.1", "a": "10.77.0.2", "b": "10.77.0.3"}
# For each port that accepts a connection: which kinds of client get any data from it.
PROBE = """
import json, socket, ssl, sys

host, ours, foreign, ports = sys.argv[1], sys.argv[2], sys.argv[3], json.loads(sys.argv[4])

def answers(port, folder=None, uses_tls=True):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if folder:
        context.load_cert_chain(f"{folder}/cluster.crt", f"{folder}/cluster.key")
    try:
        connection = socket.create_connection((host, port), 30)
        if uses_tls:
            return bool(context.wrap_socket(connection).recv(1))  # Dask speaks first.
        connection.sendall(b"GET /health HTTP/1.0\\r\\n\\r\\n")
        return connection.recv(1) not in (b"", b"\\x15")  # The latter is a TLS alert.
    except OSError:
        return False

def is_open(port):
    with socket.socket() as connection:
        return connection.connect_ex((host, port)) == 0

print(json.dumps({
    port: [answers(port, ours), answers(port, foreign), answers(port), answers(port, None, False)]
    for port in ports if is_open(port)
}))
"""


class Lan:
    def __init__(self):
        self.prefix = f"pipeline-{uuid.uuid4().hex[:8]}"

    def inside(self, host):
        return ["ip", "netns", "exec", f"{self.prefix}-{host}"]

    def ip(self, host, command):
        subprocess.run(["ip", "-n", f"{self.prefix}-{host}", *command.split()], check=True)

    def listening(self, host):
        lines = subprocess.check_output([*self.inside(host), "ss", "-Hlntu"], text=True)
        return [int(line.split()[4].rpartition(":")[2]) for line in lines.splitlines()]


@pytest.fixture
def lan():
    lan, made = Lan(), []
    try:
        for host in ADDRESSES:
            name = f"{lan.prefix}-{host}"
            if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name]).returncode:
                pytest.skip("needs root and iproute2, to make network namespaces")
            made.append(name)
        lan.ip("hub", "link add lan type bridge")
        for host in ("a", "b"):
            lan.ip("hub", f"link add to-{host} type veth peer name lan netns {lan.prefix}-{host}")
            lan.ip("hub", f"link set to-{host} master lan up")
        for host, address in ADDRESSES.items():
            lan.ip(host, f"address add {address}/24 dev lan")
            lan.ip(host, "link set lan up")
            lan.ip(host, "link set lo up")
        yield lan
    finally:
        for name in made:
            subprocess.run(["ip", "netns", "delete", name], check=True)


@pytest.fixture
def office(lan, processes, tmp_path):
    """The cluster's folder, with its scheduler running and host `a` working for it."""
    folder = config.create(tmp_path / "office", ADDRESSES["hub"]).folder
    processes.pipeline("cluster", "scheduler", folder, inside=lan.inside("hub"))
    join(lan, processes, folder, "a")
    return folder


def join(lan, processes, folder, host):
    command = ["cluster", "worker", shutil.copytree(folder, f"{folder}-{host}"), "--workers", 1]
    worker = processes.pipeline(*command, inside=lan.inside(host), NODE=host)
    wait_until(lambda: "Working for" in worker.said())


def test_one_host_joins_late_and_one_is_cut_off_and_returns(
    lan, processes, office, paced, tmp_path, shop, out
):
    paced.hold("a", "b")
    command = [*paced.arguments(shop, out), "--cluster", office]
    run = processes.pipeline(*command, inside=lan.inside("hub"))
    before_the_cut = wait_until(lambda: paced.pids("a"))
    join(lan, processes, office, "b")
    wait_until(lambda: paced.pids("b"))

    lan.ip("hub", "link set to-a down")
    wait_until(lambda: f"({ADDRESSES['a']}) left or fell silent" in run.said())
    lan.ip("hub", "link set to-a up")
    wait_until(lambda: paced.pids("a") - before_the_cut, 120)
    paced.release("a", "b")

    assert (run.wait(60), run.report()["workers"]) == (0, 2)
    cli_json(*paced.arguments(shop, tmp_path / "local")[:-1])
    assert len(stored_rows(out)) == 24
    assert stored_rows(out) == stored_rows(tmp_path / "local")


def test_a_worker_rejoins_from_a_new_address(lan, processes, office):
    scheduler, worker = processes.started
    scheduler.terminate()
    wait_until(lambda: "Waiting for the scheduler" in worker.said().splitlines()[-1])
    lan.ip("a", f"address delete {ADDRESSES['a']}/24 dev lan")
    lan.ip("a", "address add 10.77.0.9/24 dev lan")
    processes.pipeline("cluster", "scheduler", office, inside=lan.inside("hub"))
    wait_until(lambda: worker.said().count("Working for") == 2)


def test_only_a_holder_of_the_key_gets_an_answer(lan, processes, office, tmp_path, shop, out):
    foreign = config.create(tmp_path / "foreign", ADDRESSES["hub"]).folder
    # The certificate is no secret, but it is of no use without the key.
    keyless = shutil.copytree(office, tmp_path / "keyless")
    shutil.copy(foreign / tls.KEY, keyless)
    refusals = {
        ("--cluster", foreign): "has another key",
        ("--cluster", keyless): "cannot be used",
        ("--scheduler", f"tls://{ADDRESSES['hub']}:8786"): "needs a certificate",
    }
    for number, (where, message) in enumerate(refusals.items()):
        command = ["run", shop, f"{out}{number}", "-f", "t=h1", *where]
        run = processes.pipeline(*command, inside=lan.inside("b"))
        assert run.wait(60) in (1, 2)
        assert (message in run.said(), "Traceback" in run.said()) == (True, False)

    # Besides its HTTP port, the scheduler has one; a worker has its own and its nanny's.
    for host, reachable in (("hub", 1), ("a", 2)):
        ports = lan.listening(host)
        probe = [sys.executable, "-c", PROBE, ADDRESSES[host], office, foreign, json.dumps(ports)]
        found = json.loads(subprocess.check_output([*lan.inside("b"), *probe]))
        assert len(ports) == reachable + 1
        assert list(found.values()) == [[True, False, False, False]] * reachable
