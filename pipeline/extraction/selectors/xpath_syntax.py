"""An XPath expression as a tree, which can be examined, rewritten and written out again."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import turbohtml

ROOT, CONTEXT = "/", "."
_NAME = r"[^\W\d](?:[\w.-]|[^\0-\x7f])*"
_TOKEN = re.compile(
    rf""""[^"]*"|'[^']*'|\d+\.?\d*|\.\d+|\$?{_NAME}(?::{_NAME})?|//|::|\.\.|[!<>]=|\S"""
)
_NODE_TYPES = ("node", "text", "comment", "processing-instruction")
# By how tightly they bind.
OPERATORS = {
    "or": 1, "and": 2, "=": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4,
    "+": 5, "-": 5, "*": 6, "div": 6, "mod": 6, "|": 7,
}  # fmt: skip
# A string is a literal, a number or a variable, as it is written.
Expression: TypeAlias = "Path | Call | str"


class AxisStep(NamedTuple):
    """`axis::test[predicate]`. The predicates of a group, as in `(a)[1]`, have the axis "group"."""

    axis: str
    test: str = "node()"
    predicates: tuple[Expression, ...] = ()


class Path(NamedTuple):
    """Steps from `ROOT`, from `CONTEXT`, or from the nodes of an expression."""

    start: Expression
    steps: tuple[AxisStep, ...] = ()


class Call(NamedTuple):
    """A function with its arguments, or an operator with its operands."""

    name: str
    arguments: tuple[Expression, ...] = ()


ANYWHERE_BELOW = AxisStep("descendant-or-self")
"""The step that `//` stands for."""


def parse(expression: str) -> Expression:
    """The tree. Raises ValueError if the expression's syntax is wrong."""
    turbohtml.XPath(expression)  # So the functions below need not check it.
    tokens = ["", "", *reversed(_TOKEN.findall(expression))]
    tree = _expression(tokens)
    if tokens[-1]:
        raise ValueError(f"{tokens[-1]} is unexpected")
    return tree


def _take(tokens: list[str], *wanted: str) -> str:
    """The next token, which is the list's last, if it is one of these."""
    return tokens.pop() if tokens[-1] in wanted else ""


def _expression(tokens: list[str], above: int = 0) -> Expression:
    """As far as the operators bind more tightly than `above`."""
    is_negative = _take(tokens, "-")
    left = Call("*", ("-1", _expression(tokens, OPERATORS["*"]))) if is_negative else _path(tokens)
    while OPERATORS.get(operator := tokens[-1], 0) > above:
        right = _expression(tokens, OPERATORS[tokens.pop()])
        before = operands(left, operator) if operator in ("or", "and", "|") else (left,)
        left = Call(operator, (*before, right))
    return left


def _path(tokens: list[str]) -> Expression:
    start: Expression
    if tokens[-1] in ("/", "//"):
        start, steps = ROOT, []
    elif _is_at_step(tokens):
        start, steps = CONTEXT, [_step(tokens)]
    else:
        name = "" if tokens[-1] == "(" else tokens.pop()
        inside = _in_brackets(tokens) if tokens[-1] == "(" else None
        start = name if inside is None else Call(name, inside) if name else inside[0]
        steps = [AxisStep("group", "", _predicates(tokens))] if tokens[-1] == "[" else []
    while slashes := _take(tokens, "/", "//"):
        steps += [ANYWHERE_BELOW] if slashes == "//" else []
        steps += [_step(tokens)] if _is_at_step(tokens) else []
    moves = tuple(step for step in steps if step != AxisStep("self"))
    return Path(start, moves) if moves or start in (ROOT, CONTEXT) else start


def _is_at_step(tokens: list[str]) -> bool:
    if tokens[-2] == "(":
        return tokens[-1] in _NODE_TYPES
    return tokens[-1] in (".", "..", "@", "*") or bool(re.match(_NAME, tokens[-1]))


def _step(tokens: list[str]) -> AxisStep:
    if dots := _take(tokens, ".", ".."):
        return AxisStep("self" if dots == "." else "parent", "node()", _predicates(tokens))
    axis = "attribute" if _take(tokens, "@") else tokens.pop() if tokens[-2] == "::" else "child"
    _take(tokens, "::")
    test = tokens.pop()
    if tokens[-1] == "(":
        test += f"({''.join(map(written, _in_brackets(tokens)))})"
    return AxisStep(axis, test, _predicates(tokens))


def _in_brackets(tokens: list[str]) -> tuple[Expression, ...]:
    found = []
    while tokens.pop() in ("(", "[", ","):
        found += [] if tokens[-1] == ")" else [_expression(tokens)]
    return tuple(found)


def _predicates(tokens: list[str]) -> tuple[Expression, ...]:
    return (*_in_brackets(tokens), *_predicates(tokens)) if tokens[-1] == "[" else ()


def written(tree: Expression) -> str:
    """The expression's text, with brackets around each operation."""
    if isinstance(tree, str):
        return tree
    if isinstance(tree, Call):
        inside = list(map(written, tree.arguments))
        if tree.name in OPERATORS:
            return f"({f' {tree.name} '.join(inside)})"
        return f"{tree.name}({', '.join(inside)})"
    start = written(tree.start)
    text = start.removeprefix(ROOT) if tree.start in (ROOT, CONTEXT) else f"({start})"
    for step in tree.steps:
        axis = {"child": "", "attribute": "@"}.get(step.axis, f"{step.axis}::")
        text += "" if step.axis == "group" else f"/{axis}{step.test}"
        text += "".join(f"[{written(each)}]" for each in step.predicates)
    return text.removeprefix("./") or "(/)"


def rewritten(tree: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The tree with `change` applied to each part, the innermost first."""

    def each(parts: tuple[Expression, ...]) -> tuple[Expression, ...]:
        return tuple(rewritten(part, change) for part in parts)

    if isinstance(tree, Path):
        steps = tuple(step._replace(predicates=each(step.predicates)) for step in tree.steps)
        return change(Path(rewritten(tree.start, change), steps))
    return change(Call(tree.name, each(tree.arguments)) if isinstance(tree, Call) else tree)


def operands(tree: Expression, operator: str) -> tuple[Expression, ...]:
    """What the operator joins, or else the whole tree."""
    return tree.arguments if isinstance(tree, Call) and tree.name == operator else (tree,)


def paths(tree: Expression) -> Iterator[Path]:
    """Those outside any predicate. `(a | b)/c` gives `a/c` and `b/c`."""
    if isinstance(tree, Call):
        yield from (path for argument in tree.arguments for path in paths(argument))
    elif isinstance(tree, Path) and tree.start in (ROOT, CONTEXT):
        yield tree
    elif isinstance(tree, Path):
        yield from (Path(inner.start, inner.steps + tree.steps) for inner in paths(tree.start))


def result_type(tree: Expression) -> type:
    """`list`, `str`, `float` or `bool`, which is the same on every page."""
    return type(turbohtml.parse("").xpath(written(tree)))


def is_positional(predicate: Expression) -> bool:
    """Whether it may count the node's place among others."""
    return _asks_position(predicate) or result_type(predicate) is float


def _asks_position(tree: Expression) -> bool:
    if isinstance(tree, Call):
        return tree.name in ("position", "last") or any(map(_asks_position, tree.arguments))
    return isinstance(tree, Path) and _asks_position(tree.start)


def gives_elements(tree: Expression, from_element: bool = True) -> bool:
    """Whether an expression of nodes gives no text, comment or attribute."""
    if isinstance(tree, Call) and tree.name == "|":
        return all(gives_elements(each, from_element) for each in tree.arguments)
    if not isinstance(tree, Path):
        return from_element or tree != CONTEXT
    if not tree.steps:
        return gives_elements(tree.start, from_element)
    axis, test, _ = tree.steps[-1]
    if axis == "group" or (axis, test) == ("self", "node()"):
        return gives_elements(Path(tree.start, tree.steps[:-1]), from_element)
    return axis in ("parent", "ancestor") or not (axis == "attribute" or test.endswith(")"))
