"""How a log writes its times, and the time zones that users name."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

from pipeline.errors import UsageError

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# strftime's codes, and four more: %L for milliseconds, %f for microseconds, %E for +01:00, and at
# the end %N for a point and any number of digits, or nothing.
# In a shape, 9 is a digit, 5 a digit up to five, a a letter and + a sign.
_SHAPES = {
    "%Y": "9999", "%y": "99", "%m": "99", "%d": "99", "%b": "aaa", "%a": "aaa", "%H": "99",
    "%M": "59", "%S": "59", "%L": "999", "%f": "999999", "%s": "9999999999",
    "%z": "+9999", "%E": "+99:99", "%N": "",
}  # fmt: skip
_CLASSES = {"9": r"\d", "5": r"\d", "a": "[A-Za-z]", "+": "[-+]"}
_UNITS = {"%M": MINUTE, "%S": SECOND, "%s": SECOND, "%L": 1000, "%f": 1}
_STRPTIME = {"%E": "%z", "%N": ""}
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Clock:
    """A time stamp of fixed width.

    Minutes and smaller units are plain digits, which are added up in bulk. What is left takes
    one value an hour, and is read by the standard library.
    """

    pattern: str

    def __post_init__(self) -> None:
        codes = re.findall("%.?", self.pattern)
        is_whole = "%s" in codes or all(
            set(codes) & set(any_of) for any_of in (("%Y", "%y"), ("%m", "%b"), ("%d",), ("%H",))
        )
        is_plain = self.pattern.isascii() and len(set(codes)) == len(codes)
        if not (
            is_whole and is_plain and "%N" not in self.pattern[:-1] and set(codes) <= set(_SHAPES)
        ):
            raise UsageError(
                f'The time format "{self.pattern}" cannot be read. It needs a date and an hour, '
                "written with %Y %y %m %b %d %a %H %M %S %F %T %z, or else %s."
            )

    @cached_property
    def width(self) -> int:
        """In bytes."""
        return sum(len(_SHAPES.get(piece, piece)) for piece in self._pieces)

    @property
    def has_offset(self) -> bool:
        """Whether a stamp says how far it is from UTC."""
        return bool({"%z", "%E", "%s"} & set(self._pieces))

    @property
    def has_fraction(self) -> bool:
        """Whether a fraction of a second may follow the `width`."""
        return self.pattern.endswith("%N")

    @cached_property
    def regex(self) -> str:
        """Matches what looks like a stamp."""
        return "".join(
            "".join(_CLASSES.get(mark, mark) for mark in _SHAPES[piece])
            if piece in _SHAPES
            else re.escape(piece)
            for piece in self._pieces
        ) + (r"\.\d" if self.has_fraction else "")

    @cached_property
    def digits(self) -> list[tuple[int, int, int]]:
        """The position, highest value and worth in microseconds of each plain digit."""
        digits, position = [], 0
        for piece in self._pieces:
            shape = _SHAPES.get(piece, piece)
            for place, highest in enumerate(shape if piece in _UNITS else ""):
                worth = _UNITS[piece] * 10 ** (len(shape) - 1 - place)
                digits.append((position + place, int(highest), worth))
            position += len(shape)
        return digits

    def read_hour(self, stamp: bytes) -> tuple[int, int] | None:
        """For a stamp whose `digits` are zero: microseconds as logged, and the offset's minutes."""
        pattern = "".join(
            "0" * len(_SHAPES[piece]) if piece in _UNITS else _STRPTIME.get(piece, piece)
            for piece in self._pieces
        )
        try:
            moment = datetime.strptime(stamp.decode("ascii"), pattern)
        except ValueError:
            return None
        logged = _EPOCH if "%s" in self._pieces else moment.replace(tzinfo=None)
        return (logged - _EPOCH) // timedelta(microseconds=1), _minutes(moment)

    @cached_property
    def _pieces(self) -> list[str]:
        return re.findall("%.|.", self.pattern, re.S)


def find_zone(name: str | None, clock: Clock) -> tzinfo | None:
    """The zone for `Europe/Paris`, `UTC` or `+02:00`."""
    if name is None:
        return None
    if not clock.has_offset:
        raise UsageError(
            f"The times of this format have no UTC offset, so they cannot be moved to {name}. "
            "Leave out --tz."
        )
    from pipeline.values.zones import parse_zone

    if (zone := UTC if name.upper() in ("UTC", "Z") else parse_zone(name)) is None:
        raise UsageError(f'"{name}" is not a time zone. Write it like Europe/Paris, UTC or +02:00.')
    return zone


def offset_at(zone: tzinfo, instant: int) -> int:
    """The zone's offset in minutes, `instant` microseconds after 1970 began."""
    # Python's calendar ends where a conversion may still need a day of room.
    seconds = min(max(instant // SECOND, -(2**35)), 2**37)
    return _minutes((_EPOCH.replace(tzinfo=UTC) + timedelta(seconds=seconds)).astimezone(zone))


def _minutes(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(minutes=1)
