"""Loading rows that have no key: a page's rows replace the rows of the same page.

A position does not identify a row, and a path does not identify a page once a table has met two
sites. So a page's surplus rows go, and another site's page under the same path is a refusal.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.read import Dataset
from pipeline.display import printable
from pipeline.errors import UsageError

PLACE = ("_path", "_row")
LOADED_FROM = "_loaded_from"
"""The column that holds a row's source, which tells sites apart where URLs are unknown."""
_HOST = r"^[^/]*//(?:www\.)?(?P<host>[^/]*)"


class HeldPage(NamedTuple):
    """A page as the database knows it."""

    path: str
    url: str | None
    source: str | None


@dataclass
class Pages:
    """The pages of a dataset. `hosts` is complete once all rows have passed through `note`."""

    dataset: Dataset
    source: str
    takes_over: bool
    """Whether the user named the key, and so says that equal paths are the same page."""
    hosts: set[str] = field(default_factory=set)

    def note(self, batch: pa.RecordBatch) -> None:
        hosts = pc.struct_field(pc.extract_regex(batch["_url"], _HOST), "host")
        self.hosts.update(hosts.drop_null().unique().to_pylist())

    def check(self, held: HeldPage, url: str | None) -> None:
        """Refuse to replace `held` by the dataset's page at the same path, if it is another."""
        if self.takes_over or (url and held.url and _address(url) == _address(held.url)):
            return
        if url and held.url and _host(url) != _host(held.url):
            theirs, ours = held.url, url
        elif held.source not in (None, self.source):
            theirs, ours = str(held.source), self.source
        else:
            return
        raise UsageError(
            f"The table has rows of {printable(held.path)} from {printable(theirs)}, and this "
            f"dataset's are from {printable(ours)}. Nothing was changed. Load each site into its "
            "own table, or give a key that tells their rows apart. If it is the same site, load "
            "once with --key _path --key _row."
        )

    def emptied(self) -> Iterator[str]:
        """The paths of the pages that were read, and list nothing."""
        for problems in self.dataset._rows_problems():
            yield from problems.filter(pc.field("reason") == "no_rows")["path"].to_pylist()

    def owns(self, held: HeldPage) -> bool:
        """Whether `held` is of this site. An emptied page has no URL to compare."""
        if self.takes_over or held.source == self.source:
            return True
        return _host(held.url) in self.hosts if held.url else held.source is None


def _address(url: str) -> str:
    """A site that moves to https, or drops its `www`, is still the same."""
    return url.partition("//")[2].removeprefix("www.")


def _host(url: str) -> str:
    return _address(url).partition("/")[0]
