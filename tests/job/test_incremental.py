import errno
import json
import os
import random
import shutil
import sys

import pytest

import pipeline
from pipeline import Field, Spec, UsageError
from pipeline.dataset.writer import Writer
from support import SHOP_SPEC, cli, posix_only, product, stored_rows, write_files, write_shop

PARTITIONED = SHOP_SPEC | {"partition_by": ["group"]}


def run(source, out, spec=PARTITIONED, **options):
    return pipeline.run(source, out, spec, workers=1, progress=False, **options)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_unchanged_source_is_not_read_and_its_parts_stay(shop, out):
    run(shop, out)
    before = snapshot(out / "data")
    report = run(shop, out)
    assert (report.pages, report.reused, report.rows, report.bytes_read) == (24, 24, 24, 0)
    assert snapshot(out / "data") == before


def test_only_new_and_changed_files_are_read(shop, out, tmp_path):
    run(shop, out)
    write_files(shop, {"a-first.html": product(100), "d1/p1.html": product(2, "Renamed")})
    (shop / "d2/p2.html").unlink()
    report = run(shop, out)
    clean = run(shop, tmp_path / "clean")
    assert (report.pages, report.reused, report.filled) == (24, 22, clean.filled)
    assert (report.removed, run(shop, out).removed) == (1, 0)
    assert stored_rows(out) == stored_rows(tmp_path / "clean")


def test_a_mirror_fetched_again_is_changed_not_vanished(shop, out):
    run(shop, out)
    write_files(shop, {f"d{n % 4}/p{n}.html": product(n, "A new title") for n in range(24)})
    assert run(shop, out).reused == 0
    assert [row["title"] for row in stored_rows(out)] == ["A new title"] * 24


@posix_only
def test_a_page_that_could_not_be_read_is_tried_again(shop, out, tmp_path):
    (shop / "late.html").symlink_to(tmp_path / "late.html")
    assert run(shop, out).failed == 1
    assert run(shop, out).failed == 1
    write_files(tmp_path, {"late.html": product(99)})
    report = run(shop, out)
    assert (report.failed, report.rows, report.reused) == (0, 25, 24)
    assert pipeline.open_dataset(out).problems().empty


def test_a_passing_error_in_a_function_is_tried_again(shop, out, tmp_path):
    rates = str(tmp_path / "rates")
    spec = Spec({"rate": lambda _: open(rates).read()})  # noqa: SIM115
    assert run(shop, out, spec).failed == 24
    write_files(tmp_path, {"rates": "1.1"})
    assert run(shop, out, spec).rows == 24


@pytest.mark.parametrize(
    ("gone", "cause", "overwrite"),
    [(4, "has no pages", False), (4, "has no pages", True), (3, "18 of the 24 rows", False)],
)
def test_a_vanished_source_deletes_no_rows(shop, out, gone, cause, overwrite):
    run(shop, out)
    for number in range(gone):
        shutil.rmtree(shop / f"d{number}")
    with pytest.raises(UsageError, match=cause):
        run(shop, out, overwrite=overwrite)
    assert len(stored_rows(out)) == 24
    assert pipeline.open_dataset(out).report.state == "complete"


def test_a_deliberate_shrink_is_allowed_on_request(shop, out):
    run(shop, out)
    for number in range(3):
        shutil.rmtree(shop / f"d{number}")
    assert run(shop, out, allow_shrink=True).reused == len(stored_rows(out)) == 6


@posix_only
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_part_of_the_source_that_cannot_be_listed_deletes_no_rows(shop, out, tmp_path, overwrite):
    (shop / "share").symlink_to(write_shop(tmp_path / "share", 2))
    run(shop, out)
    (tmp_path / "share").rename(tmp_path / "unmounted")
    with pytest.raises(UsageError, match="could not be listed, at share"):
        run(shop, out, overwrite=overwrite)
    assert pipeline.open_dataset(out).report.state == "complete"
    assert len(stored_rows(out)) == 26


def test_a_source_that_goes_away_mid_run_stops_the_run(shop, out, tmp_path):
    def unmount(page):
        if not (tmp_path / "once").exists():
            (tmp_path / "once").touch()
            shop.rename(tmp_path / "away")

    with pytest.raises(pipeline.RunError, match="is gone"):
        run(shop, out, Spec({"a": unmount}))
    (tmp_path / "away").rename(shop)
    assert run(shop, out, Spec({"a": unmount})).extracted == 24


def test_a_changed_spec_is_refused_with_what_changed(shop, out):
    run(shop, out, {"fields": {"title": "h1", "old": "p"}})
    changed = {"fields": {"title": ".n", "new": "p"}}
    with pytest.raises(
        UsageError, match=r'(?s)"title" changed.*h1.*\.n.*"old" was removed.*is overwrite=True'
    ):
        run(shop, out, changed)
    assert stored_rows(out)[0]["title"] == "Item 0"
    assert run(shop, out, changed, overwrite=True).reused == 0
    assert [sorted(row)[-2:] for row in stored_rows(out)] == [["new", "title"]] * 24


def test_min_fill_and_key_may_change_without_a_rebuild(shop, out):
    run(shop, out, Spec({"a": "h1", "b": "h9"}))
    report = run(shop, out, Spec({"a": "h1", "b": Field("h9", min_fill=0.5)}, key=["a"]))
    assert (report.reused, report.exit_status) == (24, 3)
    assert pipeline.open_dataset(out).definition.key == ("a",)


def test_an_edited_function_is_refused(shop, out, tmp_path):
    files = {
        "s.yaml": "fields:\n  t: {css: h1, function: 'rules:clean'}",
        "rules.py": "clean = lambda t: t",
    }
    write_files(tmp_path, files)
    command = ["run", shop, out, "--spec", tmp_path / "s.yaml"]
    assert cli(*command).returncode == 0
    write_files(tmp_path, {"rules.py": "clean = lambda t: t.upper()"})
    refusal = cli(*command)
    assert (refusal.returncode, 'field "t" changed' in refusal.stderr) == (2, True)
    assert "Run with --overwrite to" in refusal.stderr
    assert cli(*command, "--overwrite").returncode == 0
    assert stored_rows(out)[0]["t"] == "ITEM 0"


def test_a_part_that_someone_deleted_is_restored(shop, out):
    run(shop, out)
    before = stored_rows(out)
    next(out.rglob("*.parquet")).unlink()
    run(shop, out)
    assert stored_rows(out) == before


@pytest.mark.parametrize("name", ["notes.txt", "data/part-0.parquet", "_state/mine"])
def test_a_folder_that_is_not_a_dataset_is_never_touched(shop, out, name):
    before = snapshot(write_files(out, {name: "mine"}))
    with pytest.raises(UsageError, match="not a dataset"):
        run(shop, out, overwrite=True)
    assert snapshot(out) == before
    assert len(list(out.iterdir())) == 1


def test_a_newer_format_is_refused(shop, out):
    run(shop, out)
    (out / "_state/manifest.json").write_text(json.dumps({"format": 99, "anything": "else"}))
    before = snapshot(out)
    for attempt in (lambda: run(shop, out, overwrite=True), lambda: pipeline.open_dataset(out)):
        with pytest.raises(UsageError, match=r"format 99.*Upgrade"):
            attempt()
    assert snapshot(out) == before


def test_one_new_page_in_each_of_many_partitions_is_no_flood(tmp_path, out):
    spec = SHOP_SPEC | {"partition_by": ["n"]}
    for copy in "abc":
        write_files(tmp_path / "m", {f"{copy}/{n}.html": product(n) for n in range(150)})
        if copy != "a":
            run(tmp_path / "m", out, spec)
    assert len(stored_rows(out)) == 450


def test_a_module_edited_in_mid_run_is_not_mixed_in(shop, out, tmp_path):
    code = """import os
def f(page):
    with open(__file__, "w") as file:
        file.write("def f(page): return 'new'")
    if page.get("h1") == "Item 0":
        os.abort()
    return "old"
"""
    write_files(tmp_path, {"s.yaml": "fields: {v: {function: 'edited:f'}}", "edited.py": code})
    result = cli("run", shop, out, "--spec", tmp_path / "s.yaml", "--workers", 1)
    assert result.returncode == 3
    assert [row["v"] for row in stored_rows(out)] == ["old"] * 23


@posix_only
def test_a_change_that_keeps_size_and_time_is_read(shop, out):
    run(shop, out)
    before = (shop / "d1/p1.html").stat()
    write_files(shop, {"d1/p1.html": product(1, "Other!")})
    os.utime(shop / "d1/p1.html", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (shop / "d1/p1.html").stat().st_size == before.st_size
    assert run(shop, out).reused == 23
    assert "Other!" in [row["title"] for row in stored_rows(out)]


def test_a_chmod_or_a_copy_removes_nothing(shop, out, tmp_path):
    run(shop, out)
    before = stored_rows(out)
    for page in shop.rglob("*.html"):
        page.chmod(0o600)
    report = run(shop, out)
    assert (report.removed, report.notes) == (0, [])
    report = run(shutil.copytree(shop, tmp_path / "copy"), out)
    assert (report.removed, report.reused, len(report.notes)) == (0, 0, 1)
    assert f"the dataset was made from {shop}" in report.notes[0]
    assert stored_rows(out) == before


def test_a_renamed_host_folder_gives_the_new_host(tmp_path, out):
    old = write_shop(tmp_path / "old.example", 3)
    run(old, out)
    run(old.rename(tmp_path / "new.example"), out)
    assert {row["_url"].split("/")[2] for row in stored_rows(out)} == {"new.example"}


@pytest.mark.parametrize("lose", [os.unlink, lambda page: os.truncate(page, 0)])
def test_a_warning_says_how_many_rows_went(shop, out, lose):
    spec = {"rows": "p", "fields": {"text": ":scope"}}
    run(shop, out, spec)
    for page in sorted(shop.rglob("*.html"))[:12]:
        lose(page)
    write_shop(shop / "new", 20)
    assert run(shop, out, spec).alerts()[0].startswith("Rows deleted: 24, ")
    assert run(shop, out, spec).alerts() == []


@pytest.mark.parametrize(("was_given", "reused"), [(False, 0), (True, 6)])
def test_overwrite_on_a_stopped_first_run(shop, out, monkeypatch, was_given, reused):
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Writer, "finish", lambda *_: sys.exit())
        run(shop, out, overwrite=was_given)
    for number in range(3):
        shutil.rmtree(shop / f"d{number}")
    assert run(shop, out, overwrite=True).reused == reused
    assert len(stored_rows(out)) == 6


def test_a_field_may_have_the_name_of_a_logs_column(shop, out):
    report = run(shop, out, {"fields": {"_offset": "h1", "_log": ".n"}})
    assert (report.filled, report.alerts()) == ({"_offset": 24, "_log": 24}, [])
    assert (stored_rows(out)[0]["_offset"], stored_rows(out)[0]["_log"]) == ("Item 0", "0")


def test_a_pack_keeps_a_page_whose_file_has_become_unreadable(shop, out, tmp_path):
    if not os.path.exists("/proc/self/mem"):
        pytest.skip("needs a file that not even root can read")
    pipeline.pack(shop, tmp_path / "pack", workers=1)
    (shop / "d1/p1.html").unlink()
    (shop / "d1/p1.html").symlink_to("/proc/self/mem")
    with pytest.raises(UsageError, match=r"take away pages \(1\)"):
        pipeline.pack(shop, tmp_path / "pack", workers=1)
    assert run(tmp_path / "pack", out).rows == 24


def test_an_error_elsewhere_is_not_blamed_on_the_output(shop, out, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr("subprocess.Popen", refuse)
    with pytest.raises(pipeline.RunError, match=r"^The run stopped: Too many open files\. Raise"):
        run(shop, out)


def test_a_link_gets_its_url_once_httrack_has_saved_its_target(tmp_path, out):
    def saved(url, body):
        comment = f"<!-- Mirrored from shop.example/{url} by HTTrack Website Copier/3.x -->"
        return f"<html>\n{comment}\n{body}"

    spec = {"fields": {"link": {"css": "a::attr(href)", "type": "url"}}}
    listing = {"shop.example/index.html": saved("", "<a href='item8803.html?id=7'>Oak</a>")}
    run(mirror := write_files(tmp_path / "m", listing), out, spec)
    write_files(mirror, {"shop.example/item8803.html": saved("item.php?id=7", "<h1>Oak")})
    report = run(mirror, out, spec)
    assert (report.removed, report.notes) == (0, [])
    index, item = stored_rows(out)
    assert index["link"] == item["_url"] == "https://shop.example/item.php?id=7"
    assert run(mirror, out, spec).reused == 2


@pytest.mark.parametrize("form", ["folder", "zip", "pack"])
def test_links_follow_their_targets_as_those_arrive_change_and_go(tmp_path, out, form):
    def saved(url, body=""):
        return f"<html>\n<!-- Mirrored from shop.example/{url} by HTTrack Website Copier -->{body}"

    def source():
        if form == "zip":
            return shutil.make_archive(tmp_path / "m", "zip", mirror)
        if form == "pack":
            pipeline.pack(mirror, tmp_path / "pack", workers=1, progress=False)
        return tmp_path / "pack" if form == "pack" else mirror

    def link():
        report = run(source(), out, {"fields": {"link": {"css": "a", "type": "url"}}})
        (row,) = (row for row in stored_rows(out) if row["_path"] == "index.html")
        return row["link"], report

    others = {f"{n}.html": saved(f"{n}.html", random.Random(n).randbytes(500).hex()) for n in "abc"}
    mirror = write_files(tmp_path / "m", {"index.html": saved("", "<a href=oak.html>"), **others})
    assert link()[0] == "https://shop.example/oak.html"
    for url in ("oak.php", "oak"):
        write_files(mirror, {"oak.html": saved(url)})
        assert link()[0] == f"https://shop.example/{url}"
    assert link()[1].reused == 5
    write_files(mirror, {"a.html": saved("a.html", "Changed")})
    assert link()[1].reused == 4 or form == "pack"
    (mirror / "oak.html").unlink()
    found, report = link()
    assert (found, report.pages) == ("https://shop.example/oak.html", 4)
    assert form == "pack" or (report.reused, report.removed) == (3, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a name that is not UTF-8")
def test_a_link_may_lead_to_a_file_whose_name_is_not_utf8(tmp_path, out):
    saved = "<html><!-- Mirrored from a.de/{} by HTTrack Website Copier -->{}".format
    mirror = write_files(tmp_path / "m", {"index.html": saved("", "<a href=caf%E9.html>")})
    spec = {"fields": {"link": {"css": "a", "type": "url"}}}
    assert [run(mirror, out, spec).reused for _ in range(2)] == [0, 1]
    run(write_files(mirror, {"caf\udce9.html": saved("cafe", "")}), out, spec)
    assert [row["link"] for row in stored_rows(out)] == [None, "https://a.de/cafe"]


def test_a_stop_while_a_links_target_is_dropped_leaves_no_stale_link(tmp_path, out, monkeypatch):
    def saved(url, body=""):
        return f"<html>\n<!-- Mirrored from shop.example/{url} by HTTrack Website Copier -->{body}"

    def commit_and_stop(*arguments, commit=Writer.commit):
        commit(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr("pipeline.job.engine.plan_merges", lambda commits: [])
    spec = {"fields": {"link": {"css": "a", "type": "url"}}}
    run(mirror := write_files(tmp_path / "m", {"oak.html": saved("oak.php")}), out, spec)
    more = {"index.html": saved("", "<a href=oak.html>"), "z.html": saved("z")}
    run(write_files(mirror, more), out, spec)
    (mirror / "oak.html").unlink()
    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        stopping.setattr(Writer, "commit", commit_and_stop)
        run(mirror, out, spec)
    run(mirror, out, spec)
    assert [row["link"] for row in stored_rows(out)] == ["https://shop.example/oak.html", None]
