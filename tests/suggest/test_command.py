"""`pipeline suggest`, and the text that it prints."""

import html
import os
import random
import zipfile
from contextlib import closing
from functools import partial

import pytest
import yaml

from pipeline import Page, Spec, UsageError, suggest_spec
from pipeline.demo import write_demo
from pipeline.suggest.drafting import from_examples
from pipeline.suggest.guarded import Guarded
from pipeline.suggest.trial import try_spec
from pipeline.suggest.yaml_text import spec_text
from support import cli, extract, product, stored_rows, write_files


def test_the_printed_spec_runs_as_it_is(tmp_path, out):
    mirror, _ = write_demo(tmp_path)
    page = mirror / "shop.example/tables/oiled-oak-table.html"
    examples = ["name=Oiled oak table", "weight=10.9", "sku=00001", "category=Tables"]
    result = cli("suggest", mirror, "--page", page, "--example", *examples)
    assert result.returncode == 0
    assert "% filled (" in result.stdout
    assert '"Oiled oak table", "' in result.stdout
    (tmp_path / "new.yaml").write_text(result.stdout, encoding="utf-8")
    assert cli("run", mirror, out, "--spec", tmp_path / "new.yaml", "--workers", 1).returncode == 0
    rows = [row for row in stored_rows(out) if row["sku"]]
    assert len(rows) == 240
    for row in rows:
        markup = (mirror / row["_path"]).read_text(encoding="utf-8")
        assert f"<title>{row['name']} –" in markup
        assert f'"crumb">{html.escape(row["category"])}<' in markup
        assert f"Weight: {row['weight']} kg" in markup if row["weight"] else "Weight" not in markup


def test_a_value_that_is_not_on_the_page_is_named(shop):
    arguments = ["suggest", shop, "--page", "d1/p1.html", "--example"]
    some = cli(*arguments, "title=Item 1", "--example", "other=Itme 1")
    assert some.returncode == 3
    assert '"Itme 1" is not on the page d1/p1.html. The nearest text is "Item 1"' in some.stderr
    assert yaml.safe_load(some.stdout) == {"fields": {"title": "h1"}}
    none = cli(*arguments, "other=Oak")
    assert (none.returncode, none.stdout) == (2, "")
    assert "is not on the page" in none.stderr
    assert "NAME=VALUE" in cli(*arguments, "title").stderr


@pytest.mark.parametrize(
    ("page", "examples", "message"),
    [
        ("nowhere.html", {"title": "Item 1"}, "has no page nowhere.html"),
        ("d1", {"title": "Item 1"}, "has no page d1"),
        ("d1/p1.html", {"title": " "}, "is empty"),
        ("d1/p1.html", {"_path": "Item 1"}, "another column"),
        ("d1/p1.html", {}, "at least one example"),
        ("script.html", {"price": "19.99"}, "pipeline render"),
    ],
)
def test_bad_requests_are_refused(shop, page, examples, message):
    write_files(shop, {"script.html": "<script>price = 19.99</script>"})
    with pytest.raises(UsageError, match=message):
        suggest_spec(shop, page, examples)


def test_a_page_with_wildcards_in_its_name_and_another_encoding(shop):
    page = "<meta charset=windows-1251><h1>Стол</h1>".encode("cp1251")
    write_files(shop, {"d[1]/a b.html": page})
    assert suggest_spec(shop, "./d[1]/a b.html", {"имя": "Стол"}).rows[0]["имя"] == "Стол"


def test_an_archive_is_a_source(tmp_path):
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        for number in range(20):
            archive.writestr(f"d{number % 2}/p{number}.html", product(number))
    suggestion = suggest_spec(tmp_path / "site.zip", "d1/p7.html", {"title": "Item 7"})
    assert {row["title"] for row in suggestion.rows} == {f"Item {n}" for n in range(20)}


def test_a_page_that_hangs_the_parser_is_left_out_of_the_sample():
    good, deep = Page(b"<h1>A</h1>", "a.html"), Page(b"<div>" * 1_000_000, "deep.html")
    work = partial(try_spec, Spec({"title": "h1"}))
    with closing(Guarded(page_seconds=1)) as guarded:
        assert guarded.call(work, [good, deep]).rows == [{"title": "A", "_path": "a.html"}]
        with pytest.raises(UsageError, match=r"deep\.html cannot be read"):
            guarded.call(work, [deep, good])


def test_the_spec_loads_and_gives_the_example_whatever_the_text_holds(tmp_path):
    chance = random.Random(0)
    pieces = [
        *"\"'#:{}[],\\|&*!%@`<>()$^.?-é漢😀\x07\x7f\x85\u2028\ufeff\ufffd\n\xa0",
        " ",
        "||",
        "no",
    ]

    def noise():
        return "".join(chance.choices(pieces, k=chance.randrange(5)))

    for _ in range(150):
        label, name = html.escape(f"{noise()}Size{noise()}"), f"f{noise()}"
        row = chance.choice(
            ["<dt>{0}</dt><dd>{1}</dd>", "<p>{0} {1}</p>", '<p class="{0}" name="{0}">{1}</p>']
        )
        values = [f"v{noise()}w{number}x" for number in range(3)]
        start = f"<meta charset=utf-8>{row.format('Other', 'text')}"
        pages = [
            Page((start + row.format(label, html.escape(value))).encode(), f"{noise()}{number}")
            for number, value in enumerate(values)
        ]
        example = " ".join(values[0].split())
        draft = from_examples(
            {name: [example], "gone": ["zz\n#"]}, False, False, pages, lambda _: None
        )
        text = spec_text(draft)
        (tmp_path / "spec.yaml").write_text(text, encoding="utf-8")
        assert extract(pages[0], Spec.load(tmp_path / "spec.yaml")) == [{name: example}], text
        assert list(yaml.safe_load(text)["fields"]) == [name]


@pytest.mark.parametrize("address", ["https://shop.example/d1/p1.html#top", "http://d1/p1.html"])
def test_the_page_may_be_named_by_its_address(shop, address):
    assert suggest_spec(shop, address, {"title": "Item 1"}).rows[0]["_path"] == "d1/p1.html"


def test_a_redirected_spec_is_utf_8_whatever_the_locale(shop):
    write_files(shop, {"ru.html": "<meta charset=utf-8><p>Вес\xa0стола: 4</p><p>Рост: 5</p>"})
    arguments = ["suggest", shop, "--page", "ru.html", "-e", "вес=4"]
    text = cli(*arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout
    assert extract("<meta charset=utf-8><p>Вес\xa0стола: 7", yaml.safe_load(text)) == [{"вес": "7"}]


def test_the_fill_rate_in_the_folder_of_the_example_is_given_apart(tmp_path):
    write_files(tmp_path, {f"parts/{n}.html": f"<p class=sku>A{n}" for n in range(4)})
    write_files(tmp_path, {f"news/{n}.html": "<h1>News</h1>" for n in range(4)})
    text = suggest_spec(tmp_path, "parts/0.html", {"sku": "A0"}).text
    assert "50.0% filled (4 of 8 pages)" in text
    assert "100% filled within parts/." in text


def test_the_source_may_come_after_the_examples(shop):
    assert "title: h1" in cli("suggest", "--page", "d1/p1.html", "-e", "title=Item 1", shop).stdout
    result = cli("suggest", "--page", "d1/p1.html", "-e", "title=Item 1")
    assert (result.returncode, "Name the saved site" in result.stderr) == (2, True)


def test_a_field_that_finds_next_to_nothing_is_warned_of(tmp_path):
    write_files(
        tmp_path, {f"{n}.html": f"<h1>A{n}</h1>" + "<i>Rare</i>" * (n == 0) for n in range(9)}
    )
    result = cli("suggest", tmp_path, "--page", "0.html", "-e", "title=A0", "note=Rare")
    assert result.stderr.startswith("warning: note: It finds little")
    assert result.stdout.count("It finds little") == 1


def test_a_piece_of_a_number_is_not_said_to_be_absent(tmp_path):
    write_files(tmp_path, {"a.html": "<h1>6.3. Caches</h1>"})
    with pytest.raises(UsageError, match=r'piece of a word or number, as in "6\.3\. Caches"'):
        suggest_spec(tmp_path, "a.html", {"chapter": "6"})
