"""Pages that a browser reads as XML, where `<script/>` is closed and no `tbody` is implied."""

import re
from html.entities import html5
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# Only an HTML parser can make these.
PARSED = ("svg", "math", "template")
# Browsers know HTML's entities without fetching the DTD that declares them.
_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(\w{2,32};)", re.S)
_PREFIXES = {
    "{http://www.w3.org/XML/1998/namespace": "xml:",
    "{http://www.w3.org/1999/xlink": "xlink:",
}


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


def _numeric(entity: re.Match[str]) -> str:
    known = html5.get(entity[1] or "")
    return "".join(f"&#{ord(character)};" for character in known) if known else entity[0]


def to_lexbor(root: Element, document: Any) -> Any:
    """Give an empty document the XML's own tree. HTML's rules would move some elements."""
    # The document's `head` and `body` go on pointing at these two, so they are used again.
    unused = {"head": document.head, "body": document.body}
    pending = [(root, document.root)]
    while pending:
        source, target = pending.pop()
        for name, value in source.items():
            target.attrs[name] = value
        if source.text:
            target.insert_child(source.text)
        for child in source:
            tail, child.tail = child.tail, None
            if source is root and child.tag in unused:
                pending.append((child, unused.pop(child.tag)))
            elif child.tag in PARSED:
                target.insert_child(document.create_node("div"))
                target.last_child.inner_html = ElementTree.tostring(child, "unicode", "html")
                target.last_child.unwrap()
            else:
                target.insert_child(document.create_node(child.tag))
                pending.append((child, target.last_child))
            if tail:
                target.insert_child(tail)
    return document
