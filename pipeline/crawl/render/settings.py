"""Which browser renders, and within what bounds."""

import dataclasses
import math
import os
import shutil
from dataclasses import dataclass

from pipeline.errors import UsageError, import_extra

_VARIABLE = "PIPELINE_BROWSER"
_NO_SANDBOX = "PIPELINE_NO_SANDBOX"
_PROGRAMS = (
    "chromium-headless-shell",  # The quickest, as it draws no window.
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "msedge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)


@dataclass(frozen=True, kw_only=True)
class BrowserSettings:
    """See `render_pages`."""

    browser: str | None = None
    sandbox: bool = True
    tabs: int = 4
    page_timeout: float = 30.0

    def __post_init__(self) -> None:
        if self.tabs < 1:
            raise UsageError(f"The number of tabs is {self.tabs}. Give 1 or more.")
        if not 0 < self.page_timeout < math.inf:
            raise UsageError(f"The page timeout is {self.page_timeout}. Give seconds above 0.")

    def located(self) -> "BrowserSettings":
        """These settings with the browser's full path."""
        import_extra("playwright", "render")
        sandbox = self.sandbox and os.environ.get(_NO_SANDBOX) != "1"
        if sandbox and hasattr(os, "geteuid") and os.geteuid() == 0:
            raise UsageError(
                "Chromium has no sandbox as root, so a hostile page could take over this machine. "
                "Run as another user or, for pages that you trust, give --no-sandbox or set "
                f"{_NO_SANDBOX}=1."
            )
        named = self.browser or os.environ.get(_VARIABLE)
        candidates = [os.path.expanduser(named)] if named else _PROGRAMS
        if path := next(filter(None, map(shutil.which, candidates)), None):
            return dataclasses.replace(self, browser=path, sandbox=sandbox)
        raise UsageError(
            f"The browser {named} is not a program. Check the path."
            if named
            else f"No Chromium was found. Install it, or give its path in --browser or {_VARIABLE}."
        )
