"""Sites as `pipeline fetch` processes. All that is known of one is in the folder of its pages."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import psutil

from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.fetch.job import FetchJob
from pipeline.errors import UsageError
from pipeline.sources.kinds import BOOKKEEPING
from pipeline.web import job_files, processes
from pipeline.web.folder import Folder

SETTINGS, _REPORT, _LOG = (f"{BOOKKEEPING}/{n}" for n in ("site.json", "report.json", "site.log"))


class SavedSite(msgspec.Struct):
    """What it takes to crawl a site again, and the process that last did."""

    url: str
    rate: str
    max_pages: int | None
    pid: int = 0

    def command(self, dest: Path) -> list[str]:
        """Its `fetch`. The page names no job file and no secret, which could reach anything."""
        if not re.match("https?://", self.url, re.I):
            raise UsageError("Give an address that starts with https:// or http://.")
        if "${" in self.url or re.match("[^/]*//[^/?#]*@", self.url):
            raise UsageError("This page keeps no logins. Use `pipeline fetch` in a terminal.")
        FetchJob.of(self.url, rate=self.rate, max_pages=self.max_pages)
        limit = [f"--max-pages={self.max_pages}"] * bool(self.max_pages)
        return ["fetch", self.url, str(dest), f"--rate={self.rate}", *limit]

    def launch(self, dest: Path, commands: list[list[str]], log: Path) -> None:
        """Start `commands`, of which the first crawls the site."""
        if self.process(dest):
            raise UsageError(f"{self.url} is being downloaded. Wait for that, or stop it.")
        (dest / BOOKKEEPING).mkdir(parents=True, exist_ok=True)
        for name in (_REPORT, _LOG):
            (dest / name).unlink(missing_ok=True)
        self.pid = processes.detached(commands, log).pid
        (dest / SETTINGS).write_bytes(msgspec.json.encode(self))

    def process(self, dest: Path) -> psutil.Process | None:
        """The crawl that is running, or the update of which it is the first step."""
        with suppress(psutil.Error, ValueError):
            words = " ".join((process := psutil.Process(self.pid)).cmdline())
            return process if all(w in words for w in ("pipeline", "fetch", dest.name)) else None
        return None


def site_in(dest: Path) -> SavedSite | None:
    """The site that the page downloaded into this folder, if it did."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((dest / SETTINGS).read_bytes(), type=SavedSite)
    return None


def crawl_status(dest: Path) -> dict[str, Any] | None:
    """How the folder's latest crawl stands."""
    if not (site := site_in(dest)):
        return None
    is_running, report = site.process(dest) is not None, FetchReport()
    with suppress(OSError, msgspec.DecodeError):
        report = msgspec.json.decode((dest / _REPORT).read_bytes(), type=FetchReport)
    ended = "stopped" if report.state == "running" else report.state
    failures = [f"{url}: {why}" for url, why in report.failures.items()]
    return msgspec.structs.asdict(site) | {
        "outcome": report.state if is_running else ended,
        "is_running": is_running,
        "status": report.progress(),
        "pages": report.pages,
        "queued": report.queued,
        "alerts": [*report.alerts(), *failures[:5]],
        "error": job_files.last_error(dest / _LOG),
    }


def crawl(
    folder: Folder, url: str, rate: str = "2", max_pages: int | None = None
) -> dict[str, Any]:
    """Start or resume the download of a site, into a folder that is named after it."""
    site = SavedSite(url.strip(), rate, max_pages)
    # A query may hold a key, and the folder's name gets into datasets and downloads.
    stem = "-".join(re.findall(r"\w+", site.url.partition("://")[2].partition("?")[0]))[:60]
    for number in count(1):
        dest = folder.tree(f"{stem}-{number}" if number > 1 else stem or "site", "folder")
        if not dest.exists() or ((known := site_in(dest)) and known.url == site.url):
            break
    if not (site_in(dest) or site).process(dest):
        site.launch(dest, [site.command(dest)], dest / _LOG)
    return {"source": folder.name(dest)}


def site(folder: Folder, source: str, stop: bool = False) -> dict[str, Any]:
    """A crawl's progress. With `stop` it ends first, and the pages that it saved stay."""
    if not (site := site_in(dest := folder.path(source, "source"))):
        raise UsageError(f"This page did not download {source}. Give the site's address.")
    if stop and (process := site.process(dest)):
        processes.end(process)
    return crawl_status(dest) or {}
