"""Chromium, kept offline, for the tests of the web page."""

import shutil

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def answer(tab, text=None):
    """Answer the next question, with No for None. The list gets its wording."""
    asked = []

    def reply(dialog):
        asked.append(dialog.message)
        return dialog.dismiss() if text is None else dialog.accept(text)

    tab.once("dialog", reply)
    return asked


def column(tab, within, number=1):
    return tab.locator(f"{within} td:nth-child({number})")
