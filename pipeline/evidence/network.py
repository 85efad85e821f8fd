"""The neural network that scores a page's blocks and names its kind.

`tools/train_main_text.py` trains it, by running these same steps on PyTorch's arrays.
The weights are learned from WCXB (Murrough Foley, 2026, CC BY 4.0), from Zyte's
article-extraction-benchmark (MIT), and from pages of PostgreSQL's and Python's manuals.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.evidence.blocks import Array
from pipeline.evidence.features import Features, Words

WEIGHTS = Path(__file__).with_name("main_text.npz")
KINDS = ("article", "documentation", "forum", "product", "collection", "listing", "service")
# A layer multiplies whole numbers that are small enough for every sum to be exact. So the order
# in which a machine's matrix library adds them cannot change a row.
STEPS, LARGEST_INPUT, WEIGHT_STEPS = 64, 8, 512
_WIDTH, _GROUP_WIDTH, _TOLD_WIDTH, _ROUNDS, _JUMPS, _NEAR = 32, 24, 16, 2, 3, 6


class Network:
    """Each block learns from its neighbours, the groups around it, its peers and the page."""

    xp: Any = np

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights

    @classmethod
    def of(cls, saved: Mapping[str, Array]) -> "Network":
        return cls({k: v if "keys" in k else v.astype(np.float32) for k, v in saved.items()})

    def __call__(self, page: Features) -> tuple[Array, Array]:
        """The log odds that each block is main text and an article's, and those of the kinds."""
        take, layer, rectified = self.take, self.layer, self.rectified
        styles = self.meanings("tags", page.tags) + self.meanings("names", page.names)
        own, outer = self.bags(styles, page.block_styles), self.bags(styles, page.group_styles)
        words = self.meanings("words", page.words)
        around = layer("around", _WIDTH, outer, self.inherited(outer, page))
        state = rectified(
            layer("start", _WIDTH, page.blocks, words, own) + take(around, page.holders)
        )
        at, weight = self.xp.arange(len(state)), self.xp.sqrt(page.sizes)
        before, after = (at - _NEAR).clip(0), (at + _NEAR + 1).clip(0, len(at))
        starts = self.xp.concatenate([page.starts, before, at])
        ends = self.xp.concatenate([page.ends, at + 1, after])
        weights = self.between(weight, starts, ends)
        for turn in range(_ROUNDS):
            # A first guess says what share of the main text each group has.
            liked = self.liking(layer(f"guess{turn}", 1, state)) * page.sizes
            liked /= take(
                self.between(liked, page.starts[page.tops], page.ends[page.tops]) + 50, page.page_of
            )
            shares = self.between(liked * 2, page.starts, page.ends)
            place = self.between(liked * 2, page.starts[page.tops][page.page_of], at)
            told = layer(f"tell{turn}", _TOLD_WIDTH, state)
            weighted = told * weight
            means = self.between(weighted, starts, ends) / weights
            inside, earlier, later = self.split(means, [len(outer), len(outer) + len(at)])
            inputs = [inside, shares, take(shares, page.parents), page.groups, outer]
            groups = rectified(layer(f"group{turn}", _GROUP_WIDTH, *inputs))
            far = layer(f"far{turn}", _WIDTH, groups, self.inherited(groups, page))
            whole = layer(f"page{turn}", _WIDTH, take(groups, page.tops))
            peers = self.totals(weighted, page.peers) / self.totals(weight, page.peers)
            alike = layer(f"peers{turn}", _WIDTH, peers, self.totals(liked * 2, page.peers))
            beside = [take(told, (at + step).clip(0, len(at) - 1)) for step in (-1, 1)]
            news = layer(f"near{turn}", _WIDTH, state, earlier, later, place, *beside)
            news = news + take(far, page.holders) + take(whole, page.page_of)
            state = state + rectified(news + take(alike, page.peers_of))
        scores = layer("scores", 2, rectified(layer("last", _GROUP_WIDTH, state)))
        liked = self.liking(scores[:, :1]) * weight + 0.01
        span = page.starts[page.tops], page.ends[page.tops]
        text = self.between(state * liked, *span) / self.between(liked, *span)
        about = self.meanings("about", page.about).reshape(len(text), -1)
        return scores, layer("kinds", len(KINDS), text, take(groups, page.tops), about)

    def layer(self, name: str, width: int, *inputs: Array) -> Array:
        whole = np.concatenate(inputs, 1) * STEPS
        np.rint(whole.clip(-STEPS * LARGEST_INPUT, STEPS * LARGEST_INPUT, whole), whole)
        return whole @ self.weights[name] / (STEPS * WEIGHT_STEPS) + self.weights[f"{name} bias"]

    def meanings(self, name: str, words: Words) -> Array:
        """A vector for each text. Words that the training did not meet add nothing."""
        known = self.weights[f"{name} keys"]
        at = np.searchsorted(known[:-1], words.keys)
        return self.bags(self.weights[name], Words(at * (known[at] == words.keys), words.cuts))

    def bags(self, rows: Array, sets: Words) -> Array:
        sizes = self.xp.asarray(self.xp.diff(sets.cuts)[:, None] + 1, dtype=rows.dtype)
        return self.totals(rows, sets) / self.xp.sqrt(sizes)

    def totals(self, rows: Array, sets: Words) -> Array:
        """The sum of each set of rows."""
        return self.between(self.take(rows, sets.keys), sets.cuts[:-1], sets.cuts[1:])

    def between(self, rows: Array, starts: Array, ends: Array) -> Array:
        """The sum of each run of rows. Over a long page, single precision would lose it."""
        running = np.zeros(
            (len(rows) + 1, rows.shape[1]), np.float32 if len(rows) < 20_000 else float
        )
        rows.cumsum(0, running.dtype, running[1:])
        return np.asarray(running.take(ends, 0) - running.take(starts, 0), np.float32)

    def inherited(self, rows: Array, page: Features) -> Array:
        """The largest values among each group and those around it."""
        above = page.parents
        for _ in range(_JUMPS):
            rows, above = self.xp.maximum(rows, self.take(rows, above)), above[above]
        return rows

    def liking(self, odds: Array) -> Array:
        """Nearly the probability, with no `exp`, whose last digit differs between machines."""
        half = odds / 2 + odds * odds * odds / 32
        return half / self.xp.sqrt(1 + half * half) / 2 + 0.5

    def take(self, rows: Array, at: Array) -> Array:
        return rows.take(at, 0)

    def rectified(self, rows: Array) -> Array:
        return np.maximum(rows, 0)

    def split(self, rows: Array, cuts: list[int]) -> list[Array]:
        return np.split(rows, cuts)


@cache
def trained() -> Network:
    with np.load(WEIGHTS) as saved:
        return Network.of(saved)
