"""What an XPath expression can see.

Levels count down from the node that a path starts at: its children are at 1, its parent at -1.
"""

import re
from collections.abc import Sequence

from pipeline.extraction.projection.anchors import ANY, Anchor, Sight, Unbounded, best
from pipeline.extraction.projection.scan.layout import CONTAINS, EQUALS, HAS_WORD
from pipeline.extraction.selectors import xpath_syntax as syntax
from pipeline.extraction.selectors.xpath_syntax import CONTEXT, AxisStep, Call, Expression, Path

# How far down each axis goes at the least. Any other axis may go anywhere.
_AXES = {
    **dict.fromkeys(("child", "descendant", "attribute"), 1),
    **dict.fromkeys(("self", "group", "descendant-or-self"), 0),
    **dict.fromkeys(("following-sibling", "preceding-sibling"), 0),
    "parent": -1,
}
# These see nothing but their arguments, or the name or place of a node.
_FUNCTIONS = {
    *syntax.OPERATORS, "boolean", "ceiling", "concat", "contains", "count", "ends-with", "false",
    "floor", "last", "local-name", "lower-case", "matches", "name", "normalize-space", "not",
    "number", "position", "re:test", "replace", "round", "starts-with", "string", "string-join",
    "string-length", "substring", "substring-after", "substring-before", "sum", "translate", "true",
}  # fmt: skip
_NAME = r"@(?P<name>[\w:.*-]+)"
_TEXT = r"""(?P<quote>["'])(?P<value>(?:(?!(?P=quote)).)*)(?P=quote)"""
_WORD = r"""(?P<quote>["']) (?P<value>[^\s"']+) (?P=quote)"""
_SPACED = rf"""concat\(["'] ["'], normalize-space\({_NAME}\), ["'] ["']\)"""
# The conditions that the scan can test, as `written` gives them, and whether exactly.
_CONDITIONS = (
    (re.compile(rf"\({_NAME} = {_TEXT}\)"), EQUALS, True),
    (re.compile(rf"contains\({_NAME}, {_TEXT}\)"), CONTAINS, True),
    (re.compile(rf"(?:starts|ends)-with\({_NAME}, {_TEXT}\)"), CONTAINS, False),
    (re.compile(rf"contains\({_SPACED}, {_WORD}\)"), HAS_WORD, True),
)


def sight(tree: Expression, scoped: bool, only_first: bool) -> Sight:
    """`only_first` says that later matches are never read."""
    anchors: list[Anchor] = []
    above_row = 0
    for path in syntax.paths(syntax.rewritten(tree, _bounded)):
        if scoped and path.start == CONTEXT:
            above_row = max(above_row, -_top(path.steps, 0))
        else:
            anchors += _anchors(path.steps, only_first, path == tree)
    return Sight(anchors, above_row)


def _bounded(part: Expression) -> Expression:
    if isinstance(part, Call) and part.name not in _FUNCTIONS:
        raise Unbounded
    if isinstance(part, Path) and any(step.axis not in _AXES for step in part.steps):
        raise Unbounded
    return part


def _top(steps: Sequence[AxisStep], level: int) -> int:
    """The highest level that the steps look at, from a node at `level`."""
    top = level
    for step in steps:
        level += _AXES[step.axis]
        top = min(top, level - step.axis.endswith("sibling"))
        for path in (path for predicate in step.predicates for path in syntax.paths(predicate)):
            if path.start == syntax.ROOT:
                raise Unbounded
            top = min(top, _top(path.steps, level))
    return top


def _is_one_attribute(steps: Sequence[AxisStep]) -> bool:
    return [(step.axis, step.predicates) for step in steps] == [("attribute", ())]


def _anchors(steps: Sequence[AxisStep], only_first: bool, is_all: bool) -> list[Anchor]:
    """The anchors of a path that starts at the document. `is_all` says that it is the selector."""
    choices: list[list[Anchor]] = []
    is_anywhere = False
    for index, step in enumerate(steps):
        if step == syntax.ANYWHERE_BELOW:
            is_anywhere = True
            continue
        if step.axis not in ("child", "descendant") or step.test.endswith(")"):
            break
        is_counted, rest = any(map(syntax.is_positional, step.predicates)), steps[index + 1 :]
        if is_counted and step.axis == "descendant":  # It counts across parents.
            break
        tested = (path for predicate in step.predicates for path in syntax.paths(predicate))
        is_plain = not is_counted and all(_is_one_attribute(path.steps) for path in tested)
        up = -min(_top([step._replace(axis="self"), *rest], 0), -is_counted)
        anchor = ANY if step.test == "*" else ANY.named(step.test)
        anchor = _with_condition(anchor, Call("and", step.predicates))._replace(up=up)
        if is_plain and _is_one_attribute(rest):
            anchor = anchor.testing(rest[0].test)._replace(is_shallow=True)
        is_whole_test = not choices and (is_anywhere or step.axis == "descendant")
        is_exact = is_all and is_whole_test and is_plain and (not rest or anchor.is_shallow)
        is_alone = is_exact and anchor.settles
        choices.append([anchor._replace(is_alone=is_alone, settles=is_alone and only_first)])
        if not is_plain:
            break
    return list(best(choices))


def _with_condition(anchor: Anchor, condition: Expression) -> Anchor:
    if isinstance(condition, Call) and condition.name == "and":
        for part in condition.arguments:
            anchor = _with_condition(anchor, part)
        return anchor
    if found := re.fullmatch(_NAME, text := syntax.written(condition)):
        return anchor.testing(found["name"])
    for pattern, operator, is_exact in _CONDITIONS:
        if found := pattern.fullmatch(text):
            anchor = anchor.testing(found["name"], operator, found["value"])
            return anchor if is_exact else anchor.loosened()
    return anchor.loosened()
