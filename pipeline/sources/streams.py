"""Compressed data, read in flat memory. Data that is cut off or corrupt raises `DamageError`."""

import errno
import io
import sys
from collections.abc import Callable, Iterator
from typing import IO, Any

from zlib_ng import zlib_ng

from pipeline.errors import import_extra

GZIP = b"\x1f\x8b"
CUT_OFF = "it is cut off"
# A `.warc.zst` may start with the dictionary for its records, in a frame that zstd skips.
_ZSTD_DICTIONARY = b"\x5d\x2a\x4d\x18"
_MAX_DICTIONARY_BYTES = 2**25
_ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MAGIC = {
    GZIP: "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # As pzstd writes it.
    _ZSTD_DICTIONARY: "zstd with a dictionary",
}
ZlibError: Any = zlib_ng.error  # Its stub does not call it an exception.
_READ_BYTES = 2**16
_CHUNK_BYTES = 2**20

# Some data, and its offset in the file: that of its gzip member, or how far another codec has read.
Chunk = tuple[int, bytes]


class DamageError(Exception):
    """The bytes were read, and are wrong. Unlike with an OSError, a retry cannot help."""


def compression_of(file: IO[bytes]) -> str | None:
    """The codec of a file, by its first bytes. Its name may be wrong."""
    file.seek(0)
    head = file.read(8)
    file.seek(0)
    return next((codec for magic, codec in _MAGIC.items() if head.startswith(magic)), None)


def chunks_of(file: IO[bytes], codec: str) -> Iterator[Chunk]:
    """The content of a compressed file."""
    return gunzip(file, 0) if codec == "gzip" else _decompress(file, codec)


def gunzip(
    file: IO[bytes], start: int, stops: Callable[[int], bool] | None = None
) -> Iterator[Chunk]:
    """The gzip members from `start`, up to the first at whose offset `stops` is true.

    A member of ordinary size comes as one chunk, after its checksum has been verified.
    """
    position, pending = start, b""

    def read() -> bytes:
        nonlocal position
        file.seek(position)  # `stops` may have moved it.
        data = file.read(_READ_BYTES)
        position += len(data)
        return data

    while pending := pending or read():
        if not (pending := pending.lstrip(b"\0")):  # Padding, as tape drives leave.
            continue
        member = position - len(pending)
        if stops and stops(member):
            return
        inflater, size = zlib_ng.decompressobj(31), 0
        parts: list[bytes] = []
        while not inflater.eof:
            if size >= _CHUNK_BYTES:
                yield member, b"".join(parts)
                parts, size = [], 0
            pending = pending or read()
            try:
                parts.append(inflater.decompress(pending, _CHUNK_BYTES))
            except ZlibError:
                yield member, b""  # Tells the reader where the damage is.
                raise DamageError("its gzip data is corrupt") from None
            if not pending and not parts[-1] and not inflater.eof:
                yield member, b"".join(parts)
                raise DamageError(CUT_OFF)
            size += len(parts[-1])
            pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        yield member, b"".join(parts)


def _decompress(file: IO[bytes], codec: str) -> Iterator[Chunk]:
    import bz2
    import lzma

    errors: Any = (OSError, lzma.LZMAError)
    try:
        if codec in ("bz2", "xz"):
            read = (bz2.BZ2File if codec == "bz2" else lzma.LZMAFile)(file).read1
        elif codec == _MAGIC[_ZSTD_DICTIONARY]:  # Arrow's zstd takes no dictionary.
            zstd = import_extra(_ZSTD_MODULE, "warc")
            errors = (zstd.ZstdError, ValueError)
            read = zstd.ZstdFile(file, zstd_dict=zstd.ZstdDict(_dictionary(file))).read1
        else:
            import pyarrow as pa

            read = pa.CompressedInputStream(file, "brotli" if codec == "br" else codec).read
        while data := read(_READ_BYTES):
            yield file.tell(), data
    except EOFError:
        raise DamageError(CUT_OFF) from None
    except errors as error:
        if getattr(error, "errno", None):
            raise
        raise DamageError(f"its {codec.split()[0]} data is corrupt or cut off") from None


def _dictionary(file: IO[bytes]) -> bytes:
    words = file.read(min(int.from_bytes(file.read(8)[4:], "little"), _MAX_DICTIONARY_BYTES))
    is_compressed = compression_of(io.BytesIO(words)) == "zstd"
    return expand(words, "zstd", _MAX_DICTIONARY_BYTES) if is_compressed else words


def expand(data: bytes, codec: str, limit: int) -> bytes:
    """`data`, decompressed. It stops soon after `limit` bytes.

    `codec` may also be HTTP's `br` or `deflate`.
    """
    if not data:
        return data
    if codec == "deflate":
        return _inflate(data, limit)
    file, parts, size = io.BytesIO(data), [], 0

    def is_trailing(offset: int) -> bool:  # Such as a script's last line end. Browsers ignore it.
        return data.startswith(GZIP) and not data.startswith(GZIP, offset)

    for _, part in gunzip(file, 0, is_trailing) if codec == "gzip" else _decompress(file, codec):
        parts.append(part)
        if (size := size + len(part)) > limit:
            break
    return b"".join(parts)


def _inflate(data: bytes, limit: int) -> bytes:
    # Servers send deflate both with and without zlib's header.
    inflater = zlib_ng.decompressobj(15 if data[0] & 15 == 8 else -15)
    try:
        content = inflater.decompress(data, limit + 1)
    except ZlibError:
        raise DamageError("its deflate data is corrupt") from None
    if not inflater.eof and len(content) <= limit:
        raise DamageError(CUT_OFF)
    return content


class SeekableFile(io.RawIOBase):
    """The position in a file of known size. A subclass reads."""

    def __init__(self, size: int) -> None:
        self._size, self._position = size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, "an offset lies before the start of the file")
        self._position = position
        return position


class JoinedStream(SeekableFile):
    """Chunks as a file that seeks only forwards. No read spans two chunks."""

    def __init__(self, chunks: Iterator[Chunk], member: int = 0) -> None:
        super().__init__(0)  # The size is never asked for.
        self.member = member
        """The file offset that came with the latest chunk."""
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if target < self._position:
            raise DamageError("an entry points backwards")
        while self._position < target and self._take(target - self._position):
            pass
        return self._position

    def _take(self, size: int) -> memoryview:
        while not self._rest and (chunk := next(self._chunks, None)):
            self.member, self._rest = chunk[0], memoryview(chunk[1])
        data, self._rest = self._rest[:size], self._rest[size:]
        self._position += len(data)
        return data
