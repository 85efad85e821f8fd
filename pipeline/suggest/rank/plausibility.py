"""Whether a value read on another page is the example's counterpart."""

from collections.abc import Mapping, Sequence
from functools import cache

from pipeline.evidence.appearance import is_old_price, shown_text
from pipeline.evidence.elements import lineage, matches, tag_of
from pipeline.evidence.labels import COLONS, has_label, label_before
from pipeline.evidence.shapes import comparable, has_shape_of, is_amount
from pipeline.evidence.split_prices import split_price
from pipeline.extraction.node import Node
from pipeline.suggest.occurrences import Occurrence, PageText, texts_of
from pipeline.suggest.propose.candidates import Candidate
from pipeline.suggest.propose.css_steps import names_of, traits
from pipeline.suggest.rank.similarity import Similarity

RIGHT, CONVINCING, DOUBTFUL, UNLIKELY, WRONG = 1.0, 0.7, 0.5, -0.3, -1.0
"""How plausible a value is. Finding no value counts as 0, since the page may have none."""
_MAX_TWINS = 40


class Plausibility:
    """Judges the values of one field.

    `scopes` are the example's page or row, and the others. `stated` is what each page's
    JSON-LD gives for the field.
    """

    def __init__(
        self,
        example_text: PageText,
        scopes: Sequence[Node],
        stated: Mapping[str, str],
        similarity: Similarity,
    ) -> None:
        self._scopes, self._stated, self._similarity = scopes, stated, similarity
        self._is_old, self._has_label = cache(is_old_price), cache(has_label)
        self._id_around, self._matches = cache(_id_around), cache(matches)
        self._holders = cache(example_text.holders)
        self._texts = cache(texts_of)
        self.shown = cache(shown_text)
        self._required_label = cache(self._telling_label)

    def of(self, candidate: Candidate, scope: Node, node: Node, value: str) -> float:
        """How likely it is that `value`, which the candidate read in `node`, is the field's."""
        example, stated = candidate.occurrence, self._stated.get(node.path)
        price = split_price(node, "price") if example.price else None
        if stated == comparable(price.amount if price else value):
            return RIGHT
        if (
            self._is_like_a_rival(candidate, node, value)
            or self._is_another_fact(example, node, value)
            or self._is_outside_the_id(example, scope, node)
        ):
            return WRONG
        alike = self._similarity.of(node, example.node)
        # Similarity of 50% or less scores 0, and of 80% or more scores 1.
        limits = [RIGHT, max(WRONG, (alike - 0.5) / 0.3)]
        # The JSON-LD may be out of date, so a value that differs from it is not ruled out.
        if stated or (candidate.regex and self._is_cut_badly(example, node, value)):
            limits.append(DOUBTFUL)
        if self._is_not_as_shown(example, node, value) or not has_shape_of(value, example.value):
            limits.append(UNLIKELY)
        return min(limits)

    def _is_like_a_rival(self, candidate: Candidate, node: Node, value: str) -> bool:
        """Whether it looks more like something else on the example page than like the example."""
        example, rivals = candidate.occurrence, candidate.rivals
        if value != example.value:
            rivals = rivals + self._holders(value)
        bar = self._similarity.of(node, example.node) + 0.05
        return any(self._similarity.of(node, rival) > bar for rival in rivals)

    def _is_not_as_shown(self, example: Occurrence, node: Node, value: str) -> bool:
        """Whether text for screen readers is taken in, or more than that is cut off."""
        is_whole = example.is_visible and example.value == self.shown(example.node)
        return is_whole and node.text != self.shown(node) != value and not is_amount(value)

    def _is_outside_the_id(self, example: Occurrence, scope: Node, node: Node) -> bool:
        """Whether the example stands inside an id that `scope` has too, but elsewhere."""
        identity = self._id_around(example.node)
        named = self._matches(scope, identity) if identity else []
        return bool(named) and set(named).isdisjoint(lineage(node))

    def _is_another_fact(self, example: Occurrence, node: Node, value: str) -> bool:
        """Whether it is an old price for a current one, or stands after another label."""
        if not example.is_visible:
            return False
        if is_amount(example.value) and self._is_old(node, value) != self._is_old(
            example.node, example.value
        ):
            return True
        label = self._required_label(example)
        return label is not None and not self._has_label(node, value, label)

    def _is_cut_badly(self, example: Occurrence, node: Node, value: str) -> bool:
        """Whether a regex has cut nothing, has cut a code in two, or has run into the next fact."""
        texts = self._texts(node, example.part)
        if any(_is_tail(value, text) for text in texts) and not _is_tail(
            example.value, example.text
        ):
            return True
        needs_cut = example.text != example.value and not is_amount(value)
        if needs_cut and value in texts:
            return True
        separators = ("| ", ": ") if " " in example.text else ("/",)
        return any(
            mark in value and mark[0] in example.text and mark[0] not in example.value
            for mark in separators
        )

    def _telling_label(self, example: Occurrence) -> str | None:
        """The example's label, if only that tells it from others, as in a table of facts."""
        if not (label := label_before(example.node, example.value)):
            return None
        twins = [self._twins(scope, example.node) for scope in self._scopes]
        # A label is the template's text. What comes before a value may be this page's own name.
        elsewhere = (twin for found in twins[1:] for twin in found)
        if twins[1:] and not any(_shows_label(twin, label) for twin in elsewhere):
            return None
        if example.node.text.count(":") > 1:  # The other facts are in its own text.
            return label
        if label.endswith(COLONS) or example.text != example.value or example.part:
            return label if any(len(found) > 1 for found in twins) else None
        labels = ({label_before(each, each.text) for each in found} - {None} for found in twins)
        return label if any(len(found) > 1 for found in labels) else None

    def _twins(self, scope: Node, node: Node) -> list[Node]:
        """The elements of `scope` that nothing but their text tells from `node`."""
        selector = "".join(traits(node))
        if node.parent and node.parent.tag:
            selector = f"{tag_of(node.parent)} > {selector}"
        found = self._matches(scope, selector)[:_MAX_TWINS]
        return [each for each in found if self._similarity.of(each, node) > 0.8]


def _is_tail(value: str, text: str) -> bool:
    """Whether the value is the end of a longer code, as 3 is of B.3."""
    before = text.partition(value)[0]
    return before[-1:] in (".", "-") and before[-2:-1].isalnum()


def _shows_label(node: Node, label: str) -> bool:
    """Whether `label` stands as one inside the element, or right before it."""
    text = node.text
    is_inside = text.startswith(label) or (label.endswith(COLONS) and label in text)
    return is_inside or label_before(node, text) == label


def _id_around(node: Node) -> str | None:
    """The selector of the nearest lasting id, if one is close around the element."""
    return next(iter(names_of(lineage(node, levels=3), "#")), None)
