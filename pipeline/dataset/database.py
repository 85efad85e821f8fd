"""A private DuckDB database over a dataset's files. It has no network and loads no extension."""

import glob
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from pipeline.dataset import layout
from pipeline.dataset.state import Commit
from pipeline.display import printable
from pipeline.errors import RunError, UsageError
from pipeline.storage.store import LocalStore, Store

if TYPE_CHECKING:
    import pyarrow as pa

_SETTINGS: dict[str, Any] = {
    "allow_persistent_secrets": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "python_enable_replacements": False,
}


def name(column: str) -> str:
    """A column's name in SQL."""
    return '"{}"'.format(column.replace('"', '""'))


def names(columns: Iterable[str]) -> str:
    """Columns' names in SQL, with commas between."""
    return ", ".join(map(name, columns))


def literal(text: str) -> str:
    """A text in SQL."""
    return "'{}'".format(text.replace("'", "''"))


def literals(texts: Iterable[str]) -> str:
    """A list of texts in SQL."""
    return f"[{', '.join(map(literal, texts))}]::VARCHAR[]"


@contextmanager
def open_database(**settings: Any) -> Iterator["Database"]:
    """An empty database. What outgrows its memory goes to a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="pipeline-", ignore_cleanup_errors=True) as folder:
        config = {**_SETTINGS, "temp_directory": os.path.join(folder, "spill"), **settings}
        with closing(duckdb.connect(config=config)) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            with suppress(duckdb.InvalidInputException):  # A notebook without widgets has no bar.
                connection.execute("SET enable_progress_bar = false")
            try:
                yield Database(connection, Path(folder))
            except duckdb.InterruptException:
                raise KeyboardInterrupt from None
            except duckdb.Error as error:
                raise RunError(
                    f"DuckDB stopped: {printable(str(error).splitlines()[0], 500)}. If a run is "
                    f"writing, try again. Otherwise check that file, or the free space in "
                    f"{tempfile.gettempdir()}."
                ) from error


class Database:
    """Use `open_database` to get one."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.connection = connection
        self.folder = folder
        self._paths: list[str] = []

    def table(self, content: "str | pa.Table") -> str:
        """The name of a new table that holds an Arrow table, or the rows of a query."""
        table = f"table_{uuid.uuid4().hex}"
        if isinstance(content, str):
            self.run(f"CREATE TABLE {table} AS {content}")
        else:
            self.connection.register(table, content)
        return table

    def run(self, query: str) -> list[tuple[Any, ...]]:
        """The rows that a statement gives."""
        return self.connection.execute(query).fetchall()

    def count(self, table: str) -> int:
        """The number of rows."""
        return int(self.run(f"SELECT count(*) FROM {table}")[0][0])

    def batches(self, query: str) -> "pa.RecordBatchReader":
        """The rows that a query gives, in flat memory."""
        return self.connection.sql(query).to_arrow_reader(10_000)

    def columns(self, table: str) -> dict[str, str]:
        """The name and type of each column."""
        relation = self.connection.sql(f"FROM {table}")
        return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def rows_of(self, store: Store, commits: Iterable[Commit]) -> str:
        """SQL for the table of the rows of `commits`."""
        parts = [part.path for commit in commits for part in commit.parts]
        if not parts:
            raise UsageError(f"{store.location} has no rows yet. Let its run go on, or resume it.")
        return self.parquet(store, [(f"{layout.DATA}/{p}", layout.staged_name(p)) for p in parts])

    def parquet(self, store: Store, files: Iterable[Sequence[str]]) -> str:
        """SQL for the table in some Parquet files, each of which has one of several names."""
        patterns = []
        for places in files:
            path = self._local_path(store, places)
            patterns.append(glob.escape(path))
            self._paths += {path, patterns[-1]}
        return f"read_parquet({literals(patterns)}, hive_partitioning = false)"

    def seal(self) -> None:
        """From now on, only the files that were named so far can be opened."""
        self.run(f"SET allowed_paths = {literals(self._paths)}")
        self.run("SET enable_external_access = false; SET lock_configuration = true")

    def _local_path(self, store: Store, places: Sequence[str]) -> str:
        for place in (*places, places[0]):  # It may be moving to its first name just now.
            try:
                file = store.open(place)
            except FileNotFoundError:
                continue
            with file:
                if isinstance(store, LocalStore):
                    return str(Path(store.location, place))
                with (self.folder / str(len(self._paths))).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                return copy.name
        remedy = "run the job again, which restores it"
        if places[0].startswith(layout.HISTORY):
            remedy = "restore it, or delete its folder and run the job to start a new history"
        raise UsageError(
            f"{store.location}/{places[0]} is missing. If a run is writing, try again. "
            f"Otherwise {remedy}."
        )
