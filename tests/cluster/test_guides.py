import re

import pytest

from pipeline.cluster import config
from support import ROOT


def test_the_example_configuration_loads():
    assert config.load(ROOT / "cluster").mounts == ((r"\\PC\temp", "/mnt/temp", "/Volumes/temp"),)


def test_the_notebook_runs(tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(ROOT / "notebooks" / "cluster.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert re.search(r"node +workers +tasks +cores +load +memory +python", printed)
    # So short a run can end before a worker that has only just registered is ready.
    assert re.search(r"241 rows from [12] workers", printed)
