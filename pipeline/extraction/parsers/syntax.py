"""The surface of a selector: CSS or XPath, and where its top-level separators are."""

import re

_QUOTED = re.compile(r""""[^"]*"|'[^']*'|\\.""")
_CSS_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\\[0-9a-fA-F]{1,6} ?|\\.""")
_AXES = re.compile(
    r"\b(ancestor|descendant|following|preceding|parent|child|self|attribute)[\w-]*::"
)


def unquoted(selector: str, css: bool = False) -> str:
    """The selector with its quoted and escaped characters masked. Positions stay the same."""
    return (_CSS_QUOTED if css else _QUOTED).sub(lambda found: "_" * len(found[0]), selector)


def top_level(selector: str, css: bool = False) -> str:
    """Like `unquoted`, with whatever stands inside brackets masked too."""
    masked, depth = [], 0
    for character in unquoted(selector, css):
        depth -= character in ")]"
        masked.append("_" if depth > 0 else character)
        depth += character in "(["
    return "".join(masked)


def split(selector: str, separator: str, css: bool = False) -> list[str]:
    """The parts between top-level separators, stripped."""
    parts, start = [], 0
    for part in top_level(selector, css).split(separator):
        # By the mask, in which an escaped space is none.
        parts.append(selector[start : start + len(part.rstrip())].lstrip())
        start += len(part) + len(separator)
    return parts


def is_xpath(selector: str) -> bool:
    """Whether the selector has syntax that only XPath has."""
    selector = selector.strip()
    return bool(
        re.match(r"""[/(@"']|\.(\.|/|\[|$)|(re:)?[\w-]+\s*\(""", selector)
        or "/" in top_level(selector)
        or _AXES.search(top_level(selector))
        or re.search(r"\[\s*(@|\d|\.|[\w-]+\()", unquoted(selector))
    )
