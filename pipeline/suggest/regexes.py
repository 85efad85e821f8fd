"""Regular expressions that cut a value out of the text around it."""

import re
from collections.abc import Iterator

from pipeline.evidence.shapes import NUMBER, SEPARATORS, find
from pipeline.suggest.css_steps import Proposal

_BREAKS = r":：|—–·•»›>/()\[\]#¶,;=\"“”-"
_LABEL_WORDS = 3
_CODE = r"(\w+(?:[-.,/]\w+)*)"
_UP_TO_A_LABEL = r"(.+?)(?: \S+:|$)"


def regexes(text: str, value: str) -> list[Proposal]:
    """Patterns whose group is `value` in `text`. None spells out the value itself."""
    span = find(text, value)
    if span is None:
        return []
    before, after = text[: span[0]], text[span[1] :]
    found: dict[str, float] = {}
    if before + after and not (before + after).strip(SEPARATORS):
        # Only a separator is cut off, so the value stays whole whatever its form.
        found[without(before, after)] = 0
    for lead_cost, lead in _leads(before):
        for body_cost, body in _bodies(before, value, after, is_led=bool(lead)):
            pattern = lead + body
            if cut(pattern, text) == value:
                found.setdefault(pattern, 0.5 + lead_cost + body_cost)
    return sorted(Proposal(cost, pattern) for pattern, cost in found.items())[:8]


def without(before: str, after: str) -> str:
    """A pattern that cuts these ends off a text if it has them, and else leaves it whole."""
    start, end = (each and f"(?:{_literal(each)})?" for each in (before, after))
    return f"^{start}(.+?){end}$"


def cut(pattern: str | None, text: str) -> str | None:
    """What a field with this `regex` makes of `text`."""
    if pattern is None:
        return text or None
    match = re.search(pattern, text)
    return (match and match[1].strip()) or None


def _leads(before: str) -> Iterator[Proposal]:
    """Patterns for the text up to the value."""
    head, words = before.rstrip(), before.split()
    yield Proposal(0.6 if head else 0.3, "")
    if not head:
        yield Proposal(0.0, "^")
        return
    # A label runs back to the previous value or separator.
    label = re.search(rf"[^\d{_BREAKS}]*[\W_]*$", " ".join(words[-_LABEL_WORDS:]))
    if label and re.search(r"[^\W\d_]", label[0]):
        for cost, count in ((0.0, _LABEL_WORDS), (0.2, 1 + (len(words[-1]) == 1))):
            yield Proposal(cost, _literal(" ".join(label[0].split()[-count:])) + r"\s*")
    if not head[-1].isalnum():
        is_apart = len(words[-1]) == 1 and len(words) > 1
        mark = _literal(" " * is_apart + head[-1] + " " * (before != head))
        yield from (Proposal(0.7, mark), Proposal(0.9, f".*{mark}"))
    if re.fullmatch(r"(\w+ )?\w{1,4}(\.\w{1,3})*\. ", before):
        yield Proposal(0.3, r"^(?:(?:\w+ )?[\dA-Z]+(?:\.\d+)*\. )?")  # The number of a heading.


def _bodies(before: str, value: str, after: str, is_led: bool) -> Iterator[Proposal]:
    """Patterns for the value, as a group, and for what ends it."""
    tail = after.lstrip()
    ending = _literal(" " * (after != tail) + re.split(r"(?<=\W)|\b(?<=\w)", tail)[0])
    has_ending = bool(tail) and not tail[0].isdigit()
    if amount := re.fullmatch(rf"(\D{{0,4}}){NUMBER}(\D{{0,8}})", value):
        number = f"({_literal(amount[1])}{NUMBER}{_literal(amount[2])})"
        yield Proposal(0.0, number)
        yield Proposal(0.4, number + r"\D*$")  # The last number comes after an old price.
        if has_ending:
            # With its unit in the pattern, 900 g is not read as if it were in kg.
            is_unit = len(ending) <= 4 and "-" not in ending and tail[0] != "."
            yield Proposal(-0.4 if is_unit and not is_led else 0.1, number + ending)
    if " " not in value and re.search(r"\d", value):
        # A code that is all digits here may have letters on another page.
        yield Proposal(-0.05 if re.fullmatch(r"\d{5,}", value) else 0.3, _CODE)
    if is_led and not tail:
        yield Proposal(0.15, "(.+)")
        # The last of several facts here need not be the last on another page.
        if separator := re.search(r" [|·•/]|;", before):
            yield Proposal(0.1, f"(.+?)(?:{_literal(separator[0])} |$)")
    if is_led and has_ending:
        yield from (Proposal(0.35, f"(.+?)(?:{ending}|$)"), Proposal(0.6, f"(.+){ending}"))
    if is_led and (re.match(r"[^\W\d]\S*:", tail) if tail else before.count(":") > 1):
        yield Proposal(0.2, _UP_TO_A_LABEL)


def _literal(text: str) -> str:
    """Like `re.escape`, without the escapes that only make a pattern hard to read."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
