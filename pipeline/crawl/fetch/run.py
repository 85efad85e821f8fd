"""`fetch`: from a job to a folder of pages."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.errors import UsageError, import_extra

if TYPE_CHECKING:
    from pipeline.crawl.capture.store import CaptureStore


def fetch_pages(
    job: Mapping[str, Any] | str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    refetch: bool | Literal["listings"] = False,
    rate: float | str | None = None,
    concurrency: int | None = None,
    max_pages: int | None = None,
    progress: bool = True,
    **browser: Any,
) -> FetchReport:
    """Download the site at a URL, or what a job (a mapping or a YAML file) leads to.

    `dest` is then a source for `run`. Pages that it holds are not asked for again, unless `refetch`
    says so. `rate`, `concurrency` and `max_pages` replace the job's. A job with `render: true`
    takes `browser`, `sandbox`, `tabs` and `page_timeout`, as `render_pages` does.
    """
    checked = FetchJob.of(job, rate=rate, concurrency=concurrency, max_pages=max_pages)
    if refetch not in (False, True, "listings"):
        raise UsageError(f'refetch is {refetch!r}. Give True or "listings".')
    settings = BrowserSettings(**browser)
    for module in ("aiohttp", "fastwarc"):
        import_extra(module, "fetch")
    from pipeline.crawl.capture.session import run_with_progress
    from pipeline.crawl.capture.store import open_store
    from pipeline.crawl.fetch.client import Client
    from pipeline.crawl.fetch.crawl import do_job

    if checked.render:
        settings = settings.located()
    report, access = FetchReport(), Access(checked)
    with open_store(dest, "fetch") as store:
        is_renewed = _check_identities(access, store, report, bool(refetch))
        if refetch:
            store.begin_round(with_details=refetch != "listings", is_renewed=is_renewed)
        client = Client(checked, access, report)
        run_with_progress(lambda: do_job(client, settings, store), store, report, progress)
        due = store.pages_before(store.state.listings_due)
        if refetch and report.state != "stopped" and (old := sum(page.is_listing for page in due)):
            report.note(f"Listing pages that were not met, and keep their earlier copy: {old:,}.")
    return report


def _check_identities(
    access: Access, store: "CaptureStore", report: FetchReport, refetch: bool
) -> bool:
    """Only the user knows whether a new header is a renewed credential or asks for other pages."""
    known, hashes = store.state.identities, access.identities(store.state.salt)
    changed = (host for host, new in hashes.items() if known.get(host, new) != new)
    # A credential that the site refused has saved nothing.
    held = (host for host in changed if any(store.entries("instr(path, ?) = 1", f"{host}/")))
    if host := next(held, None):
        cause = f"{store.folder} holds pages of {host} that came with other headers or secrets."
        if not refetch:
            raise UsageError(
                f"{cause} If this job asks for other pages, give it another DEST. If a credential "
                "was renewed, go on with --refetch-listings."
            )
        report.note(f"{cause} That was taken for a renewed credential.")
    known.update(hashes)
    return bool(host)
