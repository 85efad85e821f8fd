"""0.1.0 loaded a mirror's link as the name of the saved file. Such a key must get no twin."""

import pickle
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any
from urllib.parse import unquote

from pipeline.values.saved_links import without_hash
from pipeline.values.saved_names import SCRIPT

Key = Sequence[Any]
_LINK = re.compile(r"https?://([^?#]*)(\?[^#]*|)(.*)", re.S)
# What wget and HTTrack add to the last name in a URL, or replace with `.html`.
_ENDING = re.compile(rf"(?i:(?<=/)index)?(?:{SCRIPT})?(?i:\.[sx]?html?)?$")


def respellings(left_over: Iterable[Key], absent: Iterable[Key]) -> Iterator[tuple[Key, Key]]:
    """Pair keys that only the table has with those that it lacks, if they name the same links."""
    with closing(sqlite3.connect("")) as held:  # A temporary file.
        held.execute("CREATE TABLE keys (stems, key)")
        records = ((_stems(key), pickle.dumps(key)) for key in left_over)
        if not held.executemany("INSERT INTO keys VALUES (?, ?)", records).rowcount:
            return
        held.execute("CREATE INDEX stems ON keys (stems)")
        for new in absent:
            alike = held.execute("SELECT rowid, key FROM keys WHERE stems = ?", [_stems(new)])
            for number, stored in alike.fetchall():
                if all(map(_became, old := pickle.loads(stored), new)):
                    held.execute("DELETE FROM keys WHERE rowid = ?", [number])
                    yield old, new
                    break


def _parts(link: str) -> tuple[str, str]:
    """The host and path, and the rest. A mirror keeps neither the scheme nor the escapes."""
    found = _LINK.fullmatch(link)
    assert found
    return unquote(without_hash(found[1], found[2])), unquote(found[2]) + found[3]


def _is_link(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("http://", "https://"))


def _stems(key: Key) -> str:
    parts = map(_parts, filter(_is_link, key))
    stems = [_ENDING.sub("", path, count=1) + rest for path, rest in parts]
    return repr([stems, [value for value in key if isinstance(value, str) and not _is_link(value)]])


def _became(old: Any, new: Any) -> bool:
    """For two values with one stem. Only a saved page's name loses its ending."""
    if not (_is_link(old) and _is_link(new)):
        return bool(old == new)
    return _parts(old) == _parts(new) or _parts(old)[0].endswith(".html")
