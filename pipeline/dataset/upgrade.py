"""Ledgers of formats 1 and 2, as format 3 has them. Their files stay as they are."""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.tables import INPUTS, PROBLEMS
from pipeline.reasons import REASON_OF_KIND, Reason

# Those formats stored only a message. These are the words of their releases, and never change.
_WORDS: dict[str, dict[Reason, str]] = {
    "skipped": {
        "gone": "HTTP 4(04|10)",
        "redirect": "redirect",
        "not_served": "HTTP |no answer|not fetched",
        "revisit": "revisit",
        "empty": "empty",
        "no_rows": "no match for rows|no records|no row is left",
        "no_match": "no ",
        "not_a_page": "",
    },
    "failed": {
        "required": "no row is left",
        "timeout": "took longer than",
        "memory": "needed more than",
        "crash": "crashed the process",
        "killed": "got the process",
        "not_a_page": "this archive lies within",
        "too_large": "over the page size limit",
        "missing_module": "(ModuleNotFound|Import)Error: ",
        "error": r"[A-Z]\w*: ",
        "unreadable": ".*cannot be read",
        "damaged": "",
    },
}


def upgraded(section: str, table: pa.Table) -> pa.Table:
    """A table of any ledger, with today's columns."""
    if section == "problems" and "reason" not in table.column_names:
        reasons = map(_reason, table["kind"].to_pylist(), table["message"].to_pylist())
        return table.append_column(PROBLEMS.field("reason"), pa.array(reasons, pa.string()))
    if section == "inputs" and "links" not in table.column_names:
        # Links were JSON in this column. Reading their pages once more stores them anew.
        retry = pc.replace_substring_regex(table["retry"], r"^\[.*", "always")
        table = table.set_column(INPUTS.get_field_index("retry"), "retry", retry)
        for field in map(INPUTS.field, ("links", "zipped")):
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table


@lru_cache(1024)
def _reason(kind: str, message: str) -> Reason:
    return REASON_OF_KIND.get(kind) or next(
        reason for reason, words in _WORDS[kind].items() if re.match(words, message)
    )
