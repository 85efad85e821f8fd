"""The JSON-LD blocks of a page."""

import html
import re
from typing import Any, NamedTuple

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.values.json_text import parse_json
from pipeline.values.scripts import script_values

SCRIPTS = 'script[type*="ld+json" i]'
# A template has escaped the block for HTML or for a string, as its first key shows.
_FIRST_QUOTE = re.compile(r"""[^{]*+\{(?:\s|\\[nrt])*+(?:(?P<entity>&#?\w+;)|\\")""")


class Broken(NamedTuple):
    """A block that cannot be read, and why."""

    text: str
    reason: str


def read_items(engine: Engine, scope: RawNode, scoped: bool) -> list[Any]:
    """The values of the blocks below `scope`, and a `Broken` for each that cannot be read."""
    items: list[Any] = []
    for script in engine.all_finder(SCRIPTS, scoped)(scope):
        if "{" in (text := engine.text_content(script)):
            try:
                items.extend(script_values(_unescaped(text)))
            except ValueError as error:
                items.append(Broken(text, str(error)))
    return items


def _unescaped(text: str) -> str:
    if not (quote := _FIRST_QUOTE.match(text)):
        return text
    if quote["entity"]:
        return html.unescape(text)
    text = text.strip()
    return str(parse_json(text if text[0] == '"' else f'"{text}"'))
