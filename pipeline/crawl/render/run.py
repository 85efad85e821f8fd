"""`render`: a source's pages after their scripts have run, as another source."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.selectors import as_selector
from pipeline.crawl.render.settings import BrowserSettings
from pipeline.errors import SpecError, UsageError, import_extra
from pipeline.globs import PathFilter
from pipeline.sources.opening import open_source


def render_pages(
    source: str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    wait_for: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    overwrite: bool = False,
    tabs: int = 4,
    page_timeout: float = 30.0,
    browser: str | None = None,
    sandbox: bool = True,
    progress: bool = True,
) -> FetchReport:
    """Run each page's scripts in headless Chromium, and save its DOM in `dest`, a source for `run`.

    Pages can load the files saved with them, and nothing else. Those that `dest` holds are
    rendered again if they or those files have changed, or with `overwrite`. With `wait_for`, a page
    fails unless that selector has content within `page_timeout` seconds.
    """
    settings = BrowserSettings(
        browser=browser, sandbox=sandbox, tabs=tabs, page_timeout=page_timeout
    ).located()
    import_extra("fastwarc", "render")
    from pipeline.crawl.capture.session import run_with_progress
    from pipeline.crawl.capture.store import folder_of, open_store
    from pipeline.crawl.render.rendering import Rendering

    try:
        wait_for = wait_for and as_selector(wait_for)
    except SpecError as error:
        raise SpecError(f"--wait-for {error}") from None
    folder = folder_of(dest).resolve()
    wanted = PathFilter(*([g] if isinstance(g, str) else g for g in (include, exclude)))
    opened = open_source(source, wanted, avoid=str(folder))
    if Path(opened.location).resolve().is_relative_to(folder):
        raise UsageError(f"{dest} is or holds the source. Give a new or empty folder as DEST.")
    inputs = [file for files in opened.list(Counter()) for file in files]
    if not inputs:
        raise UsageError(
            f"{opened.location} has no pages to render. Check the path, --include and --exclude."
        )
    report = FetchReport()
    with open_store(dest, "render") as store:
        if overwrite:
            store.begin_round(with_details=True)
        work = Rendering(opened, inputs, wanted, store, report, wait_for)
        run_with_progress(lambda: work.run(settings), store, report, progress)
    return report
