"""Regular expressions that cut a value out of the text around it."""

import re
from collections.abc import Iterator

from pipeline.evidence.shapes import NUMBER, find
from pipeline.suggest.propose.costs import Proposal

_SEPARATORS = r":：|—–·•»›>/()\[\]#¶,;=\"“”-"
_LABEL_WORDS = 3
_CODE = r"(\w+(?:[-.,/]\w+)*)"
_AT_THE_END = r"\D*$"
_UP_TO_A_LABEL = r"(.+?)(?: \S+:|$)"


def regexes(text: str, value: str) -> list[Proposal]:
    """Patterns whose group is `value` in `text`. None spells out the value itself."""
    span = find(text, value)
    if span is None:
        return []
    before, after = text[: span[0]], text[span[1] :]
    found: dict[str, float] = {}
    for lead_cost, lead in _leads(before):
        for body_cost, body in _bodies(before, value, after, is_led=bool(lead)):
            pattern = lead + body
            if cut(pattern, text) == value:
                found.setdefault(pattern, 0.5 + lead_cost + body_cost)
    ranked = sorted(Proposal(cost, pattern) for pattern, cost in found.items())
    # Only "the last number" can skip an old price, so it is kept whatever its cost.
    last = [
        proposal
        for proposal in ranked
        if re.fullmatch(rf"\(.*{re.escape(_AT_THE_END)}", proposal.text)
    ]
    return list(dict.fromkeys(ranked[:1] + last + ranked[1:]))[:6]


def cut(pattern: str | None, text: str) -> str | None:
    """What a field with this `regex` makes of `text`."""
    if pattern is None:
        return text or None
    match = re.search(pattern, text)
    return (match and match[1].strip()) or None


def _leads(before: str) -> Iterator[Proposal]:
    """Patterns for the text up to the value."""
    head = before.rstrip()
    if not head:
        yield Proposal(0.0, "^")
        yield Proposal(0.3, "")
        return
    yield Proposal(0.6, "")
    words = head.split()
    # A label runs back to the previous value or separator.
    label = re.search(rf"[^\d{_SEPARATORS}]*[\W_]*$", " ".join(words[-_LABEL_WORDS:]))
    if label and re.search(r"[^\W\d_]", label[0]):
        yield Proposal(0.0, _literal(label[0].strip()) + r"\s*")
        yield Proposal(
            0.2, _literal(" ".join(label[0].split()[-1 - (len(words[-1]) == 1) :])) + r"\s*"
        )
    if not head[-1].isalnum():
        gap = " " * (before != head)
        mark = _literal(" " * (len(words[-1]) == 1 and len(words) > 1) + head[-1] + gap)
        yield Proposal(0.7, mark)
        yield Proposal(0.9, f".*{mark}")
    if re.fullmatch(r"(\w+ )?\w{1,4}(\.\w{1,3})*\. ", before):
        yield Proposal(0.3, r"^(?:(?:\w+ )?[\dA-Z]+(?:\.\d+)*\. )?")  # The number of a heading.


def _bodies(before: str, value: str, after: str, is_led: bool) -> Iterator[Proposal]:
    """Patterns for the value, as a group, and for what ends it."""
    tail = after.lstrip()
    ending = (
        _literal(" " * (after != tail) + re.split(r"(?<=\W)|\b(?<=\w)", tail)[0]) if tail else ""
    )
    if is_led and re.fullmatch(r"\d{5,}", value):
        # A code that is all digits here may have letters on another page.
        yield Proposal(-0.05, _CODE)
    if amount := re.fullmatch(rf"(\D{{0,4}}){NUMBER}(\D{{0,8}})", value):
        number = f"({_literal(amount[1])}{NUMBER}{_literal(amount[2])})"
        yield Proposal(0.0, number)
        if is_led and re.fullmatch(r"\d+(\.\d+)+", value):
            yield Proposal(0.3, _CODE)  # After section 6.3 may come section B.3.
        yield Proposal(0.4, number + _AT_THE_END)
        if tail and not tail[0].isdigit():
            is_unit = len(ending) <= 4 and "-" not in ending and tail[0] != "."
            yield Proposal(-0.3 if is_unit and not is_led else 0.1, number + ending)
    elif " " not in value and re.search(r"\d", value):
        if is_led:
            yield Proposal(0.3, _CODE)
        runs = re.findall(r"\d+|[^\W\d_]+|.", value)
        shape = (
            r"\d+" if r.isdigit() else r"[^\W\d_]+" if r.isalpha() else _literal(r) for r in runs
        )
        yield Proposal(1.0, f"({''.join(shape)})")
    if not is_led:
        return
    if not tail:
        yield Proposal(0.15, "(.+)")
        # The last of several facts here need not be the last on another page.
        if separator := re.search(r" [|·•/]|;", before):
            yield Proposal(0.1, f"(.+?)(?:{_literal(separator[0])} |$)")
        elif before.count(":") > 1:
            yield Proposal(0.2, _UP_TO_A_LABEL)
    elif not tail[0].isdigit():
        yield Proposal(0.35, f"(.+?)(?:{ending}|$)")
        yield Proposal(0.6, f"(.+){ending}")
        if tail[0].isalpha() and re.match(r"\S+:", tail):
            yield Proposal(0.3, _UP_TO_A_LABEL)
    if len(words := value.split()) <= 3:
        yield Proposal(2.0, "(" + " ".join([r"\S+"] * len(words)) + ")")


def _literal(text: str) -> str:
    """Like `re.escape`, without the escapes that only make a pattern hard to read."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
