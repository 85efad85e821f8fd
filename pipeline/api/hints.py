"""Hints for the selectors that found nothing, from a second look at a few pages."""

from collections import defaultdict
from contextlib import suppress
from functools import partial

from pipeline.errors import PipelineError
from pipeline.guard.pool import Pool
from pipeline.job.sample import sample_records
from pipeline.report import Counts
from pipeline.sources.base import Source
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows

_PAGES = 6
# The selector matched on no page, so any few will do.
_LISTING_SECONDS = 0.005


def hints_for(source: Source, spec: Spec, counts: Counts, pool: Pool) -> list[str]:
    """One sentence for each empty selector whose cause is plain. With none empty, this is free."""
    if not (empty := _empty_selectors(spec, counts)):
        return []
    from pipeline.extraction.hints import hint_without_a_page, hints_on

    found = defaultdict(list, {key: [hint_without_a_page(s)] for key, s in empty.items()})
    if unexplained := {key: s for key, s in empty.items() if not found[key][0]}:
        parser = partial(hints_on, unexplained)
        looking = Spec({"key": "str", "hint": "str"}, parser=parser, encoding=spec.encoding)
        with suppress(PipelineError, OSError):  # A hint is never worth a run's result.
            for row in sample_records(source, looking, _PAGES, pool, _LISTING_SECONDS)[0]:
                found[row["key"]].append(row["hint"])
    return [
        f"{key} {hint}"
        for key, hints in found.items()
        if "found" not in hints and (hint := next(filter(None, hints), None))
    ]


def _empty_selectors(spec: Spec, counts: Counts) -> dict[str, str]:
    """Each selector that gave nothing, by the words that introduce it."""
    stated: list[tuple[str, str | None]] = []
    if "no_match" in counts.skip_codes and not counts.rows:
        stated.append(("require", spec.require))
    if spec.rows and "no_rows" in counts.skip_codes and not counts.rows:
        stated.append(("rows", _selector(Rows.of(spec.rows))))
    was_read = counts.rows or counts.dropped_rows
    for name, field in spec.all_fields.items() if was_read else ():
        if not counts.filled.get(name) and counts.records.get(name, True):
            for one in field.alternatives():
                stated.append(
                    (f'field "{name}"', _selector(Rows.of(one.rows) if one.rows else one))
                )
    return {f"In {place}, `{selector}`": selector for place, selector in stated if selector}


def _selector(keys: Field | Rows) -> str | None:
    return keys.selector or keys.css or keys.xpath or getattr(keys, "table", None)
