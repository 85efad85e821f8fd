import sys

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from pipeline import UsageError
from pipeline.storage import remote
from pipeline.storage.store import open_store, read_bytes


@pytest.mark.skipif(sys.platform == "win32", reason="Windows opens the share")
def test_a_file_url_of_another_machine_is_refused(tmp_path):
    for url in ("file://server/share/out", "file://localhost2/out", "file://me:secret@server/out"):
        with pytest.raises(UsageError, match="on another machine") as refusal:
            open_store(url)
        assert "secret" not in str(refusal.value)
    for host in ("", "localhost"):
        assert open_store(f"file://{host}{tmp_path}/a%20b").location == f"{tmp_path}/a b"


def test_a_move_on_azure_does_not_rely_on_its_copy(monkeypatch):
    class PendingCopies(MemoryFileSystem):
        def cp_file(self, source, target, **_):
            self.pipe_file(target, b"")

    files = PendingCopies()
    monkeypatch.setattr(files, "store", {})
    monkeypatch.setattr(remote, "_filesystem", lambda url: (files, "/box/out"))
    store = open_store("az://box/out")
    store.create({"staged": b"rows"})
    store.move("staged", "part")
    assert (store.children(), read_bytes(store, "part")) == (["part"], b"rows")


def test_a_path_and_a_url_never_hold_the_lock_together(tmp_path):
    by_path, by_url = open_store(tmp_path), open_store(f"local://{tmp_path}")
    with by_url.lock(), pytest.raises(UsageError, match="by its URL"), by_path.lock():
        pass
    with by_path.lock(), pytest.raises(UsageError, match="by its path"), by_url.lock():
        pass


@pytest.mark.parametrize(
    ("code", "kind"), [("SlowDown", remote.NoAnswer), ("NoSuchBucket", FileNotFoundError)]
)
def test_an_s3_error_is_known_by_its_code(monkeypatch, code, kind):
    errors = pytest.importorskip("s3fs.errors")
    from botocore.exceptions import ClientError

    class Refusing(MemoryFileSystem):
        def cat_file(self, path):
            answer = {"Error": {"Code": code, "Message": "Reworded"}}
            raise errors.translate_boto_error(ClientError(answer, "GetObject"))

    monkeypatch.setattr(remote, "_filesystem", lambda url: (Refusing(), "box"))
    with pytest.raises(kind, match="Reworded"):
        remote.Remote("s3://box").call("cat_file", "box/a")
