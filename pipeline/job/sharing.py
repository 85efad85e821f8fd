"""Feeding all of this machine's workers from an archive that can only be read from its start.

The archive stays one input. The client reads it, sends its pages out in pieces, and commits those
in order. So the ledger's cursor means what it does when one worker streams the archive.
"""

import pickle
import time
from collections.abc import Callable, Iterator
from itertools import chain

from msgspec.structs import replace

from pipeline.job.batch import Batch, Done
from pipeline.job.pages import skipping
from pipeline.page import Page
from pipeline.sources.base import Input, Item
from pipeline.sources.read_ahead import map_in_threads

# Pieces grow or shrink to take this long, so that workers finish together with any spec.
_PIECE_SECONDS = 0.5
_LARGEST_BYTES = 16 * 2**20
_ITEM_BYTES = 2000
# Some items, their weight, the number of the first, and that at which the next piece starts.
_Piece = tuple[list[Item], int, int, int | None]


def share(
    file: Input, items: Iterator[Item], do: Callable[[Batch], Done], workers: int
) -> Iterator[Done]:
    """What `do` makes of the `items` of `file`, in their order. Two pieces a worker are held."""
    wanted = 2.0**16

    def pieces() -> Iterator[_Piece]:
        piece, size, start = list[Item](), 0, file.cursor
        for number, item in enumerate(skipping(items, start), start):
            piece.append(item)
            if size > wanted:  # The worker stops at this item, and so knows that more follow.
                yield piece, size, start, number
                piece, size, start = [item], 0, number
            size += _ITEM_BYTES + (len(item.body) if isinstance(item, Page) else 0)
        yield piece, size, start, None

    def finish(piece: _Piece) -> list[Done]:
        """A piece takes several batches if one ends early, as it does after a crash."""
        nonlocal wanted
        (held, size, start, end), began, results = piece, time.monotonic(), list[Done]()
        while not results or not (results[-1].finished or results[-1].cursor == end):
            cursor = results[-1].cursor if results else start
            rest = replace(file, cursor=cursor, held=pickle.dumps(held[cursor - start :]))
            results.append(do(Batch([rest], bytes_ahead=file.size, until=end)))
        growth = min(_PIECE_SECONDS / (time.monotonic() - began + 1e-6), 8)
        wanted = min(size * growth, _LARGEST_BYTES)
        return results

    return chain.from_iterable(map_in_threads(finish, pieces(), workers))
