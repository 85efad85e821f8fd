"""The page in a real browser."""

import base64
import csv
import gzip
import json
import re
import select
import shutil
import socket

import openpyxl
import pytest

from browsing import answer, column, expect, needs_chromium
from pipeline import run
from pipeline.demo import write_demo
from support import (
    REAL_DATA,
    needs_real_data,
    start,
    stored_rows,
    wait_until,
    write_files,
    write_shop,
)

pytestmark = needs_chromium
SPEC = "fields:\n  title: h1\n  n: {css: .n, type: int}\n"
SLOW_PAGE = "<div>" * 1_000_000  # Holds its parser for minutes.
DOT = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def show(tab, source, page):
    tab.fill("#open [name=source]", source)
    tab.fill("#open [name=page]", page)
    tab.click("text=Show page")
    saved = tab.frame_locator("#saved")
    expect(tab.locator("#open")).not_to_have_attribute("aria-busy", "true")
    expect(tab.locator("#saved")).not_to_have_attribute("aria-busy", "true")
    return saved


def write_spec(tab, text):
    tab.click("#show-text")
    tab.fill("#spec", text)


def point_at(tab, element):
    """Click where the element's text starts, whatever lies over it."""
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    tab.mouse.click(box["x"] + 6, box["y"] + box["height"] / 2)


def add_field(tab, name):
    tab.fill("#pick [name=name]", name)
    tab.click("#add")
    expect(tab.locator("#previewed th", has_text=name)).to_be_visible()


def start_job(tab, **boxes):
    tab.click("nav >> text=Start a job")
    for name, text in ({"workers": "1"} | boxes).items():
        tab.fill(f"#start [name={name}]", text)
    tab.click("#start button")


@pytest.mark.slow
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
    saved.locator("text=Weight").click(position={"x": 20, "y": 8})
    add_field(tab, "weight")
    expect(tab.locator("#previewed tbody tr")).to_have_count(50)

    tab.click("#to-start")
    tab.fill("#start [name=out]", "out")
    tab.fill("#start [name=workers]", "1")
    tab.click("#start button")
    expect(tab.locator("#job-state")).to_have_text("complete")
    expect(tab.locator("#job-facts")).to_contain_text("241 extracted")
    expect(tab.locator("#job-view .sample .range")).to_have_text("1–50 of 241")
    rows = {row["sku"]: row for row in stored_rows(server.root / "out")}
    assert (rows["00001"]["name"], rows["00001"]["price"]) == ("Oiled oak table", 257)
    assert not any("Article" in str(row["weight"]) for row in rows.values())
    assert 190 < sum(row["weight"] is not None for row in rows.values()) < 240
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
    values = tab.locator("#previewed td:first-child")
    expect(values.first).to_have_text("Oak 1")
    assert sorted(values.all_inner_texts()) == ["Oak 0", "Oak 1", "Oak 2"]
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
    point_at(tab, saved.locator("text=Lamp 3"))
    tab.check("[name=repeats]")
    tab.check("[name=link]")
    add_field(tab, "address")
    saved.locator("text=4 left").click()
    add_field(tab, "stock")
    saved.locator("text=Lamp 2").click()
    add_field(tab, "lamp")
    saved.locator("h1").click()
    add_field(tab, "heading")
    last = tab.locator("#previewed tbody tr:nth-child(5) td")
    expect(last).to_have_text(["https://shop.example/5", "5 left", "Lamp 5", "Lamps", "a.html"])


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
        sheet = f'@import url({url}); h1 {{ background: url("{url}.png") }} </style><img src={url}>'
        page += "<link rel=stylesheet href=a.css><img src=a.svg>"
        picture = f'<svg xmlns="http://www.w3.org/2000/svg"><image href="{url}"/></svg>'
        write_files(server.root / "hostile", {"a.html": page, "a.css": sheet, "a.svg": picture})
        saved = show(tab, "hostile", "a.html")
        for target in ("text=Buy", "text=Away", "h1"):
            saved.locator(target).click()
        add_field(tab, "title")
        text = f'<img src={url} onerror="{run}">'
        expect(tab.locator("#previewed td").first).to_have_text(text)
        expect(saved.locator("h1")).to_have_text(text)
        assert tab.title() == "html-pipeline"
        assert select.select([listener], [], [], 0)[0] == []


@pytest.mark.parametrize(
    "cover",
    [
        '<div style="position:fixed; inset:0; background:#000"></div>',
        '<div style="position:absolute; inset:0; height:900px; background:#fff">Cookies?</div>',
        '<div style="position:relative; margin-top:-400px; height:400px"></div>',
        '<a class=all>Buy</a><style>.all::after {content:""; position:absolute; inset:0}</style>',
        "<style>body { opacity: 0; pointer-events: none; user-select: none }</style>",
    ],
)
def test_a_click_picks_the_text_below_a_cover(server, tab, cover):
    write_files(server.root, {"covered/a.html": f"<h1>Oak table</h1><p>£3.50</p>{cover}"})
    saved = show(tab, "covered", "a.html")
    for selector, text in {"h1": "Oak table", "p": "£3.50"}.items():
        point_at(tab, saved.locator(selector))
        expect(tab.locator("#picked")).to_have_text(text)


@pytest.mark.parametrize("source", ["styled", "zips/styled.zip", "zips"])
def test_a_page_has_the_mirrors_styles_and_images_and_asks_for_nothing(server, tab, source):
    links = "<link rel=stylesheet href=/css/a.css?v=2><link rel=stylesheet media=print href=p.css>"
    files = {
        "shop.example/p/a.html": f"{links}<h1 data-sale>Oak</h1><img src=../dot.gif>",
        "shop.example/p/p.css": "h1 { display: none }",
        "shop.example/css/a.css?v=2": '@import "more/b.css"; [data-sale] { font-size: 41px }',
        "shop.example/css/more/b.css": "h1 { color: rgb(1, 2, 3) }",
        "shop.example/dot.gif": DOT,
    }
    folder = write_files(server.root / "styled", files)
    shutil.make_archive(server.root / "zips" / "styled", "zip", folder)
    shutil.make_archive(server.root / "zips" / "another", "zip", folder / "shop.example" / "p")
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    saved = show(tab, source, "styled.zip/" * (source == "zips") + "shop.example/p/a.html")
    expect(saved.locator("h1")).to_be_visible()
    expect(saved.locator("h1")).to_have_css("font-size", "41px")
    expect(saved.locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    expect(saved.locator("img")).to_have_js_property("naturalWidth", 1)
    assert [url for url in asked if "/api/" not in url and "/page?" not in url] == []


def real_shop(server, host):
    """Copy a shop's real pages into a folder of its name, and return their names."""
    truth = json.loads((REAL_DATA / "product-truth.json").read_text("utf-8"))
    names = [f"{name}.html" for name, known in truth.items() if host in known["url"]]
    files = {name: (REAL_DATA / "pages" / "product" / f"{name}.gz").read_bytes() for name in names}
    write_files(server.root / host, {name: gzip.decompress(body) for name, body in files.items()})
    assert names
    return names


@needs_real_data
@pytest.mark.parametrize("host", ["emag.ro", "yandex"])
def test_a_click_picks_the_heading_of_a_real_shop_that_covers_it(server, tab, host):
    heading = show(tab, host, real_shop(server, host)[0]).locator("h1").first
    point_at(tab, heading)
    expect(tab.locator("#picked")).to_have_text(heading.inner_text())


@needs_real_data
@pytest.mark.slow
def test_a_price_from_a_real_shop_is_found_on_all_its_pages(server, tab):
    names = real_shop(server, "zalando.ie")
    page = next(n for n in names if b"70.50" in (server.root / "zalando.ie" / n).read_bytes())
    show(tab, "zalando.ie", page).locator("text=€70.50").first.click()
    add_field(tab, "price")
    expect(column(tab, "#previewed").first).to_contain_text("70.50")
    expect(tab.locator("#fields")).to_contain_text("100%")


def test_a_click_takes_a_whole_price_and_no_text_for_screen_readers(server, tab):
    page = "<h1><span class=sr-only>Product: </span>Oak {0}</h1><p class=price><b>£{0}</b><sup>50"
    write_files(server.root / "cents", {f"{n}.html": page.format(n) for n in (3, 4, 5)})
    saved = show(tab, "cents", "3.html")
    saved.locator("h1").click()
    add_field(tab, "name")
    saved.locator("b").click()
    add_field(tab, "price")
    expect(tab.locator("#previewed tr:first-child td")).to_have_text(["Oak 3", "3.50", "3.html"])


@pytest.mark.slow
def test_fields_are_renamed_picked_again_removed_and_undone_and_comments_stay(server, tab):
    write_shop(server.root / "edits", 4)
    saved = show(tab, "edits", "d1/p1.html")
    write_spec(tab, "# Mine\nfields: {title: h1}  # too\n")
    tab.click("#show-columns")
    saved.locator(".n").click()
    add_field(tab, "n")
    tab.get_by_label("Name: n").fill("count")
    tab.keyboard.press("Enter")
    header = tab.locator("#previewed th:visible")
    expect(header).to_have_text(["title", "count", "_path"])
    tab.get_by_label("Pick again: title").click()
    saved.locator(".n").click()
    tab.click("#add")
    expect(column(tab, "#previewed").first).to_have_text("1")
    tab.get_by_label("Keep: count").click()
    expect(header).to_have_text(["title", "_path"])
    assert all(comment in tab.input_value("#spec") for comment in ("# Mine", "# too"))
    tab.dblclick("#undo")
    expect(column(tab, "#previewed").first).to_have_text("Item 1")
    expect(header).to_have_text(["title", "count", "_path"])
    tab.click("#redo")
    expect(column(tab, "#previewed").first).to_have_text("1")


def test_the_editor_marks_an_error_and_closing_the_tab_loses_nothing(server, tab):
    text = "fields:\n  title: h1\n  n: {css: .n, type: integr}"
    write_spec(tab, text)
    expect(tab.locator("#lines div")).to_have_text(["1", "2", "3"])
    expect(tab.locator("#lines .wrong")).to_have_text("3")
    expect(tab.locator("#spec-error")).to_contain_text('Line 3: field "n"')
    tab.click("nav >> text=Start a job")
    tab.fill("#start [name=out]", "kept")
    tab.reload()
    expect(tab.locator("#start [name=out]")).to_have_value("kept")
    tab.close()
    other = tab.context.new_page()
    other.goto(server.address)
    expect(other.locator("#spec")).to_have_value(text)


def test_a_preview_pages_through_all_rows_and_goes_with_its_spec(server, tab):
    items = "".join(f"<li>{n}" for n in range(183))
    write_files(server.root, {"many/a.html": f"<ul>{items}", "other.yaml": "fields: {a: '!!'}"})
    show(tab, "many", "a.html")
    write_spec(tab, "rows: li\nfields: {n: ':scope'}")
    expect(column(tab, "#previewed")).to_have_text(list(map(str, range(50))))
    tab.click("#previewed .sample >> text=Last")
    expect(tab.locator("#previewed .sample .range")).to_have_text("151–183 of 183")
    tab.fill("#file input", "other.yaml")
    tab.keyboard.press("Enter")  # It offers to save the unsaved spec, and never loads over it.
    expect(tab.locator("#file")).not_to_have_attribute("aria-busy", "true")
    assert "rows: li" in tab.input_value("#spec")
    answer(tab, "")
    tab.click("#load")
    expect(tab.locator("#previewed")).to_be_hidden()
    expect(tab.locator("#spec-error")).to_contain_text("!!")


@pytest.mark.slow
def test_a_spec_starts_from_a_kind_of_page_and_a_preset(server, tab):
    write_demo(server.root / "kinds")
    tab.click("nav >> text=New table")
    tab.fill("#begin [name=source]", "kinds/mirror")
    tab.keyboard.press("Enter")
    expect(tab.frame_locator("#saved").locator(".price")).to_be_visible()
    expect(tab.locator("#spec")).not_to_have_value("")
    tab.click("#presets >> text=Product facts")
    expect(tab.locator("#previewed th", has_text="currency")).to_be_visible()
    tab.click("#to-start")
    start_job(tab, out="kinds/out")
    expect(tab.locator("#job-state")).to_have_text("complete")
    assert [bool(row["price"]) for row in stored_rows(server.root / "kinds/out")] == [True] * 240


def test_a_table_becomes_rows_or_a_nested_field(server, tab):
    body = "".join(f"<tr><td>Town {n}<td>{n}0" for n in range(1, 5))
    page = f"<h1>Sales</h1><table><tr><th>Town<th>Sold{body}</table>"
    write_files(server.root, {"table/a.html": page})
    saved = show(tab, "table", "a.html")
    saved.locator("text=Town 2").click()
    tab.check("[name=whole]")
    tab.check("[name=repeats]")
    tab.click("#add")
    expect(column(tab, "#previewed", 2)).to_have_text(["10", "20", "30", "40"])
    tab.click("#undo")
    saved.locator("text=Town 2").click()
    tab.check("[name=whole]")
    add_field(tab, "towns")
    expect(column(tab, "#previewed")).to_contain_text("{town: Town 4, sold: 40}")
    tab.click("#to-start")
    start_job(tab, out="towns")
    tab.select_option("#unnest", "towns")
    with tab.expect_download() as download:
        tab.click("text=JSON Lines")
    assert len(download.value.path().read_text().splitlines()) == 4


def test_a_page_on_which_a_field_is_empty_opens_from_the_job_and_the_preview(server, tab):
    write_files(write_shop(server.root / "gaps", 5), {"x.html": "<h1>X", "y.html": "<h1>Y"})
    start_job(tab, source="gaps", out="gappy", spec=SPEC)
    tab.click("#job-view >> text=2 empty")
    expect(column(tab, "#job-view .problems")).to_have_text(["x.html", "y.html"])
    tab.click("#job-view .problems >> text=x.html")
    heading = tab.frame_locator("#saved").locator("h1")
    expect(heading).to_have_text("X")
    expect(tab.locator("#spec")).to_have_value(SPEC)
    tab.click("#fields >> text=2 empty")
    expect(heading).to_have_text("Y")


@pytest.mark.slow
def test_a_job_runs_the_file_that_the_form_names(server, tab):
    write_shop(server.root / "named", 3)
    write_files(server.root, {"one.yaml": "fields: {one: h1}", "two.yaml": "fields: {two: h1}"})
    header = tab.locator("#job-view .sample th").first
    tab.click("nav >> text=Start a job")
    tab.fill("#start [name=spec_file]", "one.yaml")
    tab.click("#start [name=out]")
    expect(tab.locator("#start [name=spec]")).to_have_value("fields: {one: h1}")
    write_files(server.root, {"one.yaml": "fields: {edited: h1}  # Mine"})
    start_job(tab, source="named", out=".deep/a/b/c/first")
    expect(header).to_have_text("edited")
    tab.click("#job-spec summary")
    expect(tab.locator("#job-spec pre")).to_have_text("fields: {edited: h1}  # Mine")
    write_files(server.root, {"one.yaml": "fields: {later: h1}"})
    expect(tab.locator("#job-alerts")).to_contain_text("one.yaml has changed")

    tab.click("#edit")
    tab.fill("#start [name=out]", "second")
    tab.fill("#start [name=spec_file]", "two.yaml")
    tab.keyboard.press("Enter")
    expect(header).to_have_text("two")

    tab.click("#edit")
    expect(tab.locator("#start [name=spec]")).to_have_value("fields: {two: h1}")
    start_job(tab, spec="fields: {typed: h1}")
    expect(tab.locator("#error")).to_contain_text("--overwrite")
    tab.check("[name=overwrite]")
    asked = answer(tab)
    tab.click("#start button")
    expect(tab.locator("#start")).not_to_have_attribute("aria-busy", "true")
    assert "Replace the 3 rows in second?" in asked[0]
    assert "two" in stored_rows(server.root / "second")[0]
    answer(tab, "")
    tab.click("#start button")
    expect(header).to_have_text("typed")
    tab.click("nav >> text=Jobs")
    expect(tab.locator("#job-list")).to_contain_text(".deep/a/b/c/first")


@pytest.mark.slow
def test_rows_and_problems_are_paged_filtered_and_downloaded(server, tab):
    pages = {f"{n:03}.html": f"<h1>=Item {n}</h1><p class=n>many" for n in range(240)}
    pages |= {"z.html": "<p class=n>1", "other.html": "<p>"}
    fields = {"title": {"css": "h1", "required": True}, "n": {"css": ".n", "type": "int"}}
    source = write_files(server.root / "flawed", pages)
    run(source, server.root / "flaws", {"require": ".n", "fields": fields}, workers=1)
    tab.click("nav >> text=Jobs")
    tab.click("#job-list >> text=flaws")
    expect(tab.locator("#job-state")).to_have_text("complete, with gaps")
    tab.click("#job-view .sample >> text=Next")
    expect(column(tab, "#job-view .sample").first).to_have_text("=Item 50")

    paths, shown = column(tab, "#job-view .problems"), tab.locator("#job-view .problems .range")
    expect(column(tab, "#job-view .problems", 3).first).to_have_text("failed page")
    expect(tab.locator("#problem-totals")).to_contain_text("unconverted values: 240")
    tab.click("#job-view .problems >> text=Last")
    expect(shown).to_have_text("201–242 of 242")
    tab.fill("#filter input", "017")
    expect(paths).to_have_text(["017.html"])
    tab.fill("#filter input", "")
    tab.select_option("#filter select", "skipped")
    expect(paths).to_have_text(["other.html"])
    assert "pipeline problems" not in tab.inner_text("#job-view")

    files = {}
    for label in ("Excel", "CSV", "JSON Lines"):
        with tab.expect_download() as download:
            tab.click(f"#downloads >> text={label}")
        files[label] = server.root.parent / download.value.suggested_filename
        download.value.save_as(files[label])
    assert [file.name for file in files.values()] == ["flaws.xlsx", "flaws.csv", "flaws.jsonl"]
    titles = [f"=Item {n}" for n in range(240)]
    assert [cell.value for cell in openpyxl.load_workbook(files["Excel"]).active["A"][1:]] == titles
    lines = files["CSV"].read_text("utf-8-sig").splitlines()
    assert [row["title"] for row in csv.DictReader(lines)] == [f"'{each}" for each in titles]
    lines = files["JSON Lines"].read_text().splitlines()
    assert [json.loads(line)["title"] for line in lines] == titles


@pytest.mark.slow
def test_an_update_asks_first_shows_its_changes_and_survives_a_wrong_source(server, tab):
    mirror = write_shop(server.root / "living", 12)
    write_files(server.root, {"wrong/a.html": "<h1>Other</h1><p class=n>99"})
    start_job(tab, source="living", out="watched", spec=SPEC + "key: [n]\nhistory: true")
    expect(tab.locator("#job-state")).to_have_text("complete")
    tab.click("#edit")
    start_job(tab, source="wrong")
    refusal = tab.locator("#error:visible, #job-error p:visible")
    expect(refusal).to_contain_text("--allow-shrink")

    (mirror / "d1/p1.html").unlink()
    write_files(mirror, {"d2/p2.html": "<h1>Renamed</h1><p class=n>2"})
    tab.click("nav >> text=Jobs")
    tab.click("#job-list >> text=watched")
    asked = answer(tab, "")
    tab.click("#resume")
    expect(tab.locator("#job-alerts")).to_contain_text("Rows deleted: 1")
    assert "delete the rows" in asked[0]
    expect(column(tab, "#job-view .changes")).to_have_text(["removed", "changed"])
    expect(column(tab, "#job-view .changes", 5).last).to_have_text("Renamed")

    tab.click("#edit")
    tab.check("[name=allow_shrink]")
    start_job(tab, source="wrong")
    expect(column(tab, "#job-view .sample")).to_have_text(["Other"])


@pytest.mark.slow
def test_a_double_click_stops_a_rebuild_whose_old_rows_are_still_shown(server, tab):
    mirror = write_shop(server.root / "rebuilt", 3)
    run(mirror, server.root / "halted", {"fields": {"old": "h1"}}, workers=1)
    write_files(mirror, {"deep.html": SLOW_PAGE})
    tab.click("nav >> text=Start a job")
    tab.check("[name=overwrite]")
    answer(tab, "")
    start_job(tab, source="rebuilt", out="halted", spec=SPEC)
    tab.hover("#stop")
    box = tab.locator("#stop").bounding_box()
    for count in (1, 2):
        tab.mouse.down(click_count=count)
        tab.mouse.up(click_count=count)
        expect(tab.locator("#job-state")).to_have_text("stopped")
    assert tab.locator("#stop").bounding_box() == box
    expect(tab.locator("#resume")).not_to_have_attribute("aria-busy", "true")
    expect(tab.locator("#job-status")).to_contain_text("3 rows of the earlier run")
    expect(column(tab, "#job-view .sample")).to_have_count(3)
    assert server.call("job", out="halted")["state"] == "stopped"


@pytest.mark.slow
def test_progress_goes_on_from_where_the_job_stopped(server, tab):
    pages = {f"{n:02}.html": "<h1>Oak</h1>" + "text " * 200_000 for n in range(30)}
    write_files(server.root / "halves", pages | {"15.html": SLOW_PAGE})
    start_job(tab, source="halves", out="halfway", spec=SPEC, workers="2")
    tab.wait_for_selector("#job-progress[value]:not([value='0'])")
    tab.click("#stop")
    expect(tab.locator("#job-state")).to_have_text("stopped")
    before = float(tab.get_attribute("#job-progress", "value"))
    with tab.expect_download():
        tab.click("#downloads >> text=CSV")
    expect(tab.locator("#download-alerts")).to_contain_text("has not finished")
    tab.click("#resume")
    expect(tab.locator("#job-state")).to_have_text("running")
    expect(tab.locator("#download-alerts")).to_be_empty()
    assert 0 < before <= float(tab.get_attribute("#job-progress", "value"))
    tab.click("#stop")
    expect(tab.locator("#job-state")).to_have_text("stopped")


def test_a_job_that_ended_in_an_error_says_so(server, tab):
    write_shop(server.root / "distinct", 2001)
    start_job(tab, source="distinct", out="erring", spec=SPEC + "partition_by: [title]")
    tab.wait_for_selector("#error:visible, #job-error p:visible")
    tab.click("nav >> text=Jobs")
    tab.click("#job-list >> text=erring")
    expect(tab.locator("#job-state")).to_have_text("error")
    expect(tab.locator("#job-error")).to_contain_text("over 2,000 values")


def test_a_jobs_spec_finds_its_files_in_the_editor_and_edit_shows_only_that_job(server, tab):
    mirror = write_files(write_shop(server.root / "brands", 2), {"x.html": "<h1>X"})
    write_files(server.root, {"lists/brands.txt": "Item"})
    spec = "fields: {brand: {css: h1, mentions: brands.txt}}"
    server.call("start", source="brands", out="named1", spec=spec, spec_file="lists/a.yaml")
    tab.click("nav >> text=Jobs")
    tab.click("#job-list >> text=named1")
    tab.click("#job-view >> text=1 empty")
    tab.click("#job-view .problems >> text=x.html")
    expect(tab.locator("#previewed .sample")).to_contain_text("Item")

    run(mirror, server.root / "named2", {"fields": {"title": "h1"}}, workers=1)
    tab.click("nav >> text=Start a job")
    tab.fill("#start [name=cluster]", "nodes")
    tab.click("nav >> text=Jobs")
    tab.click("#job-list >> text=named2")
    tab.click("#edit")
    expect(tab.locator("#start [name=out]")).to_have_value("named2")
    expect(tab.locator("#start [name=cluster]")).to_have_value("")


@pytest.mark.slow
def test_a_job_from_a_terminal_shows_its_spec_and_resumes(server, tab):
    mirror = write_files(write_shop(server.root / "typed", 3), {"deep.html": SLOW_PAGE})
    write_files(server.root, {"own/shop.yaml": f"# Mine\n{SPEC}"})
    command = start("run", "typed", "begun", "--spec=own/shop.yaml", "--workers=1", cwd=server.root)
    wait_until((server.root / "begun/_state/progress.json").exists)
    command.kill()
    command.communicate()
    (mirror / "deep.html").unlink()
    tab.click("nav >> text=Jobs")
    tab.click("#job-list >> text=begun")
    tab.click("#job-spec summary")
    expect(tab.locator("#job-spec pre")).to_have_text(f"# Mine\n{SPEC}")
    expect(tab.locator("#job-alerts")).to_contain_text("Choose Resume")
    tab.click("#resume")
    expect(tab.locator("#job-state")).to_have_text("complete")
    assert sorted(row["n"] for row in stored_rows(server.root / "begun")) == [0, 1, 2]
    tab.click("#edit")
    expect(tab.locator("#start [name=spec_file]")).to_have_value("own/shop.yaml")
    expect(tab.locator("#start [name=source]")).to_have_value("typed")


def test_a_job_that_the_page_cannot_resume_says_why(server, tab, tmp_path):
    run(write_shop(tmp_path / "far", 1), server.root / "afar", {"fields": {"a": "h1"}}, workers=1)
    tab.click("nav >> text=Jobs")
    tab.click("#job-list >> text=afar")
    expect(tab.locator("#obstacle")).to_contain_text("is outside")
    expect(tab.locator("#resume")).to_be_disabled()


def test_a_spec_typed_in_the_form_is_replaced_only_when_the_user_agrees(server, tab):
    write_files(server.root, {"filed.yaml": SPEC})
    text, file = (tab.locator(f"#start [name={name}]") for name in ("spec", "spec_file"))
    write_spec(tab, "preset: article")
    tab.click("nav >> text=Start a job")
    text.click()
    tab.keyboard.type("preset: product")
    tab.reload()

    tab.click("nav >> text=Build a spec")
    asked = answer(tab)
    tab.click("#to-start")
    expect(text).to_be_visible()
    assert "Replace the spec that you typed" in asked[0]
    expect(text).to_have_value("preset: product")

    tab.fill("#start [name=source]", "absent")
    tab.fill("#start [name=out]", "never")
    for leave in (text.click, lambda: tab.keyboard.press("Enter")):
        asked = answer(tab)
        file.fill("filed.yaml")
        leave()
        expect(file).to_have_value("")
        expect(text).to_have_value("preset: product")
        expect(tab.locator("#start")).not_to_have_attribute("aria-busy", "true")
        expect(tab.locator("#error")).to_be_hidden()
        assert asked

    answer(tab, "")
    file.fill("filed.yaml")
    text.click()
    expect(text).to_have_value(SPEC)
    tab.click("nav >> text=Build a spec")
    tab.click("#to-start")  # The file's text is safe in its file, so nothing is asked.
    expect(text).to_have_value("preset: article")


def test_a_folder_named_after_a_host_opens_and_a_suggestion_asks_before_it_replaces(server, home):
    page = "<h1>Oak {0}</h1><p><b>Made</b>: Oslo {0} <b>Sold</b>: Bergen {0}"
    write_files(server.root / "www.oak.invalid", {f"{n}.html": page.format(n) for n in (3, 4, 5)})
    tab = home
    tab.route("**/api/crawl", lambda route: route.abort())
    tab.reload()
    expect(tab.locator("#sources")).to_contain_text("In this folder")
    tab.fill("#begin [name=source]", "www.oak.invalid")
    tab.keyboard.press("Enter")
    expect(tab.locator("#previewed")).to_contain_text("Oak 4")
    box = tab.frame_locator("#saved").locator("b").last.bounding_box()
    tab.mouse.click(box["x"] + box["width"] + 25, box["y"] + box["height"] / 2)
    add_field(tab, "town")
    expect(tab.locator("#previewed tr:first-child td:nth-last-child(2)")).to_have_text(
        re.compile(r"^Bergen \d$")
    )
    asked = answer(tab)
    tab.click("#propose")
    assert "not saved" in asked[0]
    assert "town" in tab.input_value("#spec")
