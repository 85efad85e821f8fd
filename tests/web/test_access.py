"""Who may talk to the server, and which files it reaches."""

import shutil

import psutil
import pytest

from pipeline import run
from support import cli, posix_only, wait_until, write_files, write_shop

SPEC = "fields:\n  title: h1\n"
JSON = {"Content_Type": "application/json"}


@pytest.fixture(scope="module", autouse=True)
def files(server):
    write_shop(server.root / "mirror", 6)
    outside = {"site/secret.html": "<h1>Secret</h1>", "secret.yaml": SPEC, "names.txt": "Secret"}
    write_files(server.root.parent, outside)


def test_it_listens_on_loopback_only(server):
    connections = psutil.Process(server.process.pid).net_connections()
    listening = [tuple(each.laddr) for each in connections if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", server.port)]


@pytest.mark.parametrize(
    "path", ["/", "/app.js", "/page?source=mirror", "/api/overview", "/download", "/none"]
)
@pytest.mark.parametrize("token", [None, "token ", "token wrong", "token é"])
def test_nothing_is_served_without_the_token(server, path, token):
    method = "POST" if "api" in path else "GET"
    status, headers, _ = server.request(method, path, "{}", Authorization=token, **JSON)
    assert status == 403
    assert "Set-Cookie" not in headers


def test_the_cookie_opens_the_pages_own_files_and_nothing_else(server):
    status, headers, _ = server.request("GET", f"/?token={server.token}", Authorization=None)
    cookie = headers["Set-Cookie"].partition(";")[0]
    assert status == 200
    assert server.token not in cookie
    assert server.request("GET", "/app.js", Authorization=None, Cookie=cookie)[0] == 200
    assert server.request("GET", "/?token=old", Authorization=None, Cookie=cookie)[0] == 403
    replayed = {"Authorization": f"token {cookie.partition('=')[2]}", "Cookie": cookie, **JSON}
    assert server.request("POST", "/api/overview", "{}", **replayed)[0] == 403
    assert server.request("GET", "/page?source=mirror", **replayed)[0] == 403


@pytest.mark.parametrize(
    "header",
    [
        {"Host": "shop.example"},
        {"Host": "127.0.0.1.shop.example"},
        {"Origin": "http://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(server, header):
    assert server.request("POST", "/api/overview", "{}", **JSON, **header)[0] == 403


@pytest.mark.parametrize("body", ["", "[]", "{}", '{"out": 3}', '{"out": "x", "more": 1}'])
def test_a_malformed_call_is_refused(server, body):
    assert server.request("POST", "/api/job", body, **JSON)[0] == 400


def test_a_form_cannot_call(server):
    assert server.request("POST", "/api/overview", "{}", Content_Type="text/plain")[0] == 415


@pytest.mark.parametrize(
    "path", ["../site", "mirror/../../site", "../s*", "*/../../site", "{}/site"]
)
def test_paths_outside_the_folder_are_refused(server, path):
    path = path.format(server.root.parent)
    job = {"source": "mirror", "out": "out", "spec": SPEC}
    for key in ("source", "out", "cluster"):
        assert "outside" in server.refusal("start", **job | {key: path})
    assert "outside" in server.refusal("open", source=path)
    for function in ("job", "rows", "problems", "changes"):
        assert "outside" in server.refusal(function, out=path)
    assert "outside" in server.refusal("export", out=path, format="csv")
    assert "outside" in server.refusal("propose", source=path)
    assert "outside" in server.refusal("load", file=f"{path}/../secret.yaml")
    assert "outside" in server.refusal("save", file=f"{path}/new.yaml", spec=SPEC)
    assert not (server.root / "out").exists()


def test_a_page_path_cannot_leave_its_source(server):
    assert "has no page" in server.refusal("open", source="mirror", page="../../site/secret.html")


@pytest.mark.parametrize("url", ["file://{}/site", "memory://site", "zip::{}/site.zip"])
def test_urls_are_refused(server, url):
    assert "is a URL" in server.refusal("open", source=url.format(server.root.parent))


@posix_only
def test_links_that_lead_outside_are_not_followed(server):
    linked = write_shop(server.root / "linked", 3)
    (linked / "d0" / "far").symlink_to(server.root.parent / "site")
    (linked / "far.html").symlink_to(server.root.parent / "site" / "secret.html")
    (server.root / "door").symlink_to(server.root.parent / "site")
    (server.root / "loop").symlink_to("loop")
    for source in ("door", "loop/../door"):
        assert "outside" in server.refusal("open", source=source)
    for page in ("far.html", "d0/far/secret.html"):
        assert "has no page" in server.refusal("open", source="linked", page=page)
    rows = server.call("preview", source="linked", spec=SPEC)["sample"]["rows"]
    assert sorted(title for title, _ in rows) == ["Item 0", "Item 1", "Item 2"]
    for source in ("linked", "linked/d*/**"):
        assert "the link linked/" in server.refusal("start", source=source, out="out", spec=SPEC)


@posix_only
def test_style_sheets_and_images_outside_are_not_read(server):
    far = write_files(server.root.parent / "far", {"a.css": ".secret {}", "a.png": "secret"})
    names = ["link/a", "../../far/a", f"{far}/a", f"file://{far}/a", "%2E%2E%2F%2E%2E%2Ffar/a"]
    page = "".join(f"<link rel=stylesheet href={n}.css><img src={n}.png>" for n in [*names, "own"])
    site = write_files(server.root / "dressed", {"a.html": page, "own.css": ".own {}"})
    (site / "link").symlink_to(far)
    markup = server.request("GET", "/page?source=dressed&page=a.html&styled=true")[2]
    assert ".own {}" in markup
    assert "secret" not in markup
    assert "base64" not in markup


def test_a_download_needs_a_ticket_which_serves_once(server):
    server.call("start", source="mirror", out="fetched", spec=SPEC, workers=1)
    wait_until(lambda: server.call("job", out="fetched")["state"] == "complete")
    address = f"/download?ticket={server.call('export', out='fetched', format='csv')['ticket']}"
    assert "Item 5" in server.request("GET", address)[2]
    assert server.request("GET", address)[0] == 400
    assert server.request("GET", "/download?ticket=../secret.yaml")[0] == 400


@posix_only
def test_a_linked_archive_outside_is_not_read(server):
    (server.root / "zips").mkdir()
    shutil.make_archive(server.root / "zips" / "near", "zip", server.root / "mirror")
    far = shutil.make_archive(server.root.parent / "far", "zip", server.root.parent / "site")
    (server.root / "zips" / "far.zip").symlink_to(far)
    pages = server.call("open", source="zips")["pages"]
    assert {page.partition("/")[0] for page in pages} == {"near.zip"}


@pytest.mark.parametrize(
    "spec",
    [
        "parser: trap:f\nfields: {title: str}",
        "fields: {title: {css: h1, function: 'trap:f'}}",
        "fields: {title: [h2, {first_of: [{function: 'trap:f'}]}]}",
        "fields: {items: {rows: li, fields: {mentions: {css: b, function: 'trap:f'}}}}",
        "fields: {title: {<<: {function: 'trap:f'}}}",
    ],
)
def test_a_spec_cannot_run_code(server, spec):
    write_files(server.root, {"trap.py": "open('imported', 'w').close()\nf = str"})
    assert "Python code" in server.refusal("preview", source="mirror", spec=spec)
    assert "Python code" in server.refusal("start", source="mirror", out="out", spec=spec)
    assert not (server.root / "imported").exists()


def test_a_spec_cannot_read_a_file_outside(server):
    spec = "fields: {found: {css: h1, mentions: ../names.txt}}"
    assert "outside" in server.refusal("preview", source="mirror", spec=spec)


def test_a_lone_fallback_reads_the_file_beside_its_spec(server):
    write_files(server.root, {"names.txt": "Item", "sub/names.txt": "Other"})
    spec = "fields: {found: {first_of: {css: h1, mentions: ../names.txt}}}"
    preview = server.call("preview", source="mirror", spec=spec, spec_file="sub/a.yaml")
    assert preview["fill"][0]["rate"] == 1


def test_a_listed_job_that_lies_outside_is_left_out_and_hides_no_other(server):
    # Below a dataset, where no search looks.
    for out in ("../away", "host", "host/inner"):
        run(server.root / "mirror", server.root / out, {"fields": {"title": "h1"}}, workers=1)
    write_files(server.root, {".pipeline-jobs.json": '["../away", "host/inner"]'})
    listed = [job["out"] for job in server.call("overview")["jobs"]]
    assert "host/inner" in listed
    assert "../away" not in listed


def test_saving_writes_only_valid_specs_and_asks_before_replacing(server):
    assert ".yaml" in server.refusal("save", file="trap.py", spec=SPEC)
    assert "spec:2" in server.refusal("save", file="a.yaml", spec="fields:\n  price: #price")
    assert server.call("save", file="a.yaml", spec=SPEC) == {"saved": True}
    assert server.call("save", file="a.yaml", spec="preset: product") == {"saved": False}
    assert server.call("load", file="a.yaml") == {"spec": SPEC}


def test_a_port_in_use_is_named(server):
    result = cli("serve", "--port", server.port)
    assert result.returncode == 2
    assert f"Port {server.port}" in result.stderr
