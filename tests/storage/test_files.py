import errno
import os
import stat
import subprocess
import sys

import pytest

from pipeline import UsageError
from pipeline.storage import retries
from pipeline.storage.atomic import replacing
from pipeline.storage.locks import locked


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr("time.sleep", (taken := []).append)
    return taken


def fail(errors):
    if errors:
        raise OSError(errors.pop(0), "")
    return "content"


def test_only_errors_that_may_pass_are_tried_again(pauses):
    assert retries.with_retries(fail, [errno.EIO, errno.ETIMEDOUT]) == "content"
    for errors in ([errno.ENOENT], [errno.EIO, errno.ENOENT]):
        with pytest.raises(FileNotFoundError):
            retries.with_retries(fail, errors)


def test_retries_back_off_and_end_with_the_last_error(pauses):
    with pytest.raises(TimeoutError):
        retries.with_retries(fail, [errno.EIO] * 4 + [errno.ETIMEDOUT])
    assert pauses == [0.1, 0.2, 0.4, 0.8]


def test_only_windows_waits_for_a_file_that_is_refused(pauses, monkeypatch):
    monkeypatch.setattr(retries, "_IS_WINDOWS", True)
    assert retries.when_free(fail, [errno.EACCES] * 5) == "content"
    monkeypatch.setattr(retries, "_IS_WINDOWS", False)
    with pytest.raises(PermissionError):
        retries.when_free(fail, [errno.EACCES])


def test_a_plain_listing_loads_no_library_for_globs(tmp_path):
    (tmp_path / "a.html").write_text("<p>")
    script = (
        "import collections, sys; from pipeline.sources.opening import open_source;"
        "assert list(open_source(sys.argv[1]).list(collections.Counter()));"
        "assert 'wcmatch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_a_file_is_replaced_whole_or_not_at_all_and_keeps_its_mode(tmp_path):
    (target := tmp_path / "file").write_text("old")
    target.chmod(0o600)
    mode = stat.S_IMODE(target.stat().st_mode)
    with pytest.raises(KeyboardInterrupt), replacing(target, tmp_path / "draft") as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert (target.read_text(), os.listdir(tmp_path)) == ("old", ["file"])
    with replacing(target, tmp_path / "draft") as draft:
        draft.write_text("new")
        assert target.read_text() == "old"
    assert (target.read_text(), os.listdir(tmp_path)) == ("new", ["file"])
    assert stat.S_IMODE(target.stat().st_mode) == mode


def test_a_lock_excludes_others_until_it_is_released(tmp_path):
    for _ in range(2):
        second = locked(tmp_path / "lock", "in use")
        with locked(tmp_path / "lock", ""), pytest.raises(UsageError, match="in use"), second:
            pass
