"""The guard against loss: no run takes away over half of the rows, or of a usual field's values."""

from contextlib import suppress

from pipeline import display
from pipeline.dataset.state import Commit
from pipeline.dataset.writer import Writer
from pipeline.errors import ShrinkError, UsageError
from pipeline.report import Counts, Report, add_counts

_FEW_PAGES = 10


def judge(
    writer: Writer, published: dict[str, Commit], after: Report, allow_shrink: bool
) -> tuple[int, int]:
    """Once all is read: the pages and rows that go. Raises ShrinkError if that is too much."""
    working, definition = writer.state.working, writer.definition
    if not (gone := [published[name] for name in published.keys() - working.keys()]):
        return 0, 0
    come = [working[name] for name in working.keys() - published.keys()]
    before = Counts(**add_counts(commit.counts for commit in published.values()))
    rows = max(before.rows - after.rows, 0)
    if writer.is_overwriting:  # A new spec may be narrower, but must not fail.
        if after.failed + after.skip_codes.get("not_served", 0) > after.extracted:
            _check(Counts() if allow_shrink else before, Counts(rows=rows), after)
        return 0, 0
    # Only a field that is mostly in the replaced commits can lose most of its values.
    fields = [
        name
        for name, count in add_counts(commit.counts for commit in gone)["filled"].items()
        if count * 2 > before.filled[name] and name in after.filled and _is_usual(before, name)
    ]
    if allow_shrink or definition.bulky:  # A pack's columns are not the user's fields.
        fields = []
    pages, at_risk = rows, 0
    lost = Counts(rows=rows, filled={f: before.filled[f] - after.filled[f] for f in fields})
    # Those totals are all there is for logs, and where this run replaces a damaged file.
    if "_offset" not in definition.order:
        from pipeline.job.losses import find_losses, pages_at_risk

        with suppress(UsageError):
            if definition.bulky:
                is_rebuild = writer.state.manifest.rebuild is not None
                at_risk = pages_at_risk(writer.store, gone, come, is_rebuild)
            pages, lost = find_losses(writer.store, gone, come, fields, definition.history)
    if not allow_shrink:
        # The few pages of a first run that was stopped at once say nothing about the source.
        if writer.state.manifest.report or before.pages >= _FEW_PAGES:
            _check(before, lost, after)
        if at_risk:
            cause = f"Their files in {after.source} must be readable and whole."
            raise _refusal(f"pages ({at_risk:,}) that only the pack may hold", cause)
    return pages, lost.rows


def _check(before: Counts, lost: Counts, after: Report) -> None:
    source, out = map(display.argument, (after.source, after.out))
    repair = (
        "If the site has changed, repair the spec and run with --overwrite: "
        f"pipeline suggest {source} --repair {out}"
    )
    has_spec = after.invocation is not None  # Logs and packs have none.
    advice = f"Check {'the spec, and ' * has_spec}that {after.source} is complete and mounted."
    if before.rows and lost.rows * 2 > before.rows:
        if after.failed:
            advice = f"List the failures with: pipeline problems {out}"
        if has_spec and 2 * after.pages > before.pages:
            advice += f"\n{repair}"
        cause = f"It found {after.unit} {after.outcome()}. {advice}"
        raise _refusal(f"{lost.rows:,} of the {before.rows:,} rows", cause)
    emptied = {
        name: f'"{name}" ({count:,} of {before.filled[name]:,})'
        for name, count in lost.filled.items()
        if count * 2 > before.filled[name]
    }
    if emptied:
        loss = f"most values of {', '.join(emptied.values())}"
        raise _refusal(loss, repair if has_spec else advice, tuple(emptied))


def _refusal(loss: str, cause: str, emptied: tuple[str, ...] = ()) -> ShrinkError:
    return ShrinkError(
        f"This run would take away {loss}, so the old rows are kept.\n{cause}\n"
        "To accept the loss, run with --allow-shrink.",
        emptied,
    )


def _is_usual(counts: Counts, field: str) -> bool:
    """Whether most rows have the field. Of a nested one, most of its parent's records must too."""
    if field in counts.records and not _is_usual(counts, field.rpartition(".")[0]):
        return False
    return counts.fill_rate(field) > 0.5
