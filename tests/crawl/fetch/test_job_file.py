import pytest

from pipeline import SpecError
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.links import ParsedPage
from pipeline.page import Page

START = "start: http://127.0.0.1/\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a `start:` key"),
        ("next: a", ":1: start is missing"),
        ("start: me:SECRET@shop.example", ":1: start is not a full URL"),
        ("start: http://me:SECRET/x@shop.example", ":1: start is not a full URL"),
        ("start: http://127.0.0.1/{n}", "unknown placeholder"),
        (START + "folow: a", ':2: folow is not a known key. Did you mean "follow"?'),
        (START + "next: #more", 'write "#more"'),
        (START + "next: [rel=next]", "attribute selector in quotes"),
        (START + "next: 'a['", ":2: next "),
        (START + "next: '?p={page}'", "as `template`"),
        (START + "template: ?p=2", ":2: template must be a URL with {page}"),
        (START + "template: '{page}'\nnext: a", ":3: next has no effect"),
        (START + "pages: 5", ":2: pages needs a URL with {page}"),
        (START + "template: '{page}'\npages: 1.5", "whole number"),
        ("start: [http://a.example/, http://a.example/b]\ntemplate: /{page}", "the same pages"),
        (START + "wait_for: p", "needs `render: true`"),
        (START + "crawl: true\nnext: a", ":3: next has no effect beside `crawl: true`"),
        (START + "max_depth: 2", ":2: max_depth needs `crawl: true`"),
        (START + "headers: {b.example: {Cookie: SECRET}}", "no start URL's host"),
        (START + "rate: -1", ":2: rate must be"),
        (START + "concurrency: 0", ":2: concurrency must be"),
        (START + "max_size: 5GB", ":2: max_size must be"),
        (START + "allow_hosts: a.example/b", "must list hosts"),
        (START + "headers: 'Cookie: SECRET'", "must map names"),
        (START + "headers:\n  Cookie: [SECRET]", ":3: Cookie must be one line"),
        (START + 'headers:\n  Cookie: "SECRET\\nX: y"', ":3: Cookie must be one line"),
        (START + "headers: {Cookie=SECRET}", "has a name that HTTP does not allow"),
        (START + "headers:\n  Key: ${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE, which is not set"),
    ],
)
def test_a_wrong_job_is_refused_with_line_and_remedy(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(SpecError) as refusal:
        FetchJob.of(tmp_path / "job.yaml")
    assert message in str(refusal.value)
    assert "SECRET" not in str(refusal.value)


def test_credentials_follow_an_upgrade_to_https_but_no_downgrade():
    starts = ["http://a.example/", "https://me:pw@b.example/"]
    headers = {host: {"X-Key": "k"} for host in ("a.example", "b.example")}
    job = FetchJob.of({"start": starts, "headers": headers, "allow_hosts": "*.c.example"})
    access = Access(job)
    assert "X-Key" in access.headers_for("https://a.example")
    assert "Authorization" not in access.headers_for("https://a.example")
    assert not {"X-Key", "Authorization"} & set(access.headers_for("http://b.example"))
    hosts = ["b.example", "x.c.example", "xc.example", "a.example:81", "www.a.example"]
    assert [access.allows(f"http://{host}/") for host in hosts] == [True, True, False, False, False]
    assert "pw" not in repr(job)


@pytest.mark.parametrize(
    ("text", "count"), [("1 of 1,204", 1204), ("sur 1\xa0204", 1204), ("1 2 3 100", 100)]
)
def test_page_counts_as_shops_write_them(text, count):
    page = Page(f"<p>{text}".encode(), "", "http://127.0.0.1/", "utf-8")
    assert ParsedPage(page).page_count("p") == count
