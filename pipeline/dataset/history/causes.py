"""Telling a change on the site from one in how it was read, or from a page that was not read."""

from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.database import Database, literal
from pipeline.dataset.files import read_ledger, read_part
from pipeline.dataset.state import Commit, Definition
from pipeline.dataset.tables import OWNER
from pipeline.errors import UsageError
from pipeline.storage.store import Store

# Entries of a fingerprint that decide no value, and those that only decide which pages count.
_LAYOUT = {"field order", "partition_by"}
_CHOICE_OF_PAGES = {"include", "exclude", "require"}
# A page that is skipped for such a reason was not saved, which does not show that it is gone.
_NOT_SAVED = r"^(empty|not HTML|revisit|HTTP (401|403|407|408|425|429|5\d\d))$"
_ARCHIVE = r"(?i)^.*?\.(w?arc|wacz|zip|tar|tgz|tbz2?|txz)(\.(gz|bz2|xz|zst))?(/|$)"
PAGE = f"regexp_replace(regexp_replace(path, '{_ARCHIVE}', ''), '(#\\d+)+$', '')"
"""SQL for the page at `path`. Next week's archive has another name, and its copies new numbers."""
# Had its page been read, the row last seen at `was` would still outrank the one now at `path`.
IS_STAND_IN = f"""(path < was AND (
    was IN (SELECT path FROM unread)
    OR rtrim(regexp_extract(was, '{_ARCHIVE}'), '/') IN (SELECT path FROM unread)
))"""


def cause(
    database: Database,
    store: Store,
    before: Mapping[str, str],
    definition: Definition,
    fields: Collection[str],
    commits: Iterable[Commit],
    earlier: Iterable[Commit],
) -> str:
    """SQL for why a row differs, given its `change`, `fields` and `path`: site, rules or unsure.

    `before` is the fingerprint under which the commits `earlier` were read.
    """
    now = definition.fingerprint
    edited = {entry for entry in {*before, *now} if before.get(entry) != now.get(entry)} - _LAYOUT
    if not edited:
        return "'site'"
    of_spec = {entry for entry in edited if not entry.startswith('field "')}
    sure = [f for f in fields if f'field "{f}"' not in edited and not of_spec - _CHOICE_OF_PAGES]
    decides_rows = of_spec or any(
        entry[7:-1] in definition.key or "required: " in before.get(entry, "") + now.get(entry, "")
        for entry in edited
    )
    same_pages = database.new_name()
    database.connection.register(same_pages, _same_pages(store, commits, earlier))
    return f"""CASE
        WHEN change = 'changed' AND fields = [] THEN 'rules'
        WHEN change = 'changed' AND list_has_any(fields, {texts(sure)}) THEN 'site'
        WHEN change <> 'changed' AND {not decides_rows} THEN 'site'
        WHEN path IN (FROM {same_pages}) THEN 'rules' ELSE 'unsure' END"""


def _same_pages(store: Store, commits: Iterable[Commit], earlier: Iterable[Commit]) -> pa.Table:
    """The paths of the pages whose inputs are what they were."""
    try:
        ledgers = [read_ledger(store, commit, "inputs")[0] for commit in earlier]
    except UsageError:  # Only a rebuild keeps the earlier ledgers to its end.
        ledgers = []
    keys = pa.chunked_array([c for one in ledgers for c in one[OWNER.name].chunks], OWNER.type)
    found = []
    for commit in commits:
        owners, problems = read_ledger(store, commit, "owners", "problems")
        parts = [read_part(store, part, ["_path"])["_path"] for part in commit.parts]
        paths = pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string())
        found += [owners.append_column("path", paths), problems.select([OWNER.name, "path"])]
    pages = pa.concat_tables(found)
    return pages.filter(pc.is_in(pages[OWNER.name], keys)).select(["path"])


def is_unread(database: Database, store: Store, commits: Collection[Commit]) -> str:
    """SQL for whether the page that was last seen at `path` could not be read this time.

    It makes the table `unread`.
    """
    troubled = [c for c in commits if c.counts.failed or c.counts.skipped]
    if not troubled:
        database.run("CREATE TABLE unread (path TEXT)")
        return "false"
    problems = [read_ledger(store, commit, "problems")[0] for commit in troubled]
    database.connection.register("problems", pa.concat_tables(problems))
    database.run(f"""CREATE TABLE unread AS SELECT path, kind FROM problems
        WHERE kind = 'failed' OR kind = 'skipped' AND regexp_matches(message, '{_NOT_SAVED}')""")
    test = f"{PAGE} IN (SELECT {PAGE} FROM unread)"
    damaged = f"SELECT path FROM unread WHERE kind = 'failed' AND {PAGE} = ''"
    if not database.run(f"{damaged} LIMIT 1"):
        return test
    # Nobody knows which pages a damaged archive lost. Only an intact one shows that a page went.
    inputs = [read_ledger(store, commit, "inputs")[0].select(["path"]) for commit in commits]
    database.connection.register("inputs", pa.concat_tables(inputs))
    archive = f"rtrim(regexp_extract(path, '{_ARCHIVE}'), '/')"
    return f"({test} OR {archive} NOT IN (FROM inputs EXCEPT {damaged}))"


def texts(values: Iterable[str]) -> str:
    """SQL for a list of texts."""
    return f"[{', '.join(map(literal, values))}]::VARCHAR[]"
