"""When to project: once there has been enough to parse."""

import functools
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers.engine import Markup
from pipeline.extraction.selectors.query import Query

if TYPE_CHECKING:
    from pipeline.extraction.projection.anchors import Anchor
    from pipeline.extraction.projection.program import Program

# Loading the scan takes about as long as parsing this much, so a small run never does.
_BYTES_BEFORE_LOADING = 20 * 2**20
_BYTES_OF_A_LONG_RUN = 10 * _BYTES_BEFORE_LOADING
# More than any preview reads.
_BYTES_BEFORE_COMPILING = 80 * 2**20
# Projecting this much saves more time than the compiler takes.
_BYTES_THAT_REPAY_COMPILING = 6 * 2**30
_SECONDS_BETWEEN_LOOKS = 0.25
_SCANS_PER_PARSE = 12
_MAX_SCANS_SAVED = 20 * _SCANS_PER_PARSE
_ANY_TEXT = "surrogatepass"


class Projector:
    """Turns a page into one that gives a spec the same values, and is shorter if it can be."""

    def __init__(self, sources: Sequence[FieldSource], required: Query | None) -> None:
        self._sources, self._required = sources, required
        self.program: Program | None = None
        self.bytes_ahead = 0
        """The work that is known to wait, for all workers together."""
        self._next_look = 0.0
        # Most pages have no `<base>`, so looking for one takes the scan to the end of the page.
        self._keeps_base = False
        self._scans_saved = 5 * _SCANS_PER_PARSE
        self._bytes_in = 0

    @functools.cached_property
    def anchors(self) -> "list[Anchor] | None":
        """None if the spec may read anything."""
        from pipeline.extraction.projection.sight import anchors_of

        return anchors_of(self._sources, self._required)

    @property
    def attributes(self) -> set[str] | None:
        """None if the spec may read any attribute."""
        from pipeline.extraction.projection.sight import attributes_of

        return attributes_of(self._sources, self._required)

    @property
    def drops_base(self) -> bool:
        """Whether pages come out without what relative links are resolved against."""
        return self.program is not None and not self._keeps_base

    def note_whole_parse(self) -> None:
        """A link needed that. If links often do, it is kept from now on."""
        self._scans_saved -= _SCANS_PER_PARSE
        if self._scans_saved < 0:
            self._keeps_base, self.program = True, None

    def __call__(self, markup: Markup) -> tuple[Markup, bool]:
        """The page to parse, and whether the scan has followed all of its markup."""
        if (program := self.program) is None:
            self._wait(len(markup))
            return markup, False
        if self._scans_saved < _MAX_SCANS_SAVED:
            self._scans_saved += 1
        if type(markup) is bytes:
            return program(markup), program.followed_all
        if type(markup) is not str:  # XHTML is not parsed by HTML's rules.
            return markup, False
        short = program(markup.encode("utf-8", _ANY_TEXT)).decode("utf-8", _ANY_TEXT)
        return short, program.followed_all

    def _wait(self, size: int) -> None:
        self._bytes_in += size
        is_long = self._bytes_in >= _BYTES_BEFORE_LOADING or self.bytes_ahead > _BYTES_OF_A_LONG_RUN
        if not is_long or self.anchors is None:
            return
        if time.monotonic() < self._next_look:
            return
        from pipeline.extraction.projection import program, sight
        from pipeline.native import machine_code

        if function := machine_code.load(program.SCAN, program.PROTOTYPE):
            anchors = sight.anchors_of(self._sources, self._required, self._keeps_base)
            assert anchors is not None  # They are among `self.anchors`.
            self.program = program.Program(anchors, self.attributes, function)
        elif self._bytes_in > _BYTES_BEFORE_COMPILING:
            machine_code.start_build(program.SCAN, self.bytes_ahead > _BYTES_THAT_REPAY_COMPILING)
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
