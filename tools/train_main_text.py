"""Trains the network that finds a page's main text and kind, and writes its weights.

    pip install ".[train]"
    python tools/train_main_text.py DATA               writes pipeline/evidence/main_text.npz
    python tools/train_main_text.py DATA --fold 0 1    scores hosts that it did not train on

DATA holds `main-text/`, the development set of WCXB (Murrough Foley, 2026, CC BY 4.0), and
`pages/article/` with `article-truth.json`, from scrapinghub/article-extraction-benchmark (MIT).
It also reads some pages of Debian's `postgresql-doc-15` and `python3.11-doc`.
"""

import argparse
import zlib
from collections import Counter, defaultdict
from itertools import compress
from pathlib import Path
from statistics import harmonic_mean

import numpy as np
import torch
from main_text_examples import Example, examples, parsed, runs_of_four, word_f1
from scipy import sparse
from torch.nn import functional

from pipeline.evidence.features import Features, Words
from pipeline.evidence.main_text import MainText
from pipeline.evidence.network import KINDS, LARGEST_INPUT, STEPS, WEIGHT_STEPS, WEIGHTS, Network

FOLDS, EPOCHS, PAGES_A_STEP, RATE, DECAY = 4, 11, 8, 1e-2, 0.2
WIDTHS = {"tags": 16, "names": 16, "words": 8, "about": 16}
LEAST_HOSTS = {"tags": 3, "names": 10, "words": 25, "about": 3}
# The shares of pages that are shown in each form, and as if in an unknown language.
FORMS, FOREIGN = {"whole": 0.67, "bare": 0.15, "plain": 0.18}, 0.15
FORGOTTEN = {"tags": 0.1, "names": 0.35, "words": 0.4, "about": 0.2}
DROPOUT, NEWS_REPEATS, EASY_SHOWN = 0.15, 2, 0.6
F1_PART, KIND_PART = 8, 1


class Learner(Network):
    """The network on PyTorch's arrays. A layer's weights are made when it is first used."""

    xp = torch

    def __init__(self, keys: dict[str, np.ndarray], seed: int) -> None:
        torch.manual_seed(seed)
        self.random, self.keys = np.random.default_rng(seed), keys
        self.weights = {
            name: (torch.randn(len(known), WIDTHS[name]) * 0.05).requires_grad_()
            for name, known in keys.items()
        }
        self.guesses: list[torch.Tensor] = []

    def layer(self, name, width, *inputs):
        joined = functional.hardtanh(torch.cat(inputs, 1), -LARGEST_INPUT, LARGEST_INPUT)
        if name not in self.weights:
            made = torch.nn.Linear(joined.shape[1], width)
            self.weights |= {name: made.weight, f"{name} bias": made.bias}
        weight = self.weights[name]
        if name.startswith(("start", "around", "group", "page", "kinds")):
            # One mask for all blocks, since they would give away what each other lack.
            weight = weight * functional.dropout(torch.ones(joined.shape[1]), DROPOUT)
        result = functional.linear(joined, weight, self.weights[f"{name} bias"])
        if name.startswith("guess"):
            self.guesses.append(result)
        return result

    def meanings(self, name, words):
        """`forgetting` has put each word's place in the vocabulary for its key."""
        return self.bags(
            self.weights[name] * (torch.arange(len(self.keys[name])) > 0)[:, None], words
        )

    def totals(self, rows, sets):
        return Totals.apply(rows, *sets)

    def between(self, rows, starts, ends):
        running = functional.pad(rows, (0, 0, 1, 0)).cumsum(0)
        return self.take(running, ends) - self.take(running, starts)

    def liking(self, odds):
        return super().liking(odds.detach())

    def take(self, rows, at):
        return Take.apply(rows, at)

    def rectified(self, rows):
        return rows.relu()

    def split(self, rows, cuts):
        return rows.split(np.diff([0, *cuts, len(rows)]).tolist())

    def forgetting(self, page: Features) -> Features:
        """The page with some of its words unknown, so that no single one is relied on."""
        is_foreign = self.random.random() < FOREIGN
        for name, known in self.keys.items():
            keys, cuts = getattr(page, name)
            at = np.searchsorted(known[:-1], keys)
            kept = self.random.random(len(known)) > (
                0.95 if is_foreign and name == "words" else FORGOTTEN[name]
            )
            page = page._replace(**{name: Words(at * (kept[at] & (known[at] == keys)), cuts)})
        return page

    def loss(self, batch: list[Example]) -> torch.Tensor:
        self.guesses = []
        forms = self.random.choice(list(FORMS), len(batch), p=list(FORMS.values()))
        views = list(map(getattr, batch, forms))
        scores, kinds = self(page := joined([self.forgetting(view.features) for view in views]))
        labels, counts = (
            torch.from_numpy(np.concatenate([getattr(e, name) for e in views]))[:, None]
            for name in ("labels", "counts")
        )

        def by_page(rows: torch.Tensor) -> torch.Tensor:
            return self.between(rows, page.starts[page.tops], page.ends[page.tops])

        # A block matters as much as it can change the page's F1.
        wanted = by_page(labels * counts)
        weight = ((counts + 2) / (wanted[page.page_of] + 50)).clamp(max=0.15)
        weight /= (by_page(weight) / 3).clamp(min=1).sqrt()[page.page_of]
        # A manual's labels are exact, so its short blocks, such as menus, can count for more.
        is_exact = torch.tensor([example.source == "manuals" for example in batch])
        is_short = (counts < 12) & is_exact[page.page_of, None]
        weight += is_short * (12 / by_page(is_short * 1.0).clamp(min=30))[page.page_of]
        odds = torch.cat([scores, *self.guesses], 1)
        surprise = functional.binary_cross_entropy_with_logits(
            odds, labels.expand_as(odds), weight, reduction="none"
        )
        chosen = odds.sigmoid() * counts
        f1 = (2 * by_page(chosen * labels) + 1) / (by_page(chosen) + wanted + 1)
        parts = torch.tensor([parts_of(example, len(self.guesses)) for example in batch])
        right = torch.tensor([KINDS.index(example.kind) for example in batch])
        wrong_kind = functional.cross_entropy(kinds, right, label_smoothing=0.05, reduction="sum")
        return ((by_page(surprise) + F1_PART * (1 - f1)) * parts).sum() + KIND_PART * wrong_kind

    def saved(self) -> dict[str, np.ndarray]:
        saved = {f"{name} keys": known for name, known in self.keys.items()}
        for name, tensor in self.weights.items():
            values = tensor.detach().numpy()
            if name in self.keys:
                saved[name] = values.astype(np.float16)
                saved[name][0] = 0  # It stands for every unknown word.
            elif name.endswith("bias"):
                saved[name] = values.copy()
            else:
                saved[name] = np.rint(values.T * WEIGHT_STEPS).astype(np.int16, order="C")
                assert abs(saved[name]).sum(0).max() * STEPS * LARGEST_INPUT < 2**24, name
        return saved


def parts_of(example: Example, guesses: int) -> list[float]:
    """How much a page teaches the score for main text, that for articles, and the first guesses."""
    if example.source == "news":
        return [0.2, 2, *[0.1] * guesses]
    return [1, 0.06 * (example.kind in ("article", "documentation")), *[0.1] * guesses]


class Take(torch.autograd.Function):
    """`rows[at]`. PyTorch's own is several times slower to differentiate."""

    @staticmethod
    def forward(saved, rows, at):
        saved.at, saved.shape = at, rows.shape
        return rows.index_select(0, at)

    @staticmethod
    def backward(saved, slope):
        count = len(saved.at)
        spread = sparse.csc_array(
            (np.ones(count, np.float32), saved.at.numpy(), np.arange(count + 1)),
            (saved.shape[0], count),
        )
        return torch.from_numpy(spread @ slope.numpy()), None


class Totals(torch.autograd.Function):
    """The sum of each set of rows."""

    @staticmethod
    def forward(saved, rows, keys, cuts):
        saved.sets = sparse.csr_array(
            (np.ones(len(keys), np.float32), keys.numpy(), cuts.numpy()), (len(cuts) - 1, len(rows))
        )
        return torch.from_numpy(saved.sets @ rows.detach().numpy())

    @staticmethod
    def backward(saved, slope):
        return torch.from_numpy(saved.sets.T @ slope.numpy()), None, None


def joined(pages: list[Features]) -> Features:
    """Several pages as one, on PyTorch's arrays."""
    blocks, groups = [len(p.blocks) for p in pages], [len(p.groups) for p in pages]
    styles, peers = [len(p.names.cuts) - 1 for p in pages], [len(p.peers.cuts) - 1 for p in pages]
    counts_of = {
        "block_styles": styles, "group_styles": styles, "starts": blocks, "ends": blocks,
        "peers": blocks, "parents": groups, "holders": groups, "tops": groups, "peers_of": peers,
        "page_of": [1] * len(pages),
    }  # fmt: skip

    def join(arrays, counts):
        if counts:
            arrays = map(np.add, arrays, np.cumsum([0, *counts]))
        return torch.from_numpy(np.concatenate(list(arrays)))

    fields = []
    for name, parts in zip(Features._fields, zip(*pages, strict=True), strict=True):
        if isinstance(parts[0], Words):
            cuts = [parts[0].cuts, *(part.cuts[1:] for part in parts[1:])]
            keys = [part.keys for part in parts]
            fields.append(Words(join(keys, counts_of.get(name)), join(cuts, list(map(len, keys)))))
        else:
            fields.append(join(parts, counts_of.get(name)))
    return Features(*fields)


def vocabulary(pages: list[Example], name: str) -> np.ndarray:
    """The words that several hosts use. A word of one site would teach only that site."""
    by_host = defaultdict(set)
    for page in pages:
        by_host[page.host].update(getattr(page.whole.features, name).keys.tolist())
    hosts = Counter(key for keys in by_host.values() for key in keys)
    return np.array([0, *sorted(k for k, n in hosts.items() if n >= LEAST_HOSTS[name])], np.uint64)


def train(pages: list[Example], seed: int = 0) -> dict[str, np.ndarray]:
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False
    torch.set_flush_denormal(True)
    learner = Learner({name: vocabulary(pages, name) for name in WIDTHS}, seed)
    pages = [page for page in pages if page.whole.labels.any()]
    pages += [page for page in pages if page.source == "news"] * (NEWS_REPEATS - 1)
    learner.loss(pages[:1])
    weights = list(learner.weights.values())
    optimiser = torch.optim.AdamW(weights, RATE, (0.9, 0.98), weight_decay=DECAY, fused=True)
    order = np.concatenate([learner.random.permutation(len(pages)) for _ in range(EPOCHS)])
    is_easy = np.array([(page.source, page.kind) == ("pages", "article") for page in pages])
    order = order[~is_easy[order] | (learner.random.random(len(order)) < EASY_SHOWN)]
    steps = np.array_split(order, len(order) // PAGES_A_STEP)
    for number, step in enumerate(steps):
        done = number / len(steps)
        optimiser.param_groups[0]["lr"] = RATE * min(done * 20 + 0.02, 1 - done)
        optimiser.zero_grad()
        learner.loss([pages[at] for at in step]).backward()
        torch.nn.utils.clip_grad_norm_(weights, PAGES_A_STEP / 2)
        optimiser.step()
    return learner.saved()


def fold_of(page: Example) -> int:
    return -1 if page.source == "manuals" else zlib.crc32(page.host.encode()) % FOLDS


def print_scores(pages: list[Example], folds: list[int]) -> None:
    """Each page is scored as the presets would, by a network that has not seen its host."""
    scores, news = defaultdict(list), []
    for fold in folds:
        network = Network.of(train([page for page in pages if fold_of(page) != fold]))
        for page in (page for page in pages if fold_of(page) == fold):
            main = MainText(parsed(page.path), network)
            chosen = main.article if page.source == "news" else main.content
            text = "\n".join(compress(main.blocks.texts, chosen))
            if page.source == "news":
                ours, right = runs_of_four(text), runs_of_four(page.truth)
                news.append(
                    [(ours & right).total() / max(each.total(), 1) for each in (ours, right)]
                )
                continue
            for name in ("all kinds", page.kind):
                scores[name].append((word_f1(text, page.truth), main.kind == page.kind))
    for name, each in sorted(scores.items()):
        print(
            "{:14} {:5} pages, F1 {:.3f}, right kind {:.0%}".format(
                name, len(each), *np.mean(each, 0)
            )
        )
    print(f"news           {len(news):5} pages, F1 {harmonic_mean(np.mean(news, 0).tolist()):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--manuals", type=Path, default="/usr/share/doc", help="Debian's manuals")
    parser.add_argument("--fold", type=int, nargs="+", choices=range(FOLDS))
    options = parser.parse_args()
    labelled = list(examples(options.data, options.manuals))
    if options.fold:
        print_scores(labelled, options.fold)
    else:
        np.savez_compressed(WEIGHTS, **train(labelled))
