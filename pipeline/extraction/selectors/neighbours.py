"""Steps such as `following-sibling::dd[1]`, in time that does not grow with the list.

turbohtml collects the whole axis before it takes the first node, which is quadratic when each row
of a long list asks. So such a step becomes a call of `_NeighbourStep`, which looks in an index.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import turbohtml

from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.selectors import xpath_syntax as syntax
from pipeline.extraction.selectors.xpath_syntax import CONTEXT, AxisStep, Call, Expression, Path

# Below these, turbohtml's own way is faster than making an index.
_FEW_SIBLINGS, _FEW_CALLS, _SHORT_LIST = 8, 20, 40
_SIDEWAYS = ("following", "following-sibling", "preceding", "preceding-sibling")
_DOWNWARDS = ("self", "child", "attribute", "descendant", "descendant-or-self")
_LAST_PLACE, _LAST = Call("last"), -1
_Functions = dict[tuple[str | None, str], Any]


def compile_linear(tree: Expression) -> Callable[..., Any]:
    """`turbohtml.XPath`, with each step that takes the nth neighbour answered from an index."""
    match tree := syntax.rewritten(tree, _ungrouped):
        case Path(".", (AxisStep("parent" | "ancestor") as up, *steps)) if steps:
            # All the rows of one parent get the same answer.
            above, rest = _from_node(up), compile_linear(Path("$above", tuple(steps)))
            of_nodes = lru_cache(maxsize=1)(lambda *nodes: rest(nodes[0], above=list(nodes)))
            return lambda node: of_nodes(*nodes) if (nodes := above(node)) else []
    functions: _Functions = {}
    expression = syntax.written(_indexed(tree, functions, True))
    return turbohtml.XPath(expression, extensions=functions or None)


def for_first_match(tree: Expression) -> Expression:
    """An expression with the same first match. `following-sibling::dd/b` need not list them all."""
    match tree:
        case Call("string" | "normalize-space" | "number" as name, (inner,)):
            return Call(name, (for_first_match(inner),))
        case Path(inner, (AxisStep("group", _, ("1",)),) as steps):
            return Path(for_first_match(inner), steps)
        case Path("." | "/" as start, steps):
            at = max((n for n, step in enumerate(steps) if step.axis not in _DOWNWARDS), default=0)
            if steps and steps[at].axis in _SIDEWAYS and _only_filters(steps[at]):
                # Blank texts are passed over, so the first start's second text may be wanted.
                has_one_start = all(step.axis in ("self", "parent") for step in steps[:at])
                if has_one_start or all(step.test != "text()" for step in steps):
                    return Path(start, steps[:at] + _earliest(steps[at], steps[at + 1 :]))
    return tree


def _earliest(step: AxisStep, rest: tuple[AxisStep, ...]) -> tuple[AxisStep, ...]:
    """The steps, through only the earliest neighbour from which the `rest` finds something."""
    place = "1" if step.axis.startswith("following") else _LAST_PLACE
    tests = (Path(CONTEXT, rest), place) if rest else (place,)
    # One inside the earliest may have an earlier child.
    may_nest = rest and not step.axis.endswith("sibling")
    nested = (step._replace(axis="descendant-or-self"),) if may_nest else ()
    return step._replace(predicates=step.predicates + tests), *nested, *rest


def _ungrouped(tree: Expression) -> Expression:
    """`(preceding::h2)[last()]` as `preceding::h2[1]`. A group counts in page order."""
    match tree:
        case Path(Path(".", (step,)), (AxisStep("group", _, (place, *more)), *rest)):
            if step.axis in _SIDEWAYS and place in ("1", _LAST_PLACE) and _only_filters(step):
                place = "1" if (place == "1") == step.axis.startswith("following") else _LAST_PLACE
                step = step._replace(predicates=(*step.predicates, place, *more))
                return Path(CONTEXT, (step, *rest))
    return tree


def _indexed(tree: Expression, functions: _Functions, from_element: bool) -> Expression:
    """The tree with calls of new `functions`. They would get a text or attribute as a string."""

    def call(function: object, argument: Path) -> Call:
        functions[None, name := f"indexed-{len(functions)}"] = function
        return Call(name, (argument,))

    match tree:
        case Call("count", (Path(".", (*up, step)),)) if from_element and _only_filters(step):
            is_of_parent = up == [AxisStep("parent")] and step.axis == "child"
            if is_of_parent or (not up and step.axis.endswith("sibling")):
                return call(_SiblingCount(*up, step), Path(CONTEXT))
    if isinstance(tree, str):
        return tree
    if isinstance(tree, Call):
        return Call(tree.name, tuple(_indexed(a, functions, from_element) for a in tree.arguments))
    path = Path(_indexed(tree.start, functions, from_element))
    for at, step in enumerate(tree.steps):
        is_deep = path.steps[-1:] == (syntax.ANYWHERE_BELOW,)
        can_call = syntax.gives_elements(Path(tree.start, tree.steps[: at - is_deep]), from_element)
        if can_call and (counted := _counted(step)):
            filtered, number, later = counted
            starts = Path(path.start, path.steps[:-1]) if is_deep else path
            path = Path(call(_NeighbourStep(filtered, number, is_deep), starts))
            # This step puts the nodes in page order, and has later predicates count from 1.
            step = AxisStep("self", "node()", later)
        is_element = syntax.gives_elements(Path(tree.start, tree.steps[: at + 1]), from_element)
        predicates = tuple(_indexed(each, functions, is_element) for each in step.predicates)
        path = Path(path.start, (*path.steps, step._replace(predicates=predicates)))
    return path


def _counted(step: AxisStep) -> tuple[AxisStep, int, tuple[Expression, ...]] | None:
    """A step to a neighbour with only its filters, the position that it takes, and what follows."""
    for at, place in enumerate(step.predicates if step.axis in _SIDEWAYS else ()):
        if syntax.is_positional(place):
            text = syntax.written(place).removeprefix("(position() = ").removesuffix(")")
            number = _LAST if place == _LAST_PLACE else int(text) if text.isdecimal() else 0
            filtered = step._replace(predicates=step.predicates[:at])
            return (filtered, number, step.predicates[at + 1 :]) if number else None
    return None


def _only_filters(step: AxisStep) -> bool:
    return not any(map(syntax.is_positional, step.predicates))


def _from_node(*steps: AxisStep, inside: str = "") -> Callable[[RawNode], Any]:
    """The steps, compiled as they are, as the argument of the function `inside` if there is one."""
    return turbohtml.XPath(f"{inside}({syntax.written(Path(CONTEXT, steps))})")


class _NeighbourStep:
    """`axis::test[number]`, as an XPath function of the nodes that it starts from.

    If `is_deep`, it starts from all that is inside them too, as after `//`.
    """

    def __init__(self, step: AxisStep, number: int, is_deep: bool) -> None:
        axis, test, filters = step
        self._is_forward, self._in_parent = axis.startswith("following"), axis.endswith("sibling")
        self._number, self._is_deep = number, is_deep
        place = _LAST_PLACE if number == _LAST else str(number)
        self._plain = _from_node(AxisStep(axis, test, (*filters, place)))
        self._fits = _from_node(AxisStep("self", test, filters), inside="boolean")
        self._gives_text = test.endswith(")")
        self._index = lru_cache(maxsize=2)(lambda top: _Index(top, self._in_parent, self._fits))

    def __call__(self, context: object, starts: list[RawNode]) -> list[RawNode]:
        if self._is_deep:
            starts = [each for start in starts for each in (start, *_nodes(start.descendants))]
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

    def __init__(self, *steps: AxisStep) -> None:
        self._axis, self._plain = steps[-1].axis, _from_node(*steps, inside="count")
        fits = _from_node(steps[-1]._replace(axis="self"), inside="boolean")
        self._index = lru_cache(maxsize=4)(lambda top: _Index(top, True, fits))

    def __call__(self, context: object, nodes: list[RawNode]) -> Any:
        (node,) = nodes
        if node.parent is None or len(list(islice(node.parent, _SHORT_LIST))) < _SHORT_LIST:
            return self._plain(node)
        index = self._index(node.parent)
        if self._axis.startswith("preceding"):
            return float(bisect_left(index.matches, index.places[node]))
        passed = 0 if self._axis == "child" else bisect_right(index.matches, index.places[node])
        return float(len(index.matches) - passed)


class _Index:
    """The children or descendants of a node, and which of them fit a test."""

    def __init__(self, top: RawNode, is_shallow: bool, fits: Callable[[RawNode], Any]) -> None:
        self._top, self._is_shallow, self._fits = top, is_shallow, fits
        self.calls = 0

    @cached_property
    def nodes(self) -> list[RawNode]:
        return _nodes(self._top.children if self._is_shallow else self._top.descendants)

    @cached_property
    def places(self) -> dict[RawNode, int]:
        return {node: place for place, node in enumerate(self.nodes)}

    @cached_property
    def matches(self) -> list[int]:
        return [place for place, node in enumerate(self.nodes) if self._fits(node)]


def _nodes(found: Iterable[RawNode]) -> list[RawNode]:
    """To XPath, a doctype is no node."""
    return [node for node in found if type(node) is not turbohtml.Doctype]
