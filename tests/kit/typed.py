"""One text through a field of some type, as a run would take it."""

from html import escape

from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor


class Problem(str):
    """The message of a problem that was recorded in place of a value."""


def outcome(html, field, url=None, path="page.html", **spec):
    """The field's value, or a `Problem` with the message that was recorded in its place."""
    extracted = Extractor(Spec({"v": field}, **spec))(Page(html.encode(), path, url))
    value = extracted.rows[0][0]
    if not extracted.flaws:
        return value
    assert value is None
    assert extracted.flaws[0].raw
    return Problem(extracted.flaws[0].message)


def read(text, kind, lang=None, **keys):
    html = f"<html{f' lang={lang}' if lang else ''}><meta charset=utf-8><p>{escape(text)}"
    return outcome(html, {"css": "p", "type": kind, **keys})


def is_problem(result, naming=""):
    return isinstance(result, Problem) and naming in result
