"""What an XPath expression can see.

Levels count down from the node that a path starts at: its children are at 1, its parent at -1.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pipeline.extraction.projection.anchors import ANY, Anchor, Sight, Unbounded, best
from pipeline.extraction.projection.scan.layout import CONTAINS, EQUALS, HAS_WORD
from pipeline.extraction.selectors import xpath
from pipeline.extraction.selectors.xpath import Token

# How far down each axis goes at the least. Any other axis may go anywhere.
_AXES = {
    **dict.fromkeys(("child", "descendant", "attribute"), 1),
    **dict.fromkeys(("self", "descendant-or-self", "following-sibling", "preceding-sibling"), 0),
    "parent": -1,
}
_NODE_TYPES = ("node", "text", "comment", "processing-instruction")
_NOT_NUMBERS = ("boolean", "contains", "ends-with", "matches", "not", "re:test", "starts-with")
_OF_THE_CONTEXT = ("normalize-space", "number", "string", "string-length")
_FUNCTIONS = (
    *_NOT_NUMBERS,
    *_OF_THE_CONTEXT,
    *("ceiling", "concat", "count", "false", "floor", "last", "local-name", "name", "position"),
    *("round", "substring", "substring-after", "substring-before", "sum", "translate", "true"),
)
_NOT_ARITHMETIC = ("and", "or", "=", "!=", "<", "<=", ">", ">=")
_NAME, _TEXT = r"@ (?P<name>\S+)", r"""(?P<quote>["'])(?P<value>(?:(?!(?P=quote)).)*)(?P=quote)"""
_WORD = r"""(?P<quote>["']) (?P<value>[^\s"']+) (?P=quote)"""
_SPACED = rf"""concat \( ["'] ["'] , normalize-space \( {_NAME} \) , ["'] ["'] \)"""
# The conditions that the scan can test, with a space between tokens, and whether exactly.
_CONDITIONS = (
    (re.compile(rf"{_NAME} = {_TEXT}"), EQUALS, True),
    (re.compile(rf"contains \( {_NAME} , {_TEXT} \)"), CONTAINS, True),
    (re.compile(rf"(?:starts|ends)-with \( {_NAME} , {_TEXT} \)"), CONTAINS, False),
    (re.compile(rf"contains \( {_SPACED} , {_WORD} \)"), HAS_WORD, True),
)


class _Step(NamedTuple):
    axis: str
    test: str
    """A node type, or `<` and a name."""
    predicates: list["_Expression"]


class _Path(NamedTuple):
    start: "str | _Expression"
    """It is "root", "context", or what stands in brackets before the steps."""
    steps: list[_Step]


class _Expression(NamedTuple):
    """Paths, with the operators and calls around them. Those see nothing of their own."""

    tokens: list[Token]
    paths: list[_Path]

    def outer(self) -> Iterator[tuple[int, Token]]:
        """The tokens outside any brackets, and their indexes."""
        depth = 0
        for index, token in enumerate(self.tokens):
            depth -= token.text in (")", "]")
            if not depth:
                yield index, token
            depth += token.text in ("(", "[")


def sight(expression: str, scoped: bool, only_first: bool) -> Sight:
    """`only_first` says that later matches are never read."""
    whole = _XPathParser(xpath.standard_tokens(expression)).expression()
    anchors: list[Anchor] = []
    above_row = 0
    settles = only_first and len(whole.paths) == 1
    settles &= not any(
        token.role == "function" or token.text in _NOT_ARITHMETIC for _, token in whole.outer()
    )
    for path in _flattened(whole):
        if scoped and path.start == "context":
            above_row = max(above_row, -_walk(path.steps, 0)[1])
        else:
            anchors += _anchors(path.steps, settles and path in whole.paths)
    return Sight(anchors, above_row)


class _XPathParser:
    """Finds the paths in an expression that is known to be valid."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._at = tokens, 0

    def expression(self) -> _Expression:
        start, paths = self._at, []
        while (token := self._peek()) and token.text not in (")", "]"):
            if token.text == "(":
                inner = self._bracketed()
                filters = [_Step("filter", "node", self._predicates())]
                paths.append(_Path(inner, filters + self._steps(False)))
            elif token.role == "function" and token.text not in _NODE_TYPES:
                paths += self._call()
            elif token.text in ("/", "//"):
                paths.append(_Path("root", self._steps(False)))
            elif self._is_at_step():
                paths.append(_Path("context", self._steps(True)))
            else:
                self._at += 1
        return _Expression(self._tokens[start : self._at], paths)

    def _call(self) -> list[_Path]:
        name = self._take()
        if name not in _FUNCTIONS:
            raise Unbounded
        arguments = self._bracketed()
        reads_context = name in _OF_THE_CONTEXT and not arguments.tokens
        return [_Path("context", [])] if reads_context else arguments.paths

    def _steps(self, is_at_step: bool) -> list[_Step]:
        steps = [self._step()] if is_at_step else []
        while (token := self._peek()) and token.text in ("/", "//"):
            if self._take() == "//":
                steps.append(_Step("descendant-or-self", "node", []))
            if not self._is_at_step():
                raise Unbounded
            steps.append(self._step())
        return steps

    def _step(self) -> _Step:
        axis, token = "child", self._tokens[self._at]
        if token.text in (".", ".."):
            return _Step("self" if self._take() == "." else "parent", "node", self._predicates())
        if token.text == "@":
            axis, self._at = "attribute", self._at + 1
        elif token.role == "axis":
            axis, self._at = token.text, self._at + 2
        if axis not in _AXES:
            raise Unbounded
        if self._tokens[self._at].role == "function":
            test = self._take()
            self._bracketed()
        else:
            test = f"<{self._take()}"
        return _Step(axis, test, self._predicates())

    def _predicates(self) -> list[_Expression]:
        found = []
        while (token := self._peek()) and token.text == "[":
            found.append(self._bracketed())
        return found

    def _bracketed(self) -> _Expression:
        self._at += 1
        inner = self.expression()
        self._at += 1
        return inner

    def _is_at_step(self) -> bool:
        token = self._peek()
        return token is not None and (
            token.role in ("element", "axis")
            or token.text in (".", "..", "@")
            or (token.role == "function" and token.text in _NODE_TYPES)
        )

    def _peek(self) -> Token | None:
        return self._tokens[self._at] if self._at < len(self._tokens) else None

    def _take(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1].text


def _flattened(expression: _Expression) -> Iterator[_Path]:
    """`(a | b)[1]/c` sees no more than `a[1]/c` and `b[1]/c`."""
    for path in expression.paths:
        if isinstance(path.start, str):
            yield path
        else:
            for inner in _flattened(path.start):
                yield _Path(inner.start, inner.steps + path.steps)


def _is_positional(predicate: _Expression) -> bool:
    """Whether it may count the node's place among others."""
    first = predicate.tokens[0]
    if any(t.text in ("position", "last") and t.depth == first.depth for t in predicate.tokens):
        return True
    outer = [token for _, token in predicate.outer()]
    if any(token.role == "operator" and token.text in _NOT_ARITHMETIC for token in outer):
        return False
    if any(
        token.role == "operator" and token.text in ("+", "-", "*", "div", "mod") for token in outer
    ):
        return True
    if first.text == "(":
        return _is_positional(predicate.paths[0].start)  # type: ignore[arg-type]
    if first.role == "function":
        return first.text not in (*_NOT_NUMBERS, *_NODE_TYPES, "normalize-space", "string")
    return first.role == "value" and first.text not in (".", "..")


def _top_of(step: _Step, level: int) -> int:
    """The highest level that a step's predicates look at, for a node at `level`."""
    top = level
    for predicate in step.predicates:
        for path in _flattened(predicate):
            if path.start == "root":
                raise Unbounded
            top = min(top, _walk(path.steps, level)[1])
    return top


def _walk(steps: list[_Step], level: int) -> tuple[int, int]:
    """The highest level at which the steps may end, and the highest that they look at."""
    top = level
    for step in steps:
        level += _AXES.get(step.axis, 0)
        top = min(top, _top_of(step, level), level - step.axis.endswith("sibling"))
    return level, top


def _reads_only_attributes(predicate: _Expression) -> bool:
    return not _is_positional(predicate) and all(
        path.start == "context"
        and [(step.axis, step.predicates) for step in path.steps if step.axis != "filter"]
        == [("attribute", [])]
        and not any(step.predicates for step in path.steps)
        for path in _flattened(predicate)
    )


def _anchors(steps: list[_Step], only_first: bool) -> list[Anchor]:
    """The anchors of a path that starts at the document."""
    choices: list[list[Anchor]] = []
    is_anywhere = False
    for index, step in enumerate(steps):
        if step.test == "node" and not step.predicates and step.axis.endswith("self"):
            is_anywhere |= step.axis != "self"
            continue
        if step.axis not in ("child", "descendant") or not step.test.startswith("<"):
            break
        rest, is_plain = steps[index + 1 :], all(map(_reads_only_attributes, step.predicates))
        is_counted = any(map(_is_positional, step.predicates))
        if is_counted and step.axis == "descendant":  # It counts across parents.
            break
        up = -min(_top_of(step, 0), _walk(rest, 0)[1], -is_counted)
        reads_tag = [each.axis for each in rest] == ["attribute"] and not rest[0].predicates
        is_whole_test = not choices and (is_anywhere or step.axis == "descendant")
        anchor = _anchor(step)._replace(up=up, is_shallow=is_plain and reads_tag)
        if anchor.is_shallow:
            anchor = (
                anchor.testing(rest[0].test[1:]) if rest[0].test[0] == "<" else anchor.loosened()
            )
        settles = only_first and is_whole_test and is_plain and (not rest or reads_tag)
        choices.append([anchor if settles else anchor.loosened()])
        if not is_plain:
            break
    return list(best(choices))


def _anchor(step: _Step) -> Anchor:
    anchor = ANY if step.test == "<*" else ANY.named(step.test[1:])
    for predicate in step.predicates:
        for condition in _conjuncts(predicate):
            anchor = _with_condition(anchor, " ".join(token.text for token in condition))
    return anchor


def _conjuncts(expression: _Expression) -> Iterator[list[Token]]:
    """Parts that must all hold."""
    tokens, outer = expression.tokens, list(expression.outer())
    operators = [(index, token.text) for index, token in outer if token.role == "operator"]
    cuts = [index for index, text in operators if text == "and"]
    if any(text == "or" for _, text in operators):
        yield tokens
    elif cuts:
        for start, end in zip([-1, *cuts], [*cuts, len(tokens)], strict=True):
            yield from _conjuncts(_Expression(tokens[start + 1 : end], []))
    elif [token.text for _, token in outer] == ["(", ")"]:
        yield from _conjuncts(_Expression(tokens[1:-1], []))
    else:
        yield tokens


def _with_condition(anchor: Anchor, condition: str) -> Anchor:
    if found := re.fullmatch(_NAME, condition):
        return anchor.testing(found["name"])
    for pattern, operator, is_exact in _CONDITIONS:
        if found := pattern.fullmatch(condition):
            anchor = anchor.testing(found["name"], operator, found["value"])
            return anchor if is_exact else anchor.loosened()
    return anchor.loosened()
