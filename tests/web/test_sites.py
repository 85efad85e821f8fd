"""Sites that the page downloads."""

import threading

import pytest

from sites import serve  # noqa: F401
from support import stored_rows, wait_until


@pytest.mark.slow
def test_stopping_an_update_ends_its_crawl_and_leaves_the_table(server, serve):  # noqa: F811
    site = serve({"/": "<h1>Oak"})
    source = server.call("crawl", url=site.url, rate="unlimited")["source"]
    wait_until(lambda: not server.call("site", source=source)["is_running"])
    server.call("start", source=source, out="kept", spec="fields: {a: h1}", workers=1)
    wait_until(lambda: server.call("job", out="kept")["state"] == "complete")

    asked, released = threading.Event(), threading.Event()
    site.routes["/"] = lambda _: asked.set() or (released.wait(60) and "<h1>Ash")
    server.call("resume", out="kept", refresh=True)
    assert asked.wait(60)
    assert "being downloaded" in server.refusal("resume", out="kept", refresh=True)
    server.call("stop", out="kept")
    released.set()
    job = server.call("job", out="kept")
    assert (job["site"]["outcome"], job["site"]["is_running"]) == ("stopped", False)
    assert (job["outcome"], job["can_resume"]) == ("complete", True)
    assert [row["a"] for row in stored_rows(server.root / "kept")] == ["Oak"]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("job.yaml", "https://"),
        ("file:///pages", "https://"),
        ("http://me:secret@127.0.0.1:1/", "logins"),
        ("http://127.0.0.1:1/${PATH}", "logins"),
    ],
)
def test_only_a_plain_address_is_crawled(server, url, cause):
    before = set(server.root.iterdir())
    assert cause in server.refusal("crawl", url=url)
    assert set(server.root.iterdir()) == before
