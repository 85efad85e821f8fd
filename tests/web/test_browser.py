"""The page in a real browser."""

import select
import shutil
import socket

import pytest

from pipeline.demo import write_demo
from support import stored_rows, write_files

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def tab(browser, server):
    tab, errors = browser.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(server.address)
    yield tab
    tab.close()
    assert not errors


def show(tab, source, page):
    tab.fill("#open [name=source]", source)
    tab.fill("#open [name=page]", page)
    tab.click("text=Show page")
    saved = tab.frame_locator("#saved")
    expect(saved.locator("body")).to_be_visible()
    return saved


def add_field(tab, name):
    tab.fill("#pick [name=name]", name)
    tab.click("text=Add field")
    expect(tab.locator("#previewed th", has_text=name)).to_be_visible()


def test_fields_are_picked_by_clicking_and_the_job_completes(server, tab):
    write_demo(server.root)
    saved = show(tab, "mirror", "shop.example/tables/oiled-oak-table.html")
    assert "token" not in tab.url
    saved.locator(".price").click()
    add_field(tab, "price")
    saved.locator("h1 b").click()
    tab.click("text=Wider")
    add_field(tab, "name")
    saved.locator("td span").dblclick()
    add_field(tab, "sku")
    expect(tab.locator("#previewed tbody tr")).to_have_count(50)

    tab.click("#to-start")
    tab.fill("#start [name=out]", "out")
    tab.fill("#start [name=workers]", "1")
    tab.click("#start button")
    expect(tab.locator("#job-state")).to_have_text("complete")
    expect(tab.locator("#job-facts")).to_contain_text("241 extracted")
    expect(tab.locator("#job-view .sample tbody tr")).to_have_count(20)
    rows = {row["sku"]: row for row in stored_rows(server.root / "out")}
    assert (rows["00001"]["name"], rows["00001"]["price"]) == ("Oiled oak table", 257)
    assert sum(bool(row["name"]) for row in rows.values()) == 240
    tab.click("nav >> text=Jobs")
    expect(tab.locator("#job-list")).to_contain_text("241 rows")


def test_a_field_is_made_by_keyboard_in_a_narrow_window_and_survives_a_reload(server, tab):
    pages = {f"{n}.html": f"<p>Oak or ash<p class=wood>Wood: Oak {n}" for n in range(3)}
    write_files(server.root / "keys", pages)
    tab.set_viewport_size({"width": 360, "height": 640})
    show(tab, "keys", "1.html")
    tab.press("#find input", "o")
    tab.keyboard.type("ak 1\n")
    expect(tab.locator("#pick [name=name]")).to_be_focused()
    tab.keyboard.type("wood\n")
    expect(tab.locator("#previewed td:first-child")).to_have_text(["Oak 1", "Oak 0", "Oak 2"])
    expect(tab.locator("#find input")).to_be_focused()
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    tab.reload()
    expect(tab.frame_locator("#saved").locator(".wood")).to_have_text("Wood: Oak 1")
    assert "wood:" in tab.input_value("#spec")


def test_a_click_in_a_list_makes_rows(server, tab):
    offers = "".join(
        f"<li class=offer><a href=https://shop.example/{n}><h3>Lamp {n}</h3></a><i>{n} left</i>"
        for n in range(1, 6)
    )
    banner = '<div style="position:fixed; inset:0">Accept cookies?</div>'
    write_files(server.root, {"list/a.html": f"<h1>Lamps</h1><ul>{offers}</ul>{banner}"})
    saved = show(tab, "list", "a.html")
    saved.locator("text=Lamp 2").click()
    tab.check("[name=repeats]")
    add_field(tab, "lamp")
    saved.locator("text=4 left").click()
    add_field(tab, "stock")
    saved.locator("text=Lamp 3").click()
    tab.check("[name=link]")
    add_field(tab, "address")
    saved.locator("h1").click()
    add_field(tab, "heading")
    last = tab.locator("#previewed tbody tr:nth-child(5) td")
    expect(last).to_have_text(["Lamp 5", "5 left", "https://shop.example/5", "Lamps", "a.html"])


def test_a_saved_page_runs_nothing_loads_nothing_and_its_text_stays_text(server, tab):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/x"
        run = "top.document.title='ran'"
        page = f"""<meta http-equiv=refresh content="0;{url}"><base href={url}>
            <link rel=preconnect href={url}><link rel=stylesheet href={url}>
            <script>{run}</script><script src={url}></script>
            <style>@import "{url}"; body {{ background: \\75rl({url}) }}</style>
            <body onload="{run}" background={url}><img src={url} srcset={url} onerror="{run}">
            <iframe src={url}></iframe><object data={url}></object><video poster={url}></video>
            <svg><image href={url} /><style>&lt;/style>&lt;img src={url}></style></svg>
            <form action={url}><button>Buy</button></form><a href={url} ping={url}>Away</a>
            <h1 title='"><img src={url}>'>&lt;img src={url} onerror="{run}"></h1>"""
        write_files(server.root, {"hostile/a.html": page})
        saved = show(tab, "hostile", "a.html")
        for target in ("text=Buy", "text=Away", "h1"):
            saved.locator(target).click()
        add_field(tab, "title")
        text = f'<img src={url} onerror="{run}">'
        expect(tab.locator("#previewed td").first).to_have_text(text)
        expect(saved.locator("h1")).to_have_text(text)
        assert tab.title() == "html-pipeline"
        assert select.select([listener], [], [], 0)[0] == []
