"""Sources and outputs on real FTP, SFTP and SMB servers, all on loopback."""

import getpass
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import fsspec
import psutil
import pytest

import pipeline
from buckets import is_listening
from made_archives import Contents, zip_of
from pipeline.globs import PathFilter
from pipeline.storage.remote import Remote
from support import (
    SHOP_SPEC,
    free_port,
    posix_only,
    product,
    stored_rows,
    wait_until,
    write_files,
    write_shop,
)

pytestmark = posix_only
USER, PASSWORD = getpass.getuser(), "p@ss/w"
SFTP_SERVER = """
import asyncio, sys, asyncssh
port, folder, password, key = sys.argv[1:]

class Server(asyncssh.SSHServer):
    def password_auth_supported(self): return True
    def validate_password(self, user, given): return given == password

class Files(asyncssh.SFTPServer):
    # fsspec sends //out, by which some versions of asyncssh leave their root.
    def map_path(self, path): return super().map_path(b"/" + path.lstrip(b"/"))

async def main():
    await asyncssh.listen(
        "127.0.0.1", int(port), server_factory=Server,
        server_host_keys=[key],
        sftp_factory=lambda channel: Files(channel, chroot=folder),
    )
    await asyncio.Event().wait()

asyncio.run(main())
"""
GRUDGING_FTP_SERVER = """
import sys
from pyftpdlib import authorizers, handlers, servers
port, folder, user, password = sys.argv[1:]

class Handler(handlers.FTPHandler):
    authorizer = authorizers.DummyAuthorizer()
    def ftp_RETR(self, file):
        return self.respond("450 Busy.") if "busy.html" in file else super().ftp_RETR(file)

Handler.authorizer.add_user(user, password, folder)
Handler.authorizer.override_perm(user, f"{folder}/closed", "", recursive=True)
servers.FTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
"""
SAMBA_SETTINGS = """
[global]
interfaces = 127.0.0.1
bind interfaces only = yes
smb ports = {port}
disable netbios = yes
load printers = no
multicast dns register = no
private dir = {state}
lock directory = {state}
state directory = {state}
cache directory = {state}
pid directory = {state}
ncalrpc dir = {state}/rpc
log file = {state}/log
[share]
path = {share}
read only = no
"""


@contextmanager
def serving(protocol, port, *command):
    options = {"stdin": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(list(map(str, command)), **options) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield f"{protocol}://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture
def ftp(tmp_path):
    pytest.importorskip("pyftpdlib")
    port = free_port()
    command = [sys.executable, "-m", "pyftpdlib", "-i", "127.0.0.1", "-p", port, "-d", tmp_path]
    with serving("ftp", port, *command, "--write", "-u", USER, "-P", PASSWORD) as url:
        yield url


@pytest.fixture
def sftp(tmp_path, tmp_path_factory, monkeypatch):
    key = pytest.importorskip("asyncssh").generate_private_key("ssh-ed25519")
    pytest.importorskip("paramiko")
    # The user's own keys stay out of it, here and in the workers.
    monkeypatch.setenv("FSSPEC_SFTP", '{"allow_agent": false, "look_for_keys": false}')
    monkeypatch.setitem(fsspec.config.conf, "sftp", {"allow_agent": False, "look_for_keys": False})
    port, home = free_port(), tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    known = f"[127.0.0.1]:{port} {key.export_public_key().decode()}"
    write_files(home, {".ssh/known_hosts": known, "key": key.export_private_key()})
    server = [sys.executable, "-c", SFTP_SERVER, port, tmp_path, PASSWORD, home / "key"]
    with serving("sftp", port, *server) as url:
        yield url


@pytest.fixture
def smb(tmp_path, tmp_path_factory):
    smbclient = pytest.importorskip("smbclient")
    if not shutil.which("smbd") or os.geteuid():
        pytest.skip("needs Samba, and root to run it")
    port, state = free_port(), tmp_path_factory.mktemp("smb")
    settings = state / "smb.conf"
    settings.write_text(SAMBA_SETTINGS.format(port=port, state=state, share=tmp_path), "utf-8")
    typed = f"{PASSWORD}\n".encode() * 2
    subprocess.run(["smbpasswd", "-c", settings, "-s", "-a", USER], input=typed, check=True)
    with serving("smb", port, "smbd", "--foreground", "--no-process-group", "-s", settings) as url:
        yield f"{url}/share"
        smbclient.reset_connection_cache()


@pytest.mark.parametrize("protocol", ["ftp", "sftp", "smb"])
def test_a_server_as_source_and_output(request, tmp_path, protocol):
    url, mirror = request.getfixturevalue(protocol), write_shop(tmp_path / "m", 24)
    assert pipeline.run(f"{url}/m", f"{url}/out", SHOP_SPEC, workers=1).rows == 24
    write_files(mirror, {"d0/p0.html": product(100)})
    assert pipeline.run(f"{url}/m", f"{url}/out", SHOP_SPEC, workers=1).reused == 23
    expected = {f"d{n % 4}/p{n}.html": n or 100 for n in range(24)}
    assert {row["_path"]: row["n"] for row in stored_rows(tmp_path / "out")} == expected
    assert Contents(f"{url}/m/*/p1.html").paths == ["d1/p1.html"]
    write_files(tmp_path, {"a.zip": zip_of({"a.html": "<p>"})})
    assert Contents(f"{url}/a.zip").paths == ["a.html"]


@pytest.mark.parametrize("protocol", ["ftp", "sftp"])
def test_the_top_of_a_server_and_odd_names_are_sources(request, tmp_path, protocol):
    files = ["a.html", "m#1/b.html", "m/i.php?id=7", "m/p1.html"]
    url = request.getfixturevalue(protocol)
    write_files(tmp_path, dict.fromkeys(files, "<p>"))
    (tmp_path / "empty").mkdir()
    for top in (url, f"{url}/"):
        found = Contents(top)
        assert (found.paths, found.failed) == (files, {})
    found = {"*.html": "a.html", "m#1": "b.html", "m/i.php?id=7": "i.php?id=7"}
    for typed, path in (found | {"m/p?.html": "p1.html"}).items():
        assert Contents(f"{url}/{typed}").paths == [path]


def test_the_top_of_a_server_as_output(sftp, tmp_path, tmp_path_factory):
    mirror = write_shop(tmp_path_factory.mktemp("m"), 4)
    assert [pipeline.run(mirror, sftp, SHOP_SPEC, workers=1).reused for _ in "12"] == [0, 4]
    assert len(stored_rows(tmp_path)) == 4


def test_what_an_ftp_server_refuses_is_neither_empty_nor_missing(tmp_path):
    pytest.importorskip("pyftpdlib")
    write_files(tmp_path, dict.fromkeys(["a.html", "busy.html", "closed/b.html"], "<p>"))
    port = free_port()
    command = [sys.executable, "-c", GRUDGING_FTP_SERVER, port, tmp_path, USER, PASSWORD]
    with serving("ftp", port, *command) as url:
        found = Contents(url)
    assert found.paths == ["a.html"]
    assert "550" in found.failed["closed/"]
    assert "450" in found.failed["busy.html"]


def test_include_hides_no_linked_folder_and_counts_the_folders_it_leaves_out(sftp, tmp_path):
    write_files(tmp_path, dict.fromkeys(["m/a/1.html", "m/_pipeline/x", "real/2.html"], "<p>"))
    (tmp_path / "m" / "b").symlink_to("../real")
    assert list(Contents(f"{sftp}/m", PathFilter(["*.html"])).failed) == ["b/"]
    found = Contents(f"{sftp}/m", PathFilter(["c/*"]))
    assert (found.failed, found.ignored) == ({}, {"folders left out": 1})


def test_a_wrong_password_with_a_slash_is_not_shown(ftp, shop):
    typed = ftp.replace(quote(PASSWORD, safe=""), "hunter2/w")
    with pytest.raises(pipeline.UsageError, match="Authentication failed") as refusal:
        Contents(f"{typed}/{shop.name}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("is_listed", [False, True], ids=["unknown", "another key"])
def test_an_sftp_server_must_have_its_known_key(sftp, shop, is_listed):
    known = Path.home() / ".ssh" / "known_hosts"
    other = pytest.importorskip("asyncssh").generate_private_key("ssh-ed25519")
    line = f"{known.read_text().split()[0]} {other.export_public_key().decode()}"
    known.write_text(line if is_listed else "")
    with pytest.raises(pipeline.UsageError, match="known_hosts"):
        Contents(f"{sftp}/{shop.name}")


def test_a_link_on_an_sftp_server_changes_with_its_page(sftp, tmp_path):
    write_files(tmp_path, {"m/a.txt": "<p>1"})
    (tmp_path / "m" / "a.html").symlink_to("a.txt")
    (before,) = Contents(f"{sftp}/m").inputs
    write_files(tmp_path, {"m/a.txt": "<p>12"})
    (after,) = Contents(f"{sftp}/m").inputs
    assert before.key != after.key


def test_an_sftp_server_that_falls_silent_is_given_up(sftp, monkeypatch):
    monkeypatch.setattr("pipeline.storage.remote.SFTP_SECONDS", 2)
    remote = Remote(sftp)
    remote.call("ls", "/")
    (server,) = [child for child in psutil.Process().children() if SFTP_SERVER in child.cmdline()]
    server.suspend()
    with pytest.raises(OSError, match=r"(?i)time"):
        remote.call("ls", "/")


def test_workers_can_read_one_archive_on_a_share_together(smb, tmp_path):
    write_files(tmp_path, {"a.zip": zip_of({"a.html": "<p>"})})
    other = Remote(f"{smb}/a.zip")
    with other.call("open", other.path):
        assert Contents(f"{smb}/a.zip").paths == ["a.html"]
