"""Whether what a selector finds on another page looks like the example. Nobody labels those."""

import re

from pipeline.extraction.node import Node
from pipeline.suggest.hooks import lineage, traits
from pipeline.suggest.labels import label_of
from pipeline.suggest.patterns import NUMBER, find

Context = dict[str, float]
_STRUCK = re.compile(
    r"^(del|s|strike)$|(?<![a-z])(old|was|strike|struck|crossed|compare|original|rrp|msrp)"
    r"(?![a-z])|line-through|strikethrough|(list|old|was).?price"
)
_STRUCK_LEVELS = 3
_INLINE_LABEL = re.compile(r"(^[^\d:：]{2,30}[:：]|^[^\W\d_]+(?: [^\W\d_]+)?|[^\s:：]+ ?[:：])\W*$")


class Looks:
    """Facts about elements, each worked out once."""

    def __init__(self) -> None:
        self._contexts: dict[Node, Context] = {}
        self._labels: dict[Node, str | None] = {}
        self._texts: dict[Node, str] = {}
        self._similarities: dict[tuple[Node, Node], float] = {}
        self._struck: dict[Node, bool] = {}

    def text(self, node: Node) -> str:
        if node not in self._texts:
            self._texts[node] = node.text
        return self._texts[node]

    def label(self, node: Node, value: str) -> str | None:
        """The label before `value`, inside the element or else beside it."""
        text = self.text(node)
        before = text[: (find(text, value) or (0,))[0]]
        if re.search(r"[^\W\d_]{2}", before):
            inline = _INLINE_LABEL.search(before[-60:])
            return inline and inline[1]
        if node not in self._labels:
            label = label_of(node)
            self._labels[node] = label.text if label and label.is_explicit else None
        return self._labels[node]

    def has_label(self, node: Node, value: str, label: str) -> bool:
        """Whether `label` is what stands before `value`."""
        own = self.label(node, value)
        if own and self.text(node).count(":") > 1:
            # Among several facts in one text, it is not known where a label begins.
            return own.endswith(label) or label.endswith(own)
        return own == label

    def context(self, node: Node) -> Context:
        """The traits of the element and of those around it, which weigh less the farther out."""
        unknown = []
        current: Node | None = node
        while current is not None and current not in self._contexts:
            unknown.append(current)
            current = current.parent
        outer = {} if current is None else self._contexts[current]
        for each in reversed(unknown):
            outer = {trait: max(0.7 * weight, 0.1) for trait, weight in outer.items()}
            # The classes of <body> describe the page, not the way to the element.
            if each.tag not in (None, "html", "body"):
                own = traits(each)
                outer |= dict.fromkeys(own, min(1.0, 3 / len(own)))
            self._contexts[each] = outer
        return self._contexts[node]

    def similarity(self, one: Node, other: Node) -> float:
        """From 0 to 1: whether two elements stand in the same part of their templates."""
        if (known := self._similarities.get((one, other))) is None:
            first, second = self.context(one), self.context(other)
            # A wrapper more or less shifts every weight, and changes little.
            shared = sum(first[trait] + second[trait] for trait in first.keys() & second.keys())
            known = shared / (sum(first.values()) + sum(second.values()) or 1)
            self._similarities[one, other] = known
        return known

    def is_struck(self, node: Node, value: str) -> bool:
        """Whether the value is marked as one that no longer holds, as an old price is."""
        if any(map(self._strikes, lineage(node, levels=_STRUCK_LEVELS))):
            return True
        text = self.text(node)
        if text == value or text.count(value) != 1:
            return False
        return any(
            self._strikes(each) and value in self.text(each) for each in node.select("*")[:20]
        )

    def _strikes(self, node: Node) -> bool:
        if node not in self._struck:
            self._struck[node] = strikes(node)
        return self._struck[node]


def strikes(node: Node) -> bool:
    """Whether the element's tag, class or style marks its text as no longer holding."""
    names = f"{node.attr('class') or ''} {node.attr('style') or ''}"
    names = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", names).lower()
    return bool(_STRUCK.search(node.tag or "") or _STRUCK.search(names))


def is_amount(value: str) -> bool:
    """Whether the value is one number, with at most a sign, currency or unit."""
    return bool(re.fullmatch(rf"\D{{0,4}}{NUMBER}\D{{0,8}}", value))


def has_shape_of(value: str, example: str) -> bool:
    """Whether `value` is the same sort of thing as `example`: an amount, a code, or words."""
    if re.fullmatch(rf"\W{{0,3}}{NUMBER}(\W{{0,3}}| \w{{1,4}}\.?)", example):
        return is_amount(value) or bool(re.fullmatch(r"[\w./-]*\d[\w./-]*", value))
    if " " not in example and re.search(r"\d", example) and len(example) > 4:
        return value.count(" ") <= 1 and len(value) < 4 * len(example) + 20
    if re.search(r"[^\W\d_]", example) and not re.search(r"\w", value):
        return False
    return len(example) / 25 < len(value) < 8 * len(example) + 60


def page_features(markup: bytes) -> set[bytes]:
    """The tags and classes of a page, by which its template is told."""
    names = re.findall(rb""" class=["']?([^"'>]*)""", markup)
    found = set(b" ".join(set(names)).split()) | set(re.findall(rb"</\w+", markup))
    return {name for name in found if not re.search(rb"\d\d", name)}
