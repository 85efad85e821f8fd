"""What a fetch or a render did."""

from collections import Counter
from itertools import islice
from typing import Any, Literal

import msgspec

from pipeline import display
from pipeline.credentials import hidden

_SHOWN = 10


class Listing(msgspec.Struct):
    """How far one start URL led, and why no further."""

    start: str
    pages: int = 0
    stopped: str = ""


class FetchReport(msgspec.Struct, display.Shown, kw_only=True):
    """The result of `fetch_pages` and of `render_pages`."""

    state: Literal["running", "complete", "partial", "stopped"] = "running"
    """`partial` if a limit or a trap left links unfollowed."""
    dest: str = ""
    seconds: float = 0.0
    pages: int = 0
    """Pages that DEST holds."""
    saved: int = 0
    """Of `pages`, those that this run fetched or rendered."""
    changed: int = 0
    """Of `saved`, those that replace a copy."""
    unchanged: int = 0
    """Pages that the site was asked for again, and that are as they were."""
    gone: int = 0
    """Pages that left DEST, since the site no longer has them or has moved them for good."""
    queued: int = 0
    traps: dict[str, int] = {}
    """The pattern of each trap's URLs, and how many links into it were not followed."""
    failures: dict[str, str] = {}
    """The URL or path of each page that failed, and why."""
    skip_reasons: dict[str, int] = {}
    requests: int = 0
    retries: int = 0
    listings: list[Listing] = []
    notes: list[str] = []
    failure_list: str = ""
    """The file that lists `failures`, if there are any."""
    share: float | None = None
    """How much of a render's source has been read. A fetch never knows its total."""

    @property
    def new(self) -> int:
        """Of `saved`, those that DEST did not hold."""
        return self.saved - self.changed

    @property
    def reused(self) -> int:
        """Of `pages`, those that an earlier run saved."""
        return self.pages - self.saved

    @property
    def failed(self) -> int:
        """Pages that the next run tries again."""
        return len(self.failures)

    @property
    def skipped(self) -> int:
        """Links or files that were left out on purpose."""
        return sum(self.skip_reasons.values())

    @property
    def exit_status(self) -> int:
        """0 finished, 1 not finished, 3 finished, but with failed pages or a trap cut off."""
        is_lacking = self.failures or self.traps
        return 1 if self.state in ("running", "stopped") else 3 if is_lacking else 0

    def fall_short(self, why: str) -> None:
        """A limit or a trap left links unfollowed."""
        self.note(why)
        self.state = "partial" if self.state == "running" else self.state

    def note(self, text: str) -> None:
        """Tell the user something, once."""
        if (text := hidden(text)) not in self.notes:
            self.notes.append(text)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, as `--json` prints it."""
        counts = {"reused": self.reused, "skipped": self.skipped, "failed": self.failed}
        fields = msgspec.to_builtins(self)
        del fields["share"]
        return {**fields, **counts, "new": self.new}

    def share_done(self) -> float | None:
        """From 0 to 1, if the total is known."""
        return self.share

    def progress(self) -> str:
        """One line: pages saved and speed."""
        rate = (self.saved + self.unchanged) / self.seconds if self.seconds else 0.0
        line = f"{self.saved:,} pages saved, {rate:,.1f} a second"
        if self.share is not None:
            line += f", {display.Share(self.share).percent()} of the source"
        counts = {
            name: getattr(self, name) for name in ("unchanged", "queued", "retries", "failed")
        }
        return ", ".join([line, *(f"{n:,} {name}" for name, n in counts.items() if n)])

    def alerts(self) -> list[str]:
        alerts = list(self.notes)
        if self.failures:
            alerts.append(
                f"Failed pages: {self.failed:,}, listed in {self.failure_list}. "
                "Run the same command again to retry them."
            )
        return alerts

    def tables(self) -> list[display.Table]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.skip_reasons.items())
        counts = f"{self.new:,} new, {self.reused:,} reused"
        if self.changed or self.unchanged or self.gone:
            names = ("new", "changed", "unchanged", "gone", "failed")
            counts = ", ".join(f"{getattr(self, name):,} {name}" for name in names)
        facts = {
            "duration": display.duration(self.seconds),
            "pages": f"{self.pages:,} in {self.dest}: {counts}",
            "skipped": reasons,
            "requests": self.requests and f"{self.requests:,}, of which {self.retries:,} retries",
        }
        ends: list[list[object]] = [[one.start, one.pages, one.stopped] for one in self.listings]
        if len(ends) > _SHOWN:
            common = Counter(one.stopped for one in self.listings).most_common(_SHOWN)
            ends = [[f"{count:,} listings", "", stopped] for stopped, count in common]
        return [
            display.Table(["state", self.state], [fact for fact in facts.items() if fact[1]]),
            display.Table(["listing", "pages", "stopped because"], ends),
            display.Table(["failed", "why"], list(islice(self.failures.items(), _SHOWN))),
        ]
