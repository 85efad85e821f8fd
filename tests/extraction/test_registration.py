"""A field source or a preset is one file, and one line in `Field`."""

import os
import shutil
import subprocess
import sys

from support import ROOT, stored_rows, write_files

NEW_FILES = {
    "extraction/fields/word.py": """
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.extraction.selectors.query import text_reading

class Word(FieldSource):
    @property
    def sees(self):
        return [compile_selector(self.field.css)]

    def every(self, engine):
        first = self.sees[0].reader(engine, text_reading(engine, False), self.scoped).first
        return lambda row, context: [first(row).split()[self.field.word - 1]]
""",
    "presets/size.py": """
from pipeline.presets.preset import Preset

class Size(Preset):
    fields = {"bytes": {"type": "int"}}
    applies = staticmethod(lambda locale, context: bool(context.page.body.count(b"<h1>")))

    def every(self, engine):
        return lambda row, context: [len(context.page.body)]
""",
}
NEW_LINES = """\
    word: int | None = source("word:Word", int, over=["css"])
    size: str | None = preset("size:Size")
"""


def test_a_new_source_and_a_new_preset_work_through_the_command(tmp_path):
    package = shutil.copytree(ROOT / "pipeline", tmp_path / "pipeline")
    field = (package / "spec/field.py").read_text("utf-8")
    field = field.replace("    first_of: ", NEW_LINES + "    first_of: ", 1)
    write_files(package, NEW_FILES | {"spec/field.py": field})
    spec = "preset: size\nfields:\n  legs: {css: h1, word: 2, type: int}\n"
    pages = {"site/a.html": "<h1>Table 4 legs</h1>", "site/b.html": "<p>About"}
    write_files(tmp_path, pages | {"spec.yaml": spec})
    command = [sys.executable, "-m", "pipeline", "run", "site", "out", "--spec", "spec.yaml"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([*command, "--workers", "1"], cwd=tmp_path, env=environment, check=True)
    assert [(row["bytes"], row["legs"]) for row in stored_rows(tmp_path / "out")] == [(21, 4)]
