"""What a CSS selector can see."""

import re
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import cssselect
from cssselect import parser

from pipeline.extraction.projection.anchors import ANY, Anchor, Sight, Unbounded, best
from pipeline.extraction.projection.scan.layout import CONTAINS, EQUALS, HAS_WORD, PRESENT


class _Needs(IntEnum):
    """What decides whether an element matches, besides its ancestors' start tags."""

    START_TAG = 0
    CONTENT = 1
    SIBLINGS = 2


_OPERATORS = {"exists": PRESENT, "=": EQUALS, "~=": HAS_WORD, "*=": CONTAINS}
# cssselect takes this for the start of another escape, and so reads another name or value.
_ESCAPED_BACKSLASH = re.compile(r"\\(\\|0*5c)", re.I)
_IMPLIED = {".": "class", "#": "id", "link": "href", "any-link": "href"}
_BY_POSITION = ("first", "last", "only", "nth", "nth-last")
_PSEUDO_CLASSES = {
    **dict.fromkeys(("root", "link", "any-link"), _Needs.START_TAG),
    **dict.fromkeys(("empty", "contains"), _Needs.CONTENT),
    **{f"{a}-{b}": _Needs.SIBLINGS for a in _BY_POSITION for b in ("child", "of-type")},
}


class _Level(NamedTuple):
    """Compound selectors for siblings, each as its alternatives."""

    compounds: list[list[Anchor]]
    needs: _Needs


def sight(css: str, scoped: bool, only_first: bool, attribute: str | None) -> Sight:
    """With `only_first`, later matches are never read. With `attribute`, nor is any content."""
    if _ESCAPED_BACKSLASH.search(css):
        raise Unbounded
    try:
        members = cssselect.parse(css)
    except cssselect.SelectorError:
        raise Unbounded from None
    anchors: list[Anchor] = []
    above_row = 0
    for member in members:
        tree, starts_at_scope = _without_scope(member.parsed_tree)
        levels = _levels(tree)
        if scoped and starts_at_scope:
            above_row = max(above_row, int(levels[0].needs is _Needs.SIBLINGS))
        elif not scoped or any(level.needs for level in levels[:-1]):
            # As in a browser, the first parts of a row's selector may match outside the row.
            settles = only_first and not (scoped or starts_at_scope)
            found = _anchors(levels, settles, only_tags=bool(attribute))
            anchors += [anchor.reading(attribute) if attribute else anchor for anchor in found]
    return Sight(anchors, above_row)


def attributes(css: str, read: str | None) -> set[str]:
    """The attributes that a selector tests, with the one that is `read` of its matches."""
    tokens = [token for token in parser.tokenize(css) if token.type != "S"]
    named = {str(each.value) for before, each in pairwise(tokens) if before.value in ("[", "|")}
    implied = {
        _IMPLIED.get("#" if each.type == "HASH" else str(each.value).lower()) for each in tokens
    }
    return {name for name in (*named, *implied, read) if name}


def _anchors(levels: list[_Level], only_first: bool, only_tags: bool) -> list[Anchor]:
    choices = []
    for level in levels:
        is_read_whole = level.needs or level is not levels[-1] or not only_tags
        is_all = len(levels) == 1 and not level.needs
        up = int(level.needs is _Needs.SIBLINGS)
        for compound in level.compounds:
            step = [a._replace(up=up, is_shallow=not is_read_whole) for a in compound]
            step = [a._replace(is_alone=a.settles and is_all) for a in step]
            choices.append(step if only_first and is_all else [a.loosened() for a in step])
        if level.needs:
            break
    return list(best(choices))


def _without_scope(tree: parser.Tree) -> tuple[parser.Tree, bool]:
    """Take out `:scope`, which cssselect allows only in the first compound."""
    inner = getattr(tree, "selector", None)
    if inner is None:
        return tree, False
    if isinstance(tree, parser.Pseudo) and tree.ident == "scope":
        return inner, True
    tree.selector, found = _without_scope(inner)  # type: ignore[union-attr]
    return tree, found


def _levels(tree: parser.Tree) -> list[_Level]:
    if not isinstance(tree, parser.CombinedSelector):
        alternatives, needs = _compound(tree)
        return [_Level([alternatives], needs)]
    levels, (last,) = _levels(tree.selector), _levels(tree.subselector)
    if tree.combinator in "+~":
        return [*levels[:-1], _Level(levels[-1].compounds + last.compounds, _Needs.SIBLINGS)]
    return [*levels, last]


def _compound(tree: parser.Tree) -> tuple[list[Anchor], _Needs]:
    if isinstance(tree, parser.Element):
        if tree.namespace:
            raise Unbounded
        return [ANY.named(tree.element) if tree.element else ANY], _Needs.START_TAG
    anchors, needs = _compound(tree.selector)
    if isinstance(tree, parser.Hash):
        return [anchor.testing("id", EQUALS, tree.id) for anchor in anchors], needs
    if isinstance(tree, parser.Class):
        return [anchor.testing("class", HAS_WORD, tree.class_name) for anchor in anchors], needs
    if isinstance(tree, parser.Attrib):
        return [_with_attribute(anchor, tree) for anchor in anchors], needs
    if isinstance(tree, parser.Matching | parser.SpecificityAdjustment):
        options = [_compound(option) for option in tree.selector_list]
        anchors = [_both(a, b) for a in anchors for some, _ in options for b in some]
        return anchors, max(needs, *(more for _, more in options))
    return [anchor.loosened() for anchor in anchors], max(needs, _pseudo_class_needs(tree))


def _with_attribute(anchor: Anchor, test: parser.Attrib) -> Anchor:
    if test.namespace:
        raise Unbounded
    if test.operator == "!=":
        return anchor.loosened()
    if test.operator not in _OPERATORS:  # These test for a beginning or an end.
        anchor = anchor.loosened()
    value = test.value.value if test.value else ""
    return anchor.testing(test.attrib, _OPERATORS.get(test.operator, CONTAINS), value or "")


def _both(anchor: Anchor, other: Anchor) -> Anchor:
    for test in other.tests:
        anchor = anchor.testing(*test)
    anchor = anchor.named(other.tag) if other.tag else anchor
    return anchor if other.settles else anchor.loosened()


def _pseudo_class_needs(tree: parser.Tree) -> _Needs:
    if isinstance(tree, parser.Negation):
        *above, own = _levels(tree.subselector)
        if any(level.needs for level in above):
            raise Unbounded
        return own.needs
    if isinstance(tree, parser.Relation):
        for _, argument in tree.arguments:
            _levels(argument.parsed_tree)  # It may hold something that sees further.
        is_beside = any(combinator.value in ("+", "~") for combinator, _ in tree.arguments)
        return _Needs.SIBLINGS if is_beside else _Needs.CONTENT
    name = getattr(tree, "ident", None) or getattr(tree, "name", "")
    # `:nth-child(2 of S)` tests the siblings with a selector of its own.
    if name not in _PSEUDO_CLASSES or ("IDENT", "of") in getattr(tree, "arguments", ()):
        raise Unbounded
    return _PSEUDO_CLASSES[name]
