"""Whether a value read on another page is the example's counterpart."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from pipeline.extraction.node import Node
from pipeline.suggest.find.elements import lineage, matches, tag_of
from pipeline.suggest.find.labels import has_label, label_before
from pipeline.suggest.find.occurrences import Occurrence, PageText, texts_of
from pipeline.suggest.find.old_prices import is_struck
from pipeline.suggest.find.shapes import comparable, has_shape_of, is_amount
from pipeline.suggest.propose.candidates import Candidate
from pipeline.suggest.propose.css_steps import traits
from pipeline.suggest.rank.similarity import Similarity

RIGHT, CONVINCING, DOUBTFUL, UNLIKELY, WRONG = 1.0, 0.7, 0.5, -0.3, -1.0
"""The scale. Finding no value counts as 0, since the page may have none."""
_MAX_TWINS = 40


class Plausibility:
    """Judges the values of one field.

    `scopes` are the example's page or row, and the others. `stated` is what each page's
    JSON-LD gives for the field.
    """

    def __init__(
        self,
        name: str,
        example_text: PageText,
        scopes: Sequence[Node],
        stated: Mapping[str, str],
        similarity: Similarity,
    ) -> None:
        self._scopes, self._stated, self._similarity = scopes, stated, similarity
        self._is_struck, self._has_label = cache(is_struck), cache(has_label)
        self._is_named = cache(partial(_is_named, name))
        self._id_around, self._matches = cache(_id_around), cache(matches)
        self._holders = cache(example_text.holders)
        self._texts = cache(texts_of)
        self._required_label = cache(self._telling_label)

    def of(self, candidate: Candidate, scope: Node, node: Node, value: str) -> float:
        """How likely it is that `value`, which the candidate read in `node`, is the field's."""
        example, stated = candidate.occurrence, self._stated.get(node.path)
        if stated == comparable(value):
            return RIGHT
        alike = self._similarity.of(node, example.node)
        # What also stands on the example page, elsewhere, is known not to be the field.
        rivals = [*candidate.rivals, *self._holders(value) * (value != example.value)]
        is_rival = any(self._similarity.of(node, one) > alike + 0.05 for one in rivals)
        if is_rival or self._is_another_fact(example, node, value):
            return WRONG
        # The example stands inside an id that this page has too, elsewhere.
        identity = self._id_around(example.node)
        named = self._matches(scope, identity) if identity else []
        if named and set(named).isdisjoint(lineage(node)):
            return WRONG
        # Elements half alike count as nothing found, and those 80% alike as right.
        limits = [RIGHT, max(WRONG, (alike - 0.5) / 0.3)]
        # What is stated may be the one that is out of date, so it does not rule a value out.
        if stated or (candidate.regex and self._is_cut_badly(example, node, value)):
            limits.append(DOUBTFUL)
        lost_name = self._is_named(example.node) and not self._is_named(node)
        if lost_name or not has_shape_of(value, example.value):
            limits.append(UNLIKELY)
        return min(limits)

    def _is_another_fact(self, example: Occurrence, node: Node, value: str) -> bool:
        """Whether it is an old price for a current one, or stands after another label."""
        if not example.is_visible:
            return False
        if is_amount(example.value) and self._is_struck(node, value) != self._is_struck(
            example.node, example.value
        ):
            return True
        label = self._required_label(example)
        return label is not None and not self._has_label(node, value, label)

    def _is_cut_badly(self, example: Occurrence, node: Node, value: str) -> bool:
        """Whether a regex has cut off nothing, or has run on into the next fact."""
        needs_cut = example.text != example.value and not is_amount(value)
        if needs_cut and value in self._texts(node, example.part):
            return True
        separators = (mark for mark in "|:" if mark in example.text and mark not in example.value)
        return any(f"{mark} " in value for mark in separators)

    def _telling_label(self, example: Occurrence) -> str | None:
        """The example's label, if only that tells it from others, as in a table of facts."""
        label, others = label_before(example.node, example.value), self._scopes[1:]
        # A label is the template's text. What comes before a value may be this page's own.
        if not label or (
            others and not any(label in self._texts(scope, None)[0] for scope in others)
        ):
            return None
        return label if any(self._has_twins(s, example, label) for s in self._scopes) else None

    def _has_twins(self, scope: Node, example: Occurrence, label: str) -> bool:
        """Whether `scope` has several elements like the example's, with other labels."""
        node = example.node
        if node.text.count(":") > 1:  # Its twins are the other facts in its text.
            return True
        selector = "".join(traits(node))
        if node.parent and node.parent.tag:
            selector = f"{tag_of(node.parent)} > {selector}"
        found = self._matches(scope, selector)[:_MAX_TWINS]
        twins = [each for each in found if self._similarity.of(each, node) > 0.8]
        if label.endswith((":", "：")) or example.text != example.value or example.part:
            return len(twins) > 1
        return len({label_before(each, each.text) for each in twins} - {None}) > 1


def _is_named(name: str, node: Node) -> bool:
    """Whether a class or id close around the element holds the field's name, as `.brand` does."""
    around = (trait for each in lineage(node, levels=3) for trait in traits(each)[1:])
    return len(name) > 3 and any(name.lower() in trait.lower() for trait in around)


def _id_around(node: Node) -> str | None:
    """The selector of the nearest lasting id, if one is close around the element."""
    around = (trait for each in lineage(node, levels=3) for trait in traits(each))
    return next((trait for trait in around if trait.startswith("#")), None)
