"""A request stays in the dataset when its log has left the source.

The stored inputs of such a log are listed as if they were still there, and a rebuild copies them.
"""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import pyarrow as pa

from pipeline.dataset.files import encode, read_ledger, read_part
from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import Commit
from pipeline.dataset.tables import OWNER, BatchTables
from pipeline.dataset.writer import Writer
from pipeline.errors import UsageError
from pipeline.job.plan import as_array
from pipeline.logs.copies import pieces
from pipeline.logs.log_file import LogFile
from pipeline.logs.register import Register
from pipeline.sources.base import Input


class KeptInput(Input, frozen=True):
    """A stored input whose file is gone. Its stamp is the key under which it was stored."""

    @property
    def key(self) -> int:
        return int(self.stamp)


def find_kept(writer: Writer, register: Register) -> tuple[list[Input], int]:
    """The stored inputs that no file can give again, and their number of requests."""
    read = (log for log in register.logs.values() if not log.left_out)
    listed = {each.key for log in read for each in log.inputs()}
    log_of, ends = register.kept_inputs(), dict[int, int]()
    unlisted: list[tuple[int, str, int]] = []
    for commit in writer.state.published.values():
        inputs = read_ledger(writer.store, commit, "inputs")[0].to_pydict()
        stored = zip(inputs[OWNER.name], inputs["path"], inputs["extracted"], strict=True)
        unlisted += (found := [each for each in stored if each[2] and each[0] not in listed])
        if keys := {key for key, _, _ in found if key not in log_of}:
            for part in _parts(writer, commit, ["_log", "_offset"]):
                for key, number, end in (span for span in _spans(part) if span[0] in keys):
                    log_of[key], ends[number] = number, max(end, ends.get(number, 0))
    files = {n: log for n, log in register.logs.items() if n in ends and not log.is_whole}
    if short := [number for number, log in files.items() if not _reaches(log, ends[number])]:
        register.short_copies += map(register.logs.pop, short)
        return find_kept(writer, register)  # The inputs of those files no longer count as listed.
    register.keep({key: number for key, number in log_of.items() if number not in register.logs})
    kept = register.kept_inputs()
    unlisted = [each for each in unlisted if each[0] in kept]
    return [KeptInput(path, 0, key) for key, path, _ in unlisted], sum(n for _, _, n in unlisted)


def carry_over(writer: Writer, keys: set[int], schema: pa.Schema) -> None:
    """Give the run's result the rows that readers now see of the inputs `keys`."""
    state, store = writer.state, writer.store

    def others(commit: Commit) -> list[int] | None:
        owners = set(read_ledger(store, commit, "inputs")[0][OWNER.name].to_pylist())
        return list(owners - keys) if owners & keys else None

    # An interrupted run may have copied some already, which would then be there twice.
    for commit in [each for each in state.working.values() if each.id not in state.published]:
        if others(commit) is not None:
            rest = Rewrite([commit], list(keys)).stage(store, writer.definition)
            writer.commit(rest, [commit.id])
    for commit in list(state.published.values()):
        is_in_place = commit.id in state.working and commit not in writer.incomplete
        if is_in_place or (dropped := others(commit)) is None:
            continue
        empty, *ledger = read_ledger(store, commit, "schema", "inputs", "problems")
        if lost := set(empty.column_names) - set(schema.names):
            raise UsageError(f"The format no longer has the columns {', '.join(sorted(lost))}.")
        parts = [schema.empty_table(), *_parts(writer, commit, empty.column_names[:-1])]
        tables = BatchTables(pa.concat_tables(parts, promote_options="default"), *ledger)
        copy, files = encode(tables.without(dropped), writer.definition)
        store.create(files)
        writer.hold()
        writer.commit(copy, [commit.id] if commit.id in state.working else [])


def _parts(writer: Writer, commit: Commit, columns: list[str]) -> Iterator[pa.Table]:
    """The commit's rows with their inputs' keys, except in parts that someone has deleted."""
    owners = read_ledger(writer.store, commit, "owners")[0][OWNER.name]
    starts = accumulate((part.rows for part in commit.parts), initial=0)
    for part, start in zip(commit.parts, starts, strict=False):
        try:
            rows = read_part(writer.store, part, columns)
            yield rows.append_column(OWNER, owners.slice(start, part.rows))
        except UsageError:
            if commit not in writer.incomplete:
                raise


def _spans(part: pa.Table) -> Iterator[tuple[int, int, int]]:
    """For each run of rows from one input: its key, its log, and its last offset."""
    keys, logs, offsets = (as_array(part, name) for name in (OWNER.name, "_log", "_offset"))
    last = np.flatnonzero(np.append(keys[:-1] != keys[1:], len(keys) > 0))
    return zip(keys[last].tolist(), logs[last].tolist(), offsets[last].tolist(), strict=True)


def _reaches(log: LogFile, offset: int) -> bool:
    """Whether the file's text goes on past `offset`."""
    if log.is_short or not log.is_compressed:
        return not log.is_short and log.size > offset
    return any(size > offset for size in accumulate(map(len, pieces(log))))
