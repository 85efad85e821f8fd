"""What a run found and did."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

import msgspec

from pipeline import display

MAX_HEADERS = 30
UNFINISHED = "The run did not finish. Run the same command again to resume."


class Counts(msgspec.Struct, kw_only=True):
    """Tallies of one batch, which add up to those of a dataset."""

    extracted: int = 0
    skipped: int = 0
    failed: int = 0
    rows: int = 0
    dropped_rows: int = 0
    """Rows left out because a `required` field was empty."""
    unconverted: int = 0
    """Values that are null because they did not convert."""
    guessed_encodings: int = 0
    """Pages that declare no encoding and are not UTF-8."""
    filled: dict[str, int] = {}
    """For each field, the rows in which it has a value."""
    skip_reasons: dict[str, int] = {}
    skip_codes: dict[str, int] = {}
    """The same pages by reason code, where `skip_reasons` has words for people."""
    records: dict[str, int] = {}
    """For a field inside a nested one, such as `offers.price`, how many records there are."""
    headers_seen: dict[str, dict[str, int]] = {}
    """For a field whose `column` is missing: other headers, and on how many pages they are."""

    @property
    def pages(self) -> int:
        """Every page is extracted, skipped or failed."""
        return self.extracted + self.skipped + self.failed

    def fill_rate(self, field: str) -> float:
        """The share of rows, or of a nested field's records, in which `field` has a value."""
        total = self.records.get(field, self.rows)
        return self.filled[field] / total if total else 0.0

    def lacks(self, field: str) -> bool:
        """Whether some row, or some record of a nested field, has no value for `field`."""
        return self.filled[field] < self.records.get(field, self.rows)

    def fill_table(self) -> display.Table:
        """The fill rate of each field."""
        rows = [[k, display.Share(self.fill_rate(k)), f"{n:,}"] for k, n in self.filled.items()]
        return display.Table(["field", "filled", "rows"], rows, 60)

    def empty_alerts(self, of_presets: Collection[str] = ()) -> list[str]:
        """The signs of a wrong selector, which are easy to miss in a table."""
        alerts = (
            [] if self.rows else ["No page gave a row. Check the skip reasons and the problems."]
        )
        for name in (name for name, count in self.filled.items() if not count):
            if name in self.headers_seen:
                seen = Counter(self.headers_seen[name]).most_common(MAX_HEADERS)
                listed = ", ".join(f'"{header}"' for header, _ in seen) or "none"
                alerts.append(f'Field "{name}" found no such column. Headers seen: {listed}.')
            elif self.records.get(name, self.rows):
                advice = "Check its selector and type."
                if name in of_presets:
                    if name in self.records:  # Most sites state only a part of such a record.
                        continue
                    advice = "If the pages show it, give it a selector."
                alerts.append(f'Field "{name}" has no value on any page. {advice}')
        return alerts

    def outcome(self) -> str:
        """The page counts in words."""
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skip_reasons.items())
        skipped = f"{self.skipped:,} skipped" + (f" ({reasons})" if reasons else "")
        return f"{self.pages:,}: {self.extracted:,} extracted, {skipped}, {self.failed:,} failed"


def headers_seen(problems: Iterable[Mapping[str, Any]]) -> dict[str, dict[str, int]]:
    """`Counts.headers_seen`, from problems of the kind "header"."""
    seen: dict[str, Counter[str]] = {}
    for problem in problems:
        headers = filter(None, (problem["raw"] or "").split(" | "))
        seen.setdefault(problem["field"], Counter()).update(headers)
    return {name: dict(counts.most_common(MAX_HEADERS)) for name, counts in seen.items()}


def add_counts(parts: Iterable[Counts]) -> dict[str, Any]:
    """The sum of `parts`, as keyword arguments for `Counts` or `Report`."""
    total: dict[str, Any] = msgspec.structs.asdict(Counts())
    for part in parts:
        total = {name: _added(so_far, getattr(part, name)) for name, so_far in total.items()}
    seen = total["headers_seen"].items()
    return total | {"headers_seen": {k: dict(Counter(n).most_common(MAX_HEADERS)) for k, n in seen}}


def _added(one: Any, other: Any) -> Any:
    """Two numbers, or two mappings key by key."""
    if not isinstance(one, dict):
        return one + other
    return one | {key: _added(one[key], n) if key in one else n for key, n in other.items()}


class Changes(msgspec.Struct, frozen=True):
    """What a run added to the history, in rows."""

    added: int = 0
    removed: int = 0
    changed: int = 0
    fields: dict[str, int] = {}
    """For each field, the changed rows in which it differs."""
    reread: int = 0
    """Besides those, rows that differ only because the spec or the reading rules do."""
    unsure: int = 0
    """Of those, rows whose page and rules both changed, so that either may be the cause."""
    unseen: int = 0
    """Rows that count as unchanged, because their page could not be read."""
    left_out: int = 0
    """Rows whose key is null, or is that of a later row."""
    disagreeing: int = 0
    """Of those, rows whose values differ from that later row's."""

    def __str__(self) -> str:
        fields = ", ".join(f"{name} {count:,}" for name, count in self.fields.items())
        text = f"{self.added:,} added, {self.removed:,} removed, {self.changed:,} changed"
        remarks = {
            "of them perhaps by new reading rules or a new spec": self.unsure,
            "read differently by new rules or a new spec": self.reread,
            "kept whose page could not be read": self.unseen,
            "left out for a null or repeated key": self.left_out,
            "of those with other values than the row that holds": self.disagreeing,
        }
        text += f" ({fields})" if fields else ""
        return "; ".join([text, *(f"{n:,} {remark}" for remark, n in remarks.items() if n)])


class Invocation(msgspec.Struct, frozen=True):
    """How `run` was called, so that the web page can show the job and carry it on."""

    spec: str
    """As JSON, without comments or logins. Empty if it holds Python objects or is very long."""
    spec_file: str = ""
    workers: int | None = None
    cluster: str | None = None
    """The cluster's folder. Empty for a scheduler or a client."""
    page_timeout: float | None = None
    memory_limit: int | None = None


class Report(Counts, display.Shown, kw_only=True):
    """The counts of a whole dataset, and the facts of the latest run on it."""

    state: Literal["running", "complete", "stopped"] = "running"
    source: str = ""
    out: str = ""
    started: str = ""
    """ISO 8601, with the local offset."""
    seconds: float = 0.0
    reused: int = 0
    """Pages, out of `pages`, that were not read again."""
    removed: int = 0
    """Pages whose rows this run deleted, because they are gone or now give none."""
    bytes_read: int = 0
    bytes_found: int = 0
    """What this run has to read, as far as the source is listed."""
    listing: bool = False
    workers: int = 0
    ignored: dict[str, int] = {}
    """Files that are not pages, by reason. They are never opened."""
    min_fill: dict[str, float] = {}
    preset_fields: list[str] = []
    notes: list[str] = []
    unit: str = "pages"
    changes: Changes | None = None
    """None without `history`."""
    invocation: Invocation | None = None
    refused: list[str] | None = None
    """Set if a later run was refused for what it would lose: the `emptied` of its error."""

    @property
    def missed_fill(self) -> list[str]:
        """The fields whose `min_fill` is not met."""
        return [
            name
            for name, wanted in self.min_fill.items()
            if wanted and (not self.rows or self.fill_rate(name) < wanted)
        ]

    @property
    def exit_status(self) -> int:
        """0 complete, 1 not finished, 3 complete with failed pages or a missed `min_fill`."""
        if self.state != "complete":
            return 1
        return 3 if self.failed or self.missed_fill else 0

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, as `--json` prints it."""
        data = {"pages": self.pages, **msgspec.to_builtins(self), "missed_fill": self.missed_fill}
        del data["invocation"]
        return data

    def share_done(self) -> float | None:
        """How much of this run's reading is done, from 0 to 1. None while the listing goes on."""
        is_known = self.bytes_found and not self.listing
        return min(self.bytes_read / self.bytes_found, 1) if is_known else None

    def progress(self) -> str:
        """One line: pages done, speed and time left."""
        rate = self.bytes_read / self.seconds if self.seconds else 0.0
        line = f"{self.pages:,} {self.unit}, {rate / 1e6:,.1f} MB/s"
        if self.listing:
            return f"{line}, listing ({self.bytes_found / 1e6:,.0f} MB to read so far)"
        # The first batches are small and include the start-up, so they predict nothing.
        if rate and (self.seconds > 60 or self.bytes_read > self.bytes_found / 50):
            left = max(self.bytes_found - self.bytes_read, 0) / rate
            return f"{line}, {display.duration(left)} left"
        return line

    def summary(self) -> str:
        return str(self.changes or "")

    def alerts(self, commands: bool = True) -> list[str]:
        alerts = list(self.notes)
        if self.state == "stopped":
            alerts.append(UNFINISHED)
        if self.refused is not None:
            lost = f"values of {', '.join(self.refused)}" if self.refused else "rows"
            alerts.append(f"A later run would have lost too many {lost}, and was refused.")
        if self.state == "complete":
            alerts += self.empty_alerts(self.preset_fields) if self.unit == "pages" else []
            alerts += [
                f'Field "{name}" is filled in {self.filled.get(name, 0):,} of '
                f"{self.records.get(name, self.rows):,} rows, "
                f"below its min_fill of {self.min_fill[name]:g}."
                for name in self.missed_fill
            ]
        if self.guessed_encodings:
            alerts.append(
                f"Pages whose encoding was guessed: {self.guessed_encodings:,}. They declare none "
                "and are not UTF-8. If their text looks wrong, set `encoding` in the spec."
            )
        if downloads := self.skip_codes.get("download"):
            alerts.append(
                f"Archives that lie within a site, and were not opened: {downloads:,}. To read "
                'them, give a glob such as "mirror/**/*.zip" as the source. List them with: '
                f"pipeline problems {display.argument(self.out)} --skipped"
            )
        troubles = {
            f"failed {self.unit}": self.failed,
            "rows without a required field": self.dropped_rows,
            "values that did not convert": self.unconverted,
        }
        if found := ", ".join(f"{name}: {count:,}" for name, count in troubles.items() if count):
            command = f"List them with: pipeline problems {display.argument(self.out)}"
            where = command if commands else "They are listed under Problems."
            alerts.append(f"{found.capitalize()}. {where}")
        return alerts

    def facts(self) -> dict[str, str]:
        """The latest run in words. Those that do not apply are left out."""
        started = self.started and f"{datetime.fromisoformat(self.started):%Y-%m-%d %H:%M:%S %z}"
        facts = {
            "started": started,
            "duration": display.duration(self.seconds),
            self.unit: self.outcome(),
            "reused": self.reused and f"{self.reused:,}",
            "removed": self.removed and f"{self.removed:,} {self.unit}",
            "other files": ", ".join(f"{why}: {count:,}" for why, count in self.ignored.items()),
        }
        return {name: text for name, text in facts.items() if text}

    def tables(self) -> list[display.Table]:
        state = self.state + (f": {self.progress()}" if self.state == "running" else "")
        rows = [*self.facts().items(), ("rows", f"{self.rows:,} in {self.out}")]
        return [display.Table(["state", state], rows, 500), self.fill_table()]
