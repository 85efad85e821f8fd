"""A spec run on the sample, by the same extractor as in a job."""

from collections.abc import Sequence
from typing import Any

from pipeline.extraction.node import Node
from pipeline.extraction.rows import Extractor, Flaw, why_no_row
from pipeline.extraction.trial import Trial
from pipeline.page import Page
from pipeline.reasons import REASON_OF_KIND
from pipeline.spec.model import Spec
from pipeline.suggest.guarded import Visit

# A field of a spec, as a mapping.
Entry = dict[str, Any]


def try_spec(spec: Spec, pages: list[Page], visit: Visit) -> Trial:
    """Extract `pages`, which are in memory. `preview` reads its own from a source."""
    extract, trial = Extractor(spec), Trial(spec, len(pages), [], [])
    for page in pages:
        visit(page)
        rows, flaws, skipped = extract(page)
        events = [(flaw, REASON_OF_KIND[flaw.kind]) for flaw in flaws]
        if not rows:
            message, reason = skipped or (why_no_row(flaws), "required")
            events.append((Flaw("skipped" if skipped else "failed", None, None, message), reason))
        trial.rows.extend(dict(zip([*spec.fields, "_path"], row, strict=False)) for row in rows)
        trial.events.extend({"path": page.path, **f._asdict(), "reason": why} for f, why in events)
    return trial


def try_on_element(spec: Spec, node: Node, visit: Visit) -> Trial:
    """Extract a page whose body is only this element."""
    return try_spec(spec, [Page(f"<body>{node.html}".encode("utf-8-sig"), node.path)], visit)


def read_each(entries: Sequence[Entry], pages: list[Page], visit: Visit) -> list[list[Any]]:
    """For each of some fields, its value on each page."""
    if not entries:
        return []
    spec = Spec({str(number): entry for number, entry in enumerate(entries)})
    rows = try_spec(spec, pages, visit).rows
    return [[row[name] for row in rows] for name in spec.fields]
