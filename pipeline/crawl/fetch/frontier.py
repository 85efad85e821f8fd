"""Every URL that links, sitemaps and listings have led to, and what became of it. It is on disk."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, NamedTuple

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore

# A link is "held" for its depth or as part of a trap, and is "outside" if it is never asked for.
State = Literal["queued", "taken", "done", "failed", "skipped", "dead", "held", "outside"]
_REMEMBERED_LINKS = 200_000
_SCHEMA = (
    "DROP TABLE IF EXISTS frontier",
    """CREATE TABLE frontier (
        key UNIQUE, depth, idle, trail, is_sibling, version, host, state, why, round)""",
    "CREATE INDEX queue ON frontier (host) WHERE state = 'queued'",
)


class Link(NamedTuple):
    """A URL as it is stored, and how it was reached."""

    key: str
    depth: int = 0
    idle: int = 0
    """How many pages in a row before it showed nothing new but their own number."""
    trail: str = ""
    """If only pages that showed nothing new link to it: the pattern of the first of those."""
    is_sibling: bool = False
    """Whether its address differs from the linking page's only in numbers and the query."""
    version: int = 0
    """Of the copy of its page whose links are in the frontier. 0 if there is none."""


class Frontier:
    """Each host's links are visited in the order in which they were found."""

    def __init__(
        self, store: CaptureStore, report: FetchReport, rules: str | None, max_depth: int | None
    ) -> None:
        """An earlier run's frontier goes on if it was made by the same `rules`."""
        self._index, self._report, self._max_depth = store.index, report, max_depth
        self._round = store.state.listings_due
        self._known: set[str] = set()
        self._changed = asyncio.Event()
        run = self._run = store.index.run
        if not rules or store.index.recall("rules") != rules:
            run("DELETE FROM facts")
            for statement in _SCHEMA:
                run(statement)
            store.index.remember("rules", rules)
        run(
            """UPDATE frontier SET state = 'queued' WHERE state IN ('taken', 'failed', 'dead')
            OR state IN ('done', 'skipped') AND (round < ? OR depth = 0)""",
            store.state.details_due,
        )
        hosts = dict(run("SELECT host, count(*) FROM frontier WHERE state = 'queued' GROUP BY 1"))
        self._hosts, report.queued = set(hosts), sum(hosts.values())
        self.pages_read: int = run("SELECT count(*) FROM frontier WHERE version")[0][0]

    def count_new(self, keys: list[str]) -> int:
        """How many of the keys nothing has led to before."""
        return sum(not self._run("SELECT 1 FROM frontier WHERE key = ?", key) for key in keys)

    def is_settled(self, key: str) -> bool:
        """Whether another link to `key` surely changes nothing."""
        return key in self._known

    def add(self, links: Iterable[Link | str], outside: str = "") -> None:
        """Queue the links that are new. With `outside`, they are only counted under that reason."""
        for link in (Link(each) if isinstance(each, str) else each for each in links):
            if link.key in self._known:
                continue
            if outside or (not link.trail and self._max_depth is None):
                self._known = self._known if len(self._known) < _REMEMBERED_LINKS else set()
                self._known.add(link.key)
            is_deep = self._max_depth is not None and link.depth > self._max_depth
            state = "outside" if outside else "held" if is_deep else "queued"
            host = urls.host_of(link.key)
            rows = self._run("SELECT depth, trail, state FROM frontier WHERE key = ?", link.key)
            if not rows:
                row = (*link, host, state, outside)
                self._run("INSERT INTO frontier VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", *row)
            elif outside or not self._improve(link, state, *rows[0]):
                continue
            if state == "queued":
                self._hosts.add(host)
                self._report.queued += 1
        self._changed.set()

    def _improve(self, link: Link, wanted: str, depth: int, trail: str, state: str) -> bool:
        """A shorter or a trusted way to a known URL replaces the old. True if it is queued anew."""
        is_shorter = self._max_depth is not None and link.depth < depth
        if not is_shorter and (link.trail or not trail):
            return False
        is_due = wanted == "queued" and (state == "held" or (is_shorter and state != "queued"))
        self._run(
            "UPDATE frontier SET depth = ?, trail = ?, state = ? WHERE key = ?",
            *(min(link.depth, depth), trail and link.trail, wanted if is_due else state, link.key),
        )
        return is_due

    def settle(self, link: Link, state: State, why: str = "", version: int = 0) -> None:
        """Note what became of a link that was taken."""
        self.pages_read += bool(version) - bool(link.version)
        self._run(
            """UPDATE frontier SET state = CASE state WHEN 'queued' THEN state ELSE ? END,
            why = ?, version = ?, round = ? WHERE key = ?""",
            *(state, why, version, self._round, link.key),
        )
        self._index.commit(if_due=True)

    def count(self, *states: State) -> dict[str, int]:
        """The links in these states, by the reason for it."""
        marks = ", ".join("?" * len(states))
        query = f"SELECT why, count(*) FROM frontier WHERE state IN ({marks}) GROUP BY 1"
        return dict(self._run(query, *states))

    def unvisited(self) -> list[str]:
        """The first URL, if any, that a limit or a stop left unvisited."""
        query = "SELECT key FROM frontier WHERE state IN ('queued', 'held') AND NOT version"
        return [key for (key,) in self._run(f"{query} ORDER BY rowid LIMIT 1")]

    async def drain(
        self,
        visit: Callable[[Link], Awaitable[None]],
        feeding: "asyncio.Task[None]",
        room: Callable[[str], int],
        max_pages: int | None,
    ) -> None:
        """Visit links, `room(host)` at once, until none is left and `feeding` has ended."""
        busy: Counter[str] = Counter()

        async def run(host: str, link: Link) -> None:
            await visit(link)
            busy[host] -= 1
            self._changed.set()

        feeding.add_done_callback(lambda _: self._changed.set())
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._changed.clear()
                for host in list(self._hosts):
                    free = room(host) - busy[host]
                    # Once the limit is reached, only the pages within it are asked for again.
                    is_full = max_pages is not None and self.pages_read >= max_pages
                    if max_pages and not is_full:
                        free = min(free, max_pages - self.pages_read - busy.total())
                    for link in self._take(host, free, is_full) if free > 0 else ():
                        busy[host] += 1
                        tasks.create_task(run(host, link))
                if feeding.done() and not busy.total():
                    return
                await self._changed.wait()

    def _take(self, host: str, count: int, only_read: bool) -> list[Link]:
        rows = self._run(
            """SELECT key, depth, idle, trail, is_sibling, version FROM frontier
            WHERE host = ? AND state = 'queued' AND version >= ? ORDER BY rowid LIMIT ?""",
            *(host, only_read, count),
        )
        self._run("UPDATE frontier SET state = 'taken' WHERE key = ?", each=[r[:1] for r in rows])
        self._report.queued -= len(rows)
        if len(rows) < count and not only_read:
            self._hosts.discard(host)
        return [Link(*row) for row in rows]
