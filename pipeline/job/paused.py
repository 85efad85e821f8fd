"""Streams that a batch left half read, kept open so that the next batch need not start over."""

from typing import Generic, TypeVar

Stream = TypeVar("Stream")
_MOST = 16


class Paused(Generic[Stream]):
    """The latest few streams of this process, by their input's key."""

    def __init__(self) -> None:
        self._streams: dict[int, Stream] = {}

    def keep(self, key: int, stream: Stream) -> None:
        self._streams[key] = stream
        if len(self._streams) > _MOST:
            del self._streams[next(iter(self._streams))]

    def take(self, key: int) -> Stream | None:
        return self._streams.pop(key, None)
