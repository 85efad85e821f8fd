"""The JSON-LD blocks of a page."""

import re
from typing import Any

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.values.json_text import parse_json

SCRIPTS = 'script[type*="ld+json" i]'
_WRAPPING = r"\s|;|//|/\*|\*/|<!--|-->|<!\[CDATA\[|\]\]>|\ufeff"
_OPENING = re.compile(f"(?:{_WRAPPING})*")
# A string is matched whole, so that nothing inside one is taken for a comment or a comma.
_STRING = r'(?P<string>"(?:[^"\\]|\\.)*+"?)'
_NOT_JSON = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)|\]\]>|,(?=\s*+[]}}])", re.S)
_BETWEEN_OBJECTS = re.compile(rf"{_STRING}|(?<=\}})[\s;]*+(?=\{{)", re.S)
# JavaScript allows \' and \&, and JSON does not.
_ESCAPE = re.compile(r'(\\["\\/bfnrtu])|\\')


def read_items(engine: Engine, scope: RawNode, scoped: bool) -> list[Any]:
    """The value of each block below `scope`. One that is broken is passed over."""
    blocks = []
    for script in engine.all_finder(SCRIPTS, scoped)(scope):
        text = engine.text_content(script)
        try:
            blocks.append(parse_json(text))
        except ValueError:
            blocks += _repaired(text)
    return blocks


def _repaired(text: str) -> list[Any]:
    """Blocks as templates write them: in CDATA, with comments and last commas, or side by side."""
    opening = _OPENING.match(text)
    text = text[opening.end() if opening else 0 :]
    text = _NOT_JSON.sub(lambda found: _ESCAPE.sub(r"\1", found["string"] or ""), text)
    text = _BETWEEN_OBJECTS.sub(lambda found: found["string"] or ",", text)
    try:
        return [parse_json(f"[{text[: max(text.rfind('}'), text.rfind(']')) + 1]}]")]
    except ValueError:
        return []
