"""Telling a change on the site from one in how it was read."""

from collections.abc import Callable, Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.database import Database, literals
from pipeline.dataset.files import read_ledger, read_part
from pipeline.dataset.state import Commit, Definition
from pipeline.dataset.tables import OWNER
from pipeline.errors import UsageError
from pipeline.storage.store import Store

# Entries of a fingerprint that decide no value, and those that only decide which pages count.
_LAYOUT = {"field order", "partition_by"}
_CHOICE_OF_PAGES = {"include", "exclude", "require"}


def cause(
    before: Mapping[str, str], spec: Definition, fields: Collection[str], same: Callable[[], str]
) -> str:
    """SQL for why a row differs, given its `change`, `fields` and `path`: site, rules or unsure.

    `before` is the fingerprint under which it was last read, and `same` gives `same_pages`.
    """
    now = spec.fingerprint
    edited = {entry for entry in {*before, *now} if before.get(entry) != now.get(entry)} - _LAYOUT
    if not edited:
        return "'site'"
    of_spec = {entry for entry in edited if not entry.startswith('field "')}
    sure = [f for f in fields if f'field "{f}"' not in edited and not of_spec - _CHOICE_OF_PAGES]
    decides_rows = of_spec or any(
        entry[7:-1] in spec.key or "required: " in before.get(entry, "") + now.get(entry, "")
        for entry in edited
    )
    return f"""CASE
        WHEN change = 'changed' AND fields = [] THEN 'rules'
        WHEN change = 'changed' AND list_has_any(fields, {literals(sure)}) THEN 'site'
        WHEN change <> 'changed' AND {not decides_rows} THEN 'site'
        WHEN path IN (FROM {same()}) THEN 'rules' ELSE 'unsure' END"""


def same_pages(
    database: Database, store: Store, commits: Iterable[Commit], earlier: Iterable[Commit]
) -> str:
    """A table of the paths of the pages whose inputs are what they were in `earlier`."""
    try:
        ledgers = [read_ledger(store, commit, "inputs")[0] for commit in earlier]
    except UsageError:  # Only a rebuild keeps the earlier ledgers to its end.
        ledgers = []
    keys = pa.chunked_array([c for one in ledgers for c in one[OWNER.name].chunks], OWNER.type)
    found = []
    for commit in commits:
        owners, problems = read_ledger(store, commit, "owners", "problems")
        found.append(problems.select([OWNER.name, "path"]))
        if parts := [read_part(store, part, ["_path"]) for part in commit.parts]:
            paths = pa.concat_tables(parts)["_path"]
            found.append(owners.select([OWNER.name]).append_column("path", paths))
    pages = pa.concat_tables(found)
    return database.table(pages.filter(pc.is_in(pages[OWNER.name], keys)).select(["path"]))
