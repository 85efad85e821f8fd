"""The kinds of page in a source, from a sample."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from pipeline import display
from pipeline.extraction.node import Node
from pipeline.job.sample import check_sample_size
from pipeline.page import Page
from pipeline.suggest.conditions import Conditions, include
from pipeline.suggest.guarded import Guarded, Visit
from pipeline.suggest.jsonld import stated_values
from pipeline.suggest.kinds import sort_into_kinds
from pipeline.suggest.sample import Sampler
from pipeline.suggest.yaml_text import scalar

DEFAULT_PAGES = 300
_EXAMPLES, _PAGES_READ_FOR_DATA, _SHOWN_KINDS = 3, 5, 20


@dataclass(frozen=True)
class Kind:
    """Pages that share a template."""

    share: float
    """Of the whole source, estimated."""
    pages: int
    """How many the sample holds."""
    examples: list[str]
    """Paths, the most typical first."""
    title: str | None
    """Of the first example."""
    structured_data: list[str]
    """What most of them state, such as `JSON-LD Product`."""
    include: list[str]
    require: str | None
    """Either this or `include` selects the kind. Each is empty if none was found."""


class Survey(display.Shown, list[Kind]):
    """The kinds of page, the commonest first. It prints as a table."""

    def tables(self) -> list[display.Table]:
        rows: list[Sequence[object]] = []
        for number, kind in enumerate(self[:_SHOWN_KINDS], 1):
            keys = [f"require: {scalar(kind.require)}"] if kind.require else []
            keys += [f"include: [{scalar(glob)}]" for glob in kind.include]
            lines = keys, kind.examples, kind.structured_data[:_EXAMPLES]
            for line in range(max(map(len, lines))):
                start = ("", "") if line else (number, display.Share(kind.share).percent())
                rows.append([*start, *("".join(cells[line : line + 1]) for cells in lines)])
        return [display.Table(["kind", "share", "select with", "examples", "states"], rows)]

    def summary(self) -> str:
        text = f"Kinds: {len(self):,}. Pages sampled: {sum(kind.pages for kind in self):,}."
        return text + f" The first {_SHOWN_KINDS} are shown." * (len(self) > _SHOWN_KINDS)

    __repr__ = display.Shown.__str__


def survey(source: str | os.PathLike[str], *, pages: int = DEFAULT_PAGES) -> Survey:
    """The kinds of page in `source`, by template, from a sample of about `pages` pages."""
    check_sample_size(pages)
    with closing(Guarded()) as guarded:
        sample = Sampler(source).with_shares(pages)
        shares = {page.path: share for page, share in sample.items()}
        # A guarded call may leave out any page but its first.
        return Survey(guarded.call(partial(_kinds, shares), [Page(b"", ""), *sample]))


def _kinds(shares: Mapping[str, float], pages: list[Page], visit: Visit) -> list[Kind]:
    pages = sorted(pages[1:], key=lambda page: page.path)
    conditions = Conditions(pages, visit)
    kinds = [describe(own, shares, conditions) for own in sort_into_kinds(pages)]
    return sorted(kinds, key=lambda kind: -kind.share)


def describe(own: list[Page], shares: Mapping[str, float], conditions: Conditions) -> Kind:
    """The kind whose pages in the sample are `own`."""
    others, stated = set(conditions.pages) - set(own), Counter[str]()
    for page in (read := own[:_PAGES_READ_FOR_DATA]):
        conditions.visit(page)
        stated.update(dict.fromkeys(_structured_data(conditions.node(page)), 1))
    return Kind(
        share=sum(shares[page.path] for page in own),
        pages=len(own),
        examples=[page.path for page in own[:_EXAMPLES]],
        title=conditions.node(own[0]).get("title"),
        structured_data=[name for name, count in stated.items() if 2 * count >= len(read)],
        include=include(own, others) if others else ["**"],
        require=conditions.require(own, others),
    )


def _structured_data(page: Node) -> Iterator[str]:
    if page.select('script[type*="ld+json" i]'):
        yield from (f"JSON-LD {path.partition('.')[0]}" for path, _ in stated_values(page))
    for address in page.getall("[itemscope]:not([itemprop])::attr(itemtype)"):
        yield f"microdata {re.split('[/#]', address.rstrip('/'))[-1]}"
    for name in page.getall('script[type="application/json"]::attr(id)')[:2]:
        yield f"JSON #{name}"
    if kind := page.get('meta[property="og:type"]::attr(content)'):
        yield f"Open Graph {kind}"
