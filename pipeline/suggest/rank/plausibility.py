"""Whether a value read on another page is the example's counterpart."""

from collections.abc import Mapping, Sequence
from functools import cache

from pipeline.extraction.node import Node
from pipeline.suggest.find.elements import matches, tag_of
from pipeline.suggest.find.labels import has_label, label_before
from pipeline.suggest.find.occurrences import Occurrence
from pipeline.suggest.find.old_prices import is_struck
from pipeline.suggest.find.shapes import comparable, has_shape_of, is_amount
from pipeline.suggest.propose.candidates import Candidate
from pipeline.suggest.propose.css_steps import traits
from pipeline.suggest.rank.similarity import Similarity

RIGHT, CONVINCING, DOUBTFUL, MISSHAPEN, WRONG = 1.0, 0.7, 0.5, -0.3, -1.0
"""The scale. Finding no value counts as 0, since the page may have none."""
_MAX_TWINS = 40


class Plausibility:
    """Judges the values of one field.

    `scopes` are the example's page or row, and a few others. `stated` is what each page's
    JSON-LD gives for the field.
    """

    def __init__(
        self, scopes: Sequence[Node], stated: Mapping[str, str], similarity: Similarity
    ) -> None:
        self._scopes, self._stated, self._similarity = scopes, stated, similarity
        self._is_struck, self._has_label = cache(is_struck), cache(has_label)
        self._required_label = cache(self._telling_label)

    def of(self, candidate: Candidate, node: Node, value: str) -> float:
        """How likely it is that `value`, which the candidate read in `node`, is the field's."""
        example, stated = candidate.occurrence, self._stated.get(node.path)
        if stated == comparable(value):
            return RIGHT
        alike = self._similarity.of(node, example.node)
        is_rival = any(self._similarity.of(node, one) > alike + 0.05 for one in candidate.rivals)
        if is_rival or self._is_another_fact(example, node, value):
            return WRONG
        # Elements half alike count as nothing found, and those 80% alike as right.
        limits = [RIGHT, max(WRONG, (alike - 0.5) / 0.3)]
        # What is stated may be the one that is out of date, so it does not rule a value out.
        if stated or (candidate.regex and _runs_on(example, value)):
            limits.append(DOUBTFUL)
        if not has_shape_of(value, example.value):
            limits.append(MISSHAPEN)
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

    def _telling_label(self, example: Occurrence) -> str | None:
        """The example's label, if only that tells it from others, as in a table of facts."""
        label, others = label_before(example.node, example.value), self._scopes[1:]
        # A label is the template's text. What comes before a value may be this page's own.
        if not label or (others and not any(label in scope.text for scope in others)):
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
        found = matches(scope, selector)[:_MAX_TWINS]
        twins = [each for each in found if self._similarity.of(each, node) > 0.8]
        if label.endswith((":", "：")) or example.text != example.value or example.part:
            return len(twins) > 1
        return len({label_before(each, each.text) for each in twins} - {None}) > 1


def _runs_on(example: Occurrence, value: str) -> bool:
    """Whether a regex has let a separator through, and so run on into the next fact."""
    separators = (mark for mark in "|:" if mark in example.text and mark not in example.value)
    return any(f"{mark} " in value for mark in separators)
