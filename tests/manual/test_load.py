from pymongo import MongoClient

import pipeline
from databases import mongodb_server, mongodb_url, postgres_server, postgres_url, query  # noqa: F401
from manual import run_examples
from support import SHOP_SPEC, write_files, write_shop


def test_the_examples_load_both_databases(tmp_path, postgres_url, mongodb_url):  # noqa: F811
    pipeline.run(write_shop(tmp_path / "shop", 5), tmp_path / "out", SHOP_SPEC, workers=1)
    with MongoClient(mongodb_url) as client:
        urls = {
            "postgresql://shop@localhost/shop": postgres_url,
            "mongodb://localhost/shop": mongodb_url,
        }
        printed = run_examples("docs/load.md", tmp_path, urls)
        assert len(list(client.get_default_database()["products"].find())) == 5
    assert printed.count("5 inserted") == 2
    assert printed.endswith("0 0 5 []\n")
    assert query(postgres_url, "SELECT count(*) FROM products") == [(5,)]

    page = write_files(tmp_path / "one", {"a.html": "<p class=price>$1,299.50"})
    pipeline.run(page, tmp_path / "prices", pipeline.Spec.load(tmp_path / "prices.yaml"), workers=1)
    pipeline.load_table(tmp_path / "prices", postgres_url, table="prices")
    assert query(postgres_url, "SELECT price, price_text FROM prices") == [(1299.5, "$1,299.50")]
