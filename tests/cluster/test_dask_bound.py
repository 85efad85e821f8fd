import tomllib
from pathlib import Path

import distributed
from packaging.requirements import Requirement
from packaging.version import Version


def test_no_dask_newer_than_the_tested_one_is_allowed():
    """The code in workers uses Dask's internals, which any release may change."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (dask,) = (each for each in map(Requirement, project["dependencies"]) if each.name == "dask")
    tested = Version(distributed.__version__)
    assert tested in dask.specifier
    assert f"{tested.major}.{tested.minor + 1}" not in dask.specifier
    assert f"{tested.major + 1}.1" not in dask.specifier
