"""What a load or an export did."""

from typing import Any

import msgspec

from pipeline import display


class _Delivery(msgspec.Struct, display.Shown, kw_only=True):
    rows: int = 0
    """Rows read from the dataset."""
    unfinished: bool = False
    """The dataset's run had not finished, so rows may be missing or out of date."""
    notes: list[str] = []
    seconds: float = 0.0

    @property
    def exit_status(self) -> int:
        """0 complete, 3 complete but with rows missing."""
        return 3 if self.unfinished else 0

    def alerts(self) -> list[str]:
        unfinished = (
            "The dataset's run has not finished, so rows may be missing or out of date. "
            "Let it finish, or resume it, and then do this again."
        )
        return [unfinished] * self.unfinished + self.notes

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, as `--json` prints it."""
        return {**msgspec.to_builtins(self), "alerts": self.alerts()}


class LoadReport(_Delivery, kw_only=True):
    """The counts from `inserted` to `null_keys` add up to `rows`."""

    table: str
    key: tuple[str, ...]
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    not_written: int = 0
    """Rows whose write the table dropped without an error, as a trigger or row security can."""
    duplicates: int = 0
    """Rows that gave way to a later row with the same key."""
    null_keys: int = 0
    """Rows that were not loaded, because their key has a null in it."""
    null_key_rows: list[dict[str, Any]] = []
    """Where the first of those are."""
    removed: int = 0
    """Rows deleted because their page (without a key) or their parent now has fewer."""
    left_over: int = 0
    """Rows of the table whose key is not in the dataset. They stay."""
    cleaned: int = 0
    """Values that the database cannot store as they are."""

    @property
    def exit_status(self) -> int:
        return 3 if self.unfinished or self.null_keys or self.not_written else 0

    def summary(self) -> str:
        return (
            f"{self.rows:,} rows into {self.table} in {display.duration(self.seconds)}: "
            f"{self.inserted:,} inserted, {self.updated:,} updated, {self.unchanged:,} unchanged"
        ) + (f", {self.removed:,} removed that their page no longer has" if self.removed else "")

    def alerts(self) -> list[str]:
        alerts, key = super().alerts(), ", ".join(self.key)
        if self.not_written:
            alerts.append(
                f"Rows not written: {self.not_written:,}. The table dropped them without an error. "
                "Check its triggers, rules and row security policies, and load again."
            )
        if self.null_keys:
            places = [" at ".join(map(str, row.values())) for row in self.null_key_rows[:5]]
            alerts.append(
                f"Rows not loaded because of a null key ({key}): {self.null_keys:,}, such as "
                f"{'; '.join(places)}. They stay in the dataset. Fix the field or pass --key."
            )
        if self.left_over:
            alerts.append(
                f"Rows in {self.table} that are not in this dataset: {self.left_over:,}. "
                "They stay; for only today's rows, load into a new table."
            )
        if self.duplicates:
            alerts.append(
                f"Rows with a duplicate key ({key}): {self.duplicates:,}. "
                "Of each key, the row of the latest capture was loaded."
            )
        return alerts


class ExportReport(_Delivery, kw_only=True):
    """Every row of `rows` is in `file`."""

    file: str
    as_text: int = 0
    """Values that were marked or stored as text, so that a spreadsheet does not change them."""
    duplicates: int | None = None
    """The rows that `dedupe` left out."""

    def summary(self) -> str:
        gone = "" if self.duplicates is None else f", {self.duplicates:,} near-duplicates left out"
        return f"{self.rows:,} rows to {self.file} in {display.duration(self.seconds)}{gone}"
