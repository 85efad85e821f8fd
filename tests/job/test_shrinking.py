"""The guard against loss, and other runs that must leave a dataset as it was."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

import pipeline
from pipeline import ShrinkError, Spec, UsageError
from support import posix_only, product, stored_rows, write_files, write_shop

SPEC = {"fields": {"title": "h1", "n": ".n"}, "key": ["_path"]}
# Dies just after the journal's entry of that number is written.
KILLED = """
import os, sys, pipeline
from pipeline.dataset.writer import Writer

def commit(writer, *arguments, commit=Writer.commit):
    commit(writer, *arguments)
    if writer.state.steps == int(sys.argv[4]):
        os.kill(os.getpid(), 9)

Writer.commit = commit
pipeline.run(*sys.argv[1:3], eval(sys.argv[3]), workers=1, progress=False)
"""


def run(source, out, spec=SPEC, **options):
    return pipeline.run(source, out, spec, workers=1, progress=False, **options)


def pages(shop):
    return sorted(shop.rglob("*.html"))


def redesign(page):
    page.write_text(page.read_text().replace("h1", "h2"))


def empty(page):
    page.write_bytes(b"")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("harm", "emptied"), [(redesign, ("title",)), (empty, ()), (os.unlink, ())]
)
def test_losing_over_half_is_refused_until_it_is_accepted(shop, out, tmp_path, harm, emptied):
    spec = SPEC | {"history": True}
    run(shop, out, spec)
    dataset = pipeline.open_dataset(out)
    rows, history = stored_rows(out), dataset.history()
    for page in pages(shop)[:13]:
        harm(page)
    for _ in range(2):
        with pytest.raises(ShrinkError, match="13 of") as refusal:
            run(shop, out, spec)
        assert refusal.value.emptied == emptied
        assert stored_rows(out) == rows
        assert dataset.history().equals(history)
        report = dataset.report
        assert (report.state, report.rows, report.refused) == ("complete", 24, list(emptied))
    report = run(shop, out, spec, allow_shrink=True)
    assert (report.bytes_read, dataset.report.refused) == (0, None)
    run(shop, tmp_path / "clean")
    assert stored_rows(out) == stored_rows(tmp_path / "clean")


def test_half_of_a_field_may_go_and_all_of_one_that_few_rows_had(shop, out):
    spec = {"fields": {"title": "h1", "sale": "s", "tags": {"rows": "s", "fields": {"t": "b"}}}}
    for page in pages(shop)[:12]:
        page.write_text(page.read_text() + "<s><b>Sale</b></s>")
    assert run(shop, out, spec).filled == {"title": 24, "sale": 12, "tags": 12, "tags.t": 12}
    for page in pages(shop)[:12]:
        page.write_text("<p>Sold out")
    assert run(shop, out, spec).filled == {"title": 12, "sale": 0, "tags": 0, "tags.t": 0}


def test_rows_count_and_not_pages_and_new_files_hide_no_loss(shop, out):
    spec = {"rows": "p", "fields": {"text": ":scope"}}
    run(write_files(shop, {"all.html": "<p>x" * 60}), out, spec)
    (shop / "all.html").rename(shop / "other.html")
    with pytest.raises(ShrinkError, match="60 of the 108 rows"):
        run(shop, out, spec)
    assert run(shop, out, spec, allow_shrink=True).rows == 108


@pytest.mark.parametrize("history", [False, True])
def test_new_pages_that_have_a_field_do_not_hide_its_loss_on_the_old_ones(tmp_path, out, history):
    fields = {"title": "h1", "tags": {"rows": "li", "fields": {"t": "b"}}}
    spec, whole = SPEC | {"fields": fields, "history": history}, "<h1>A</h1><li><b>x</b><li><b>y"
    run(write_files(tmp_path / "m", {f"{n}.html": whole for n in range(4)}), out, spec)
    site = {f"{n}.html": "<h2>A</h2><li>x<li>y" for n in range(3)}
    write_files(tmp_path / "m", site | {f"new{n}.html": whole for n in range(9)})
    with pytest.raises(ShrinkError, match=r'"title" \(3 of 4\).*"tags.t" \(6 of 8\)'):
        run(tmp_path / "m", out, spec)
    assert len(stored_rows(out)) == 4


def test_the_same_pages_from_another_container_are_not_removed(shop, out, tmp_path):
    archive = shutil.make_archive(tmp_path / "site", "tar", shop)
    pipeline.pack(archive, tmp_path / "pack", workers=1, progress=False)
    for source in (archive, tmp_path / "pack", shop):
        report = run(source, out)
        assert (report.rows, report.removed) == (24, 0)


def test_a_refusal_for_a_pack_speaks_of_no_spec(shop, tmp_path):
    pipeline.pack(shop, tmp_path / "pack", workers=1, progress=False)
    for page in pages(shop)[:13]:
        page.unlink()
    with pytest.raises(ShrinkError, match="13 of the 24 rows") as refusal:
        pipeline.pack(shop, tmp_path / "pack", workers=1, progress=False)
    assert "the spec" not in str(refusal.value)


def test_a_refusal_for_logs_speaks_of_no_spec(tmp_path, out):
    def convert(*agents):
        line = '1.2.3.4 - - [10/Oct/2020:13:55:36 +0000] "GET / HTTP/1.1" 200 1 "-" "{}"\n'
        logs = write_files(tmp_path / "logs", {"access.log": "".join(map(line.format, agents))})
        pipeline.convert_logs(logs, out, workers=1, progress=False)

    convert("curl", "curl", "curl")
    with pytest.raises(ShrinkError, match='most values of "agent"') as refusal:
        convert("curl", "-", "-", "-")
    assert "the spec" not in str(refusal.value)


def test_a_pack_keeps_the_pages_of_an_archive_that_was_cut_short(shop, tmp_path):
    archive = shutil.make_archive(tmp_path / "site", "gztar", write_shop(tmp_path / "few", 3))
    archive = shutil.move(archive, shop)
    pipeline.pack(shop, tmp_path / "pack", workers=1, progress=False)
    os.truncate(archive, 60)
    with pytest.raises(ShrinkError, match=r"pages \(3\) that only the pack"):
        pipeline.pack(shop, tmp_path / "pack", workers=1, progress=False)


@pytest.mark.slow
def test_a_refusal_ends_when_the_site_or_the_spec_is_repaired(shop, out):
    run(shop, out)
    rows = stored_rows(out)
    repaired = SPEC | {"fields": {"title": "h2", "n": ".n"}}
    for repair in (
        lambda: run(write_shop(shop, 24), out),
        lambda: run(shop, out, repaired, overwrite=True),
    ):
        for page in pages(shop):
            redesign(page)
        with pytest.raises(ShrinkError, match="repair the spec"):
            run(shop, out)
        assert repair().alerts() == []
        assert stored_rows(out) == rows


@pytest.mark.slow
def test_overwrite_may_narrow_a_dataset_but_not_lose_it_to_failures(shop, out):
    run(shop, out)
    rows, broken = stored_rows(out), Spec({"title": lambda page: 1 / 0})
    for overwrite in (True, True, False):
        with pytest.raises(ShrinkError, match=r"(?s)24 of the 24 rows.*24 failed"):
            run(shop, out, broken, overwrite=overwrite)
        assert stored_rows(out) == rows
    assert len(pipeline.open_dataset(out).problems()) == 24
    assert run(shop, out).reused == 24
    assert run(shop, out, SPEC | {"include": ["d0/*"]}, overwrite=True).rows == 6
    with pytest.raises(ShrinkError):
        run(shop, out, broken, overwrite=True)
    assert run(shop, out, broken, overwrite=True, allow_shrink=True).reused == 24
    assert stored_rows(out) == []


def test_overwrite_does_not_replace_a_dataset_by_a_crawl_that_was_turned_away(tmp_path, out):
    def crawl(*statuses):
        records = []
        for number, status in enumerate(statuses):
            http = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\n\r\n<h1>{number}"
            records.append(
                f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: http://s.example/{number}\r\n"
                f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(http)}"
                f"\r\n\r\n{http}\r\n\r\n"
            )
        return write_files(tmp_path, {"s.warc": "".join(records).encode()}) / "s.warc"

    run(crawl(200, 200, 200), out)
    with pytest.raises(ShrinkError, match="2 HTTP 503"):
        run(crawl(200, 503, 503), out, overwrite=True)
    assert len(stored_rows(out)) == 3
    assert run(crawl(200, 404, 404), out, overwrite=True).rows == 1


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("step", [1, 2])
def test_a_killed_run_does_not_lower_the_bar(shop, out, step):
    run(shop, out)
    rows = stored_rows(out)
    for page in pages(shop)[:8]:
        page.unlink()
    write_files(shop, {"new.html": "<p class=n>99"})
    assert subprocess.call([sys.executable, "-c", KILLED, shop, out, repr(SPEC), str(step)]) == -9
    for page in pages(shop)[:6]:
        redesign(page)
    with pytest.raises(ShrinkError, match=r'"title" \(14 of 24\)'):
        run(shop, out)
    assert stored_rows(out) == rows


def test_the_rows_deleted_are_those_that_the_history_calls_removed(tmp_path, out):
    spec = {"rows": "p", "fields": {"t": ":scope"}, "key": ["t"], "history": True}
    run(write_files(tmp_path / "m", {"a.html": "<p>1", "b.html": "<p>2<p>3<p>4<p>5"}), out, spec)
    (tmp_path / "m/a.html").unlink()
    report = run(write_files(tmp_path / "m", {"b.html": "<p>2<p>3<p>4<p>6"}), out, spec)
    assert report.changes.removed == 2
    assert report.notes[0].startswith("Rows deleted: 2, ")


@posix_only
@pytest.mark.parametrize("inner", ["out/data/more", "out/data/a/b", "out/_state/x", "link/more"])
def test_an_output_among_another_datasets_files_is_refused(shop, tmp_path, inner):
    run(shop, tmp_path / "out")
    (tmp_path / "link").symlink_to(tmp_path / "out/data")
    with pytest.raises(UsageError, match="among the files of the dataset"):
        run(shop, tmp_path / inner)
    assert not (tmp_path / inner).exists()
    shutil.rmtree(tmp_path / "out/_state")
    assert run(shop, tmp_path / "out/data/plain").rows == 24


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "overwrite"), [("tcp", False), ("tls", True)])
def test_a_run_that_reaches_no_scheduler_changes_nothing(shop, out, scheme, overwrite):
    run(shop, out)
    dataset = pipeline.open_dataset(out)
    rows, report = stored_rows(out), dataset.report
    write_files(shop, {"d1/p1.html": product(1, "Edited")})
    (shop / "d2/p2.html").unlink()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(pipeline.PipelineError, match=address):
            pipeline.run(shop, out, SPEC, client=address, overwrite=overwrite, progress=False)
    assert (stored_rows(out), dataset.report) == (rows, report)
    assert run(shop, out).reused == 22
