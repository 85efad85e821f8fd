"""The manual names everything, and no page's examples go untested."""

import argparse
import dataclasses
import re

import pytest

import pipeline
from manual import PAGES, examples, read
from pipeline.api.run import checked_spec
from pipeline.cli import COMMANDS, build_parser
from support import ROOT

MANUAL = "\n".join(map(read, PAGES))
each_page = pytest.mark.parametrize("page", [p.relative_to(ROOT).as_posix() for p in PAGES])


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


def test_every_page_is_in_the_readme():
    pages = [f"docs/{page.name}" for page in ROOT.glob("docs/*.md")]
    assert [page for page in pages if page not in read("README.md")] == []


@each_page
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if heading:
            title = rf"^#+ {heading.replace('-', '[^a-z]+')}$"
            assert re.search(title, read(path), re.I | re.M), heading


@each_page
def test_a_page_with_examples_has_a_test_that_runs_them(page):
    assert {example.language for example in examples(page)} <= {"sh", "python", "yaml", "text"}
    tests = "".join(map(read, ROOT.glob("tests/manual/test_*.py")))
    assert f'"{page}"' in tests or not examples(page, "sh", "python")


def test_every_spec_loads(tmp_path):
    blocks = [example.text for page in PAGES for example in examples(page, "yaml")]
    specs = [text for text in blocks if re.search(r"^(fields|preset):", text, re.M)]
    assert len(specs) > 5
    for text in specs:
        (tmp_path / "spec.yaml").write_text(text, encoding="utf-8")
        checked_spec(tmp_path / "spec.yaml")
