"""The article preset against labelled pages, and its speed beside trafilatura's.

The labels are those of scrapinghub/article-extraction-benchmark (MIT), and so is the measure.
The network is trained on these pages, so this score only shows that the command works whole.
"""

import re
from collections import Counter
from statistics import harmonic_mean, mean

from labelled import measure

TRAFILATURA = """
import trafilatura

def read(path):
    return trafilatura.extract(path.read_bytes(), with_metadata=True)
"""


def runs_of_four(text: str) -> Counter:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[n : n + 4]) for n in range(max(len(words) - 3, bool(words))))


def print_accuracy(truth: dict, rows: dict, shops: int) -> None:
    precisions, recalls = [], []
    for page, labels in truth.items():
        ours = runs_of_four(rows.get(page, {}).get("text") or "")
        shared = (ours & (right := runs_of_four(labels["articleBody"]))).total()
        precisions += [shared / ours.total()] if ours else []
        recalls.append(shared / right.total())
    scores = mean(precisions), mean(recalls)
    print("F1 {:.3f}, precision {:.3f}, recall {:.3f}".format(harmonic_mean(scores), *scores))
    print(f"Articles skipped: {len(truth.keys() - rows.keys())} of {len(truth)}.")
    print(f"Shop pages taken for articles: {len(rows.keys() - truth.keys())} of {shops}.")


if __name__ == "__main__":
    measure(
        "article",
        print_accuracy,
        description=__doc__,
        peer="trafilatura",
        peer_code=TRAFILATURA,
        pages=1800,
        noun="articles",
    )
