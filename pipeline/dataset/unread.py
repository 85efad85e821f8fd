"""Telling a row that left the site from one whose page was not read."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from pipeline.dataset.compare import is_whole
from pipeline.dataset.database import Database
from pipeline.dataset.files import read_ledger
from pipeline.dataset.state import Commit, Definition
from pipeline.page import NOT_OPENED, NOT_SERVED
from pipeline.storage.store import Store

# A crawler finds no links in such an answer.
_NOT_FETCHED = f"^({NOT_SERVED}|empty|.*; fetch the page again)$"
# A page that is skipped for such a reason was not saved, which does not show that it is gone.
_NOT_SAVED = f"^({NOT_SERVED}|empty|not HTML|revisit)$"
_ASSET = r"(?i)^[^?]*\.(css|js|png|jpe?g|gif|webp|avif|svg|ico|woff2?|ttf|pdf|mp[34])(\?|$)"
_ARCHIVE = r"(?i)^.*?\.(w?arc|wacz|zip|tar|tgz|tbz2?|txz)(\.(gz|bz2|xz|zst))?(/|$)"


def page(path: str) -> str:
    """SQL for the page at a path. Next week's archive has another name, and other copies."""
    return f"regexp_replace(regexp_replace({path}, '{_ARCHIVE}', ''), '(#\\d+)+$', '')"


def _archive(path: str) -> str:
    return f"rtrim(regexp_extract({path}, '{_ARCHIVE}'), '/')"


def _host(page: str) -> str:
    return rf"regexp_extract({page}, '^(?:www\.)?([^/]*[.:][^/]*)/', 1)"


def harmless_pages(failing: str, rows: str, definition: Definition, key: Sequence[str]) -> str:
    """SQL for the pages on which a crawl that found `rows` did not depend for its links.

    Those are the ones that were `failing` then, and products' own pages. Some of the latter fail
    in every crawl of a large shop, and would hold back its removals for ever.
    """
    settings = definition.settings
    picks_pages = settings.keys() & {"require", "include", "preset"} or any(
        "required: " in setting for setting in settings.values()
    )
    if not picks_pages or "rows" in settings or {"_url", "_path"} & {*key}:
        return failing
    return f"(FROM {failing} UNION ALL SELECT {page('_path')} FROM {rows} WHERE {is_whole(key)})"


class Unread:
    """The pages that a run could not read. `rows` is SQL for the rows of its `commits`."""

    def __init__(
        self, database: Database, store: Store, commits: Collection[Commit], rows: str
    ) -> None:
        problems, self._inputs, self._unread, self._answered, self._gone = (
            database.new_name() for _ in range(5)
        )
        self.count, self._rows = 0, rows
        self.failing = database.new_name()
        """A table of the pages of which the crawler got no copy. It missed their links too."""
        database.run(f"CREATE TABLE {self.failing} (page TEXT)")
        troubled = [c for c in commits if c.counts.failed or c.counts.skipped]
        if not troubled:
            return
        ledgers = [read_ledger(store, commit, "problems")[0] for commit in troubled]
        database.connection.register(problems, pa.concat_tables(ledgers))
        is_not_saved = f"regexp_matches(message, '{_NOT_SAVED}')"
        ((self.count,),) = database.run(f"""CREATE TABLE {self._unread} AS
            SELECT path, {page("path")} AS page, kind, message FROM {problems}
            WHERE kind = 'failed' OR kind = 'skipped' AND {is_not_saved}""")
        if not self.count:
            return
        # A download is no part of the crawl, and would hold back every removal for ever.
        self._damaged = f"""SELECT path FROM {self._unread}
            WHERE kind = 'failed' AND page = '' AND NOT starts_with(message, '{NOT_OPENED}')"""
        if database.run(f"{self._damaged} LIMIT 1"):
            inputs = [read_ledger(store, c, "inputs")[0].select(["path"]) for c in commits]
            database.connection.register(self._inputs, pa.concat_tables(inputs))
        else:
            self._damaged = ""
        missed = f"""SELECT page FROM {self._unread} WHERE regexp_matches(message, '{_NOT_FETCHED}')
            AND NOT regexp_matches(page, '{_ASSET}')"""
        # Most crawls have skipped only assets, and are spared a pass over their rows.
        is_needed = bool(self._damaged or database.run(f"{missed} LIMIT 1"))
        database.run(f"""CREATE VIEW {self._gone} AS SELECT {page("path")} FROM {problems}
                WHERE kind = 'skipped' AND NOT {is_not_saved};
            CREATE TABLE {self._answered} AS
                SELECT {page("_path")} FROM {rows} WHERE {is_needed} UNION FROM {self._gone};
            INSERT INTO {self.failing} {missed} EXCEPT FROM {self._answered}""")

    def on_working_hosts(self) -> str:
        """SQL for the `failing` pages of hosts that gave rows."""
        hosts = f"SELECT {_host(page('_path'))} FROM {self._rows}"
        return f"(FROM {self.failing} WHERE {_host('page')} IN ({hosts}))"

    def may_hide(self, was: str, harmless: str) -> str:
        """SQL for whether a missing row, last seen at the path `was`, may still be on the site.

        `harmless` is SQL for pages that are known not to lead to it.
        """
        if not self.count:
            return "false"
        hosts = f"SELECT {_host('page')} FROM (FROM {self.failing} EXCEPT FROM {harmless})"
        tests = [
            f"{page(was)} IN (SELECT page FROM {self._unread})",
            # A failed listing hides the pages that it links to, and the rows that moved onto it.
            f"{_host(page(was))} IN ({hosts}) AND {page(was)} NOT IN (FROM {self._gone})",
        ]
        if self._damaged:
            # Nobody knows which pages an archive lost. Only an intact one shows that a page went.
            tests.append(f"{_archive(was)} NOT IN (FROM {self._inputs} EXCEPT {self._damaged})")
        return f"({' OR '.join(tests)})"

    def may_outrank(self, was: str, now: str, harmless: str) -> str:
        """SQL for whether the row last seen at `was` might, if read, outrank the one at `now`."""
        if not self.count:
            return "false"
        paths = f"(SELECT path FROM {self._unread})"
        return f"""({now} < {was} AND ({was} IN {paths} OR {_archive(was)} IN {paths})
            OR {page(now)} < {page(was)} AND {page(was)} NOT IN (FROM {self._answered})
                AND {self.may_hide(was, harmless)})"""
