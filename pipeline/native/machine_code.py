"""Compiled scans, kept in the user's cache folder.

Numba takes seconds to compile a scan, and half a second to load what it has cached. So one
process in the background compiles it, once for a machine, and the others link the object file
with llvmlite alone. Until then, or without these libraries, callers do without it.
"""

import faulthandler
import functools
import getpass
import hashlib
import importlib
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_DIGEST_BYTES = 32
_BUILD = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m._build(sys.argv[1])"
# `object_code` optimises once, after it has said which functions to merge.
_NUMBA_SETTINGS = {"NUMBA_OPT": "0", "NUMBA_BOUNDSCHECK": "0", "NUMBA_DISABLE_JIT": "0"}
_SYMBOL = "entry"
_DAYS_BEFORE_RETRY = 7
_DAYS_KEPT_UNUSED = 90
_linked: dict[str, tuple[Callable[..., int], object]] = {}


def load(scan: str, prototype: Any) -> Callable[..., int] | None:
    """The package `scan`, if it is compiled. Its module `build` has `entry` and `SIGNATURE`."""
    if scan not in _linked and (code := _read(scan)):
        import llvmlite.binding as llvm

        with suppress(RuntimeError, OSError):  # A system may forbid memory that can be executed.
            llvm.check_jit_execution()
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _linked[scan] = prototype(engine.get_function_address(_SYMBOL)), engine
    return _linked[scan][0] if scan in _linked else None


@functools.cache
def start_build(scan: str, is_urgent: bool = True) -> "subprocess.Popen[bytes] | None":
    """Have the scan compiled by a process that goes on even if this run ends first.

    Unless it `is_urgent`, that takes only the time that other processes leave.
    """
    with suppress(OSError):
        if _file(scan) and not _failure_log(scan):
            process = subprocess.Popen(
                [sys.executable, "-c", _BUILD, scan, *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=Path(sys.executable).parent,  # Windows cannot delete a process's folder.
                env=os.environ | _NUMBA_SETTINGS,
                process_group=0,  # Linux would give a new session a share of its own.
            )
            if not is_urgent:
                import psutil

                with suppress(psutil.Error):
                    psutil.Process(process.pid).nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
            return process
    return None


def build(scan: str) -> None:
    """Wait until the scan is compiled. It is for tests and benchmarks, since no run waits."""
    if not _read(scan) and (process := start_build(scan)):
        import filelock

        process.wait()
        with filelock.FileLock(f"{_file(scan)}.lock"):  # Another process may have begun first.
            pass
    if log := _failure_log(scan):
        raise RuntimeError(f"{scan} did not compile. See {log}, and delete it to try again.")


def failures() -> list[str]:
    """What to tell the user about each scan that did not compile on this machine."""
    folder = _folder()
    scans = {log.name.rpartition("-")[0] for log in folder.glob("*.log")} if folder else ()
    return [
        f"Long runs are slower, with the same rows, because {scan} did not compile. The cause is "
        f"in {log}. Delete that file to try again, or wait {_DAYS_BEFORE_RETRY} days."
        for scan in sorted(scans)
        if (log := _failure_log(scan))
    ]


def _build(scan: str) -> None:
    import filelock

    if not (file := _file(scan)):
        return
    with suppress(filelock.Timeout), filelock.FileLock(f"{file}.lock", timeout=0):
        if _read(scan) or _failure_log(scan):
            return
        _remove_unused(file.parent)
        # A build that is killed, as when its container stops, leaves the log empty: no failure.
        with (log := file.with_suffix(".log")).open("w", encoding="utf-8") as errors:
            faulthandler.enable(errors)  # LLVM aborts on some errors.
            try:
                _compile(scan, file)
            except Exception:
                traceback.print_exc(file=errors)
                return
            finally:
                faulthandler.disable()
        log.unlink()


def _compile(scan: str, file: Path) -> None:
    from pipeline.native.compiling import object_code
    from pipeline.storage.atomic import replacing

    module = importlib.import_module(f"{scan}.build")
    code = object_code(module.entry, module.SIGNATURE, _machine(), _SYMBOL)
    with replacing(file, file.with_suffix(".draft")) as draft:
        draft.write_bytes(hashlib.sha256(code).digest() + code)


def _failure_log(scan: str) -> Path | None:
    """The log of a recent build that failed."""
    if file := _file(scan):
        with suppress(OSError):
            status = (log := file.with_suffix(".log")).stat()
            if status.st_size and _days_old(status) < _DAYS_BEFORE_RETRY:
                return log
    return None


def _remove_unused(folder: Path) -> None:
    """Other versions and machines share the folder, so only a file's age tells that it is unused.

    A process that has linked a file no longer needs it.
    """
    for file in folder.iterdir():
        with suppress(OSError):
            if _days_old(file.lstat()) > _DAYS_KEPT_UNUSED:
                file.unlink()


def _days_old(status: os.stat_result) -> float:
    return (time.time() - status.st_mtime) / 86400


def _read(scan: str) -> bytes | None:
    if not (file := _file(scan)):
        return None
    with suppress(OSError), file.open("rb") as stream:
        # Whoever can write to a folder further up can swap ours after it was checked.
        content = stream.read() if _is_own(os.fstat(stream.fileno())) else b""
        if content[:_DIGEST_BYTES] == hashlib.sha256(code := content[_DIGEST_BYTES:]).digest():
            with suppress(OSError):
                os.utime(file)  # It is in use, so `_remove_unused` leaves it.
            return code
    return None


@functools.cache
def _file(scan: str) -> Path | None:
    """The object file for this source, this LLVM and this processor. Machines may share a home."""
    try:
        import llvmlite.binding as llvm

        made_for = (llvm.llvm_version_info, llvm.get_process_triple(), _processor())
        digest = hashlib.sha256(repr(made_for).encode())
        here = Path(__file__).parent
        there = here.parents[1].joinpath(*scan.split("."))
        # An install without sources fails here, since nothing would tell its versions apart.
        for source in sorted({there / "build.py", *here.glob("*.py"), *there.glob("*.py")}):
            digest.update(source.read_bytes())
    except (ImportError, OSError, RuntimeError):
        return None
    folder = _folder()
    return folder and folder / f"{scan}-{digest.hexdigest()[:20]}.o"


def _folder() -> Path | None:
    """A folder that only this user can write to, since its code will be run."""
    for place in (_in_cache, _in_temporary_folder):
        with suppress(ImportError, OSError, RuntimeError):  # A container's user may have no home.
            (folder := place()).mkdir(0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            if sys.platform == "win32" or (
                _is_own(status)
                and not status.st_mode & 0o022
                and (os.access(folder, os.W_OK) or any(folder.iterdir()))
            ):
                return folder
    return None


def _is_own(status: os.stat_result) -> bool:
    if sys.platform == "win32":
        return True
    return status.st_uid == os.getuid()


def _in_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("html-pipeline", appauthor=False) / "compiled"


def _in_temporary_folder() -> Path:
    if sys.platform == "win32":
        user = getpass.getuser()
    else:
        user = str(os.getuid())
    return Path(tempfile.gettempdir(), f"html-pipeline-compiled-{user}")


def _processor() -> tuple[str, str]:
    import llvmlite.binding as llvm

    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*_processor(), opt=3, codemodel="jitdefault", jit=True)
