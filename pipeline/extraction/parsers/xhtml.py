"""Pages that a browser reads as XML, where `<script/>` is closed and no `tbody` is implied."""

import html
import re
from html.entities import html5
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# Browsers know HTML's entities without fetching the DTD that declares them.
_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(\w{2,32};)", re.S)
_PREFIXES = {
    "{http://www.w3.org/XML/1998/namespace": "xml:",
    "{http://www.w3.org/1999/xlink": "xlink:",
}
_VOID = frozenset(ElementTree.HTML_EMPTY)


def read(text: str) -> Element | None:
    """The root, if it is well formed. expat fetches nothing, and limits what entities expand to."""
    events: Any = ElementTree.XMLPullParser(["start", "start-ns"])
    prefixes, elements = dict(_PREFIXES), []
    try:
        events.feed(_ENTITY.sub(_numeric, text))
        events.close()
        for event, found in events.read_events():
            if event == "start":
                elements.append(found)
            elif found[0]:
                prefixes.setdefault("{" + found[1], f"{found[0]}:")
    except (ElementTree.ParseError, UnicodeError):
        return None
    for element in elements:
        element.tag = element.tag.rpartition("}")[2]
        for name in [name for name in element.attrib if name[0] == "{"]:
            namespace, _, local = name.rpartition("}")
            element.set(prefixes.get(namespace, "") + local, element.attrib.pop(name))
    return elements[0] if elements[0].tag == "html" else None


def parts(element: Element) -> list[Element | str]:
    """The child elements and the texts between them."""
    found = [element.text, *(part for child in element for part in (child, child.tail))]
    return [part for part in found if part is not None]


def _numeric(entity: re.Match[str]) -> str:
    known = html5.get(entity[1] or "")
    return "".join(f"&#{ord(character)};" for character in known) if known else entity[0]


def as_html(root: Element) -> str:
    """The element as markup."""
    # ElementTree's own writer recurses, and pages nest deeper than Python does.
    pending: list[Element | str] = [root]
    pieces = []
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
            continue
        attributes = "".join(f' {name}="{html.escape(text)}"' for name, text in item.items())
        text = item.text or ""
        text = text if item.tag in ("script", "style") else html.escape(text, False)
        pieces.append(f"<{item.tag}{attributes}>{text}")
        pending.append("" if item.tag in _VOID else f"</{item.tag}>")
        for child in reversed(item):
            pending += (html.escape(child.tail or "", False), child)
    return "".join(pieces)
