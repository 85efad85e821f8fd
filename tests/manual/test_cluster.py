import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

import pipeline
from manual import Example, examples, run_example
from pipeline.demo import write_demo
from support import COMMAND, ROOT, free_port, stored_rows


def test_the_examples_run_on_this_machine(tmp_path):
    write_demo(tmp_path)
    port = free_port()
    here = {"--host 192.168.1.10": f"--host 127.0.0.1 --port {port}", "/mnt/temp/shop": "mirror"}
    commands, script = examples("docs/cluster.md", "sh", "python", replace=here)
    init, *nodes, _, status, run = commands.text.splitlines()
    run_example(Example("sh", init), tmp_path)
    with (tmp_path / "office" / "cluster.yaml").open("a", encoding="utf-8") as settings:
        settings.write("workers: 1\n")
    with ExitStack() as stack:
        for line in nodes:
            arguments = shlex.split(line, comments=True)[1:]
            node = stack.enter_context(subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path))
            stack.callback(node.terminate)
        with pipeline.connect(tmp_path / "office") as client:
            client.wait_for_workers(1, 60)
        assert "(127.0.0.1)" in run_example(Example("sh", status), tmp_path)
        run_example(Example("sh", run), tmp_path)
        assert int(run_example(script, tmp_path)) == len(stored_rows(tmp_path / "out")) == 240


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_units_that_the_guide_installs_are_valid(tmp_path):
    # The guide's commands change the machine, so only what they install is checked.
    (commands,) = examples("cluster/README.md", "sh")
    names = re.findall(r"\S+\.service", commands.text)
    assert len(names) == 2
    for name in names:
        unit = (ROOT / "cluster" / name).read_text(encoding="utf-8")
        assert " /etc/pipeline-cluster\n" in unit
        (tmp_path / name).write_text(unit.replace("/opt/pipeline", sys.prefix), encoding="utf-8")
    verify = ["systemd-analyze", "verify", *(tmp_path / name for name in names)]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, [name for name in names if name in done.stderr]) == (0, [])
