import re
from datetime import UTC, date, datetime
from decimal import Decimal

import yaml

from manual import examples, read
from pipeline import Page
from pipeline.values import TYPES
from support import extract
from typed import is_problem, outcome

MANUAL = read("docs/values.md")


def table(heading):
    """Each quoted text in the first column of the section's table, with the second column."""
    section = MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", section, re.M)
    assert rows
    return [(text, said) for texts, said in rows for text in re.findall("`(.*?)`", texts)]


def converted(markup, kind, **keys):
    return outcome(f"<meta charset=utf-8><p>{markup}", {"css": "p", "type": kind, **keys})


def test_every_type_is_documented():
    assert [kind for kind in TYPES if f"| `{kind}` |" not in MANUAL] == []


def test_the_example_spec():
    html = """<p class=price>1.299,00 €<p class=weight>1,5 kg<p class=added>4. März 2021
    <p class=ends>04.03.21 16:30<a class=more href=/b></a>"""
    (example,) = examples("docs/values.md", "yaml")
    (row,) = extract(Page(html.encode(), "a", "https://a.example/"), yaml.safe_load(example.text))
    assert row == {
        "price": 1299,
        "currency": "EUR",
        "weight": 1.5,
        "added": date(2021, 3, 4),
        "ends": datetime(2021, 3, 4, 15, 30, tzinfo=UTC),
        "link": "https://a.example/b",
    }


def test_the_table_of_prices():
    for text, said in table("Prices"):
        price = converted(text, "price")
        assert is_problem(price) if said.startswith("A problem") else price == Decimal(said), text


def test_the_table_of_dates():
    for text, said in table("Dates"):
        day = converted(text, "date", locale="ru" if "г." in text else "de")
        if said.startswith("A problem"):
            assert is_problem(day), text
        else:
            other_days = {"03/04/2021": date(2021, 4, 3), "13/04/2021": date(2021, 4, 13)}
            assert day == other_days.get(text, date(2021, 3, 4)), text
