"""A log's format: the fields of a line, and the text between them."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import takewhile
from typing import Any

from pipeline.errors import UsageError
from pipeline.logs.clock import Clock
from pipeline.logs.directives import Variable, read_directives
from pipeline.logs.scan.codes import FieldKind

CADDY, W3C = "caddy", "w3c"
REQUEST_PARTS = ("method", "target", "protocol")
COLUMNS = (
    "client", "user", "time", "utc_offset", *REQUEST_PARTS, "status", "bytes", "referer", "agent"
)  # fmt: skip
_PHRASES = re.compile(r"user|request|referer|agent|filename|(sent_)?http_.*|cookie_.*")
# Where a format lacks one of the usual columns, this field fills it.
_STAND_INS = {"bytes": "bytes_sent", "status": "original_status", "client": "peer"}
_LISTS = re.compile(r"client|peer|upstream_.*|.*forwarded_for")
# Up to its protocol, or else one or two words. A protocol after a quote is in a later field.
_UNQUOTED_REQUEST = r'-(?= )|[^ ]*+(?: (?!"|HTTP/)[^ ]*+)* HTTP/[^ ]*|[^ ]*(?: /[^ ]*)?'


@dataclass(frozen=True)
class Step:
    """A field and the text after it."""

    name: str
    kind: FieldKind
    then: bytes
    may_end: bool = False
    """Whether the line may end in this field."""
    pattern: re.Pattern[bytes] | None = None
    """What the field holds, in the rare layouts where no `kind` can tell."""


@dataclass(frozen=True)
class Shape:
    """The layout of part of a line: leading text, then fields with the text after each."""

    lead: bytes
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Format:
    """A line is a request if one of `heads` fits its start, up to and with a valid time."""

    name: str
    heads: tuple[Shape, ...]
    """The first that fits is used."""
    tail: Shape
    clock: Clock
    allows_more: bool = False
    """Whether further fields may follow the tail. They are not kept."""
    dialects: tuple[str, ...] = ()
    """Those that a file may have instead."""

    @cached_property
    def long_user(self) -> Shape | None:
        """The end of a head whose user goes on up to a time, since a name may hold ` [`."""
        *others, time = self.heads[0].steps
        if not others or (others[-1].name, others[-1].then) != ("user", b" ["):
            return None
        # A dash between spaces belongs to the next line, if this one was cut short before its time.
        user = _pattern(rf"(?:(?! - ).)*?(?= \[{self.clock.regex})")
        return Shape(b"", (replace(others[-1], pattern=user), time))

    @cached_property
    def outline(self) -> re.Pattern[bytes]:
        """Roughly what a line looks like. It spares the client from loading the real parser."""
        required = takewhile(lambda step: not step.may_end, self.tail.steps)
        tail = [self.tail.lead, *(step.then for step in required)]
        lines = ([*(step.then for step in head.steps), *tail] for head in self.heads)
        outlines = (b"".join(b"(?>.*?%b)" % re.escape(text) for text in line) for line in lines)
        return re.compile(b"|".join(outlines))

    @property
    def fields(self) -> list[str]:
        """What the lines can hold, with the request taken apart."""
        names = [step.name for shape in (*self.heads, self.tail) for step in shape.steps]
        parts = (REQUEST_PARTS if name == "request" else (name,) for name in names if name)
        return list(dict.fromkeys(name for part in parts for name in part))

    @property
    def columns(self) -> list[str]:
        """The usual columns, and then the format's own."""
        return list(dict.fromkeys([*COLUMNS, *self.fields]))


_PLAIN = "%h - %u %t"
_WITH_PORT = "%v:%p %h - %u %t"
_WITH_HOST = "%v %h - %u %t"
_WITH_IDENT = "%h %l %u %t"
# Heads with a literal dash come first, or a virtual host would be read as the client.
_HEADS = {
    "auto": (_PLAIN, _WITH_PORT, _WITH_IDENT, _WITH_HOST),
    "common": (_PLAIN, _WITH_IDENT),
    "combined": (_PLAIN, _WITH_IDENT),
    "vhost_combined": (_WITH_PORT, _WITH_HOST),
}
_TAIL = ' "%r" %>s %b "%{Referer}i" "%{User-Agent}i"'


def find_format(text: str | None) -> Format:
    """The format of this name, or the one that a server's format string describes."""
    name = (text or "auto").strip().lower()
    if name in (CADDY, W3C):
        return replace(translated_format(), name=name, dialects=(name,))
    if text and name not in _HEADS:
        return _compile(text)
    forms = {head: _compile(head + _TAIL) for head in _HEADS[name]}
    heads = [
        # A user name with a space after an ident is more likely a line with a virtual host.
        _changed(form.heads[0], "user", kind=FieldKind.WORD)
        if head == _WITH_IDENT
        else form.heads[0]
        for head, form in forms.items()
    ]
    form = forms[_HEADS[name][0]]
    tail = _changed(form.tail, "bytes", may_end=name in ("auto", "common"))
    dialects = (CADDY, W3C) if name == "auto" else ()
    return Format(name, tuple(heads), tail, form.clock, allows_more=True, dialects=dialects)


def _pattern(source: str) -> re.Pattern[bytes]:
    return re.compile(source.encode(), re.DOTALL)


@cache
def translated_format() -> Format:
    """What `dialects` makes of a line."""
    fields = "%h %u %m %U %H %>s %b %{Referer}i %{User-Agent}i %v %p %T %I"
    return _compile('%{%FT%T.%f%E}t "' + fields.replace(" ", '" "') + '"')


def _changed(shape: Shape, name: str, **changes: Any) -> Shape:
    steps = (replace(step, **changes) if step.name == name else step for step in shape.steps)
    return Shape(shape.lead, tuple(steps))


def _compile(text: str) -> Format:
    literals, variables = _alternate(read_directives(text))
    _regroup_request(literals, variables)
    times = [n for n, variable in enumerate(variables) if variable.pattern]
    if not times:
        raise UsageError(
            f"The log format {text!r} has no time. Give common, combined, caddy, w3c, an "
            "Apache LogFormat with %t, or an nginx log_format with $time_local, $time_iso8601 or "
            "$msec. Put it in single quotes, so that the shell leaves it alone."
        )
    clock = Clock(variables[times[0]].pattern)
    names = _name_columns(variables, times[0])
    literals[-1] = literals[-1].rstrip(" ")
    steps = []
    for number, (name, then) in enumerate(zip(names, literals[1:], strict=True)):
        is_last, pattern = number == len(names) - 1, None
        kind = FieldKind.TIME if name == "time" else _kind(name, then, number in times)
        if not (then or is_last or name == "time" or number + 1 in times):
            # A host ends where its target starts, which is `-` or `*` if it has no slash.
            stop = re.escape(literals[number + 2]) or r"\Z"
            pattern = _pattern(rf"(?:(?![-*]?(?:{stop}|\Z))[^/])*")
        elif name == "request" and then == " " and not is_last:
            pattern = _pattern(_UNQUOTED_REQUEST)
        steps.append(Step(name, kind, then.encode(), is_last and name != "time", pattern))
    *head, time = steps[: times[0] + 1]
    head.append(replace(time, then=b""))
    tail = Shape(time.then, tuple(steps[len(head) :]))
    return Format(text, (Shape(literals[0].encode(), tuple(head)),), tail, clock)


def _kind(name: str, then: str, is_time: bool) -> FieldKind:
    if then.startswith('"'):
        return FieldKind.QUOTED
    if then[:1] not in ("", " "):
        return FieldKind.PHRASE
    if _LISTS.fullmatch(name):
        return FieldKind.LIST
    return FieldKind.PHRASE if is_time or _PHRASES.fullmatch(name) else FieldKind.WORD


def _alternate(tokens: list[str | Variable]) -> tuple[list[str], list[Variable]]:
    """Variables, and the text around them. Those that cannot be told apart become one."""
    literals = [""]
    variables: list[Variable] = []
    for token in tokens:
        if isinstance(token, str):
            literals[-1] += token
        elif variables and _continues_time(variables[-1], token):
            variables[-1] = Variable("time", variables[-1].pattern + literals.pop() + token.pattern)
            literals.append("")
        elif variables and not literals[-1] and _are_one(variables[-1], token):
            if variables[-1].name != "target":  # A path and its query are the target.
                variables[-1] = Variable(f"{variables[-1].name}_{token.name}")
        else:
            variables.append(token)
            literals.append("")
    return literals, variables


def _are_one(first: Variable, second: Variable) -> bool:
    """Whether two adjoining variables cannot be told apart by a time's width or a target's `/`."""
    starts_target = second.name == "target" != first.name
    return not (first.pattern or second.pattern or starts_target)


def _regroup_request(literals: list[str], variables: list[Variable]) -> None:
    """A target may hold spaces, so a request is read whole wherever something marks its end."""
    names = [variable.name for variable in variables]
    for at in range(len(names)):
        is_spelt_out = tuple(names[at : at + 3]) == REQUEST_PARTS and "request" not in names
        if is_spelt_out and literals[at + 1 : at + 3] == [" ", " "] and literals[at + 3] != " ":
            variables[at : at + 3] = [Variable("request")]
            del literals[at + 1 : at + 3]
            return


def _continues_time(time: Variable, more: Variable) -> bool:
    """Apache writes a precise time in pieces: `%{%F %T}t.%{msec_frac}t %{%z}t`."""
    had, adds = (set(re.findall("%.", each.pattern)) for each in (time, more))
    is_second_time = "%s" in adds or ("%s" in had and not adds <= {"%L", "%f"})
    return bool(had and adds) and not had & adds and not is_second_time


def _name_columns(variables: list[Variable], time: int) -> list[str]:
    """A distinct name for each variable. Later ones of a name get a number."""
    wanted = [variable.name.lstrip("_") for variable in variables]
    for usual, stand_in in _STAND_INS.items():
        if usual not in wanted and stand_in in wanted:
            wanted[wanted.index(stand_in)] = usual
    wanted[time] = ""
    taken = {"time", "utc_offset", "day", *(REQUEST_PARTS if "request" in wanted else ())}
    names = []
    for name in wanted:
        unique, copies = name, 1
        while name and unique in taken:
            copies += 1
            unique = f"{name}_{copies}"
        taken.add(unique)
        names.append(unique)
    names[time] = "time"
    return names
