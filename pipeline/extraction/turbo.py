"""The engine for specs with XPath: turbohtml, which builds the same HTML5 tree as lexbor."""

import functools
import threading
from collections.abc import Callable
from operator import methodcaller

import turbohtml
from turbohtml import Comment, DocumentFragment, Element, Namespace, Text

from pipeline.extraction.engine import RawNode
from pipeline.extraction.text import collapse, visible_text

# What was taken out of the <template> elements of the page that this thread parsed last.
_templates = threading.local()

answers_xpath = True


def parse(markup: bytes | str) -> RawNode:
    document = turbohtml.parse(
        markup,
        encoding="utf-8" if isinstance(markup, bytes) else None,
        positions=False,
        allow_declarative_shadow_roots=False,
    )
    # A browser's selectors do not look inside a template; turbohtml's do.
    _templates.contents = contents = {}
    for template in document.select("template")[::-1]:
        if len(template) and isinstance(template[0], DocumentFragment):
            contents[template] = visible_text(template[0], children)
            template.clear()
    return document


def css_error(css: str) -> str | None:
    """Why turbohtml cannot parse the selector, if it cannot."""
    try:
        turbohtml.parse("").select_one(css)
    except ValueError as error:
        return str(error).rpartition('": ')[2]
    return None


def first_finder(css: str, scoped: bool) -> Callable[[RawNode], RawNode | None]:
    return methodcaller("select_one", css)


def all_finder(css: str, scoped: bool) -> Callable[[RawNode], list[RawNode]]:
    return methodcaller("select", css)


def attribute(node: RawNode, name: str) -> str | None:
    return node.attr(name) if type(node) is Element else None


def children(node: RawNode) -> list[RawNode | str]:
    return [
        child.data if kind is Text else child
        for child in node
        if (kind := type(child)) is Text or kind is Element
    ]


def identity(node: RawNode) -> RawNode:
    return node


def text_content(node: RawNode) -> str:
    return node.data if type(node) is Comment else node.text


def text(node: RawNode) -> str:
    size = len(node)
    if size == 0:
        return collapse(node.data if type(node) is Comment else _templates.contents.get(node, ""))
    if size == 1 and type(child := node[0]) is Text:
        return " ".join(child.data.split())
    return visible_text(node, children)


def html(node: RawNode) -> str:
    return node.html  # type: ignore[no-any-return]


@functools.cache
def attribute_spelling(name: str) -> str:
    """The attribute's name as the tree holds it: lower case, but for SVG's such as `viewBox`."""
    if name.islower():
        return name
    return str(next(iter(parse(f"<svg {name}>").select_one("svg").attrs)))


@functools.cache
def can_be_foreign(tag: str) -> bool:
    """Whether an element of this name can stand inside SVG or MathML without being HTML."""
    inside = parse(f"<svg><{tag} id=probe>").select_one("#probe")
    return inside is not None and inside.namespace is not Namespace.HTML
