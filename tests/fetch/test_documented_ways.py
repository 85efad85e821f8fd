import re
import shlex
import shutil
import subprocess
import sys
from decimal import Decimal

import pytest

import pipeline
from databases import free_port, postgres_server, postgres_url, query  # noqa: F401
from pipeline import Node
from pipeline.fetch.crawling.job import FetchJob
from sites import Answer, needs_chromium, saved_pages, shop_routes
from support import ROOT, posix_only

MANUAL = (ROOT / "docs/fetch.md").read_text("utf-8")


def test_the_example_goes_from_a_shop_to_a_database(postgres_url, tmp_path):  # noqa: F811
    script = ROOT / "examples/shop_to_database/main.py"
    command = [sys.executable, script, postgres_url, tmp_path, "--port", str(free_port())]
    for _ in range(2):
        subprocess.run(command, check=True, timeout=300)
        rows = query(postgres_url, "select sku, price, price_text from products order by sku")
        assert (len(rows), rows[-1]) == (24, ("table-012", Decimal("1199.99"), "$1,199.99"))


def test_the_manual_has_every_key_and_only_valid_jobs(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "token")
    assert [key for key in FetchJob.__dataclass_fields__ if f"`{key}`" not in MANUAL] == []
    for job in re.findall(r"```yaml\n(.*?)```", MANUAL, re.S):
        (tmp_path / "job.yaml").write_text(job)
        assert FetchJob.of(tmp_path / "job.yaml").start


@posix_only
@needs_chromium
@pytest.mark.skipif(not shutil.which("wget"), reason="wget is not on PATH")
def test_the_wget_line_makes_a_mirror_and_a_warc_that_can_be_read_and_rendered(serve, tmp_path):
    routes = shop_routes(1, 1) | {
        "/": '<a href="/list?page=1">a</a><a href=/private>c</a>'
        '<h1 id=h></h1><script src="/app.js?v=1"></script><img src=/photo.jpg>',
        "/app.js?v=1": Answer("h.append('Home')", headers={"Content-Type": "text/javascript"}),
        "/robots.txt": Answer(
            "User-agent: *\nDisallow: /private", 200, {"Content-Type": "text/plain"}
        ),
    }
    site = serve(routes)
    line = re.search(r"```sh\n(wget .*?)```", MANUAL, re.S)[1].replace("\\\n", "")
    command = shlex.split(line.replace("https://shop.example", site.url))
    quick = ["--wait=0", "--no-proxy", "--no-config", "--no-hsts", "--warc-file=site"]
    subprocess.run([*command, *quick], cwd=tmp_path, check=True, timeout=120)
    assert not {"/private", "/photo.jpg"} & set(site.hits)
    for source, product in (("mirror", "/p/0.html"), ("site.warc.gz", "/p/0")):
        pipeline.render_pages(tmp_path / source, dest := tmp_path / f"{source}-dom", progress=False)
        found = {
            page.url.removeprefix(site.url): Node(page).get("h1") for page in saved_pages(dest)
        }
        assert found == {"/": "Home", "/list?page=1": "Shop", product: "Item 0"}
