"""Logs that have no format string: Caddy's JSON lines, and the W3C format of IIS.

Each line is rewritten in the `translated_format`, so that types, problems and counts are those of
any other log. A line that cannot be read stays as it is, and fails there.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate

import msgspec

from pipeline.logs.blocks import MAX_LINE_BYTES, Block
from pipeline.logs.formats import W3C

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPECIAL = re.compile(r'["\\\n]')
_W3C_FIELD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)', re.ASCII)
# IIS writes a space in a header as a plus, and a crawler may have its own before a URL.
_SPACE = re.compile(r"\+(?!https?:)")


def translated(blocks: Iterable[Block], dialect: str, start: int) -> Iterator[Block]:
    """The lines from the offset `start` on. Those that are no request become empty."""
    translate = _W3c() if dialect == W3C else _caddy
    for block in blocks:
        text = bytes(block.content)
        if block.next_offset <= start and b"#Fields:" not in text:
            continue
        lines, origins = [], []
        raw = text.split(b"\n")[:-1]
        offsets = accumulate((len(line) + 1 for line in raw), initial=block.offset)
        for line, offset in zip(raw, offsets, strict=False):
            content = line.lstrip(b"\0").removeprefix(b"\xef\xbb\xbf")
            try:
                is_read = content.strip() and len(content) <= MAX_LINE_BYTES
                new = translate(content.rstrip()) if is_read else line
            except (ValueError, OverflowError, RecursionError):
                new = line
            if offset >= start:
                lines.append(new)
                origins.append(offset)
        if lines:
            yield Block(b"\n".join([*lines, b""]), origins[0], block.next_offset, origins)


def _line(time: datetime, *values: str) -> bytes:
    stamp = (time if time.tzinfo else time.replace(tzinfo=UTC)).isoformat("T", "microseconds")
    if _SPECIAL.search("".join(values)):
        values = tuple([_escaped(value) for value in values])
    return '{} "{}"'.format(stamp, '" "'.join(values)).encode(errors="surrogateescape")


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


class _CaddyRequest(msgspec.Struct):
    client_ip: str = ""
    remote_ip: str = ""
    remote_addr: str = ""
    """Until Caddy 2.5, with the port."""
    method: str = ""
    uri: str = ""
    proto: str = ""
    host: str = ""
    headers: dict[str, list[str] | str] | None = None

    def header(self, name: str) -> str:
        value = self.headers.get(name, "") if self.headers else ""
        return value if isinstance(value, str) else ", ".join(value)


class _Entry(msgspec.Struct):
    ts: float | str
    logger: str = "http.log.access"
    request: _CaddyRequest | None = None
    user_id: str = ""
    status: int | str = ""
    size: int | str = ""
    bytes_read: int | str = ""
    duration: float | str = ""


_decode_entry = msgspec.json.Decoder(_Entry).decode


def _caddy(line: bytes) -> bytes:
    entry = _decode_entry(line)
    # An entry of the error log has the request too, which the access log then repeats.
    if not (request := entry.request) or not entry.logger.startswith("http.log.access"):
        return b""
    client = request.client_ip or request.remote_ip or _host_and_port(request.remote_addr)[0]
    duration = entry.duration if isinstance(entry.duration, str) else f"{entry.duration:.9f}"
    return _line(
        _caddy_time(entry.ts),
        *(client, entry.user_id, request.method, request.uri, request.proto),
        *(str(entry.status), str(entry.size), request.header("Referer")),
        *(request.header("User-Agent"), *_host_and_port(request.host)),
        *(duration, str(entry.bytes_read)),
    )


def _caddy_time(stamp: float | str) -> datetime:
    if isinstance(stamp, str):
        return datetime.fromisoformat(stamp)
    # Seconds by default. The `time_format`s in milliseconds and nanoseconds differ in size.
    return _EPOCH + timedelta(seconds=stamp / (1 if stamp < 1e11 else 1e3 if stamp < 1e14 else 1e9))


def _host_and_port(address: str) -> tuple[str, str]:
    host, colon, port = address.rpartition(":")
    return (host.strip("[]"), port) if colon and port.isdigit() else (address.strip("[]"), "")


class _W3c:
    """Reads lines by the latest `#Fields`. IIS writes it again whenever it restarts."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._date = ""

    def __call__(self, line: bytes) -> bytes:
        text = line.decode(errors="surrogateescape")
        if text.startswith("#"):
            directive, *words = text.lower().split()
            if directive == "#fields:":
                self._names = words
            elif directive == "#date:" and words:
                self._date = words[0]
            return b""
        get = dict(zip(self._names, self._values(text), strict=True)).get
        target, query = get("cs-uri-stem") or get("cs-uri", ""), get("cs-uri-query", "-")
        taken = get("time-taken", "")
        return _line(
            datetime.fromisoformat(f"{get('date', self._date)}T{get('time')}"),
            *(get("c-ip", ""), get("cs-username", ""), get("cs-method", "")),
            target if query == "-" else f"{target}?{query}",
            get("cs-version") or get("cs-protocol-version", ""),
            *(get("sc-status", ""), get("sc-bytes", ""), get("cs(referer)", "")),
            _SPACE.sub(" ", get("cs(user-agent)", "")),
            _host_and_port(get("cs-host") or get("cs(host)", ""))[0],
            get("s-port", ""),
            # IIS counts whole milliseconds, where the standard has seconds with a fraction.
            f"{int(taken) / 1000:.3f}" if taken.isdecimal() else taken,
            get("cs-bytes", ""),
        )

    def _values(self, text: str) -> list[str]:
        values = text.split("\t" if "\t" in text else " ")
        if len(values) == len(self._names) and ' "' not in text and '\t"' not in text:
            return values
        quoted = [bare or inner.replace('""', '"') for inner, bare in _W3C_FIELD.findall(text)]
        return quoted if len(quoted) == len(self._names) else values
