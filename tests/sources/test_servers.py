"""What every kind of place must do as a source and as an output, against real servers."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import fsspec
import pytest

import pipeline
import servers
from buckets import only_s3_at
from made_archives import Contents, zip_of
from pipeline.globs import PathFilter
from pipeline.job.stalls import StallWatch
from pipeline.sources.opening import open_source
from pipeline.storage.store import open_store
from support import (
    COMMAND,
    SHOP_SPEC,
    cli,
    free_port,
    posix_only,
    product,
    start,
    wait_until,
    write_files,
    write_shop,
)

pytestmark = [posix_only, pytest.mark.slow]
SERVERS = ["smb", "sftp", "ftp", "s3"]
ODD = ["a b.html", "é日本😀.html", "100%25+x.html", "m#1/[a]&b=c;d.html", "-x.html", "i.php@id=7"]
# Samba gives these under short names.
NOT_FOR_WINDOWS = ["i.php?id=7", "a*b.html", "Talk:Oak.html"]
NAMES = [*(f"d{n}/p.html" for n in range(200)), "deep/" * 10 + "p.html", *ODD, *NOT_FOR_WINDOWS]
BIG = [f"big/p{n:04}.html" for n in range(5000)]
CLOSED = ["closed.html", "closed/p.html"]
PADDING = os.urandom(2**20).hex()
GATE = """
import os, time
def wait(node):
    open(os.environ["REACHED"], "w").close()
    while not os.path.exists(os.environ["GATE"]):
        time.sleep(0.1)
"""


class Place(NamedTuple):
    url: str
    folder: Path
    """What is served. A bucket has only a copy of what was there at the start."""
    state: Path | None = None
    server: subprocess.Popen | None = None

    def put(self, files):
        if self.url.startswith("s3"):
            open_store(self.url).create({name: text.encode() for name, text in files.items()})
        else:
            write_files(self.folder, files)


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """Gives a protocol's place. All serve one tree, and each starts when it is first needed."""
    root, started = tmp_path_factory.mktemp("served"), {}
    write_files(root / "mirror", {name: product(n) for n, name in enumerate(NAMES + BIG + CLOSED)})
    write_files(root / "mirror", {"d0/p.html": f"<!--{PADDING}-->{product(0)}", "empty.html": ""})
    write_files(root, {"a.zip": zip_of({"a.txt": PADDING, "a.html": "<p>"})})
    (root / "mirror" / "no files").mkdir()

    def serve(protocol):
        port, state, target = free_port(), tmp_path_factory.mktemp(protocol), root
        url = f"{protocol}://{servers.LOGIN}@127.0.0.1:{port}"
        if protocol == "s3":
            pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
            only_s3_at(f"http://127.0.0.1:{port}", patch)
            url = "s3://share"
        elif protocol == "sftp":
            know_new_keys(state, port, patch)
        elif protocol == "smb":
            pytest.importorskip("smbclient")
            if not shutil.which("smbd") or os.geteuid():
                pytest.skip("needs Samba, and root to run it")
            command = servers.samba(root, state, inner := free_port())
            stack.enter_context(servers.serving(*servers.OBEDIENT, *command, port=inner))
            protocol, target, url = "relay", f"{inner}:0", f"{url}/share"
        else:
            pytest.importorskip("pyftpdlib")
        command = servers.command(protocol, port, state, target)
        return Place(url, root, state, stack.enter_context(servers.serving(*command, port=port)))

    def place(protocol):
        if protocol not in started:
            started[protocol] = Place(str(root), root) if protocol == "local" else serve(protocol)
        return started[protocol]

    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        yield place


def know_new_keys(home, port, patch):
    asyncssh = pytest.importorskip("asyncssh")
    pytest.importorskip("paramiko")
    # The user's own keys stay out of it, here and in the workers.
    patch.setenv("FSSPEC_SFTP", '{"allow_agent": false, "look_for_keys": false}')
    patch.setitem(fsspec.config.conf, "sftp", {"allow_agent": False, "look_for_keys": False})
    patch.setenv("HOME", str(home))
    lines = []
    for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256", "ssh-rsa"):
        key = asyncssh.generate_private_key(kind)
        write_files(home, {f"key-{kind}": key.export_private_key()})
        lines.append(f"[127.0.0.1]:{port} {key.export_public_key().decode()}")
    write_files(home, {".ssh/known_hosts": "".join(lines)})


@pytest.fixture
def name():
    return uuid.uuid4().hex


def obediently(*arguments):
    command = [*servers.OBEDIENT, *COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200)


def numbers(out):
    """Each part in `data` counts, as for any Parquet reader."""
    import pyarrow.parquet as pq

    store = open_store(out)
    parts = [name for name in store.sizes("data") if name.endswith(".parquet")]
    rows = [row for name in parts for row in pq.read_table(store.open(f"data/{name}")).to_pylist()]
    return sorted((row["_path"], row["n"]) for row in rows)


@pytest.mark.parametrize("protocol", ["local", *SERVERS])
def test_every_page_of_a_mirror_is_accounted_for(places, protocol, name, tmp_path):
    place, expected = places(protocol), {path: n for n, path in enumerate(NAMES + BIG)}
    # The slow servers list the large folder, but send only a hundredth of it.
    left_out = [] if protocol == "local" else ["big/*[1-9].html"]
    left_out += [] if protocol in ("local", "smb") else ["big/*[1-9]0.html"]
    spec = tmp_path / "spec.yaml"
    spec.write_text(json.dumps(SHOP_SPEC | {"exclude": left_out, "partition_by": ["group"]}))
    out, closed = (
        f"{place.url}/{name}",
        [place.folder / "mirror" / c for c in ("closed", CLOSED[0])],
    )
    for path in closed:
        path.chmod(0)
    result = obediently("run", f"{place.url}/mirror", out, "--spec", spec, "--json")
    for path in closed:
        path.chmod(0o700)
    assert result.returncode == 3, result.stderr
    report, found = json.loads(result.stdout), numbers(out)
    expected = {path: n for path, n in expected.items() if PathFilter([], left_out).keeps(path)}
    assert sorted(n for _, n in found) == sorted(expected.values())
    assert set(expected) - set(dict(found)) == set(NOT_FOR_WINDOWS if protocol == "smb" else ())
    assert len(found) + report["ignored"].get("excluded", 0) == len(NAMES + BIG)
    assert (report["failed"], report["skip_codes"]) == (2, {"empty": 1})


@pytest.mark.parametrize("protocol", SERVERS)
def test_files_globs_archives_and_what_is_missing(places, protocol):
    url = places(protocol).url
    assert Contents(f"{url}/a.zip").paths == ["a.html"]
    assert Contents(f"{url}/mirror/m#1").paths == ["[a]&b=c;d.html"]
    assert Contents(f"{url}/mirror/m#1/*.htm?").paths == ["[a]&b=c;d.html"]
    assert PADDING.encode() in Contents(f"{url}/mirror/d0/p.html").bodies["p.html"]
    assert Contents(f"{url}/", PathFilter([], ["mirror", "[0-9a-f][0-9a-f]*"])).paths == [
        "a.zip/a.html"
    ]
    with pytest.raises(pipeline.UsageError, match="not found"):
        Contents(f"{url}/nothing")
    store = open_store(url)
    assert (store.children("nothing"), store.sizes("nothing")) == ([], {})
    store.remove(["nothing"])


@pytest.mark.parametrize("protocol", SERVERS)
def test_a_call_that_fails_once_changes_nothing(places, protocol, name):
    place = places(protocol)
    source, out = f"{place.url}/{name}", f"{place.url}/{name}-out"
    place.put({f"{name}/p{n}.html": product(n) for n in range(4)})
    pipeline.run(source, out, SHOP_SPEC, workers=1)
    place.put({f"{name}/p0.html": product(100)})
    calls = ["list", "open", "read", "write", "rename", "delete"]
    write_files(place.state, {f"fail-{call}": "" for call in calls})
    report = pipeline.run(source, out, SHOP_SPEC, workers=1)
    assert (report.reused, report.failed, list(place.state.glob("fail-*"))) == (3, 0, [])
    assert numbers(out) == [(f"p{n}.html", n or 100) for n in range(4)]


@pytest.mark.parametrize("protocol", ["local", "smb", "sftp", "ftp"])
def test_an_output_that_cannot_be_listed_stops_the_run_and_loses_nothing(
    places, protocol, name, tmp_path
):
    place, shop = places(protocol), write_shop(tmp_path / "m", 6)
    spec = tmp_path / "spec.yaml"
    spec.write_text(json.dumps(SHOP_SPEC | {"partition_by": ["group"]}))
    out = place.folder / name
    pipeline.run(shop, f"{place.url}/{name}", spec, workers=1)
    before = numbers(out)
    (out / "data" / "group_part=g1").chmod(0o300)
    result = obediently("run", shop, f"{place.url}/{name}", "--spec", spec)
    (out / "data" / "group_part=g1").chmod(0o700)
    assert (result.returncode, "Could not use the output" in result.stderr) == (1, True)
    assert numbers(out) == before
    assert pipeline.run(shop, f"{place.url}/{name}", spec, workers=1).reused == 6


def test_a_frozen_place_is_named_and_given_up_but_a_slow_run_is_not(places, name, tmp_path):
    """All at once, since most of this is waiting."""
    spec = {"fields": {"n": SHOP_SPEC["fields"]["n"], "w": {"function": "gated:wait"}}}
    write_files(tmp_path, {"gated.py": GATE, "s.yaml": json.dumps(spec)})
    pages = {f"{name}/p{n}.html": product(n) for n in range(4)}
    # Only a page that is read after the first few can hang here.
    many = {f"p{n}.html": product(n) for n in range(300)}
    options = ["--spec", tmp_path / "s.yaml", "--workers", 1, "--page-timeout", 200]
    environment = {"PIPELINE_STALL_SECONDS": "9"}

    def begin(source, out, gate="gate"):
        reached = tmp_path / uuid.uuid4().hex
        more = {"REACHED": str(reached), "GATE": str(tmp_path / gate)}
        run = start("run", source, out, *options, env=os.environ | environment | more)
        stack.callback(run.kill)
        wait_until(lambda: reached.exists() or run.poll() is not None)
        assert reached.exists(), run.communicate()
        return run

    jobs = {"local": (write_files(tmp_path / "m", many), tmp_path / "out")}
    for protocol in SERVERS:
        places(protocol).put(pages)
        jobs[protocol] = (url := f"{places(protocol).url}/{name}"), f"{url}-{protocol}"
    with ExitStack() as stack:
        slow = begin(places("local").folder / name, tmp_path / "slow", "late gate")
        stalling = [begin(*job) for job in jobs.values()]
        interrupted = [begin(jobs[p][0], f"{jobs[p][1]}2") for p in ("smb", "sftp")]
        for protocol in SERVERS:
            places(protocol).server.send_signal(signal.SIGSTOP)
            stack.callback(places(protocol).server.send_signal, signal.SIGCONT)
        for path in (tmp_path / "m").iterdir():  # Opening a pipe hangs, as a dead mount does.
            path.unlink()
            os.mkfifo(path)
        (tmp_path / "gate").touch()
        time.sleep(1.5)
        for run in interrupted:
            run.send_signal(signal.SIGINT)
        for run in interrupted:
            assert (run.communicate()[1].splitlines()[-1][:8], run.returncode) == ("Stopped.", 1)
        for run in stalling:
            said = run.communicate()[1]
            assert (run.returncode, "Waiting for" in said, "Traceback" in said) == (
                1,
                True,
                False,
            ), said
            assert "has not answered for 9 s" in said.splitlines()[-1]
        (tmp_path / "late gate").touch()
        assert ("Waiting" in slow.communicate()[1], slow.returncode) == (False, 0)
    shutil.rmtree(tmp_path / "m")
    write_files(tmp_path / "m", many)
    gates = {"REACHED": os.devnull, "GATE": str(tmp_path / "gate")}
    for protocol, (source, out) in jobs.items():
        assert cli("run", source, out, *options, env=os.environ | gates).returncode == 0
        assert len(numbers(out)) == len(many if protocol == "local" else pages)


def test_a_server_that_admits_no_further_connection_is_not_silent(places, monkeypatch):
    place = places("sftp")
    source = open_source(f"{place.url}/mirror/d1", PathFilter())
    monkeypatch.setenv("PIPELINE_STALL_SECONDS", "2")
    with ExitStack() as stack:
        (place.state / "full").touch()
        stack.callback((place.state / "full").unlink)
        watch = stack.enter_context(StallWatch(source, None, is_shown=False))
        time.sleep(3)
        watch.check()
        place.server.send_signal(signal.SIGSTOP)
        stack.callback(place.server.send_signal, signal.SIGCONT)
        with pytest.raises(pipeline.RunError, match="has not answered"):
            wait_until(watch.check)


def test_a_server_that_comes_back_is_read_on(places, name, monkeypatch):
    place = places("smb")
    place.put({f"{name}/a.html": "<p>"})
    monkeypatch.setenv("PIPELINE_STALL_SECONDS", "8")
    store = open_store(f"{place.url}/{name}")
    assert store.children() == ["a.html"]
    place.server.send_signal(signal.SIGSTOP)
    threading.Timer(3, place.server.send_signal, [signal.SIGCONT]).start()
    assert store.open("a.html").read() == b"<p>"


@pytest.mark.parametrize(
    "setting", ["smb2 max credits = 20", "smb encrypt = required\nmsdfs root = yes"]
)
def test_samba_with_other_settings(places, setting, tmp_path):
    root, port = places("smb").folder, free_port()
    with servers.serving(*servers.samba(root, tmp_path, port, more=setting), port=port):
        found = Contents(f"smb://{servers.LOGIN}@127.0.0.1:{port}/share/mirror/d[0-5]*/p.html")
    assert (len(found.pages), found.failed) == (156, {})
    assert PADDING.encode() in found.bodies["d0/p.html"]


def test_the_top_of_a_server_as_output(tmp_path, shop):
    pytest.importorskip("pyftpdlib")
    (top := tmp_path / "top").mkdir()
    with servers.serving(*servers.command("ftp", port := free_port(), tmp_path, top), port=port):
        url = f"ftp://{servers.LOGIN}@127.0.0.1:{port}"
        assert [pipeline.run(shop, url, SHOP_SPEC, workers=1).reused for _ in "12"] == [0, 24]
    assert len(numbers(top)) == 24


def test_a_dataset_that_was_written_by_its_path_is_not_locked_another_way(places, name, shop):
    pipeline.run(shop, places("sftp").folder / name, SHOP_SPEC, workers=1)
    with pytest.raises(pipeline.UsageError, match="delete its _state/lock"):
        pipeline.run(shop, f"{places('sftp').url}/{name}", SHOP_SPEC, workers=1)


def test_a_file_that_stays_busy_is_neither_missing_nor_an_asset(places, name):
    places("ftp").put(dict.fromkeys([f"{name}/{n}" for n in ("a.html", "busy.html.js")], "<p>"))
    assert "450" in Contents(f"{places('ftp').url}/{name}").failed["busy.html.js"]


def test_include_hides_no_linked_folder_and_counts_the_folders_it_leaves_out(places, name):
    url, top = f"{places('sftp').url}/{name}/m", places("sftp").folder / name
    write_files(
        top, dict.fromkeys(["m/a/1.html", "m/a/e/1.html", "m/_pipeline/x", "r/2.html"], "<p>")
    )
    (top / "m" / "b").symlink_to("../r")
    assert list(Contents(url, PathFilter(["*.html"])).failed) == ["b/"]
    found = Contents(url, PathFilter(["c/*"]))
    assert (found.failed, found.ignored) == ({}, {"folders left out": 2, "excluded": 1})


@pytest.mark.parametrize("protocol", ["local", "smb"])
def test_include_lists_few_of_the_folders_of_a_site_that_it_leaves_out(places, protocol, name):
    places(protocol).put({f"{name}/shop.example/d{n}/p.html": "<p>" for n in range(300)})
    found = Contents(f"{places(protocol).url}/{name}", PathFilter(["shop.example/d7/"]))
    assert found.paths == ["shop.example/d7/p.html"]
    assert found.ignored["folders left out"] > 200


def test_a_wrong_password_is_tried_once_and_not_shown(places):
    typed = places("ftp").url.replace(servers.LOGIN, f"{servers.USER}:hunter2/w")
    with pytest.raises(pipeline.UsageError, match="Authentication failed") as refusal:
        Contents(f"{typed}/mirror")
    assert "hunter2" not in str(refusal.value)
    assert wait_until((places("ftp").state / "refused logins").exists)
    assert (places("ftp").state / "refused logins").read_text() == "x"


def test_an_sftp_server_must_have_a_known_key_of_any_type(places, tmp_path, monkeypatch):
    import paramiko

    place = places("sftp")
    first, *others = (place.state / ".ssh" / "known_hosts").read_text().splitlines()
    host, key = first.split(" ", 1)
    monkeypatch.setenv("HOME", str(tmp_path))
    hashed = f"{paramiko.HostKeys.hash_host(host)} {key}"
    for known in (
        *others,
        hashed,
        f"@cert-authority *.example {key}\n# a note\n|broken a b\n{first}",
    ):
        write_files(tmp_path, {".ssh/known_hosts": known})
        assert Contents(f"{place.url}/mirror/d1").paths == ["p.html"]
    for known in ("", f"other {key}", f"{first[:-4]}AAAA", f"@revoked * {key}\n{first}"):
        write_files(tmp_path, {".ssh/known_hosts": known})
        with pytest.raises(pipeline.UsageError, match="known_hosts"):
            Contents(f"{place.url}/mirror/d1")


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("ssh-ed25519", None),
        ("ssh-rsa", None),
        ("ecdsa-sha2-nistp256", {"principals": ["other"]}),
        ("ssh-ed25519", {"valid_before": "-1d"}),
    ],
)
def test_an_authority_may_vouch_for_an_sftp_server(tmp_path, monkeypatch, kind, fault):
    asyncssh = pytest.importorskip("asyncssh")
    know_new_keys(tmp_path, port := free_port(), monkeypatch)
    key = asyncssh.read_private_key(tmp_path / f"key-{kind}")
    authority, stranger = (asyncssh.generate_private_key("ssh-ed25519") for _ in "12")
    terms = {"principals": ["127.0.0.1"]} | (fault or {})
    certificate = authority.generate_host_certificate(key, "id", **terms).export_certificate()
    write_files(tmp_path, {f"key-{kind}-cert.pub": certificate, "m/a.html": "<p>"})
    own, signer, other = (k.export_public_key().decode() for k in (key, authority, stranger))
    trusting, url = (
        f"@cert-authority [127.*]:* {signer}",
        f"sftp://{servers.LOGIN}@127.0.0.1:{port}",
    )
    with servers.serving(*servers.command("sftp", port, tmp_path, tmp_path / "m"), port=port):
        for known in (
            f"@cert-authority * {other}",
            f"@cert-authority *,!*127.0.0.1* {signer}",
            f"* {signer}",
            f"{trusting}@revoked * {signer}",
            f"{trusting}@revoked * {own}",
            trusting,
        ):
            write_files(tmp_path, {".ssh/known_hosts": known})
            if known == trusting and not fault:
                assert Contents(url).paths == ["a.html"]
            else:
                with pytest.raises(pipeline.UsageError, match="known_hosts"):
                    Contents(url)


def test_a_link_on_an_sftp_server_changes_with_its_page(places, name):
    url, top = f"{places('sftp').url}/{name}", places("sftp").folder / name
    write_files(top, {"a.txt": "<p>1"})
    (top / "a.html").symlink_to("a.txt")
    (before,) = Contents(url).inputs
    write_files(top, {"a.txt": "<p>12"})
    (after,) = Contents(url).inputs
    assert before.key != after.key


def test_an_http_header_outranks_the_meta():
    pytest.importorskip("aiohttp")
    body = "<meta charset=utf-8><h1>Дуб</h1>".encode("cp1251")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Type", 'text/html; charset="windows-1251"')
            self.send_header("Content-Length", len(body))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (page,) = Contents(f"http://127.0.0.1:{server.server_port}/a.html").pages
        server.shutdown()
    assert "Дуб" in page.text


@pytest.mark.parametrize(("protocol", "module"), [("smb", "smbclient"), ("sftp", "paramiko")])
def test_a_missing_package_names_its_extra(protocol, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(pipeline.UsageError, match=rf'pip install "\.\[{protocol}\]"'):
        Contents(f"{protocol}://127.0.0.1:1/share/m")
