import nbclient
import nbformat
import pytest

from support import ROOT


@pytest.mark.parametrize("name", ["auto", "quickstart", "logs", "history"])
def test_a_notebook_runs_and_draws_its_plot(name, tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}) for output in outputs]
    assert any("image/png" in data for data in shown)
    assert any("<progress" in data.get("text/html", "") for data in shown)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
