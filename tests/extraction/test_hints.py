import pytest

import pipeline
from pipeline import Page
from pipeline.extraction.hints import hints_on
from pipeline.extraction.node import Node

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
