"""From an address or a folder to a spreadsheet, and on through changes and a redesign."""

import re
from datetime import datetime

import openpyxl
import pytest

from browsing import answer, column, expect, needs_chromium
from pipeline import run
from sites import serve  # noqa: F401
from support import cli, free_port, start, stored_rows, wait_until, write_files, write_shop

pytestmark = [needs_chromium, pytest.mark.slow]
WOODS = ["Oak", "Ash", "Elm", "Yew", "Fir", "Teak", "Pine", "Birch"]
MONTHS = ["April", "June", "July", "March"]


def product(n, price=None, name="price"):
    return f"""<html lang=en-GB><title>{WOODS[n]} table</title><nav><a href=/>Home</a></nav>
    <main class=product><h1>{WOODS[n]} table</h1><p class={name}>£{price or 100 + 7 * n}.50</p>
    <p class=sku>SKU: <span itemprop=sku>T-10{n}</span></p>
    <p class=made><strong>Made</strong>: {MONTHS[n % 4]} {2001 + n}</p>
    <p class=colour>{["Red", "Blue", "Green"][n % 3]}</p></main>"""


def test_an_address_becomes_a_typed_spreadsheet_that_updates_and_is_repaired(
    server,
    home,
    serve,  # noqa: F811
):
    tab, routes = home, {f"/p/{n}": product(n) for n in range(8)}
    routes["/"] = "<title>Shop</title><ul>" + "".join(f"<li><a href={p}>{p}</a>" for p in routes)
    site = serve(routes)
    tab.fill("#begin [name=source]", site.url)
    tab.keyboard.press("Enter")
    expect(tab.get_by_label("Type: price")).to_have_value("price")
    expect(tab.locator("#kinds button")).to_have_count(2)
    tab.get_by_label("Name: price").hover()
    expect(tab.frame_locator("#saved").locator("[data-n-marked]")).to_have_class("price")
    for control in ("#run", "#previewed tbody tr:nth-child(5)"):
        expect(tab.locator(control)).to_be_in_viewport(ratio=1)
    tab.get_by_label("Keep: colour").uncheck()
    expect(tab.locator("#previewed th", has_text="colour")).to_have_count(0)
    tab.get_by_label("Type: made").select_option("date")
    expect(tab.locator("#previewed")).to_contain_text("2001-04-01")
    tab.get_by_label("Name: made").fill("since")
    tab.keyboard.press("Enter")
    expect(tab.locator("#previewed th", has_text="since")).to_be_visible()
    tab.click("#run")
    expect(tab.locator("#job-state")).to_have_text("complete")
    with tab.expect_download() as download:
        tab.click("#downloads >> text=Excel")
    with download.value.path().open("rb") as file:
        header, *rows = openpyxl.load_workbook(file).active.values
    first = dict(zip(header, rows[0], strict=True))
    assert (len(rows), first["price"], first["since"]) == (8, 100.5, datetime(2001, 4, 1))
    assert "colour" not in header

    for price in (90, 80):
        routes["/p/0"] = product(0, price)
        asked = answer(tab, "")
        tab.click("#resume")
        expect(column(tab, "#job-view .changes", 5).locator("ins")).to_have_text([f"{price}.50"])
        assert site.url in asked[0]
    tab.select_option("#runs", index=1)
    expect(tab.locator("#job-view .changes del")).to_have_text(["100.50"])
    tab.click("#job-view .changes >> text=T-100")
    expect(tab.locator("#versions circle")).to_have_count(3)
    tab.keyboard.press("Escape")

    routes |= {f"/p/{n}": product(n, name="cost") for n in range(8)}
    answer(tab, "")
    tab.click("#resume")
    tab.click("#repair")
    expect(tab.locator("#repaired pre")).to_contain_text(".cost")
    expect(tab.locator("#repaired .values")).to_contain_text(re.compile(r"107\.50\s*107\.50"))
    tab.click("#run-repaired")
    expect(column(tab, "#job-view .changes", 5)).to_have_text(["100.50"])


def test_a_crawl_is_stopped_and_resumed(home, serve):  # noqa: F811
    tab, routes = home, {f"/p/{n}": product(n) for n in range(8)}
    routes["/"] = "".join(f"<a href={path}>Table</a>" for path in routes)
    site = serve(routes)
    tab.fill("#begin [name=source]", site.url)
    tab.select_option("#begin [name=rate]", "2")
    tab.click("text=Find the data")
    wait_until(lambda: tab.wait_for_timeout(20) or len(site.hits) > 1)
    tab.click("#site-stop")
    expect(tab.locator("#site-state")).to_have_text("stopped")
    assert len(site.hits) < 9
    tab.click("#site-resume")
    expect(tab.locator("#preview-size")).to_contain_text("Rows: 8.")
    assert site.hits["/"] == 1


def test_a_column_too_long_for_excel_is_left_out(server, tab):
    source = write_files(server.root / "wordy", {"a.html": f"<h1>Oak</h1><p>{'word ' * 9000}"})
    run(source, server.root / "essay", {"fields": {"title": "h1", "body": "p"}}, workers=1)
    tab.goto(f"{server.address}#job/essay")
    tab.click("#downloads >> text=Excel")
    expect(tab.locator("#error")).to_contain_text("Columns to download")
    tab.uncheck("#download-columns [value=body]")
    with tab.expect_download() as download:
        tab.click("#downloads >> text=Excel")
    with download.value.path().open("rb") as file:
        assert openpyxl.load_workbook(file).active["A2"].value == "Oak"


def test_a_job_runs_on_a_live_cluster(server, tab):
    write_shop(server.root / "wide", 12)
    nodes = server.root / "nodes"
    made = cli("cluster", "init", nodes, "--host", "127.0.0.1", "--port", free_port())
    assert made.returncode == 0
    processes = [start("cluster", "scheduler", nodes)]
    processes.append(start("cluster", "worker", nodes, "--workers", 1))
    try:
        wait_until(lambda: cli("cluster", "status", nodes).returncode == 0)
        tab.click("nav >> text=Start a job")
        boxes = {"source": "wide", "out": "shared", "spec": "fields: {a: h1}", "cluster": "nodes"}
        for name, text in boxes.items():
            tab.fill(f"#start [name={name}]", text)
        tab.click("#start button")
        expect(tab.locator("#job-state")).to_have_text("complete")
    finally:
        for process in reversed(processes):
            process.terminate()
            process.communicate(timeout=60)
    assert len(stored_rows(server.root / "shared")) == 12
    assert server.call("job", out="shared")["form"]["cluster"] == "nodes"
