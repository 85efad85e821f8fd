"""One workload, raced between html-pipeline and the scripts in peers.py."""

import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness import PIPELINE, Program, print_race, race

PEERS = {
    "selectolax": "multiprocessing + selectolax",
    "frostwork": "multiprocessing + frostwork",
    "parsel": "multiprocessing + parsel",
    "dask": "textbook Dask bag",
}
# libxml2 and frostwork nest some real pages differently from a browser, and a script reads fewer
# forms of dates, numbers and JSON-LD than we do.
_MIN_AGREEMENT = 0.95


@dataclass(frozen=True)
class Workload:
    """A mirror and its fields. `frostwork` has that library's selectors for elements' texts."""

    source: Path
    fields: Mapping[str, object]
    frostwork: Mapping[str, object] = field(default_factory=dict)
    rows: str | None = None

    def ours(self, name: str = "ours", fields: Mapping[str, str] | None = None) -> Program:
        spec, out = self.source.parent / f"{name}.json", self.source.parent / f"out-{name}"
        spec.write_text(json.dumps({"fields": fields or self.fields} | self._rows()))
        return Program([*PIPELINE, "run", self.source, out, "--spec", spec], out)

    def peer(self, kind: str) -> Program:
        spec, out = self.source.parent / "peer.json", self.source.parent / f"out-{kind}"
        keys = {"fields": self.fields, "frostwork": self.frostwork}
        spec.write_text(json.dumps(keys | self._rows()))
        script = Path(__file__).with_name("peers.py")
        return Program([sys.executable, script, kind, self.source, out, spec], out)

    def contest(
        self, title: str, peers: Sequence[str], rounds: int, more: Mapping[str, Program] = {}
    ) -> None:
        """Check that all give the same rows, then time them."""
        programs = {"html-pipeline": self.ours(), **more}
        programs |= {PEERS[kind]: self.peer(kind) for kind in peers}
        first = race(programs, 1)
        ours, *others = programs
        shares = {name: self.agreement(programs[ours], programs[name]) for name in others}
        print_race(title, race(programs, rounds - 1, [first]))
        for name, share in shares.items():
            if share < 1:
                print(f"{name} agrees on {share:.2%} of the values.")

    def agreement(self, ours: Program, theirs: Program) -> float:
        """The share of values that two finished programs agree on. Too few end the benchmark."""
        mine, other = self._values(ours.output), self._values(theirs.output)
        share = len(mine.items() & other.items()) / len(mine.keys() | other.keys())
        if share < _MIN_AGREEMENT:
            sys.exit(
                f"{theirs.output} agrees with {ours.output} on only {share:.1%} of the values."
            )
        return share

    def _rows(self) -> dict[str, str]:
        return {"rows": self.rows} if self.rows else {}

    def _values(self, out: Path) -> dict[tuple[str, int, str], str]:
        """Of the first pages, which later ones repeat. Peers put no space at a block's edge."""
        table, values, counts = pq.read_table(out), {}, Counter()
        is_early = pc.match_substring_regex(table["_path"], r"p000[01]\d{3}\.html$")
        for row in table.filter(is_early).to_pylist():
            counts[page := Path(row["_path"]).name] += 1
            for name in self.fields:
                value = row[name].timestamp() if type(row[name]) is datetime else row[name]
                values[page, counts[page], name] = "".join(str(value).split())
        return values
