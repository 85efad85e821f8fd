# ruff: noqa: F811
import os

import pipeline
from buckets import bucket, s3_endpoint  # noqa: F401
from made_archives import zip_of
from manual import examples, run_examples
from support import product, stored_rows, write_files, write_shop


def test_the_examples_read_a_pack_and_a_bucket(bucket, tmp_path):
    write_files(tmp_path, {"shop.yaml": "fields: {title: h1}"})
    pages = {"shop.example/index.html": "<h1>Shop", "shop.example/item.php?id=7": "<h1>Oak table"}
    write_files(tmp_path, {"site.zip": zip_of(pages)})
    bucket.put({"crawls/a.html": product(1)})
    stand_ins = {
        "/mnt/share/mirror": write_shop(tmp_path / "mirror", 5).as_posix(),
        "https://minio.lan:9000": os.environ["AWS_ENDPOINT_URL"],
        "s3://crawls/shop": f"{bucket.url}/crawls",
        "s3://tables/shop": f"{bucket.url}/tables",
    }
    printed = run_examples("docs/sources.md", tmp_path, stand_ins)
    assert examples("docs/sources.md", "text")[0].text in printed
    assert [row["_path"] for row in stored_rows(tmp_path / "out")][:1] == ["d0/p0.html"]
    pack = pipeline.open_dataset(tmp_path / "site.pack")
    columns = ["_path", "_url", "charset", "body", "_time", "is_xhtml", "url_origin"]
    assert list(pack.to_pandas()) == columns
    assert pack.report.reused == 5
    assert list(pipeline.open_dataset(f"{bucket.url}/tables").to_pandas()["title"]) == ["Item 1"]
