"""When to project: once there has been enough to parse, and for as long as it pays."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.selectors.query import Query

if TYPE_CHECKING:
    from pipeline.extraction.projection.anchors import Anchor

# Loading the scan takes about as long as parsing this much, so a small run never does.
_BYTES_BEFORE_LOADING = 20 * 2**20
# More than any preview reads.
_BYTES_BEFORE_COMPILING = 80 * 2**20
_SECONDS_BETWEEN_LOOKS = 0.25
# What a page costs besides its bytes, in bytes.
_MIN_PAGE_BYTES = 1000
_SCANS_PER_PARSE = 12
_ANY_TEXT = "surrogatepass"
_TRIAL_PAGES = 50
_PAUSE_PAGES = 1500
_MAX_SHARE_KEPT = 0.8


class Projector:
    """Turns a page into one that gives a spec the same values, and is shorter if it can be."""

    def __init__(self, sources: Sequence[FieldSource], required: Query | None) -> None:
        self._sources, self._required = sources, required
        self._project: Callable[[bytes], bytes] | None = None
        self._next_look = 0.0
        # Most pages have no `<base>`, so looking for one takes the scan to the end of the page.
        self._keeps_base = False
        self._scans_saved = 5 * _SCANS_PER_PARSE
        self._pages = self._bytes_in = self._bytes_out = 0

    @functools.cached_property
    def anchors(self) -> "list[Anchor] | None":
        """None if the spec may read anything."""
        from pipeline.extraction.projection.sight import anchors_of

        return anchors_of(self._sources, self._required)

    @property
    def drops_base(self) -> bool:
        """Whether pages come out without what relative links are resolved against."""
        return self._project is not None and not self._keeps_base

    def note_whole_parse(self) -> None:
        """A link needed that. If links often do, it is kept from now on."""
        self._scans_saved -= _SCANS_PER_PARSE
        if self._scans_saved < 0:
            self._keeps_base, self._project, self._bytes_in = True, None, _BYTES_BEFORE_LOADING

    def __call__(self, markup: bytes | str) -> bytes | str:
        if self._project is None:
            self._wait(len(markup))
            return markup
        self._pages += 1
        self._scans_saved = min(self._scans_saved + 1, 20 * _SCANS_PER_PARSE)
        if self._pages <= 0 or len(markup) < _MIN_PAGE_BYTES:
            return markup
        if type(markup) is bytes:
            short: bytes | str = self._project(markup)
        elif type(markup) is str:
            short = self._project(markup.encode("utf-8", _ANY_TEXT)).decode("utf-8", _ANY_TEXT)
        else:  # XHTML is not parsed by HTML's rules.
            return markup
        self._bytes_in += len(markup)
        self._bytes_out += len(short)
        if self._pages >= _TRIAL_PAGES:
            pays = self._bytes_out < _MAX_SHARE_KEPT * self._bytes_in
            self._pages, self._bytes_in, self._bytes_out = 0 if pays else -_PAUSE_PAGES, 0, 0
        return short

    def _wait(self, size: int) -> None:
        self._bytes_in += size
        if self._bytes_in < _BYTES_BEFORE_LOADING or self.anchors is None:
            return
        if time.monotonic() < self._next_look:
            return
        from pipeline.extraction.projection import program, sight
        from pipeline.native import machine_code

        if function := machine_code.load(program.SCAN, program.PROTOTYPE):
            anchors = sight.anchors_of(self._sources, self._required, self._keeps_base)
            assert anchors is not None  # They are among `self.anchors`.
            self._project, self._bytes_in = program.Program(anchors, function), 0
        elif self._bytes_in > _BYTES_BEFORE_COMPILING:
            machine_code.start_build(program.SCAN)
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
