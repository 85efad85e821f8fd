"""One workload, raced between html-pipeline and the scripts in peers.py."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.parquet as pq

from harness import PIPELINE, Program, print_race, race

PEERS = {
    "selectolax": "multiprocessing + selectolax",
    "frostwork": "multiprocessing + frostwork",
    "parsel": "multiprocessing + parsel",
    "dask": "textbook Dask bag",
}
# libxml2 and frostwork nest some real pages differently from a browser.
_MIN_AGREEMENT = 0.98


@dataclass(frozen=True)
class Workload:
    """A mirror and its fields, each as CSS and, where it reads text, as XPath."""

    source: Path
    css: Mapping[str, str]
    xpath: Mapping[str, str] = field(default_factory=dict)
    rows: str | None = None

    def ours(self, name: str = "ours", fields: Mapping[str, str] | None = None) -> Program:
        spec, out = self.source.parent / f"{name}.json", self.source.parent / f"out-{name}"
        spec.write_text(json.dumps({"fields": fields or self.css} | self._rows()))
        return Program([*PIPELINE, "run", self.source, out, "--spec", spec], out)

    def peer(self, kind: str) -> Program:
        spec, out = self.source.parent / "peer.json", self.source.parent / f"out-{kind}"
        spec.write_text(json.dumps({"fields": self.css, "xpath": self.xpath} | self._rows()))
        script = Path(__file__).with_name("peers.py")
        return Program([sys.executable, script, kind, self.source, out, spec], out)

    def contest(
        self, title: str, peers: Sequence[str], rounds: int, more: Mapping[str, Program] = {}
    ) -> None:
        """Check that all give the same rows, then time them."""
        programs = {"html-pipeline": self.ours(), **more}
        programs |= {PEERS[kind]: self.peer(kind) for kind in peers}
        first = race(programs, 1)
        ours, *others = (self._values(program.output) for program in programs.values())
        notes = []
        for name, theirs in zip(list(programs)[1:], others, strict=True):
            share = sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours)
            if share < _MIN_AGREEMENT:
                sys.exit(f"{title}: {name} agrees on only {share:.1%} of the values.")
            if share < 1:
                notes.append(f"{name} agrees on {share:.2%} of the values.")
        print_race(title, race(programs, rounds - 1, [first]))
        print(*notes, sep="\n")

    def _rows(self) -> dict[str, str]:
        return {"rows": self.rows} if self.rows else {}

    def _values(self, out: Path) -> list[str]:
        """Without white space: the peers put none at a block's edge."""
        rows = sorted(pq.read_table(out).to_pylist(), key=lambda row: row["_path"])
        return ["".join((row[name] or "").split()) for row in rows for name in self.css]
