import pytest

import pipeline
from pipeline import Page
from pipeline.extraction.hints import hints_on
from pipeline.extraction.node import Node
from support import extract

TEXT = "<p>" + "A page with enough text of its own. " * 10
TABLE = "<table class=a><tr><td>1</table>"


@pytest.mark.parametrize(
    ("markup", "selector", "naming"),
    [
        (TABLE, "table.a > tr td", "`table.a tr td`"),
        (TABLE, "//table[@class='a']/tr/td/text()", "`//table[@class='a']//tr/td/text()`"),
        ("<template><tr class=a><td>1</template>", "tr.a", "<template>"),
        ("<template id=a><b>1</b></template>", "template#a b", "<template>"),
        ("<!-- <b class=price>1</b> -->", "b.price::text", "comment"),
        (r'<script>write("<b class=\"a\">1<\/b>")</script>', "b.a", "script"),
        (TEXT + '<script>state = {"price": 1}</script>', ".price", "script"),
        ("<iframe srcdoc='<h1>a</h1>'></iframe>", "h1", "srcdoc"),
        ("<frameset><frame src=a.html></frameset>", "h1", "frame"),
        (TEXT + "<iframe src=a.html></iframe>", "iframe h1", "frame"),
    ],
)
def test_a_plain_cause_is_named(markup, selector, naming):
    [record] = hints_on({"key": selector}, Node(Page(markup.encode(), "a.html")))
    assert naming in record["hint"]


def test_no_cause_is_made_up():
    markup = TEXT + "<iframe src=ad></iframe><!-- price --><b class=cost></b><script>cost</script>"
    selectors = {"a": ".price", "b": "i.cost", "c": "h1", "d": "count(//b)"}
    found = hints_on(selectors, Node(Page(markup.encode(), "a.html")))
    assert [record["hint"] for record in found] == [None, None, None, "found"]


def test_a_preview_and_a_run_give_the_hints(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/a.html").write_text(f"<html><h1>A</h1>{TABLE}")
    spec = {"fields": {"name": "h1", "day": "_date", "cell": "table > tr", "other": "h2"}}
    hints = pipeline.preview(tmp_path / "site", spec).hints
    assert [hint.split("`")[1] for hint in hints] == ["_date", "table > tr"]
    assert "_path" in hints[0]
    spec = {"rows": "//table/tr", "fields": {"cell": "td"}}
    report = pipeline.run(tmp_path / "site", tmp_path / "out", spec, workers=1, progress=False)
    assert any("`//table//tr`" in alert for alert in report.alerts())


APART = "<table><tr><th>Name<th>Size</table><div><table id=b><tr><td>Oak<td>5</table></div>"
GRID = (
    "<div role=table><div role=row><b role=columnheader>Name</b><b role=columnheader>Size</b></div>"
    "<div role=row><i role=cell>Oak</i><i role=cell>5</i></div></div>"
)


@pytest.mark.parametrize(
    ("markup", "table", "naming", "rows", "size"),
    [
        (APART, "table", "`column: 1`", {"table": "#b"}, {"column": "2"}),
        (APART, "#b", "`column: 1`", {"table": "#b"}, {"column": "2"}),
        (GRID, "table", "ARIA", "[role=row]:has([role$=cell])", "[role$=cell]:nth-child(2)"),
    ],
)
def test_a_table_without_rows_gets_a_remedy_that_works(tmp_path, markup, table, naming, rows, size):
    (tmp_path / "a.html").write_text(f"<html>{markup}")
    records = {"rows": {"table": table}, "fields": {"size": {"column": "Size"}}}
    for spec in (records, {"fields": {"sizes": records}}):
        [hint] = pipeline.preview(tmp_path, spec).hints
        assert naming in hint
    assert extract(markup, {"rows": rows, "fields": {"size": size}}) == [{"size": "5"}]
