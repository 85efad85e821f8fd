"""XPath 1.0 with a browser's rules for HTML names, checked before any page is read."""

import math
import re
from functools import partial
from typing import Any

from pipeline.errors import SpecError
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.selectors import xpath_syntax as syntax
from pipeline.extraction.selectors.neighbours import compile_linear, for_first_match
from pipeline.extraction.selectors.query import MatchReading, Reader
from pipeline.extraction.selectors.xpath_syntax import CONTEXT, AxisStep, Call, Expression, Path

_ENDS_IN_TEXT = re.compile(r"text\(\s*\)\s*(\[[^]]*\]\s*)*$")
_CLASSES = syntax.parse('concat(" ", normalize-space(@class), " ")')
_IS_HTML = syntax.parse('namespace-uri() = ""')


class XPathQuery:
    """An XPath expression, which only turbohtml can answer.

    With `html_names`, element names match HTML elements only and in any case, as in a browser.
    """

    needs_turbo = True

    def __init__(self, expression: str, html_names: bool = True) -> None:
        try:
            self.tree = syntax.rewritten(syntax.parse(expression), _standard)
            self.gives_elements = syntax.result_type(self.tree) is list
        except (ValueError, TypeError, re.error, RecursionError) as error:
            reason = str(error).removeprefix("xpath: ")
            raise SpecError(
                f"has the invalid XPath `{expression}`: {reason}. Write XPath 1.0."
            ) from None
        self.gives_elements &= syntax.gives_elements(self.tree)
        members = syntax.operands(self.tree, "|")
        self.ignores_row = any(
            {path.start for path in syntax.paths(m)} == {syntax.ROOT} for m in members
        )
        self._selects_text = bool(_ENDS_IN_TEXT.search(expression))
        tree = syntax.rewritten(self.tree, partial(_respelt, html_names))
        self.evaluate = self.evaluate_first = compile_linear(tree)
        """From a node to a list of nodes and texts, or to one text, number or truth value."""
        if (shorter := for_first_match(tree)) != tree:
            self.evaluate_first = compile_linear(shorter)

    def reader(self, engine: Engine, reading: MatchReading, scoped: bool) -> Reader:
        every, first = self.evaluate, self.evaluate_first
        read, clean = reading.element, reading.string
        # The indentation between tags is made of text nodes too, and is never the one meant.
        skips_blank = self._selects_text and not reading.raw

        def matches(found: Any) -> list[Any]:
            if type(found) is not list:
                is_nan = type(found) is float and math.isnan(found)
                return [] if is_nan or (found == "" and not reading.raw) else [found]
            if skips_blank:
                return [each for each in found if type(each) is not str or not each.isspace()]
            return found

        def value(match: Any) -> Any:
            if type(match) is str:
                return clean(match)
            return match if type(match) in (float, bool) else read(match)

        def first_value(node: RawNode) -> Any:
            found = matches(some := first(node))
            if some and not found and first is not every:  # All of those were blank.
                found = matches(every(node))
            return value(found[0]) if found else None

        return Reader(first_value, lambda node: list(map(value, matches(every(node)))))


def _standard(part: Expression) -> Expression:
    """The part in a form to which turbohtml gives the standard's answer."""
    match part:
        case str() if part[0] == "$":
            raise ValueError("variables are not available")
        case Call("has-class", names) if names and all(str(name)[0] in "\"'" for name in names):
            words = (f"{name[0]} {name[1:-1]} {name[0]}" for name in map(str, names))
            return Call("and", tuple(Call("contains", (_CLASSES, word)) for word in words))
        case Call("string" | "string-length" | "normalize-space" | "number" as name, ()):
            return Call(name, (Path(CONTEXT),))
        case Call("substring", (text, start, *length)):
            part = Call("substring", (text, _finite(start, bool(length)), *length))
        case Call("<" | "<=" | ">" | ">=" as name, sides):
            # Beside a truth value, nodes count as one too. turbohtml takes them for numbers.
            if set(map(syntax.result_type, sides)) == {bool, list}:
                part = Call(name, tuple(Call("boolean", (side,)) for side in sides))
    if isinstance(part, Call):
        syntax.result_type(part)  # turbohtml checks a call only once some page reaches it.
    return part


def _finite(start: Expression, has_length: bool) -> Expression:
    """From a start that is not finite, turbohtml's `substring` reads memory outside the text."""
    start = Call("string", (Call("number", (start,)),))
    # Such a start gives nothing, but for -Infinity with no length, which gives all.
    for name in ("NaN", "-Infinity" if has_length else "Infinity", "Infinity"):
        start = Call("replace", (start, f'"{name}"', f'"{2**40}"'))
    return start


def _respelt(html_names: bool, part: Expression) -> Expression:
    """The part with its names as the tree holds them."""

    def respelt(step: AxisStep) -> AxisStep:
        axis, name, predicates = step
        if axis == "group" or name.endswith((")", "*")):
            return step
        if axis == "attribute":
            is_kept = html_names and name.islower()
            return AxisStep(axis, name if is_kept else turbo.attribute_spelling(name), predicates)
        if not html_names:
            return AxisStep(axis, turbo.tag_spelling(name), predicates)
        only_html = (_IS_HTML,) if turbo.can_be_foreign(name.lower()) else ()
        return AxisStep(axis, name.lower(), only_html + predicates)

    return Path(part.start, tuple(map(respelt, part.steps))) if isinstance(part, Path) else part
