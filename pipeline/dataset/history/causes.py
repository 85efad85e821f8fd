"""Telling a change on the site from one in how it was read."""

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
        found += [
            owners.select([OWNER.name]).append_column("path", paths),
            problems.select([OWNER.name, "path"]),
        ]
    pages = pa.concat_tables(found)
    return pages.filter(pc.is_in(pages[OWNER.name], keys)).select(["path"])


def texts(values: Iterable[str]) -> str:
    """SQL for a list of texts."""
    return f"[{', '.join(map(literal, values))}]::VARCHAR[]"
