"""Steps such as `following-sibling::dd[1]`, in time that does not grow with the list.

turbohtml collects the whole axis before it takes the first node, which is quadratic when each row
of a long list asks. So such a step becomes a call of `_NeighbourStep`, which looks in an index.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from typing import Any

import turbohtml

from pipeline.extraction.parsers import syntax
from pipeline.extraction.parsers.engine import RawNode

# Below these, turbohtml's own way is faster than making an index.
_FEW_SIBLINGS, _FEW_CALLS = 8, 20
_TEST = r"(?:(?:text|node|comment)\(\)|[\w.-]+|\*)"
_AXIS = r"(?P<axis>(?:following|preceding)(?:-sibling)?)::"
_STEP = re.compile(rf"(?<![\w.:-]){_AXIS}{_TEST}")
_FILTERED = rf"{_AXIS}(?P<test>{_TEST}(?:\[_*\])*)"
_PREDICATE = re.compile(r"\s*\[(_*)\]")
_POSITION = re.compile(r"\s*(?:position\(\)\s*=\s*)?(?:([1-9]\d{0,5})|last\(\))\s*")
_LAST = -1
_COUNT = re.compile(r"(?<![\w.:-])count\(\s*((?:preceding|following)-sibling::|\.\./)")
_ONE_TEST = re.compile(rf"(?!\.)({_TEST}(?:\[_*\])*)\s*\)")
_SHORT_LIST = 40
# A function is given texts and attributes as strings, which have no siblings.
_FROM_TEXT = re.compile(
    r"(?:(?:text|node|comment|instruction)\([^)]*\)|(?:@|attribute::)[\w:*-]+)[\s)]*[/\[|]"
)
_PATH_BEFORE = re.compile(r"(?:[\w.:*@$-]*(?:\(_*\))?(?:\[_*\])*/++)*$")
_DOWNWARDS = re.compile(rf"(?:/+(?:self::|child::|descendant::|@)?{_TEST}(?:\[_*\])*)*")
_PLAIN_PATH = r"(?:[\w.:@-]+|(?<=[/:@])\*|/|\(\)|\[_*\])++"
_UPWARDS = re.compile(rf"((?:\./)?(?:parent|ancestor)::{_TEST}(?:\[_*\])*)/{_PLAIN_PATH}")
_END_OF_GROUP = re.compile(r"\((_*)\)\[(_*)\]")
_FIRST_OF = re.compile(r"(?:string|normalize-space|number)?\(_*\)(?:\[_\])?")


def compile_linear(expression: str) -> Callable[..., Any]:
    """`turbohtml.XPath`, with each step that takes the nth neighbour answered from an index."""
    expression = _ungrouped(expression)
    if re.fullmatch(rf"\.\./{_PLAIN_PATH}", outer := syntax.top_level(expression)):
        # All the rows of one parent get the same answer.
        of_parent = lru_cache(maxsize=1)(compile_linear(f".{expression[2:]}"))
        return lambda node: [] if node.parent is None else of_parent(node.parent)
    if (up := _UPWARDS.fullmatch(outer)) and not _FROM_TEXT.search(up[1] + "/"):
        above: Callable[[RawNode], Any] = turbohtml.XPath(expression[: up.end(1)])
        rest = compile_linear(f"$above{expression[up.end(1) :]}")
        of_nodes = lru_cache(maxsize=1)(lambda *nodes: rest(nodes[0], above=list(nodes)))
        return lambda node: of_nodes(*nodes) if (nodes := above(node)) else []
    steps: dict[tuple[str | None, str], Any] = {}
    masked, position = syntax.unquoted(expression), 0
    while found := _STEP.search(masked, position):
        start, position = found.span()
        test, number, end = _counted(expression, found)
        if not number or _FROM_TEXT.search(masked[:start]):
            continue
        begin = _path_start(masked[:start])
        if begin is None:
            continue
        path = expression[begin:start]
        if path.endswith("//") and path != ".//":
            continue
        name = f"neighbour-{len(steps)}"
        steps[None, name] = _NeighbourStep(found["axis"], test, number, is_deep=path == ".//")
        # The added step puts the nodes in page order, and has later predicates count from 1.
        same = "node()" if found[0].endswith(")") else "*"
        call = f"{name}({path.rstrip('/') or '.'})/self::{same}"
        expression = expression[:begin] + call + expression[end:]
        masked, position = syntax.unquoted(expression), begin + len(call)
    for count in reversed(list(_COUNT.finditer(masked := syntax.unquoted(expression)))):
        counted = _ONE_TEST.match(syntax.top_level(after := expression[count.end() :]))
        if counted and not _FROM_TEXT.search(masked[: count.start()]):
            test, name = after[: counted.end(1)], f"count-{len(steps)}"
            if not re.search(r"\$|-\d+\(", test) and all(map(_is_filter, _predicates(test))):
                steps[None, name] = _SiblingCount(count[1], test)
                expression = f"{expression[: count.start()]}{name}(.){after[counted.end() :]}"
    return turbohtml.XPath(expression, extensions=steps) if steps else turbohtml.XPath(expression)


def for_first_match(expression: str) -> str:
    """An expression with the same first match. `following-sibling::dd/b` need not list them all."""
    if _FIRST_OF.fullmatch(outer := syntax.top_level(expression)):
        start, end = outer.index("(") + 1, outer.index(")")
        if expression[end + 1 :] not in (("[1]", "") if start == 1 else ("",)):
            return expression
        return expression[:start] + for_first_match(expression[start:end]) + expression[end:]
    step = re.fullmatch(rf"(?:(?:[\w.:*-]|\[_*\])*/)*{_FILTERED}(?P<rest>.*)", outer)
    if not step or not _DOWNWARDS.fullmatch(step["rest"]):
        return expression
    # Blank texts are passed over, so one start's second text may be wanted before another's first.
    has_one_start = re.fullmatch(r"(self::\*(\[_*\])*/|\.\.?/)*", outer[: step.start("axis")])
    if "text()" in outer and not has_one_start:
        return expression
    head, rest = expression[: step.end("test")], expression[step.end("test") :]
    if not all(map(_is_filter, _predicates(test := head[step.start("test") :]))):
        return expression
    earliest = "[1]" if step["axis"].startswith("following") else "[last()]"
    # One inside the earliest may have an earlier child.
    nested = "" if step["axis"].endswith("sibling") else f"/descendant-or-self::{test}"
    return f"{head}[.{rest}]{earliest}{nested}{rest}" if rest else head + earliest


def _ungrouped(expression: str) -> str:
    """`(preceding::h2)[last()]` as `preceding::h2[1]`. A group counts in page order."""
    if not (group := _END_OF_GROUP.match(syntax.top_level(expression))):
        return expression
    path, position = (expression[slice(*group.span(n))].strip() for n in (1, 2))
    step = re.fullmatch(rf"(?:\./)?{_FILTERED}", syntax.top_level(path))
    rest = expression[group.end() :]
    if not step or position not in ("1", "last()") or not all(map(_is_filter, _predicates(path))):
        return expression
    is_nearest = (position == "1") == step["axis"].startswith("following")
    return f"{path}[{1 if is_nearest else 'last()'}]{rest}"


class _NeighbourStep:
    """`axis::test[number]`, as an XPath function of the nodes that it starts from.

    If `is_deep`, it starts from all that is inside them too, as after `//`.
    """

    def __init__(self, axis: str, test: str, number: int, is_deep: bool) -> None:
        self._is_forward, self._in_parent = axis.startswith("following"), axis.endswith("sibling")
        self._number, self._is_deep = number, is_deep
        position = "last()" if number == _LAST else number
        self._plain: Callable[[RawNode], Any] = turbohtml.XPath(f"{axis}::{test}[{position}]")
        self._fits = turbohtml.XPath(f"boolean(self::{test})")
        self._gives_text = bool(re.match(r"(text|node|comment)\(", test))
        self._index = lru_cache(maxsize=2)(lambda top: _Index(top, self._in_parent, self._fits))

    def __call__(self, context: object, starts: list[RawNode]) -> list[RawNode]:
        if self._is_deep:
            starts = [each for start in starts for each in (start, *start.descendants)]
        return [found for start in starts for found in self._from(start)]

    def _from(self, start: RawNode) -> Iterable[RawNode]:
        if (top := start.parent) is None:
            return ()
        if not self._in_parent:
            *_, top = start.ancestors
        elif self._number != _LAST and (found := self._nearby(start)) is not None:
            return found
        index = self._index(top)
        index.calls += 1
        if index.calls <= _FEW_CALLS and not self._gives_text:
            return list(self._plain(start))
        if self._is_forward:
            while not self._in_parent and len(start):  # What is inside it does not follow it.
                start = start[-1]
            at = bisect_right(index.matches, index.places[start])
            at = max(at, len(index.matches) - 1) if self._number == _LAST else at + self._number - 1
            return [index.nodes[place] for place in index.matches[at : at + 1]]
        at = bisect_left(index.matches, index.places[start])
        above = set() if self._in_parent else set(start.ancestors)
        if self._number == _LAST:
            nodes = [index.nodes[place] for place in index.matches[: min(at, len(above) + 1)]]
            return [node for node in nodes if node not in above][:1]
        before = index.matches[max(at - self._number - len(above), 0) : at]
        nodes = [index.nodes[place] for place in reversed(before)]
        return [node for node in nodes if node not in above][self._number - 1 : self._number]

    def _nearby(self, node: RawNode) -> list[RawNode] | None:
        """The answer, if a look at the next few siblings gives it."""
        left = self._number
        for _ in range(_FEW_SIBLINGS):
            if (node := node.next_sibling if self._is_forward else node.previous_sibling) is None:
                return []
            if self._fits(node) and not (left := left - 1):
                return [node]
        return None


class _SiblingCount:
    """`count(preceding-sibling::test)` and the like, as an XPath function of one node."""

    def __init__(self, axis: str, test: str) -> None:
        self._axis, self._plain = axis, turbohtml.XPath(f"count({axis}{test})")
        fits = turbohtml.XPath(f"boolean(self::{test})")
        self._index = lru_cache(maxsize=4)(lambda top: _Index(top, True, fits))

    def __call__(self, context: object, nodes: list[RawNode]) -> Any:
        before = after = node = nodes[0]
        for _ in range(_SHORT_LIST):
            before = None if before is None else before.previous_sibling
            after = None if after is None else after.next_sibling
            if before is None and after is None:
                return self._plain(node)
        index = self._index(node.parent)
        if self._axis.startswith("preceding"):
            return float(bisect_left(index.matches, index.places[node]))
        passed = 0 if self._axis == "../" else bisect_right(index.matches, index.places[node])
        return float(len(index.matches) - passed)


class _Index:
    """The children or descendants of a node, and which of them fit a test."""

    def __init__(self, top: RawNode, is_shallow: bool, fits: Callable[[RawNode], Any]) -> None:
        self._top, self._is_shallow, self._fits = top, is_shallow, fits
        self.calls = 0

    @cached_property
    def nodes(self) -> list[RawNode]:
        return list(self._top.children if self._is_shallow else self._top.descendants)

    @cached_property
    def places(self) -> dict[RawNode, int]:
        return {node: place for place, node in enumerate(self.nodes)}

    @cached_property
    def matches(self) -> list[int]:
        return [place for place, node in enumerate(self.nodes) if self._fits(node)]


def _counted(expression: str, step: re.Match[str]) -> tuple[str, int | None, int]:
    """A step's test with its filters, the position that it then takes, and where that ends."""
    end = step.end()
    outer = " " * end + syntax.top_level(expression[end:])
    while predicate := _PREDICATE.match(outer, end):
        text = expression[predicate.start(1) : predicate.end(1)]
        if number := _POSITION.fullmatch(text):
            return expression[step.end("axis") + 2 : end], int(number[1] or _LAST), predicate.end()
        if not _is_filter(text):
            break
        end = predicate.end()
    return "", None, end


def _predicates(path: str) -> list[str]:
    return [path[m.start(1) : m.end(1)] for m in _PREDICATE.finditer(syntax.top_level(path))]


def _is_filter(predicate: str) -> bool:
    """Whether it looks only at the node, and not at its position."""
    if re.search(r"(position|last)\s*\(", syntax.unquoted(predicate)):
        return False
    return type(turbohtml.parse("").xpath(predicate)) is not float


def _path_start(before: str) -> int | None:
    """Where the path begins whose next step comes after `before`. None if that is not certain."""
    opened: list[int] = []
    for place, character in enumerate(before):
        if character in "([":
            opened.append(place + 1)
        elif character in ")]":
            opened.pop()
    inside = opened[-1] if opened else 0
    outer = syntax.top_level(before[inside:])
    path = _PATH_BEFORE.search(outer)
    assert path
    # Anything else might be arithmetic, or a path with spaces in it.
    is_certain = re.search(r"(^|[=<>,|]|\s(and|or)\s)\s*$", outer[: path.start()])
    return inside + path.start() if is_certain and re.match(r"(?![\d*-]|/$)", path[0]) else None
