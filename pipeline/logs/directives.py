"""Reading an Apache `LogFormat` or an nginx `log_format`."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from pipeline.errors import UsageError

_APACHE = re.compile(r"%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<code>\^\w\w|[A-Za-z%])")
_APACHE_STATEMENT = re.compile(
    r"""(?:LogFormat\s+|(?:Custom|Global)Log\s+(?:"[^"]*"|\S+)\s+)?
    (["'])(?P<format>(?:\\.|(?!\1)[^\\])*)\1
    (?:\s+(?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s"']\S*))?""",
    re.I | re.X,
)
_NGINX = re.compile(r"\$(?:\{(\w+)\}|(\w+))", re.A)
_APACHE_NAMES = {
    "a": "client", "A": "server_addr", "b": "bytes", "B": "bytes", "D": "duration_us",
    "f": "filename", "h": "client", "H": "protocol", "I": "bytes_received", "k": "keepalives",
    "l": "", "L": "log_id", "m": "method", "O": "bytes_sent", "p": "port", "P": "pid",
    "q": "query", "r": "request", "R": "handler", "s": "status", "S": "bytes_transferred",
    "T": "duration", "u": "user", "U": "target", "v": "vhost", "V": "vhost",
    "X": "connection_status", "^FB": "first_byte_us",
}  # fmt: skip
# Where an argument or a modifier changes the meaning.
_APACHE_VARIANTS = {
    "%{ms}T": "duration_ms", "%{us}T": "duration_us", "%{remote}p": "remote_port",
    "%{tid}P": "tid", "%{hextid}P": "tid", "%{c}a": "peer", "%{c}h": "peer",
    "%s": "original_status", "%<s": "original_status",
}  # fmt: skip
_APACHE_PREFIXES = {
    "i": "http_", "o": "sent_http_", "C": "cookie_", "e": "", "n": "", "x": "", "c": "ssl_",
    "^ti": "trailer_", "^to": "sent_trailer_",
}  # fmt: skip
_NGINX_NAMES = {
    "remote_addr": "client", "remote_user": "user", "request_method": "method",
    "request_uri": "target", "uri": "target", "server_protocol": "protocol",
    "body_bytes_sent": "bytes", "http_referer": "referer", "http_user_agent": "agent",
    "host": "vhost", "server_name": "vhost", "server_port": "port", "request_time": "duration",
    "request_length": "bytes_received",
}  # fmt: skip
_USUAL_TIME = "%d/%b/%Y:%H:%M:%S %z"
_NGINX_TIMES = {"time_local": _USUAL_TIME, "time_iso8601": "%Y-%m-%dT%H:%M:%S%E", "msec": "%s%N"}
_APACHE_TIMES = {"sec": "%s", "msec": "%s%L", "usec": "%s%f", "msec_frac": "%L", "usec_frac": "%f"}


class Variable(NamedTuple):
    """A place where the server writes a value. One without a name is not kept."""

    name: str
    pattern: str = ""
    """For a time, as `Clock` takes it."""


def read_directives(text: str) -> list[str | Variable]:
    """The format as literal text and variables. It may be the whole statement of a config file."""
    text = re.sub(r'\\(["t\\])', lambda found: found[1].replace("t", "\t"), _unwrap(text.strip()))
    return list(_nginx(text) if _NGINX.search(text) else _apache(text))


def _unwrap(text: str) -> str:
    if not re.match(r"log_format\s|'", text):
        text = re.sub(r"\\\r?\n", "", text)
        return statement["format"] if (statement := _APACHE_STATEMENT.fullmatch(text)) else text
    try:
        words = shlex.split(text, comments=True)
    except ValueError:
        raise UsageError("The log format has an unclosed quote. Copy all of it.") from None
    pieces = words if text.startswith("'") else words[2:]
    return "".join(piece for piece in pieces if not piece.startswith("escape=")).removesuffix(";")


def _nginx(text: str) -> Iterator[str | Variable]:
    position = 0
    for found in _NGINX.finditer(text):
        yield text[position : found.start()]
        position, name = found.end(), (found[1] or found[2]).lower()
        yield Variable(_NGINX_NAMES.get(name, name), _NGINX_TIMES.get(name, ""))
    yield text[position:]


def _apache(text: str) -> Iterator[str | Variable]:
    position = 0
    for found in _APACHE.finditer(text):
        yield text[position : found.start()]
        position, code, argument = found.end(), found["code"], found["argument"] or ""
        if code == "%":
            yield "%"
        elif code == "t":
            yield from _apache_time(re.sub("^(begin|end):?", "", argument))
        elif found[0] in _APACHE_VARIANTS:
            yield Variable(_APACHE_VARIANTS[found[0]])
        elif code in _APACHE_NAMES:
            yield Variable(_APACHE_NAMES[code])
        elif code in _APACHE_PREFIXES and argument:
            name = _APACHE_PREFIXES[code] + re.sub("[^a-z0-9]", "_", argument.lower())
            yield Variable(_NGINX_NAMES.get(name, name))
        else:
            raise UsageError(
                f"{found[0]} in the log format is not an Apache directive. "
                "Copy the LogFormat from the server's configuration."
            )
    yield text[position:]


def _apache_time(argument: str) -> list[str | Variable]:
    if not argument:
        return ["[", Variable("time", _USUAL_TIME), "]"]
    pattern = argument.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    return [Variable("time", _APACHE_TIMES.get(argument, pattern))]
