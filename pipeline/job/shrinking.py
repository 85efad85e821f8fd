"""The guard against loss: no run takes away over half of the rows, or of a usual field's values."""

from pipeline import display
from pipeline.dataset.writer import Writer
from pipeline.errors import ShrinkError
from pipeline.report import Counts, Report


def check_rows(before: Counts, lost: int, cause: str) -> None:
    """Refuse to lose over half of the rows."""
    if lost * 2 > before.rows:
        raise refusal(f"{lost:,} of the {before.rows:,} rows", cause)


def check_result(before: Counts, after: Report, writer: Writer) -> None:
    """Judge a run that has read everything. A new spec may be narrower, but must not fail."""
    if writer.is_overwriting and (
        after.rows * 2 >= before.rows or after.failed + _count_unserved(writer) <= after.extracted
    ):
        return
    advice = f"Check the spec, and that {after.source} is complete."
    if after.failed:
        advice = f"List the failures with: pipeline problems {display.argument(after.out)}\n"
    check_rows(
        before, before.rows - after.rows, f"It found {after.unit} {after.outcome()}. {advice}"
    )
    emptied = {
        name: f'"{name}" ({count - after.filled[name]:,} of {count:,})'
        for name, count in before.filled.items()
        if after.filled.get(name, count) * 2 < count and _is_usual(before, name)
    }
    if emptied:
        raise refusal(
            f"most values of {', '.join(emptied.values())}",
            "If the site has changed, repair the spec and run with --overwrite.",
            tuple(emptied),
        )


def refusal(loss: str, cause: str, emptied: tuple[str, ...] = ()) -> ShrinkError:
    """Every refusal of a loss reads alike."""
    return ShrinkError(
        f"This run would take away {loss}, so the old rows are kept.\n{cause.strip()}\n"
        "To accept the loss, run with --allow-shrink.",
        emptied,
    )


def _count_unserved(writer: Writer) -> int:
    """The pages that failed in the crawl, which a run only skips."""
    from pipeline.dataset.files import read_ledger

    commits = writer.state.working.values()
    problems = (read_ledger(writer.store, commit, "problems")[0] for commit in commits)
    return sum(table["reason"].to_pylist().count("not_served") for table in problems)


def _is_usual(counts: Counts, field: str) -> bool:
    """Whether most rows have the field. Of a nested one, most of its parent's records must too."""
    if field in counts.records and not _is_usual(counts, field.rpartition(".")[0]):
        return False
    return counts.fill_rate(field) > 0.5
