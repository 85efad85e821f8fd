"""Every URL that links, sitemaps and listings have led to, and what became of it. It is on disk."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Literal, NamedTuple

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch.job import FetchJob

# A link is "held" for its depth or as part of a trap, and is "outside" if it is never asked for.
State = Literal["queued", "taken", "done", "failed", "skipped", "dead", "held", "outside"]
_REMEMBERED_LINKS = 200_000
_SCHEMA = (
    "DELETE FROM remembered",
    "DROP TABLE IF EXISTS frontier",
    """CREATE TABLE frontier (
        key UNIQUE, depth, suspicion, is_sibling, version, host, state, why, round)""",
    "CREATE INDEX queue ON frontier (host) WHERE state = 'queued'",
)


class Link(NamedTuple):
    """A URL as it is stored, and how it was reached."""

    key: str
    depth: int = 0
    suspicion: str = ""
    """The pattern of the trap that it may belong to, unless a trusted link leads to it too."""
    is_sibling: bool = False
    """Whether its address differs from the linking page's only in numbers and the query."""
    version: int = 0
    """Of the copy of its page whose links are in the frontier. 0 if there is none."""


class Frontier:
    """Each host's links are visited in the order in which they were found."""

    def __init__(self, store: CaptureStore, report: FetchReport, job: FetchJob, rules: int) -> None:
        """An earlier crawl's frontier goes on if it was made by the same `rules`."""
        self.settled: set[str] = set()
        """Keys to which another link surely changes nothing."""
        self._index, self._report, self._round = store.index, report, store.state.listings_due
        self._max_depth, self._max_pages = job.max_depth, job.max_pages if job.crawl else None
        self._changed = asyncio.Event()
        run = self._run = store.index.run
        if not job.crawl or store.index.recall("rules") != rules:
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
        self._pages_read: int = run("SELECT count(*) FROM frontier WHERE version")[0][0]

    def count_new(self, keys: list[str]) -> int:
        """How many of the keys nothing has led to before."""
        return sum(not self._run("SELECT 1 FROM frontier WHERE key = ?", key) for key in keys)

    def add(self, links: Iterable[Link], outside: str = "") -> None:
        """Queue the links that are new. With `outside`, they are only counted under that reason."""
        if len(self.settled) > _REMEMBERED_LINKS:
            self.settled.clear()
        for link in (link for link in links if link.key not in self.settled):
            if outside or (not link.suspicion and self._max_depth is None):
                self.settled.add(link.key)
            is_deep = self._max_depth is not None and link.depth > self._max_depth
            state = "outside" if outside else "held" if is_deep else "queued"
            row = (*link, host := urls.host_of(link.key), state, outside)
            old = self._run("SELECT depth, suspicion, state FROM frontier WHERE key = ?", link.key)
            if not old:
                self._run("INSERT INTO frontier VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)", *row)
            if not outside and (self._improve(link, is_deep, *old[0]) if old else not is_deep):
                self._hosts.add(host)
                self._report.queued += 1
        self._changed.set()

    def _improve(self, link: Link, is_deep: bool, depth: int, suspicion: str, state: str) -> bool:
        """A shorter or a trusted way to a known URL replaces the old. True if it is queued anew."""
        is_shorter = self._max_depth is not None and link.depth < depth
        if not is_shorter and (link.suspicion or not suspicion):
            return False
        is_due = not is_deep and (state == "held" or (is_shorter and state != "queued"))
        new = min(link.depth, depth), suspicion and link.suspicion, "queued" if is_due else state
        update = "UPDATE frontier SET depth = ?, suspicion = ?, state = ? WHERE key = ?"
        self._run(update, *new, link.key)
        return is_due

    def count(self, *states: State) -> dict[str, int]:
        """The links in these states, by the reason for it."""
        marks = ", ".join("?" * len(states))
        query = f"SELECT why, count(*) FROM frontier WHERE state IN ({marks}) GROUP BY 1"
        return dict(self._run(query, *states))

    def unvisited(self) -> list[str]:
        """One URL of each host whose pages a limit, a trap or a stop left unvisited."""
        query = """SELECT min(key) FROM frontier WHERE state IN ('queued', 'held')
            AND key NOT IN (SELECT key FROM captures WHERE kind = 'page') GROUP BY host"""
        return [key for (key,) in self._run(query)]

    async def drain(
        self,
        feed: Callable[[], Coroutine[None, None, None]],
        visit: Callable[[Link], Awaitable[tuple[State, str, int]]],
        room: Callable[[str], int],
    ) -> None:
        """Visit links, `room(host)` at once, until none is left and `feed` has ended."""
        busy: Counter[str] = Counter()

        async def run(host: str, link: Link) -> None:
            state, why, version = await visit(link)
            self._pages_read += bool(version) - bool(link.version)
            # A shorter way to it may have queued it again meanwhile.
            self._run(
                """UPDATE frontier SET state = CASE state WHEN 'queued' THEN state ELSE ? END,
                why = ?, version = ?, round = ? WHERE key = ?""",
                *(state, why, version, self._round, link.key),
            )
            self._index.commit(if_due=True)
            busy[host] -= 1
            self._changed.set()

        async with asyncio.TaskGroup() as tasks:
            feeding = tasks.create_task(feed())
            feeding.add_done_callback(lambda _: self._changed.set())
            while True:
                self._changed.clear()
                for host in list(self._hosts):
                    for link in self._take(host, room(host) - busy[host], busy.total()):
                        busy[host] += 1
                        tasks.create_task(run(host, link))
                if feeding.done() and not busy.total():
                    return
                await self._changed.wait()

    def _take(self, host: str, count: int, under_way: int) -> list[Link]:
        # Once the limit is reached, only the pages within it are asked for again.
        is_full = self._max_pages is not None and self._pages_read >= self._max_pages
        if self._max_pages and not is_full:
            count = min(count, self._max_pages - self._pages_read - under_way)
        if count <= 0:
            return []
        rows = self._run(
            """SELECT key, depth, suspicion, is_sibling, version FROM frontier
            WHERE host = ? AND state = 'queued' AND version >= ? ORDER BY rowid LIMIT ?""",
            *(host, is_full, count),
        )
        self._run("UPDATE frontier SET state = 'taken' WHERE key = ?", each=[r[:1] for r in rows])
        self._report.queued -= len(rows)
        if len(rows) < count and not is_full:
            self._hosts.discard(host)
        return [Link(*row) for row in rows]
