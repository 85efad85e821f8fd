"""The CSS steps that match one element, such as `#price` or `td`, and how lasting each is."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipeline.evidence.elements import is_name, tag_of
from pipeline.extraction.node import Node

# A cost is the risk that a selector breaks on another page, or after a redesign.
LABEL_COST, TAG_COST, POSITION_COST, GENERATED_COST = 0.6, 2.0, 3.0, 4.5
_ATTRIBUTE_COSTS = {
    "itemprop": 0.0, "property": 0.2, "data-testid": 0.3, "data-test": 0.3, "data-qa": 0.3,
    "name": 0.8, "rel": 0.8, "itemtype": 0.8, "accesskey": 1.0, "role": 1.4, "data-label": 0.6,
    "aria-label": 1.4, "headers": 1.0,
}  # fmt: skip
_TAG_COSTS = {"h1": 0.5, "title": 0.8, "main": 0.8, "article": 1.2, "time": 1.2, "h2": 1.6}
_GENERATED = re.compile(
    r"^(css|sc|jsx|jss|svelte|emotion|ng|data-v|astro)-|^_|\d{3}"
    r"|\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|(?:^|[-_])\d+[A-Za-z]{2}"
    r"|(?:[a-z]{1,2}[A-Z]{1,2}){2}[a-z]{0,2}(?![a-z])|[a-z][A-Z]{2}[a-z]"
)
# Layout and state, which say nothing about what an element holds.
_INCIDENTAL = re.compile(
    r"(col|row|span|grid|flex|d|w|h|[mp][trblxy]?|text|font|bg|is|has|pull|float|align|justify"
    r"|items|gap|space|rounded|border|shadow|leading|tracking|underline|truncate|block|inline)"
    r"(-|\d|$)|(active|selected|first|last|odd|even|clearfix|left|right|bold|container|hidden)$"
)
# CSS modules keep the author's name and append a hash: Price_value__x3F9a.
_STEM = re.compile(r"([A-Za-z][A-Za-z_-]{3,}?(?:__|--|[_-]))(?=[A-Za-z]*[\dA-Z])[\w-]{4,10}")
_MAX_CLASSES = 5


class Proposal(NamedTuple):
    """A selector, one step of one, or a regex. The cheapest sorts first."""

    cost: float
    text: str


def css_steps(node: Node, field: str = "", value: str = "") -> list[Proposal]:
    """CSS steps that match `node`, the most lasting first.

    A name that echoes the `field` is likelier meant for it; one that echoes the `value` is not.
    """
    wanted, echo = _letters(field), _letters(value)
    found = [Proposal(_TAG_COSTS.get(node.tag or "", TAG_COST), tag_of(node))]
    for cost, selector in _named_steps(node):
        letters = _letters(selector)
        cost += 2.0 * (len(echo) > 2 and echo in letters)
        cost -= 0.4 * (len(wanted) > 2 and wanted in letters)
        found.append(Proposal(cost, selector))
    return sorted(found)


def names_of(nodes: Iterable[Node], start: str = "") -> list[str]:
    """The elements' lasting classes and ids as CSS, or only those with this `start`."""
    steps = (step for each in nodes for cost, step in _named_steps(each) if cost < GENERATED_COST)
    return [step for step in steps if step.startswith(start or (".", "#"))]


def own_name(node: Node) -> str | None:
    """What the page's author calls the element's value: `title` for `class="card__title"`."""
    names = (name for name in _classes(node.attrs) if _class_cost(name) == 1)
    return node.attr("itemprop") or next((name.rpartition("__")[2] for name in names), None)


def mark_cost(mark: str) -> float:
    """The cost of a selector that is one tag, class or id."""
    return _class_cost(mark[1:]) if mark[0] in ".#" else TAG_COST + 1


def _named_steps(node: Node) -> Iterator[Proposal]:
    attributes, tag = node.attrs, tag_of(node).strip("*")
    if is_name(identity := attributes.get("id", "")):
        yield Proposal(0.2 if _is_lasting(identity) else GENERATED_COST, f"#{identity}")
        if numbered := re.fullmatch(r"(\D{4,})\d+", identity):
            yield Proposal(1.4, f'[id^="{numbered[1]}"]')
    for name, text in attributes.items():
        is_wordy = bool(re.fullmatch(r"[^\W\d][\w :/.-]{1,60}", text))
        if name in _ATTRIBUTE_COSTS and (is_wordy or text.isalpha()):
            yield Proposal(_ATTRIBUTE_COSTS[name], tag * (name != "itemprop") + _equals(name, text))
        elif name.startswith("data-") and _is_lasting(name):
            yield Proposal(1.7, f"{tag}[{name}]")
            if is_wordy and not _GENERATED.search(text):
                yield Proposal(1.3, _equals(name, text))
    classes = sorted(_classes(attributes), key=_class_cost)[:_MAX_CLASSES]
    for name in classes:
        yield Proposal(_class_cost(name), f".{name}")
        yield Proposal(_class_cost(name) + 0.1, f"{tag}.{name}")
        if (stem := _STEM.fullmatch(name)) and not _GENERATED.search(stem[1]):
            yield Proposal(1.2, f'[class*="{stem[1]}"]')


def _classes(attributes: dict[str, str]) -> list[str]:
    return [name for name in attributes.get("class", "").split() if is_name(name)]


def _class_cost(name: str) -> float:
    return GENERATED_COST if _GENERATED.search(name) else 2.5 if _INCIDENTAL.match(name) else 1.0


def _is_lasting(name: str) -> bool:
    return is_name(name) and not _GENERATED.search(name) and not name[-1].isdigit()


def _equals(name: str, text: str) -> str:
    quoted = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\{ord(found[0]):x} ", text)
    return f"[{name}={text}]" if is_name(text) else f'[{name}="{quoted}"]'


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
