"""The manual names everything, and its examples work."""

import argparse
import dataclasses
import re
import shlex
import subprocess
import sys

import pytest

import pipeline
from pipeline.cli import COMMANDS, build_parser
from pipeline.demo import write_demo
from pipeline.job.run import checked_spec
from support import ROOT, cli

PAGES = [ROOT / "README.md", ROOT / "cluster" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def commands(text):
    lines = "\n".join(blocks(text, "sh")).replace("\\\n", " ").splitlines()
    found = (re.sub(r" [>|] .*", "", line) for line in lines if line.startswith("pipeline "))
    return [shlex.split(line, comments=True)[1:] for line in found]


def options_of(parser):
    for action in parser._actions:
        yield from (name for name in action.option_strings if name.startswith("--"))
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from options_of(command)


def test_every_command_and_option_is_documented():
    assert [name for name in COMMANDS if f"| `{name}" not in read("docs/commands.md")] == []
    options = set(options_of(build_parser(list(COMMANDS)))) - {"--version"}
    assert [name for name in options if not re.search(rf"{name}\b(?!-)", MANUAL)] == []


def test_every_spec_key_is_documented():
    keys = {f.name for model in (pipeline.Spec, pipeline.Field) for f in dataclasses.fields(model)}
    assert [key for key in keys - {"origin"} if f"`{key}`" not in read("docs/spec.md")] == []


def test_every_public_name_exists_and_is_documented():
    for name in pipeline.__all__:
        assert getattr(pipeline, name).__doc__
        assert re.search(rf"[`.]{name}\b", read("docs/python.md")), name


def test_every_page_is_in_the_readme_and_every_link_leads_somewhere():
    assert [
        p.name for p in ROOT.glob("docs/*.md") if f"docs/{p.name}" not in read("README.md")
    ] == []
    for page in PAGES:
        for target, heading in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            path = page.parent / (target or page.name)
            assert path.exists(), (page.name, target)
            if heading:
                pattern = rf"^#+ {heading.replace('-', '[^a-z]+')}$"
                assert re.search(pattern, path.read_text("utf-8"), re.I | re.M), (
                    page.name,
                    heading,
                )


def test_every_command_line_parses():
    parser = build_parser(list(COMMANDS))
    found = commands(MANUAL)
    assert len(found) > 20
    for arguments in found:
        parser.parse_args(arguments)


def test_every_spec_loads(tmp_path):
    specs = [text for text in blocks(MANUAL, "yaml") if re.search(r"^(fields|preset):", text, re.M)]
    assert len(specs) > 5
    for text in specs:
        (tmp_path / "spec.yaml").write_text(text, encoding="utf-8")
        checked_spec(tmp_path / "spec.yaml")


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/commands.md"])
def test_the_examples_run_on_the_sample_shop(page, tmp_path):
    write_demo(tmp_path)
    scripts, lines = blocks(read(page), "python"), commands(read(page))
    assert scripts or lines
    for arguments in lines:
        assert cli(*arguments, cwd=tmp_path).returncode == 0, arguments
    for script in scripts:
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
