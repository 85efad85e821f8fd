"""Loading logs: one key must not come to mean two requests.

A dataset keeps its own logs apart. Two datasets may give one number to logs that start alike.
"""

from collections.abc import Mapping
from typing import Any

from pipeline.display import printable
from pipeline.errors import UsageError

LOG_KEY = ("_log", "_offset")
COMPARED = ("time", "target", "protocol", "_path", "_offset")


def check_same_request(held: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    """Refuse to replace `held` by another request. A line that was unfinished may have grown."""
    are_whole = all(str(row.get("protocol")).startswith("HTTP/") for row in (held, new))
    if held.get("time") != new["time"] or (are_whole and held.get("target") != new["target"]):
        raise UsageError(
            f"The table has other requests under the key of {printable(new['_path'])}, byte "
            f"{new['_offset']}, from a log that starts with the same line. Nothing was changed. "
            "Convert all the logs into one dataset and keep it, or load into another table. "
            "If the log was edited, load once with --key _log --key _offset."
        )
