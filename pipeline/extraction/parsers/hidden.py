"""What an element's own attributes say about who sees it. Style sheets are not known."""

import re
from collections.abc import Callable
from functools import lru_cache

Attributes = Callable[[str], str | None]

_HIDING_STYLE = re.compile(
    r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))", re.I
)
# Classes that hide an element in the common style sheets, unless another shows it on some screens.
_HIDING_CLASS = re.compile(
    r"(?<!\S)(?:(?:(?:is|js|ng|tw|uk|aok|[agu])-)?(?:hidden|hide)|d-none|invisible|sortkey)(?!\S)"
)
_RESPONSIVE_CLASS = re.compile(r"\bd-\w\w-|\w:|\bvisible-")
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


def is_hidden(attribute: Attributes) -> bool:
    """Whether the element, whose attributes `attribute` looks up, is hidden from every reader."""
    if (hidden := attribute("hidden")) is not None and hidden != "until-found":
        return True
    if (style := attribute("style")) and _HIDING_STYLE.search(style):
        return True
    return bool((classes := attribute("class")) and _class_hides(classes[:500]))


def is_only_spoken(attribute: Attributes) -> bool:
    """Whether it is kept from the eye in a way that leaves it to screen readers."""
    style, classes = attribute("style"), attribute("class")
    return bool(
        (style and _SPOKEN_STYLE.search(style)) or (classes and _SPOKEN_CLASS.search(classes))
    )


@lru_cache(maxsize=4096)  # A site uses the same few names on every page.
def _class_hides(classes: str) -> bool:
    return bool(_HIDING_CLASS.search(classes) and not _RESPONSIVE_CLASS.search(classes))
