"""Tables and bars, as terminal text and as notebook HTML. Text from pages stays text in both."""

import html
import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from pipeline.option_names import for_python

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_CONTROLS_IN_LINES = re.compile(f"{_CONTROLS.pattern}(?<!\n)(?<!\r(?=\n))")
_BAR_WIDTH = 20
# Keeps a notebook from reading two prices as a formula.
_NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'


class Share(float):
    """A fraction from 0 to 1, which tables draw as a bar."""

    def percent(self) -> str:
        """Only exactly none and exactly all read as 0% and 100%."""
        return f"{self:.0%}" if self.is_integer() else f"{min(max(self, 0.001), 0.999):.1%}"


class Table(NamedTuple):
    """A header and rows. In a terminal, cells are cut to `width` characters."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    width: int = 300


class Shown:
    """A result that prints in a terminal and shows in a notebook: tables, a summary, alerts."""

    __slots__ = ()

    def tables(self) -> list[Table]:
        """Those without rows are not shown."""
        return []

    def summary(self) -> str:
        """The outcome in one line, where no table gives it."""
        return ""

    def alerts(self) -> list[str]:
        """What needs the user's attention."""
        return []

    def __str__(self) -> str:
        return self.text(map(for_python, self.alerts()))

    def text(self, alerts: Iterable[str]) -> str:
        """The tables and the summary, above `alerts`."""
        blocks = [text_table(*table) for table in self.tables() if table.rows]
        lines = [self.summary(), *(f"! {alert}" for alert in alerts)]
        blocks.append("\n".join(printable(line) for line in lines if line))
        return "\n\n".join(filter(None, blocks))

    def _repr_html_(self) -> str:
        blocks = [html_table(table.header, table.rows) for table in self.tables() if table.rows]
        if summary := self.summary():
            blocks.append(html_table([], [[summary]], width=1000))
        return "".join(blocks) + html_alerts([*map(for_python, self.alerts())])


def printable(value: object, width: int | None = None) -> str:
    """One line that cannot drive a terminal, cut to `width` characters."""
    text = _as_text(value)
    if width is not None and len(text) > width:
        text = text[: width - 3] + "..."
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def without_controls(lines: str) -> str:
    """The lines with JSON's escapes for what could drive a terminal."""
    return _CONTROLS_IN_LINES.sub(lambda found: f"\\u{ord(found[0]):04x}", lines)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {_as_text(each)}' for name, each in value.items())}}}"
    if isinstance(value, Decimal) and int(value.as_tuple().exponent) < -2:
        # A stored price is padded with zeros.
        whole, _, fraction = f"{value:f}".partition(".")
        return f"{whole}.{fraction.rstrip('0'):0<2}"
    return "" if value is None else str(value)


def argument(path: object) -> str:
    """A path as it is typed in a command, in this system's shell."""
    return subprocess.list2cmdline([str(path)]) if os.name == "nt" else shlex.quote(str(path))


def duration(seconds: float) -> str:
    """Seconds as people say them: `4.2 s`, `3 min 20 s`, `2 h 05 min`."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes} min {rest:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"
    )


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], width: int = 60) -> str:
    """Aligned columns in ASCII, which every console can show."""

    def cell(value: object) -> str:
        if isinstance(value, Share):
            return f"{'#' * round(value * _BAR_WIDTH):.<{_BAR_WIDTH}} {value.percent():>5}"
        return printable(value, width)

    lines = [[cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], width: int = 200) -> str:
    """The same table for a notebook."""

    def cell(value: object) -> str:
        if isinstance(value, Share):
            return f'<progress max="1" value="{value:.4f}"></progress> {value.percent()}'
        return html.escape(printable(value, width))

    def line(tag: str, row: Sequence[object]) -> str:
        cells = "".join(f'<{tag} style="text-align:left">{cell(value)}</{tag}>' for value in row)
        return f"<tr>{cells}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table {_NO_MATH}>{line('th', header)}{body}</table>"


def html_alerts(messages: Iterable[str]) -> str:
    """Warnings for a notebook."""
    style = "color:#c0392b;font-weight:bold"
    return "".join(f'<p {_NO_MATH} style="{style}">{html.escape(text)}</p>' for text in messages)
