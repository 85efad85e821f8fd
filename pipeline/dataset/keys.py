"""Which row a key stands for: none where part of the key is null, and of several the latest."""

import re
from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

RANK = "_pipeline_rank"
_DIGITS = 20
# The number of a page's copy, as in `a.html#10` and wget's `a.html.10`, and those in the names of
# folders and archives.
_COUNTER = re.compile(r"(?<=#)\d+(?=(?:#\d+)*$)|(?<=\.)\d+$|\d+(?=[^/]*/)")


def ranked(
    batch: pa.RecordBatch, key: Sequence[str], order: Sequence[str], times: pa.Array
) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """The rows with a whole key, of which the highest `RANK` (as bytes) holds, and the others.

    `order` is the dataset's, and `times` has each row's capture.
    """
    lacks_key = reduce(pc.or_, (batch[name].is_null() for name in key))
    rows = batch.filter(pc.invert(lacks_key)) if lacks_key.true_count else batch
    path, *numbers = (rows[name].cast(pa.string()) for name in order)
    padded = (pc.utf8_lpad(number, _DIGITS, "0") for number in numbers)
    pages = page_ranks(path, times.filter(pc.invert(lacks_key)))
    rank = pc.binary_join_element_wise(pages, *padded, "\x01")
    return rows.append_column(RANK, rank), batch.filter(lacks_key)


def page_ranks(paths: pa.Array, times: pa.Array) -> pa.Array:
    """Texts that sort pages by when they were captured, and then by path."""
    digits = pc.utf8_lpad(times.cast(pa.string()), _DIGITS, "0")
    parts = (digits, in_capture_order(paths), "\x01")
    return pc.binary_join_element_wise(*parts, null_handling="replace")


def in_capture_order(paths: pa.Array) -> pa.Array:
    """Paths that sort the tenth copy, and `crawl-10/`, after the ninth."""
    encoded = paths.dictionary_encode()
    if not pc.match_substring_regex(encoded.dictionary, r"#|\.\d+$|\d[^/]*/").true_count:
        return paths
    padded = [
        _COUNTER.sub(lambda number: number[0].zfill(_DIGITS), path)
        for path in encoded.dictionary.to_pylist()
    ]
    return pa.array(padded, pa.string()).take(encoded.indices)
