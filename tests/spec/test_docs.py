import dataclasses
import re

import pytest

from pipeline import Field, Spec
from pipeline.job.run import checked_spec
from pipeline.values import TYPES
from support import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["spec.md", "values.md", "preset.md"])
def test_every_example_is_a_valid_spec(tmp_path, name):
    blocks = re.findall(r"```yaml\n(.*?)```", page(name), re.S)
    assert blocks
    for block in blocks:
        (tmp_path / "spec.yaml").write_text(block, encoding="utf-8")
        assert checked_spec(tmp_path / "spec.yaml").fields


def test_every_key_and_type_is_documented():
    keys = {key.name for model in (Spec, Field) for key in dataclasses.fields(model)} - {"origin"}
    assert {key for key in keys if f"`{key}`" not in page("spec.md")} == set()
    assert {kind for kind in TYPES if f"| `{kind}` |" not in page("values.md")} == set()
