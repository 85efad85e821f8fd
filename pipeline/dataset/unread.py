"""Telling a row that left the site from one whose page was not read.

A row is removed when its page is read and no longer gives it, redirects or answers 404 or 410, or
is absent from a crawl of its host that had no failures. Otherwise it is unseen.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.files import read_ledger
from pipeline.dataset.state import Commit
from pipeline.dataset.tables import PROBLEMS
from pipeline.storage.store import Store

if TYPE_CHECKING:
    from pipeline.dataset.database import Database

# These reasons show that a page gives no rows now.
_ANSWERS = "('no_match', 'no_rows', 'gone')"
# The crawler got these pages and could follow their links, so they are no failures of the crawl.
_NO_FAILURES = "('revisit', 'not_a_page', 'download', 'required')"
_ARCHIVE = r"(?i)^.*?\.(w?arc|wacz|zip|tar|tgz|tbz2?|txz)(\.(gz|bz2|xz|zst))?(/|$)"
_COPY = r"(#\d+)+$"
_HOST = r"(?i)(?:^|/)(?:www\.)?([^/]*\.[a-z][^/]*|[^/]*:\d+|\d+(?:\.\d+){3})/"


def page(path: str) -> str:
    """SQL for a path without its archive and its copy's number, which differ between crawls."""
    return f"regexp_replace(regexp_replace({path}, '{_ARCHIVE}', ''), '{_COPY}', '')"


def pages_at(paths: pa.Array) -> pa.Array:
    """The same as `page`, without SQL."""
    return pc.replace_substring_regex(pc.replace_substring_regex(paths, _ARCHIVE, ""), _COPY, "")


def _host(page: str) -> str:
    return f"regexp_extract({page}, '{_HOST}', 1)"


class PageFates:
    """What a run learned of each page. `rows` is SQL for the rows of its `commits`."""

    def __init__(
        self, database: "Database", store: Store, commits: Collection[Commit], rows: str
    ) -> None:
        troubled = (c for c in commits if c.counts.failed or c.counts.skipped)
        ledgers = [read_ledger(store, commit, "problems")[0] for commit in troubled]
        none = pa.Table.from_batches([], PROBLEMS)  # `empty_table` would import pandas.
        problems = database.table(pa.concat_tables(ledgers or [none]))
        self._rowless = f"""(SELECT path, {page("path")} AS page, reason FROM {problems}
            WHERE kind IN ('failed', 'skipped'))"""
        # A retry that succeeds makes up for a failure. A redirect does not: `http` leads to `https`
        # at the same path.
        self._answered = f"""(SELECT {page("_path")} AS page FROM {rows}
            UNION ALL SELECT page FROM {self._rowless} WHERE reason IN {_ANSWERS})"""
        self._unread = f"""(FROM {self._rowless}
            WHERE reason <> 'redirect' AND page NOT IN (FROM {self._answered}))"""

    def may_hide(self, was: str) -> str:
        """SQL for whether a missing row, last seen at the path `was`, may still be on the site."""
        met = f"(FROM {self._answered} UNION ALL SELECT page FROM {self._rowless})"
        failed = f"(SELECT {_host('page')} FROM {self._unread} WHERE reason NOT IN {_NO_FAILURES})"
        host = _host(page(was))
        # A failure of no known host, such as a damaged archive, may be any host's.
        return f"""({page(was)} IN (SELECT page FROM {self._unread})
            OR {page(was)} NOT IN {met} AND ({host} IN {failed} OR '' IN {failed}
                OR {host} NOT IN (SELECT {_host("page")} FROM {met})))"""

    def _may_outrank(self, was: str, now: str) -> str:
        """SQL for whether the row last seen at `was` might, if read, outrank the one at `now`."""
        paths = f"(SELECT path FROM {self._rowless} WHERE reason NOT IN {_ANSWERS}"
        paths += " AND reason <> 'redirect')"
        archive = f"rtrim(regexp_extract({was}, '{_ARCHIVE}'), '/')"
        return f"""({now} < {was} AND ({was} IN {paths} OR {archive} IN {paths})
            OR {page(now)} < {page(was)} AND {page(was)} IN (SELECT page FROM {self._unread}))"""

    def hides(self, was: str, now: str, change: str = "removed") -> str:
        """SQL for whether a difference may only come from a page that this crawl did not read."""
        return f"""(change = '{change}' AND {self.may_hide(was)}
            OR change = 'changed' AND {self._may_outrank(was, now)})"""
