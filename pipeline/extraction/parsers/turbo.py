"""The engine for any selector: turbohtml, which builds the same HTML5 tree as lexbor."""

import functools
import re
import threading
from collections.abc import Callable
from copy import deepcopy

import turbohtml
from turbohtml import Comment, DocumentFragment, Element, Namespace, Text

from pipeline.extraction.parsers import lexbor, syntax
from pipeline.extraction.parsers.engine import Markup, RawNode
from pipeline.extraction.parsers.text import BLOCKS, UNSEEN, collapse, visible_text

# The text and markup taken out of the <template> elements of the page that this thread parsed last.
_templates = threading.local()

# Past this depth turbohtml leaves every element empty.
_AT_DEPTH_LIMIT = turbohtml.XPath("/*" * 512)
# `<table><td>` opens the most elements for its length: four.
_TOO_SHORT_FOR_LIMIT = 1300

# Any element but the commonest that leave a text as it is. Each name takes time on every page.
_MAY_PART_TEXT = ":not(a,span,img,b,i,strong,em,svg,path,use)"

answers_xpath = True
copy, text_node = deepcopy, Text


def parse(markup: Markup, is_followed: bool = False) -> RawNode:
    document: RawNode
    if isinstance(markup, (bytes, str)):
        document = turbohtml.parse(
            markup,
            encoding="utf-8" if type(markup) is bytes else None,
            positions=False,
            allow_declarative_shadow_roots=False,
        )
        if not is_followed and len(markup) > _TOO_SHORT_FOR_LIMIT and _AT_DEPTH_LIMIT(document):
            _rebuild(document.select_one("body"), lexbor.parse(markup).body)
    else:
        document = turbohtml.parse("<!DOCTYPE html>")
        document.root.attrs.update(markup.attrib)
        _rebuild(document.root, lexbor.parse(markup).root)
    # A browser's selectors do not look inside a template; turbohtml's do.
    if not (found := document.select("template")):
        _templates.contents = {}
        return document
    found = [t for t in found if len(t) and type(t[0]) is DocumentFragment]
    _templates.contents = {t: (visible_text(t[0], children), t.inner_html) for t in found}
    for template in reversed(found):
        template.clear()
    return document


def _rebuild(top: RawNode, model: RawNode) -> None:
    """Give an element the content of one in lexbor's tree."""
    from pipeline.extraction.parsers.xhtml import PARSED

    top.clear()
    pending = [(model, top)]
    while pending:
        source, target = pending.pop()
        for child in source.iter(True):
            if child.is_text_node:
                target.append(Text(child.text_content))
            elif child.tag in PARSED or not child.is_element_node:
                target.extend(list(turbohtml.parse_fragment(child.html)))
            else:
                target.append(element := _element(child.tag))
                element.attrs.update(child.attributes)
                pending.append((child, element))


def _element(tag: str) -> RawNode:
    try:
        return Element(tag)
    except ValueError:  # Only the parser takes a name such as `a<b`.
        return turbohtml.parse_fragment(f"<{tag}>")[0]


def css_error(css: str) -> str | None:
    """Why turbohtml cannot parse the selector, if it cannot."""
    try:
        turbohtml.parse("").select_one(css)
    except ValueError as error:
        return str(error).rpartition('": ')[2]
    return None


def misreads(css: str) -> bool:
    """Whether it would miss an attribute such as `viewBox`, or take white space for `:empty`."""
    masked = syntax.unquoted(css, css=True)
    spellings = map(attribute_spelling, re.findall(r"\[\s*([A-Za-z]+)", masked))
    return ":empty" in masked.lower() or not all(name.islower() for name in spellings)


def first_finder(css: str, scoped: bool) -> Callable[[RawNode], RawNode | None]:
    return lambda node: node.select_one(css)


def all_finder(css: str, scoped: bool) -> Callable[[RawNode], list[RawNode]]:
    return lambda node: node.select(css)


def attribute(node: RawNode, name: str) -> str | None:
    return node.attr(name) if type(node) is Element else None


def children(node: RawNode) -> list[RawNode | str]:
    return [
        child.data if kind is Text else child
        for child in node
        if (kind := type(child)) is Text or kind is Element
    ]


def elements(node: RawNode) -> list[RawNode]:
    return [child for child in node if type(child) is Element]


def beside(node: RawNode, is_forward: bool) -> RawNode | None:
    while (node := node.next_sibling if is_forward else node.previous_sibling) is not None:
        if type(node) is Element:
            break
    return node


def identity(node: RawNode) -> RawNode:
    return node


def text_content(node: RawNode) -> str:
    return node.data if type(node) is Comment else node.text


def text(node: RawNode) -> str:
    if (size := len(node)) == 0:
        return collapse(node.data if type(node) is Comment else _taken().get(node, ("",))[0])
    if size == 1 and type(child := node[0]) is Text:
        return " ".join(child.data.split())
    if node.select_one(_MAY_PART_TEXT) is None:
        return " ".join(node.text.split())
    try:
        return " ".join("".join(_seen(node, [])).split())
    except RecursionError:
        return visible_text(node, children)


def _seen(node: RawNode, pieces: list[str]) -> list[str]:
    """What `visible_text` joins, in a quarter of its time."""
    for child in node:
        if (kind := type(child)) is Text:
            pieces.append(child.data)
        elif kind is Element and (tag := child.tag) not in UNSEEN:
            edge = " " if tag in BLOCKS else ""
            if child.select_one(_MAY_PART_TEXT) is None:
                pieces += edge, child.text, edge
            else:
                pieces.append(edge)
                _seen(child, pieces).append(edge)
    return pieces


def html(node: RawNode) -> str:
    taken = _taken()
    emptied = [t for t in (node, *node.select("template")) if t in taken] if taken else []
    for template in emptied:
        template.set_inner_html(taken[template][1])
    markup: str = node.html
    for template in emptied:
        template.clear()
    return markup


def _taken() -> dict[RawNode, tuple[str, str]]:
    return getattr(_templates, "contents", {})


@functools.cache
def attribute_spelling(name: str) -> str:
    """The attribute's name as the tree holds it: lower case, but for SVG's such as `viewBox`."""
    if not name.isalpha():
        return name.lower()
    return next(iter(turbohtml.parse(f"<svg {name}>").select("svg")[0].attrs))


@functools.cache
def tag_spelling(name: str) -> str:
    """Likewise for an element, such as SVG's `linearGradient`."""
    found = turbohtml.parse(f"<svg><{name} id=probe>").select_one("#probe")
    return name.lower() if found is None else found.tag


@functools.cache
def can_be_foreign(tag: str) -> bool:
    """Whether an element of this name can stand inside SVG or MathML without being HTML."""
    inside = turbohtml.parse(f"<svg><{tag} id=probe>").select_one("#probe")
    return inside is not None and inside.namespace is not Namespace.HTML
