"""Names inside a dataset folder."""

import hashlib
import re
from collections.abc import Sequence
from urllib.parse import quote

from pipeline.errors import UsageError
from pipeline.storage import store

DATA = "data"
STATE = "_state"
MANIFEST = f"{STATE}/manifest.json"
PROGRESS = f"{STATE}/progress.json"
LOCK = store.LOCK
JOURNAL = f"{STATE}/journal"
LEDGERS = f"{STATE}/ledgers"
HISTORY = f"{STATE}/history"
STAGED = store.DRAFTS

_PART = re.compile(r"part-[0-9a-f]{16}-\d+\.parquet")
_MAX_PARTITIONS = 2000
_MAX_KEY_LENGTH = 80
# Readers take the last two for null, and then pandas and Dask fail.
_RESERVED_KEYS = {"__null__", "__empty__", "__hive_default_partition__", "null"}


class TooManyPartitions(UsageError):
    """The spec's `partition_by` has too many values."""


def part_path(folder: str, commit: str, number: int) -> str:
    """A part's path inside `data`. Its file name is unique in the dataset."""
    return f"{folder}part-{commit}-{number}.parquet"


def file_name(path: str) -> str:
    """What identifies a part, even where the file system folds the case of its folder."""
    return path.rpartition("/")[2]


def is_part(path: str) -> bool:
    """Whether a file in `data` is one of ours."""
    return bool(_PART.fullmatch(file_name(path)))


def staged_name(path: str) -> str:
    """A part's name until it is committed. Without `.parquet`, readers' globs pass over it."""
    return f"{STAGED}/{file_name(path).removesuffix('.parquet')}.staged"


def ledger_name(commit: str) -> str:
    """Where a commit's inputs and problems are."""
    return f"{LEDGERS}/{commit}.ledger"


def history_name(file: str) -> str:
    """Where a file of the history is. Without `.parquet`, readers' globs pass over it."""
    return f"{HISTORY}/{file}.versions"


def partition_folder(columns: Sequence[str], keys: Sequence[str | None]) -> str:
    """The hive folder, ending in a slash. The true keys stay in the files as columns."""
    return "".join(
        f"{column}_part={_safe(key)}/" for column, key in zip(columns, keys, strict=True)
    )


def unambiguous(path: str, folders: dict[str, str]) -> str:
    """A part's path, with no folder that Windows or macOS would take for one of `folders`.

    Those are keyed by their lower case, and gain the path's own. Beside `Books`, `books` becomes
    `%62ooks`, which readers decode.
    """
    *names, file = path.split("/")
    folder = ""
    for name in names:
        folder += f"{name}/"
        while (taken := folders.setdefault(folder.lower(), folder)) != folder:
            letters = zip(folder, taken, strict=True)
            folder = "".join(own if own == other else f"%{ord(own):X}" for own, other in letters)
    return folder + file


def _safe(key: str | None) -> str:
    if not key:
        return "__null__" if key is None else "__empty__"
    # Windows drops a name's last dot, and a name ending in `.parquet` would pass for a part.
    safe = re.sub(r"\.(?=$|parquet$)", "%2E", quote(key, safe=""))
    if len(safe) <= _MAX_KEY_LENGTH and key.lower() not in _RESERVED_KEYS:
        return safe
    start = key[:_MAX_KEY_LENGTH]
    while len(quote(start, safe="")) > _MAX_KEY_LENGTH - 13:
        start = start[:-1]
    return f"{quote(start, safe='')}~{hashlib.sha256(key.encode()).hexdigest()[:12]}"


def check_partitions(columns: Sequence[str], partitions: int) -> None:
    """Refuse a `partition_by` that would fill the disk with tiny files."""
    if partitions > _MAX_PARTITIONS:
        raise TooManyPartitions(
            f"partition_by [{', '.join(columns)}] has over {_MAX_PARTITIONS:,} values, each of "
            "which would get its own folder. Partition by a column with few values, or by none, "
            "and run again with --overwrite."
        )
