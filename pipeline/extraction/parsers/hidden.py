"""What an element's own attributes say about how it is seen."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

Attributes = Callable[[str], str | None]
Audience = Literal["everyone", "screen readers", "nobody"]

STRUCK_TAGS = ("del", "s", "strike")
_HIDING_STYLE = re.compile(
    r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))", re.I
)
# Classes that hide an element in the common style sheets, unless another shows it on some screens.
_HIDING_CLASS = re.compile(
    r"(?<!\S)(?:(?:(?:is|js|ng|tw|uk|aok|[agu])-)?(?:hidden|hide)|d-none|invisible|sortkey)(?!\S)"
)
RESPONSIVE_CLASS = re.compile(r"\bd-\w\w-|\w:|\bvisible-")
_SPOKEN_CLASS = re.compile(
    r"(?<![^\s_-])(?:sr.?only|visually.?hidden|screen.?reader|off.?screen|assistive|a11y"
    r"|show-for-sr|hdn\b)",
    re.I,
)
_SPOKEN_STYLE = re.compile(
    r"(?<![\w-])(?:(?:opacity|font-size)\s*:\s*0(?![.\d])|(?:left|top|text-indent)\s*:\s*-\d{3}"
    r"|color\s*:\s*transparent)",
    re.I,
)


def audience(attribute: Attributes) -> Audience:
    """Who gets the text of the element whose attributes `attribute` looks up."""
    if (hidden := attribute("hidden")) is not None and hidden != "until-found":
        return "nobody"
    by_class = _by_class(classes[:500]) if (classes := attribute("class")) else "everyone"
    if by_class == "nobody" or not (style := attribute("style")):
        return by_class
    if _HIDING_STYLE.search(style):
        return "nobody"
    return "screen readers" if _SPOKEN_STYLE.search(style) else by_class


def is_struck(tag: str, attribute: Attributes) -> bool:
    """Whether the element's tag or its own style puts a line through its text."""
    return tag in STRUCK_TAGS or "line-through" in (attribute("style") or "").lower()


@lru_cache(maxsize=4096)  # A site uses the same few names on every page.
def _by_class(classes: str) -> Audience:
    if _HIDING_CLASS.search(classes) and not RESPONSIVE_CLASS.search(classes):
        return "nobody"
    return "screen readers" if _SPOKEN_CLASS.search(classes) else "everyone"
