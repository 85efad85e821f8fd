"""Comparing a run's rows with the history's present versions, and writing what differs.

The files have new names. They count once a manifest names them, which is the step that also ends
the run, so a kill leaves both as they were.
"""

from collections.abc import Collection, Mapping
from functools import partial

from msgspec.structs import replace

from pipeline.dataset import compare
from pipeline.dataset.database import literal, literals, name
from pipeline.dataset.files import captures
from pipeline.dataset.history.causes import cause, same_pages
from pipeline.dataset.history.log import CAUSE, ENDS, FIELDS, ID, ID_NAME, TIME, HistoryLog
from pipeline.dataset.state import Commit, Definition, Era, History, Unseen
from pipeline.dataset.unread import PageFates, page
from pipeline.report import Changes

# The pairs that become records of the log.
_RECORDS = "pairs JOIN verdicts ON pair = pairs.rowid WHERE NOT is_unseen"


class Recording:
    """Adds the rows of `commits` to a history. With `allow_shrink`, no row is unseen.

    It works in two tables. `pairs` has each row that differs from its present version or has moved,
    and `verdicts` has a difference's cause, and whether its row is only unseen.
    """

    def __init__(
        self,
        log: HistoryLog,
        definition: Definition,
        commits: Collection[Commit],
        allow_shrink: bool,
    ) -> None:
        self._log, self._definition, self._commits = log, definition, commits
        self._database, self._store, self._history = log
        if any(commit.parts for commit in commits):
            self._rows = log.database.rows_of(log.store, commits)
            self._era = Era(log.database.columns(self._rows), definition.key)
        else:
            self._era = replace(log.history.eras[-1], files=[])
            self._rows = f"(SELECT * EXCLUDE ({ID}) FROM {log.present(self._era.columns)} LIMIT 0)"
        fates = PageFates(log.database, log.store, commits, self._rows)
        self._fates = None if allow_shrink else fates

    def write(self, earlier: Collection[Commit], time: str) -> tuple[History, Changes]:
        """The history once these rows have replaced those of `earlier`, and what changed."""
        history, era = self._history, self._era
        last, old = history.eras[-1] if history.eras else era, self._log.present(era.columns)
        latest = Unseen(history.fingerprint or self._definition.fingerprint, list(last.columns))
        is_retyped = any(last.columns.get(column) != era.columns[column] for column in era.key)
        # A key that has only a new type still names the same rows, if its values convert.
        if set(last.key) == set(era.key) and (
            not is_retyped or compare.has_each_key_once(self._database, old, era.key)
        ):
            left_out = self._pair(old, self._difference_tests())
            # A page that was not read last time may have changed then, whatever its file did since.
            unseen = [self._judge(group, ()) for group in history.unseen]
            unseen.append(self._judge(latest, earlier))
        else:
            left_out = self._pair(f"(FROM {old} LIMIT 0)", {})
            unseen = [Unseen(latest.fingerprint | {"key": repr(last.key)}, [], self._end_all(old))]
        records, eras = self._database.count(_RECORDS), list(history.eras)
        if eras and replace(last, files=[]) == era:
            era = eras.pop()
        return replace(
            history,
            eras=[*eras, replace(era, files=[*era.files, *self._write_records(time)])],
            places=self._write_places(),
            unseen=[group for group in unseen if group.files],
            records=history.records + records,
            fingerprint=self._definition.fingerprint,
            changed=time if records else history.changed,
        ), replace(self._count(), left_out=left_out.rows, disagreeing=left_out.disagreeing)

    def _difference_tests(self) -> dict[str, str]:
        definition, as_json = self._definition, compare.json_fields(self._store, self._commits)
        fields = compare.compared_fields(self._era.columns, self._era.key, definition)
        return compare.difference_tests(self._database, self._rows, fields, as_json, definition)

    def _pair(self, versions: str, differs: Mapping[str, str]) -> compare.LeftOut:
        """Make `pairs` and an empty `verdicts`. Returns what is left out of the run's rows."""
        key, times = self._era.key, captures(self._store, self._commits, "_path")
        old = compare.Side(versions, list({*key, "_path", ID_NAME}))
        new = compare.Side(self._rows, list(self._era.columns), self._definition.order, times)
        has_moved = "old._path <> new._path"
        _, left_out = compare.by_key(self._database, old, new, key, differs, also=has_moved)
        self._database.run(f"""CREATE TABLE pairs AS SELECT change, old.{ID} AS ends,
            CASE WHEN change IS NOT NULL THEN new END AS new, fields,
            coalesce(new._path, old._path) AS path, old._path AS was FROM differences;
            DROP TABLE differences;
            CREATE TABLE verdicts (pair BIGINT, known TEXT[], cause TEXT, is_unseen BOOL)""")
        return left_out

    def _end_all(self, versions: str) -> list[str]:
        """A new key ends every version. Returns the files that name the pages not read under it."""
        self._database.run(f"""INSERT INTO pairs
            SELECT 'removed', {ID}, NULL, [], _path, _path FROM {versions};
            INSERT INTO verdicts SELECT rowid, fields, 'rules', false FROM pairs""")
        return self._log.write(
            f"SELECT NULL::BIGINT AS id, path FROM pairs WHERE ends > 0 AND {self._is_unread}"
        )

    @property
    def _is_unread(self) -> str:
        return self._fates.may_hide("path") if self._fates else "false"

    def _judge(self, group: Unseen, earlier: Collection[Commit]) -> Unseen:
        """Give verdicts to the pairs that `group` names, or to all the rest if it names none.

        Returns the group with those of its rows that are still unseen.
        """
        database, fates, still_unread = self._database, self._fates, ""
        is_member = "change IS NOT NULL AND rowid NOT IN (SELECT pair FROM verdicts)"
        if group.files:
            named = self._log.read(group.files)
            is_member += f""" AND (ends IN (SELECT id FROM {named})
                OR change = 'added' AND {page("path")} IN (SELECT {page("path")} FROM {named}))"""
            still_unread = f"UNION ALL FROM {named} WHERE id IS NULL AND {self._is_unread}"
        unchanged = partial(same_pages, database, self._store, self._commits, earlier)
        why = cause(group.fingerprint, self._definition, group.columns, unchanged)
        # Only a row that is not where it was can be unseen. Without one, the pages need no pass.
        has_left = database.run("FROM pairs WHERE change = 'removed' OR path <> was LIMIT 1")
        is_unseen = fates.hides("was", "path") if fates and has_left else "false"
        known = f"list_filter(fields, lambda x: list_contains({literals(group.columns)}, x))"
        judged = database.table(f"""SELECT *, {why} AS cause, {is_unseen} AS is_unseen FROM (
            SELECT rowid AS pair, change, ends, path, was, {known} AS fields
            FROM pairs WHERE {is_member})""")
        database.run(f"INSERT INTO verdicts SELECT pair, fields, cause, is_unseen FROM {judged}")
        unseen = f"SELECT ends AS id, was AS path FROM {judged} WHERE is_unseen {still_unread}"
        return replace(group, files=self._log.write(unseen))

    def _count(self) -> Changes:
        run, shown = self._database.run, f"{_RECORDS} AND cause <> 'rules'"
        each = f"SELECT unnest(known) AS field FROM {shown} AND change = 'changed'"
        by_field = run(
            f"SELECT field, count(*) FROM ({each}) GROUP BY field ORDER BY 2 DESC, field"
        )
        return Changes(
            **dict(run(f"SELECT change, count(*) FROM {shown} GROUP BY change")),
            fields=dict(by_field),
            reread=self._database.count(f"{_RECORDS} AND change <> 'removed' AND cause = 'rules'"),
            unsure=self._database.count(f"{_RECORDS} AND cause = 'unsure'"),
            unseen=self._database.count("verdicts WHERE is_unseen"),
        )

    def _write_records(self, time: str) -> list[str]:
        values = ", ".join(f"new.{name(column)} AS {name(column)}" for column in self._era.columns)
        number = f"{self._history.records} + row_number() OVER ()"
        return self._log.write(f"""SELECT {values},
            CASE WHEN change <> 'removed' THEN {number} END AS {ID}, ends AS {ENDS},
            CASE WHEN change = 'changed' THEN if(cause = 'rules', fields, known) END AS {FIELDS},
            {literal(time)}::TIMESTAMPTZ AS {TIME}, cause AS {CAUSE} FROM {_RECORDS}""")

    def _write_places(self) -> list[str]:
        """The files that say where each row that has moved is now. A move makes no version."""
        moved, places = "FROM pairs WHERE change IS NULL", self._history.places
        if not self._database.run(f"{moved} LIMIT 1"):
            return places
        query = f"SELECT ends AS id, path {moved}"
        if places:
            ended = f"SELECT ends FROM {_RECORDS} AND change <> 'added'"
            outdated = f"SELECT ends {moved} UNION ALL {ended}"
            query += f" UNION ALL FROM {self._log.read(places)} WHERE id NOT IN ({outdated})"
        return self._log.write(query)
