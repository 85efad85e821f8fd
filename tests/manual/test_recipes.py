import csv
import json

import pytest
import yaml

import pipeline
from databases import postgres_server, postgres_url, query  # noqa: F401
from manual import examples, run_example
from sites import Answer, serve  # noqa: F401
from support import write_files

pytestmark = pytest.mark.slow


def follow(folder, first, last, replace=None):
    """Run the page's blocks from the one that has `first` to the one that has `last`."""
    blocks = examples("docs/recipes.md", replace=replace)
    start, end = (next(n for n, b in enumerate(blocks) if word in b.text) for word in (first, last))
    local = {"no_proxy": "127.0.0.1"}
    return "".join(run_example(block, folder, local) for block in blocks[start : end + 1])


def oak_page(sku, price, sizes):
    offers = [{"@type": "Offer", "name": s, "price": price, "priceCurrency": "USD"} for s in sizes]
    item = {"@type": "Product", "name": f"Chair {sku}", "sku": sku, "offers": offers}
    return f'<script type="application/ld+json">{json.dumps(item)}</script><h1>Chair {sku}</h1>'


def holz_page(sku, price):
    return (
        f"<html lang=de><title>Tisch {sku}</title><h1>Tisch {sku}</h1><p><span id=nr>{sku}</span>"
        f"<div class=preis>{price} €</div><button>In den Warenkorb</button>"
    )


def with_front_page(routes):
    return routes | {"/": "<h1>Shop</h1>" + "".join(f'<a href="{to}">See</a>' for to in routes)}


def test_prices_are_watched_from_week_to_week(tmp_path, serve, postgres_url):  # noqa: F811
    outside = serve({"*": "<h1>Elsewhere</h1>"})
    chairs = {f"/p/{n}": oak_page(n, 10, "SML") for n in "12345"}
    oak = serve(with_front_page(chairs))
    oak.routes["/"] += f'<a href="http://localhost:{outside.server_port}/">A partner</a>'
    holz = serve(with_front_page({f"/artikel.php?id={n}": holz_page(n, "1.299,50") for n in "12"}))
    replace = {
        "https://oak": "http://oak",
        "https://holz": "http://holz",
        "crawl: true": "crawl: true\nrate: unlimited\nretries: 0",
        "pages --refetch": "pages --refetch || [ $? = 3 ]",
        "oak.example": oak.host,
        "holz.example": holz.host,
        "postgresql://shop@localhost/shop": postgres_url,
    }

    def week():
        return follow(tmp_path, "# prices.yaml", "FROM history", replace)

    assert "7 added, 0 removed, 0 changed" in week()
    assert outside.log == []

    oak.routes |= {"/p/2": oak_page("2", 9, "SL"), "/p/3": Answer("busy", 503), "/p/4": None}
    holz.routes = {"*": Answer("down", 503)}
    assert "0 added, 1 removed, 1 changed" in week()
    changes = pipeline.open_dataset(tmp_path / "prices").changes()
    assert set(zip(changes["change"], changes["sku"], strict=True)) == {
        ("changed", "2"),
        ("removed", "4"),
    }
    offers = "SELECT o.name, o.price FROM offers o JOIN products USING (shop, sku) WHERE sku = '2'"
    assert query(postgres_url, f"{offers} ORDER BY 1") == [("L", 9), ("S", 9), (None, 1299.5)]


def test_two_shops_are_joined(tmp_path):
    for shop, price in (("oak-shop", 10), ("holz-shop", 12)):
        offer = {"price": price, "priceCurrency": "EUR"}
        item = {"@type": "Product", "name": "Chair", "gtin13": "4054278533728", "offers": offer}
        page = f'<script type="application/ld+json">{json.dumps(item)}</script><h1>Chair</h1>'
        write_files(tmp_path / shop, {"chair.html": page})
    follow(tmp_path, "oak-shop", "both.csv")
    with (tmp_path / "both.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert (row["name"], float(row["oak"]), float(row["holz"])) == ("Chair", 10, 12)


def test_forum_posts_are_collected(tmp_path):
    authors = ["ann", "bob", "ann", "eve", "joe"]
    posts = "".join(
        f"<div class=post id=p{n}><a class=username href=/members/{author}>{author}</a>"
        f"<time datetime=2024-05-0{n + 1}>May {n + 1}, 2024</time><div class=message>I oiled my "
        f"bench {n + 2} times last winter, and I think you should too. Has anyone else had the "
        "same trouble with theirs?</div><a href=/reply>Reply</a> <a href=/quote>Quote</a></div>"
        for n, author in enumerate(authors)
    )
    thread = f"<html lang=en><title>Oil | Forum</title><h1>Oil</h1><div class=thread>{posts}</div>"
    write_files(tmp_path / "forums", {"oil.html": thread})
    follow(tmp_path, "--preset items", "posts.jsonl")
    rows = list(map(json.loads, (tmp_path / "posts.jsonl").read_text("utf-8").splitlines()))
    assert [row["author"] for row in rows] == authors
    assert rows[0]["text"].startswith("I oiled my bench 2 times")


def test_every_table_is_taken(tmp_path):
    releases = "<table><tr><th>Date<th>Version<tr><td rowspan=2>2022<td>3.40<tr><td>3.39</table>"
    page = f"<h1>Releases</h1>{releases}<h2>Formats</h2><table><tr><td>%d<td>day</table>"
    manual = write_files(tmp_path / "manual", {"chronology.html": page, "about.html": "<p>None"})
    printed = follow(tmp_path, "# tables.yaml", "pd.DataFrame", {"/usr/share/doc/sqlite3": manual})
    assert printed.split()[-8:] == ["Date", "Version", "0", "2022", "3.40", "1", "2022", "3.39"]
    with (tmp_path / "cells.csv").open(encoding="utf-8-sig") as file:
        wanted = ("heading", "_row", "_lines_row", "name", "value")
        cells = [" ".join(row[key] for key in wanted) for row in csv.DictReader(file)]
    assert cells[3:] == ["Releases 0 1 Version 3.39", "Formats 1 0 1 %d", "Formats 1 0 2 day"]


def article(title, day, sentence):
    date = f'<meta property="article:published_time" content="2024-05-{day}">'
    body = "".join(
        f"<p>{sentence} {sentence} This is <b>part</b> {n} of the story.</p>" for n in range(8)
    )
    return f"<html lang=en><title>{title}</title>{date}<article><h1>{title}</h1>{body}</article>"


def test_articles_become_files_without_their_copies(tmp_path):
    oaks = article("../Oaks", 12, "Oaks grow slowly, and live for centuries.")
    pages = {
        "a.html": oaks,
        "print/a.html": oaks,
        "wire.html": article("../Oaks", 11, "OAKS grow slowly and live for centuries!"),
        "b.html": article("../Oaks", 13, "Birches grow quickly, and fall early."),
    }
    write_files(tmp_path / "news", pages)
    assert "a.html, print/a.html" in follow(tmp_path, "--preset article", "--dedupe text")
    files = [path.read_text("utf-8").split("---\n") for path in (tmp_path / "markdown").iterdir()]
    days = sorted(yaml.safe_load(front)["published"] for _, front, _ in files)
    assert days == ["2024-05-12", "2024-05-13"]
    assert all("**part** 7" in body for _, _, body in files)


def test_a_manual_becomes_a_corpus(tmp_path, serve):  # noqa: F811
    care = "<nav><a href=/b>Next</a></nav><h2 id=care>Care</h2><p>Oil it."
    site = serve({"/": care, "/b": care})
    follow(tmp_path, "# corpus.yaml", "corpus.jsonl", {"https://docs.example": site.url})
    [row] = map(json.loads, (tmp_path / "corpus.jsonl").read_text("utf-8").splitlines())
    assert row["markdown"] == "## Care\n\nOil it." and row["url"].endswith("#care")
