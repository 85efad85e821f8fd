import gzip
import os
import shutil
import socket
import tarfile
from pathlib import Path

import psutil
import pyarrow as pa
import pytest

import pipeline
from made_archives import response
from pipeline import Node, UsageError
from pipeline.crawl.capture import store
from pipeline.sources.archives import archive
from sites import Answer, job_for, listing, needs_chromium, redirect, saved_pages
from support import cli_json, is_gone, posix_only, start, stored_rows, wait_until, write_files

pytestmark = needs_chromium
PRICE = "<p id=price class=price></p>"
SCRIPT = Answer(
    "fetch('/api/price.json').then(r => r.json()).then(d => price.textContent = d.price)",
    headers={"Content-Type": "text/javascript"},
)
NEW = '{"price": "$6"}'
SHOP = {
    "shop.example/p/lamp.html": f'{PRICE}<script src="/js/app.js?v=3"></script>',
    "shop.example/js/app.js?v=3": SCRIPT.body,
    "shop.example/api/price.json": '{"price": "$5.00"}',
}


def written(script):
    return f"{PRICE}<script>{script}</script>"


def prices(dest):
    return {
        page.path: Node(page).get("//*[@class='price'] | //input/@value")
        for page in saved_pages(dest)
    }


@pytest.fixture
def render(tmp_path, dest):
    def run(files, **options):
        mirror = write_files(tmp_path / "mirror", files)
        return pipeline.render_pages(mirror, dest, progress=False, **options)

    return run


@posix_only
def test_a_price_written_by_a_script_is_extracted_after_render(tmp_path, dest):
    mirror = write_files(tmp_path / "mirror", SHOP)
    assert cli_json("render", mirror, dest)["pages"] == 1
    for source, out in ((mirror, "before"), (dest, "after")):
        cli_json("run", source, tmp_path / out, "-f", "price=.price")
    (before,), (after,) = stored_rows(tmp_path / "before"), stored_rows(tmp_path / "after")
    assert (before["price"], before["_url"]) == (None, "https://shop.example/p/lamp.html")
    assert after == before | {"price": "$5.00"}


def test_the_ways_in_which_pages_write(render, dest):
    cyrillic = "<meta charset=windows-1251>" + written("price.textContent = '5 руб'")
    files = {
        "late.html": written("setTimeout(() => price.textContent = 'late', 3000)"),
        "busy.html": written("setInterval(() => price.textContent = 'busy', 10)"),
        "alert.html": written("alert(1); price.textContent = 'alert'; throw Error()"),
        "leaves.html": "<script>location = '/late.html'</script><p class=price>stays",
        "refresh.html": "<meta http-equiv=refresh content='0;late.html'><p class=price>stays",
        "back.html": written("history.back(); price.append('stays')"),
        "form.html": "<form id=f></form><script>f.submit()</script><p class=price>stays",
        "stop.html": written("price.append('stop'); stop()"),
        "seen.html": written("new IntersectionObserver(() => price.append('seen')).observe(price)"),
        "counts.html": written(
            "let n = 0; (function up() { price.textContent = ++n; n < 60 && "
            "requestAnimationFrame(up) })()"
        ),
        "input.html": "<input id=i><script>i.value = 'input'</script>",
        "shadow.html": "<div id=h>5</div><script>h.attachShadow({mode: 'open'}).innerHTML"
        " = '<b class=price>$<slot></slot></b>'</script>",
        "ru/é.html": cyrillic.encode("cp1251"),
        "module.html": f"{PRICE}<script type=module src=//cdn.example/m.js></script>",
        "cdn.example/m.js": "price.textContent = 'module'",
    }
    assert render(files).failures == {}
    assert prices(dest) == {
        **{f"{name}.html": name for name in ("late", "busy", "alert", "module", "stop", "seen")},
        **{f"{name}.html": "stays" for name in ("leaves", "refresh", "back", "form")},
        "counts.html": "60",
        "input.html": "input",
        "shadow.html": "$5",
        "ru/é.html": "5 руб",
    }
    assert {page.url for page in saved_pages(dest)} == {None}


def test_no_page_sees_what_another_has_stored(render, dest):
    page = written("""
        const seen = [localStorage.a, sessionStorage.a, document.cookie, name];
        if (history.length > 2) seen.push('history');
        const store = () => localStorage.a = sessionStorage.a = name = document.cookie = 'a=1';
        store(); onpagehide = store;
        const opening = indexedDB.open('db');
        let database = 'old';
        opening.onupgradeneeded = () => database = 'new';
        opening.onsuccess = () => price.append(seen.join('') + database);
    """)
    render({f"shop.example/{n}.html": page for n in range(3)}, tabs=1, wait_for=".price")
    assert list(prices(dest).values()) == ["new"] * 3


@posix_only
def test_saved_pages_reach_neither_network_nor_disk(render, serve, tmp_path, dest):
    site = serve({"*": Answer("price.textContent = 'leak'")})
    secret = write_files(tmp_path, {"secret.js": "price.textContent = 'leak'"}) / "secret.js"
    (write_files(tmp_path / "mirror", {"a.txt": ""}) / "link.js").symlink_to(secret)
    sources = [f"{site.url}/a.js", secret.as_uri(), "/..%2Fsecret.js", f"/{secret}", "link.js"]
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        page = written(f"""
            price.textContent = 'safe';
            fetch('{site.url}/fetch'); navigator.sendBeacon('{site.url}/beacon');
            new WebSocket('ws://{site.host}/'); open('{site.url}/popup');
            new Worker(URL.createObjectURL(new Blob(["new WebSocket('ws://{site.host}/')"])));
            const stun = {{urls: 'stun:127.0.0.1:{udp.getsockname()[1]}'}};
            const turn = {{urls: 'turn:{site.host}?transport=tcp', username: 'a', credential: 'b'}};
            const peer = new RTCPeerConnection({{iceServers: [stun, turn]}});
            peer.createDataChannel(''); peer.setLocalDescription();
            peer.onicecandidate = event => event.candidate || price.append(' and done');
        """)
        page += "".join(f'<script src="{source}"></script>' for source in sources)
        page += f'<link rel=preconnect href="{site.url}"><iframe src="{site.url}"></iframe>'
        report = render({"page.html": page}, wait_for=".price:contains(done)")
        with pytest.raises(BlockingIOError):
            udp.recv(1)
    assert (prices(dest), site.connections) == ({"page.html": "safe and done"}, 0)
    assert "not in the mirror" in report.notes[0]


@posix_only
@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_serves_its_own_files(tmp_path, dest, kind):
    archive = shutil.make_archive(tmp_path / "site", kind, write_files(tmp_path / "mirror", SHOP))
    pipeline.render_pages(archive, dest, progress=False)
    assert prices(dest) == {"shop.example/p/lamp.html": "$5.00"}


@posix_only
def test_a_zstd_tar_serves_its_own_files(tmp_path, dest):
    tar = shutil.make_archive(tmp_path / "site", "tar", write_files(tmp_path / "mirror", SHOP))
    (archive := tmp_path / "site.tar.zst").write_bytes(pa.compress(Path(tar).read_bytes(), "zstd"))
    pipeline.render_pages(archive, dest, progress=False)
    assert prices(dest) == {"shop.example/p/lamp.html": "$5.00"}


def test_copies_of_a_path_in_two_pieces_of_an_archive_stay_apart(tmp_path, dest, monkeypatch):
    monkeypatch.setattr(archive, "PIECE_BYTES", 1024)
    monkeypatch.setattr(store, "_FILE_BYTES", 1)
    with tarfile.open(tmp_path / "site.tar", "w") as tar:
        for price in "123":
            write_files(tmp_path, {"a.html": f"<p class=price>{price}"})
            tar.add(tmp_path / "a.html", "a.html")
    for saved in (3, 0):
        assert pipeline.render_pages(tmp_path / "site.tar", dest, progress=False).saved == saved
    found = {path.rpartition("/")[2]: price for path, price in prices(dest).items()}
    assert found == {"a.html": "1", "a.html#2": "2", "a.html#3": "3"}


def test_a_warc_serves_its_own_files(tmp_path, dest):
    answers = {
        "/": ("200 OK\r\nContent-Type: text/html", f"{PRICE}<script src=/old.js></script>"),
        "/old.js": ("301 Moved\r\nLocation: /new.js", ""),
        "/new.js": ("200 OK\r\nContent-Type: text/javascript", "price.append(5)"),
    }
    with open(tmp_path / "site.warc.gz", "wb") as file:
        for path, (head, body) in answers.items():
            http = f"HTTP/1.1 {head}\r\n\r\n{body}"
            record = (
                f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: http://shop.invalid{path}\r\n"
                "Content-Type: application/http\r\n"
                f"Content-Length: {len(http)}\r\n\r\n{http}\r\n\r\n"
            )
            file.write(gzip.compress(record.encode()))
    pipeline.render_pages(tmp_path / "site.warc.gz", dest, progress=False)
    assert list(prices(dest).values()) == ["5"]


def test_an_endless_script_or_wait_fails_its_page_alone(render, dest):
    slow = written("setTimeout(() => price.textContent = 'slow', 7000)")
    render({"slow.html": slow}, wait_for=".price")
    files = {"endless.html": written("for (;;);"), "empty.html": PRICE}
    report = render(files, wait_for=".price", page_timeout=2)
    assert sorted(report.failures) == sorted(files)
    assert report.failures["endless.html"] == "its scripts did not finish within 2 s"
    assert (prices(dest), report.exit_status) == ({"slow.html": "slow"}, 3)


def test_a_page_that_never_shows_the_value_fails_and_says_so(render):
    report = render({"empty.html": PRICE}, wait_for=".price", page_timeout=30)
    assert "`.price` has no content" in report.failures["empty.html"]


def test_a_page_that_is_missing_from_the_source_or_fails_is_not_removed(tmp_path, dest, out):
    pages = {f"http://{host}.example/{n}": f"<h1>{host}{n}" for host in "ab" for n in range(3)}
    records = {url: response(url, body) for url, body in pages.items()}
    spec = {"history": True, "key": "name", "fields": {"name": "h1"}}
    source = write_files(tmp_path / "crawl", {"a.warc": b"".join(records.values())}) / "a.warc"
    pipeline.run(source, out, spec, workers=1, progress=False)
    records[url] = response(url := "http://a.example/0", "", status="503 Busy")
    records[url] = response(url := "http://b.example/0", "cut", more="WARC-Truncated: length\r\n")
    source.write_bytes(b"".join(records.values()))
    assert pipeline.render_pages(source, dest, tabs=1, progress=False).failed == 1
    changes = pipeline.run(dest, out, spec, workers=1, progress=False).changes
    assert (changes.removed, changes.unseen) == (0, 2)


def test_a_page_follows_its_scripts_its_data_and_its_time(render, tmp_path, dest):
    page, script, data = SHOP
    render({page: SHOP[page], "shop.example/other.html": written("price.append(1)")})
    for files, price in (({script: SHOP[script], data: SHOP[data]}, "$5.00"), ({data: NEW}, "$6")):
        assert (render(files).saved, prices(dest)[page]) == (1, price)
    os.utime(tmp_path / "mirror" / page, (10**9, 10**9))
    assert (render({}).saved, prices(dest)[page]) == (0, "$6")
    assert [each.time.timestamp() for each in saved_pages(dest) if each.path == page] == [10**9]


def test_a_second_render_does_only_what_changed(render, tmp_path, dest):
    render({f"{name}.html": written(f"price.append('{name}')") for name in "abc"})
    (tmp_path / "mirror/c.html").unlink()
    report = render({"b.html": written("price.append('new')")})
    assert (report.saved, report.reused) == (1, 1)
    assert prices(dest) == {"a.html": "a", "b.html": "new"}
    assert (render({}, overwrite=True, include="a.html").saved, len(saved_pages(dest))) == (1, 2)


@posix_only
@pytest.mark.parametrize("victim", ["browser", "command"])
def test_a_killed_browser_restarts_and_a_killed_command_resumes(tmp_path, dest, victim):
    files = {f"{n}.html": written(f"price.append({n})") for n in range(5)}
    mirror = write_files(tmp_path / "mirror", files)
    with start("render", mirror, dest, "--tabs", "1") as process:
        wait_until(lambda: any(file.stat().st_size for file in dest.glob("pages-*.gz")))
        (driver,) = psutil.Process(process.pid).children()
        (browser,) = driver.children()
        (browser if victim == "browser" else process).kill()
        assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: is_gone(browser) and is_gone(driver))
    if victim == "command":
        assert cli_json("render", mirror, dest)["reused"] >= 1
    assert prices(dest) == {f"{n}.html": str(n) for n in range(5)}


def test_wrong_usage_is_refused(render, tmp_path):
    with pytest.raises(UsageError, match="is not a program"):
        render({"a.html": "<p>"}, browser=str(tmp_path / "none"))
    with pytest.raises(UsageError, match="`wait_for`"):
        render({}, wait_for="p[")
    with pytest.raises(UsageError, match="no pages to render"):
        render({}, include="other")
    with pytest.raises(UsageError, match="is or holds the source"):
        pipeline.render_pages(tmp_path / "mirror", tmp_path)


def test_fetch_renders_under_the_job_s_rules(serve, fetch, dest):
    cdn, stranger = serve({"/app.js": redirect("/v2.js"), "/v2.js": SCRIPT}), serve({})
    product = (
        f'{PRICE}<script src="{cdn.url}/app.js"></script><script src="{stranger.url}"></script>'
    )
    search = "fetch('/search', {method: 'POST', body: 'q'})"
    links = f"{search}.then(reply => reply.text()).then(text => l.innerHTML = text)"
    routes = {
        "/": f"<div id=l></div><script>{links}</script>",
        "/search": lambda asked: asked.body == b"q" and listing([0, 1]),
        "/api/price.json": Answer("", 500),
        "*": product,
    }
    site = serve(routes)
    keys = {"render": True, "wait_for": ".price", "allow_hosts": [cdn.host], "retries": 0}
    job = job_for(site, "/", headers={"X-Key": "SECRET"}, next=None, **keys)
    assert all("price.json: HTTP 500" in why for why in fetch(job).failures.values())
    assert cdn.hits == {"/app.js": 1, "/v2.js": 1}
    routes["/api/price.json"] = '{"price": "$5.00"}'
    report = fetch(job)
    assert (report.saved, list(prices(dest).values())) == (2, [None, "$5.00", "$5.00"])
    assert all(asked.headers["X-Key"] == "SECRET" for asked in site.log)
    assert ("SECRET" in repr(cdn.log), stranger.connections) == (False, 0)
    assert f"add {stranger.host} to allow_hosts" in report.notes[0]


def test_a_folder_of_release_0_2_is_not_rendered_again(tmp_path):
    old = shutil.copytree(Path(__file__).parent.parent / "release-0.2", tmp_path / "old")
    report = pipeline.render_pages(old / "mirror", old / "rendered", progress=False)
    assert (report.pages, report.saved) == (2, 0)
    assert [Node(page).get("h1") for page in saved_pages(old / "rendered")] == ["a", "b"]


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="it is about root")
def test_root_must_ask_to_go_without_the_sandbox(render, monkeypatch):
    monkeypatch.delenv("PIPELINE_NO_SANDBOX")
    with pytest.raises(UsageError, match="no sandbox as root"):
        render(SHOP)
    assert render(SHOP, sandbox=False).saved == 1
