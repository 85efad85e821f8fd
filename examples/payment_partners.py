"""Count the payment partners that businesses for sale mention most.

    python examples/payment_partners.py [LISTINGS]

LISTINGS is a saved site that payment_partners.yaml fits. Without it, made-up listings are read.
"""

import random
import sys
import tempfile
from pathlib import Path

import pipeline

SENTENCES = [
    "Customers pay by PayPal.",
    "Most orders come through Pay Pal or Stripe.",
    "Income is from Google AdSense.",
    "Amazon Payments and Klarna are set up.",
    "The shop sells paypalace tokens and striped socks.",
]


def write_listings(folder: Path) -> Path:
    chance = random.Random(1)
    folder.mkdir()
    for number in range(200):
        text = " ".join(chance.sample(SENTENCES, 2))
        page = f'<h1>Web shop {number}</h1><div class="description">{text}</div>'
        (folder / f"{number}.html").write_text(page, encoding="utf-8")
    return folder


with tempfile.TemporaryDirectory() as scratch:
    listings = sys.argv[1] if len(sys.argv) > 1 else write_listings(Path(scratch, "listings"))
    table = pipeline.extract(listings, Path(__file__).with_suffix(".yaml"))
    counts = table["partners"].explode().value_counts().compute()
    print(counts.sort_values(ascending=False).to_string())
