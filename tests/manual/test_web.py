import http.client
import json
import os
import signal
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

from manual import environment, examples
from support import posix_only


@posix_only
def test_the_printed_address_serves_the_demo(tmp_path):
    (example,) = examples("docs/web.md")
    with subprocess.Popen(
        ["bash", "-ec", example.text],
        cwd=tmp_path,
        env=environment(),
        stdout=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
    ) as shell:
        try:
            address = urlsplit(next(line for line in shell.stdout if "?token=" in line).strip())
            with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as client:
                headers = {"Content-Type": "application/json"}
                client.request("POST", f"/api/overview?{address.query}", "{}", headers)
                overview = json.load(client.getresponse())
        finally:
            os.killpg(shell.pid, signal.SIGTERM)
    assert "mirror" in overview["folders"]
    assert [(job["out"], job["state"]) for job in overview["jobs"]] == [("out", "complete")]
