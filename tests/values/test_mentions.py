import random
import re
import subprocess
import sys

import pytest

from pipeline import Spec
from pipeline.values.mentions import Mentions
from support import ROOT, extract, write_files
from typed import outcome

NAMES = ["PayPal", {"Amazon Pay": ["Amazon Payments"]}, "AT&T", "C++", "Maß", "支付宝", "भारत"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("AMAZON\n payments, or <b>Pay</b>Pal™ and PayPal's", ["Amazon Pay", "PayPal"]),
        ("PayPalme, Amazon. Pay, Amazon Payroll, भारती, C", []),
        ("AT&amp;T in C++; MASS", ["AT&T", "C++", "Maß"]),
        ("可以用支付宝和PayPal付款", ["支付宝", "PayPal"]),
        ("Amazon</p><p>Pay with PayPal<script>C++</script>", ["PayPal"]),
    ],
)
def test_names_count_as_whole_words(text, found):
    assert outcome(f"<meta charset=utf-8><p>{text}", {"css": "p", "mentions": NAMES}) == found


def test_match_case():
    field = {"css": "p", "mentions": ["Square", "Stripe"], "match_case": True}
    assert outcome("<p>a square Stripe", field) == ["Stripe"]


def test_many_names_agree_with_one_regex_each():
    chance = random.Random(0)

    def words(count):
        return " ".join("".join(chance.choices("abc", k=3)) for _ in range(count))

    names = {words(chance.randint(1, 3)) for _ in range(500)}
    text = words(200)
    expected = {name for name in names if re.search(rf"\b{name}\b", text)}
    assert 0 < len(expected) < len(names)
    assert set(Mentions([name] for name in names)([text])) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_from_a_file_beside_the_spec(tmp_path, encoding):
    spec, names = tmp_path / "spec.yaml", tmp_path / "names.txt"
    spec.write_text("fields:\n  v: {css: p, mentions: names.txt}")
    names.write_bytes("Acme, Inc. | Acme\r\n\r\n Über \r\n".encode(encoding))
    assert extract("<meta charset=utf-8><p>über acme", spec) == [{"v": ["Über", "Acme, Inc."]}]
    before = Spec.load(spec).fingerprint()
    names.write_text("Acme")
    assert Spec.load(spec).fingerprint() != before


def test_the_example_counts_listings(tmp_path):
    texts = {"a.html": "PayPal, Pay Pal and Stripe", "b.html": "paypal", "c.html": "striped"}
    write_files(tmp_path, {name: f"<p class=description>{text}" for name, text in texts.items()})
    command = [sys.executable, ROOT / "examples" / "payment_partners.py", tmp_path]
    assert subprocess.check_output(command, text=True).split()[-4:] == [
        "PayPal",
        "2",
        "Stripe",
        "1",
    ]
