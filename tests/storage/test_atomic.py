"""What macOS is asked for. Only its call is replaced, so that this runs on Linux too."""

import errno
import os
import sys

import pytest

from pipeline.storage.atomic import replacing

fcntl = pytest.importorskip("fcntl")


@pytest.mark.parametrize("answer", [None, errno.ENOTSUP, errno.EIO])
def test_macos_empties_the_drives_cache_where_it_can(tmp_path, monkeypatch, answer):
    target, flushed = tmp_path / "file", []

    def full_sync(descriptor, command):
        flushed.append((os.fstat(descriptor).st_ino, command))
        if answer:
            raise OSError(answer, "")

    def write():
        with replacing(target, tmp_path / "draft") as draft:
            draft.write_text("new")

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    if answer == errno.EIO:
        with pytest.raises(OSError):
            write()
        assert not target.exists()
    else:
        write()
        assert flushed == [(target.stat().st_ino, 51), (tmp_path.stat().st_ino, 51)]
