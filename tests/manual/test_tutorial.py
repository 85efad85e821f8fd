import shlex
import socket
import subprocess
import time
from contextlib import ExitStack

from manual import environment, examples, run_example
from support import free_port, stored_rows

SERVERS = ("python -m http.server", "pipeline cluster scheduler")


def wait_for(port):
    for _ in range(600):
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.1)
    raise AssertionError(f"Nothing listens on {port}.")


def test_each_step_prints_what_the_tutorial_shows(tmp_path):
    ports = [free_port(), free_port()]
    here = {"8000": ports[0], "--host 127.0.0.1": f"--host 127.0.0.1 --port {ports[1]}"}
    printed = ""
    with ExitStack() as stack:
        for block in examples("docs/tutorial.md", replace=here):
            if block.language == "text":
                assert " ".join(block.text.split()) in " ".join(printed.split())
            elif block.text.startswith(SERVERS):
                for line in block.text.splitlines():
                    server = subprocess.Popen(shlex.split(line), cwd=tmp_path, env=environment())
                    stack.enter_context(server)
                    stack.callback(server.terminate)
                wait_for(ports.pop(0))
            else:
                printed = run_example(block, tmp_path, {"no_proxy": "127.0.0.1"})
    assert len(stored_rows(tmp_path / "products")) == 240
    assert stored_rows(tmp_path / "clustered") == stored_rows(tmp_path / "prices")
