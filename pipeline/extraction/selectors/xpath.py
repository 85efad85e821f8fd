"""XPath 1.0 with a browser's rules for HTML names, checked before any page is read."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import turbohtml

from pipeline.errors import SpecError
from pipeline.extraction.parsers import syntax, turbo
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.selectors.neighbours import compile_linear

_TOKEN = re.compile(
    r"""(?P<literal>"[^"]*"|'[^']*')|(?P<number>\d+\.?\d*|\.\d+)"""
    r"|(?P<name>[^\W\d][\w.-]*(?::[^\W\d][\w.-]*)?)|(?P<symbol>//|::|\.\.|!=|<=|>=|\S)"
)
_LITERAL = r"""(?:"[\w :./-]+"|'[\w :./-]+')"""
_BY_ATTRIBUTE = re.compile(
    rf"(?P<relative>\.)?//\*\[(?:@(?P<name>[a-z][a-z-]*) ?= ?(?P<value>{_LITERAL})"
    rf"|contains\(@(?P<within>[a-z][a-z-]*), ?(?P<part>{_LITERAL})\))\](?P<rest>(?:/.+)?)"
)
# A literal is matched whole, so that nothing inside one is taken for a call.
_HAS_CLASS = re.compile(rf""""[^"]*"|'[^']*'|has-class\((?P<names>(?:\s*{_LITERAL}\s*,?)+)\)""")
_NODE_TYPES = {"node", "text", "comment", "processing-instruction"}
_TEXT_STEPS = {("function", name) for name in _NODE_TYPES}
_STEP_PREFIXES = {"/", "//", "@", "::"}
_ORDERINGS = {"<", "<=", ">", ">="}
_WEAKER = {",", "or", "and", "=", "!="}


class Token(NamedTuple):
    """A piece of an expression."""

    role: str
    """One of: value, element, attribute, function, axis, operator."""
    text: str
    start: int
    end: int
    depth: int
    """How many predicates enclose it."""
    after_operand: bool
    previous: str


def _tokens(expression: str) -> Iterator[Token]:
    """Tokens, with names told apart by the rules of XPath 1.0, section 3.7."""
    matches = list(_TOKEN.finditer(expression))
    texts = ["", "", *(match[0] for match in matches), ""]
    after_operand, depth = False, 0
    for index, match in enumerate(matches):
        axis, previous, text, following = texts[index : index + 4]
        if match.lastgroup == "name" or text == "*":
            if after_operand:
                role = "operator"
            elif following in ("(", "::"):
                role = "function" if following == "(" else "axis"
            elif previous == "@" or (axis, previous) == ("attribute", "::"):
                role = "attribute"
            else:
                role = "value" if previous == "$" else "element"
        else:
            closes = match.lastgroup != "symbol" or text in (")", "]", ".", "..")
            role = "value" if closes else "operator"
        depth += (text == "[") - (text == "]")
        yield Token(role, text, match.start(), match.end(), depth, after_operand, previous)
        after_operand = role in ("value", "element", "attribute")


def standard_tokens(expression: str) -> list[Token]:
    """The tokens of the expression in plain XPath 1.0."""
    return list(_tokens(_without_has_class(expression)))


def compile_xpath(expression: str, html_names: bool = True) -> Callable[[RawNode], Any]:
    """A function from a node to a list of nodes and texts, or to one text, number or truth value.

    With `html_names`, element names match HTML elements only and in any case, as in a browser.
    """
    try:
        blank, standard = turbohtml.parse(""), for_turbohtml(expression)
        turbohtml.XPath(standard)(blank)
        _check_calls(standard, blank)
        return _narrowed("".join(_respelt(standard, html_names)))
    except (ValueError, TypeError, re.error) as error:
        reason = str(error).removeprefix("xpath: ")
        raise SpecError(
            f"has the invalid XPath `{expression}`: {reason}. Write XPath 1.0."
        ) from None


def for_turbohtml(expression: str) -> str:
    """The expression in a form to which turbohtml gives the standard's answer. It runs no other."""
    turbohtml.XPath(expression := _without_has_class(expression))
    expression = _with_finite_starts(expression)
    _check_orderings(f"({expression})")
    return expression


def _with_finite_starts(expression: str) -> str:
    """From a start that is not finite, turbohtml's `substring` reads memory outside the text."""
    tokens, edits = list(_tokens(expression)), []
    for call in (n for n, token in enumerate(tokens) if token[:2] == ("function", "substring")):
        if tokens[comma := _edge(tokens, call + 1, 1, {","})].text == ",":
            end = tokens[_edge(tokens, comma, 1, {","})]
            # Such a start gives nothing, but for -Infinity with no length, which gives all.
            far, sign = f'"{2**40}")', "-" * (end.text == ",")
            after = f')), "NaN", {far}, "{sign}Infinity", {far}, "Infinity", {far}'
            edits += [(tokens[comma].end, "replace(" * 3 + "string(number("), (end.start, after)]
    for place, text in sorted(edits, reverse=True):
        expression = expression[:place] + text + expression[place:]
    return expression


def _check_orderings(group: str) -> None:
    """Beside `< true()`, the standard takes nodes as a truth value, and turbohtml as numbers."""
    tokens = list(_tokens(group))
    for n in (n for n, token in enumerate(tokens) if token.text in _ORDERINGS):
        left = group[tokens[_edge(tokens, n, -1, _WEAKER)].end : tokens[n].start]
        right = group[tokens[n].end : tokens[_edge(tokens, n, 1, _WEAKER | _ORDERINGS)].start]
        if {type(turbohtml.parse("").xpath(side)) for side in (left, right)} == {bool, list}:
            raise ValueError("it orders nodes and a truth value; put them in boolean() or number()")


def _edge(tokens: list[Token], start: int, step: int, stops: set[str]) -> int:
    """The next operator among `stops` outside further brackets, or else the enclosing bracket."""
    depth = 0
    while True:
        token = tokens[start := start + step]
        depth += step * ((token.text in ("(", "[")) - (token.text in (")", "]")))
        if depth < 0 or (not depth and token.role == "operator" and token.text in stops):
            return start


def _without_has_class(expression: str) -> str:
    """Scrapy's `has-class("a", "b")` in XPath 1.0."""

    def spelt_out(call: re.Match[str]) -> str:
        classes = 'concat(" ", normalize-space(@class), " ")'
        names = re.findall(_LITERAL, call["names"] or "")
        tests = " and ".join(f'contains({classes}, " {name[1:-1]} ")' for name in names)
        return f"({tests})" if names else call[0]

    return _HAS_CLASS.sub(spelt_out, expression)


def _narrowed(expression: str) -> Callable[[RawNode], Any]:
    """`//*[@id="x"]/...` tests every element slowly. CSS finds the same ones in half the time."""
    evaluate = compile_linear(expression)
    start = _BY_ATTRIBUTE.fullmatch(expression)
    if not start or not re.fullmatch(r"[/\w@.:*()\[\]-]*", syntax.top_level(start["rest"])):
        return evaluate
    name, value = start["name"] or start["within"], start["value"] or start["part"]
    css = f"[{name}{'=' if start['name'] else '*='}{value} s]"
    rest = compile_linear(f"$found{start['rest']}")

    def from_css(node: RawNode) -> Any:
        if not start["relative"] and type(node) is not turbohtml.Document:
            return evaluate(node)
        found = node.select(css)
        return rest(node, found=found) if found and start["rest"] else found

    return from_css


def _respelt(expression: str, html_names: bool) -> Iterator[str]:
    position = 0
    for token in _tokens(expression):
        if token.text == "*" or token.role not in ("element", "attribute"):
            continue
        yield expression[position : token.start]
        position = token.end
        if token.role == "attribute":
            yield (
                token.text
                if token.text.islower() and html_names
                else turbo.attribute_spelling(token.text)
            )
        elif not html_names:
            yield turbo.tag_spelling(token.text)
        else:
            name = token.text.lower()
            yield f'{name}[namespace-uri()=""]' if turbo.can_be_foreign(name) else name
    yield expression[position:]


def _check_calls(expression: str, blank: RawNode) -> None:
    """turbohtml checks a call inside a predicate only once some page reaches it."""
    calls: list[tuple[str | None, list[str]]] = []
    function = None
    for token in _tokens(expression):
        if token.text == "$":
            raise ValueError("variables are not available")
        if token.text == "(":
            calls.append((function, ["."]))
        elif token.text == ",":
            calls[-1][1].append(".")
        elif token.previous == "," and token.text[0] in "\"'":
            calls[-1][1][-1] = token.text  # It may be a regular expression.
        elif token.text == ")":
            name, arguments = calls.pop()
            if name and name not in _NODE_TYPES:
                call = f"{name}({'' if token.previous == '(' else ','.join(arguments)})"
                blank.xpath(for_turbohtml(call))
        function = token.text if token.role == "function" else None


def selects_elements(expression: str) -> bool:
    """Whether the expression gives nodes, and no member of it ends in an attribute or a text."""
    expression = for_turbohtml(expression)
    for member in syntax.split(expression, "|"):
        steps = [token for token in _tokens(member) if not token.depth]
        last = next((token for token in reversed(steps) if token.text not in "()]"), None)
        if last and (last.role == "attribute" or (last.role, last.text) in _TEXT_STEPS):
            return False
    return isinstance(turbohtml.parse("").xpath(expression), list)


def ignores_context(expression: str) -> bool:
    """Whether every path in the expression, or in a member of its union, starts at the root."""
    if len(members := syntax.split(expression, "|")) > 1:
        return any(map(ignores_context, members))
    absolute = relative = False
    for token in _tokens(expression):
        if token.depth or token.after_operand or token.previous in _STEP_PREFIXES:
            continue
        absolute |= token.text in ("/", "//")
        is_step = token.text in (".", "..", "@") or token.text in _NODE_TYPES
        relative |= is_step or token.role in ("element", "axis")
    return absolute and not relative
