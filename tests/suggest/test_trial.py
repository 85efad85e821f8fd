import msgspec

import pipeline
from pipeline import Page, Spec
from pipeline.report import add_counts
from pipeline.suggest.trial import try_spec
from support import write_files

PAGES = {
    "full.html": "<li><b>1</b><i>a</i><li><b>2</b>",
    "one-dropped.html": "<li><b>3</b><li><b>many</b>",
    "all-dropped.html": "<li><i>a</i>",
    "no-rows.html": "<p>About",
}


def test_a_preview_and_a_trial_count_as_a_run_does(tmp_path):
    fields = {"n": {"css": "b", "type": "int", "required": True}, "i": {"css": "i", "many": True}}
    spec, site = Spec(fields, rows="li"), write_files(tmp_path / "site", PAGES)
    counts = add_counts([pipeline.run(site, tmp_path / "out", spec, workers=1)])
    assert [counts[key] for key in ("extracted", "skipped", "failed", "rows")] == [2, 1, 1, 3]
    pages = [Page(html.encode(), path) for path, html in PAGES.items()]
    for trial in (pipeline.preview(site, spec), try_spec(spec, pages, lambda page: None)):
        assert msgspec.structs.asdict(trial.counts) == counts
        assert sorted(p["kind"] for p in trial.problems) == ["failed", "row", "row", "value"]
