import bz2
import gzip
import lzma
import random
import zlib

import pyarrow as pa
import pytest

import pipeline
from made_archives import Contents, contents_of, gzipped, record, response
from pipeline.globs import PathFilter
from pipeline.sources.archives import archive
from support import (
    REAL_DATA,
    SHOP_SPEC,
    cli,
    cli_json,
    needs_real_data,
    product,
    stored_rows,
    write_files,
)

pytest.importorskip("fastwarc")
PAGE = product(1).encode()
FORMS = {"plain": b"".join, "gzip": gzipped, "whole": lambda some: gzipped([b"".join(some)])}


def noisy(count, size=300):
    chance = random.Random(count)
    bodies = [f"{product(n)}<p>{chance.randbytes(size).hex()}".encode() for n in range(count)]
    return bodies, [response(f"http://a.example/{n}", body) for n, body in enumerate(bodies)]


def chunked(data):
    parts = [data[start : start + 17] for start in range(0, len(data), 17)]
    return b"".join(b"%x;x=1\r\n%b\r\n" % (len(part), part) for part in parts) + b"0\r\n\r\n"


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (chunked(PAGE), ["Transfer-Encoding: chunked"]),
        (gzip.compress(PAGE, mtime=0), ["content-encoding: GZIP"]),
        (gzip.compress(PAGE, mtime=0), []),
        (gzip.compress(PAGE, mtime=0) + b"\r\n", ["Content-Encoding: x-gzip"]),
        (
            chunked(gzip.compress(PAGE, mtime=0)),
            ["Transfer-Encoding: chunked", "Content-Encoding: gzip"],
        ),
        (pa.compress(PAGE, "brotli", asbytes=True), ["Content-Encoding: br"]),
        (pa.compress(PAGE, "zstd", asbytes=True), ["Content-Encoding: zstd"]),
        (zlib.compress(PAGE), ["Content-Encoding: deflate"]),
        (zlib.compress(PAGE, wbits=-15), ["Content-Encoding: deflate"]),
        (PAGE, ["Transfer-Encoding: chunked", "Content-Encoding: gzip"]),
        (PAGE, ["Content-Encoding: br"]),
        (PAGE, ["Content-Encoding: utf-8"]),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else len(value),
)
def test_bodies_are_decoded_and_cut_ones_fail(tmp_path, body, headers):
    records = [response("<http://a.example/whole>", body, *headers)]
    if body != PAGE:
        records.append(response("http://a.example/cut", body[:-12], *headers))
    found = contents_of(tmp_path, "a.warc", b"".join(records))
    assert found.bodies == {"a.example/whole": PAGE}
    assert found.urls == {"a.example/whole": "http://a.example/whole"}
    assert list(found.failed) == ["a.example/cut"] * (body != PAGE)


def test_what_is_no_page_is_skipped_by_reason(tmp_path):
    records = [
        record("warcinfo", "", "software: x", "application/warc-fields"),
        record("request", "http://a/", "GET / HTTP/1.1\r\n\r\n"),
        record("response", "dns:a", "20200101\na. 1 IN A 127.0.0.1", "text/dns"),
        record("resource", "<metadata://gnu.org/wget.log>", "log", "text/plain"),
        record("revisit", "http://a/again", "HTTP/1.1 200 OK\r\n\r\n"),
        record("resource", "http://a/resource", PAGE, "text/html"),
        response("http://a/moved", PAGE, status="301 Moved"),
        response("http://a/gone", PAGE, status="404 Not Found"),
        response("http://a/s.css", "p {}", media_type="text/css"),
        response("http://a/photo", b"\xff\xd8\xff\xe0"),
        response("http://a/blank", ""),
        response("http://a/unlabelled", PAGE, media_type=None),
        response("http://a/text", "Just text", media_type=None),
        response("http://a/short", PAGE, "Content-Length: 5000"),
        response("http://a/capped", PAGE, more="WARC-Truncated: length\r\n"),
        response(
            "http://a/bomb", gzip.compress(b"<p>" + bytes(2**27), 1), "Content-Encoding: gzip"
        ),
    ]
    found = contents_of(tmp_path, "a.warc.gz", gzipped(records))
    assert found.paths == ["a/resource", "a/unlabelled"]
    assert found.skipped == {
        "a/index.html": "no answer",
        "a/again": "revisit",
        "a/moved": "redirect",
        "a/gone": "HTTP 404",
        "a/s.css": "not HTML",
        "a/photo": "not HTML",
        "a/blank": "empty",
        "a/text": "not HTML",
    }
    assert list(found.failed) == ["a/short", "a/capped", "a/bomb"]
    assert "64 MB" in found.failed["a/bomb"]


def test_the_response_after_an_interim_one_is_the_page(tmp_path):
    hints = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </s.css>\r\n\r\n"
    block = hints + b"HTTP/2 200\r\ncontent-type: text/html\r\n\r\n" + PAGE
    data = record("response", "http://a/1", block) + record("response", "http://a/2", hints)
    found = contents_of(tmp_path, "a.warc", data)
    assert (found.bodies, found.skipped) == ({"a/1": PAGE}, {"a/2": "HTTP 103"})


def test_a_target_that_is_not_utf8_keeps_its_bytes(tmp_path):
    data = response("http://a/caf?", PAGE).replace(b"caf?", b"caf\xe9")
    assert contents_of(tmp_path, "a.warc", data).urls == {"a/caf\\xe9": "http://a/caf%E9"}


@pytest.mark.parametrize(
    ("ending", "compress"),
    [
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_other_compressors(tmp_path, ending, compress):
    bodies, records = noisy(5)
    data = compress(b"".join(records))
    write_files(tmp_path, {f"a.warc.{ending}": data, f"cut.warc.{ending}": data[:-200]})
    found = Contents(tmp_path)
    assert [page.body for page in found.pages[:5]] == bodies
    assert list(found.failed) == [f"cut.warc.{ending}"]


def test_a_file_that_the_crawler_still_writes_hides_no_other(tmp_path):
    data = gzipped([response("http://a/1", b"<html>" + PAGE)])
    found = Contents(write_files(tmp_path, {"1.warc.gz": data, "2.warc.gz.open": data}))
    assert found.paths == ["1.warc.gz/a/1", "2.warc.gz/a/1"]


def test_a_charset_in_the_http_header_alone_is_used(tmp_path):
    body, label = "<h1>Дубовый стол".encode("cp1251"), 'text/html; Charset="windows-1251"'
    (tmp_path / "a.warc").write_bytes(response("http://a/", body, media_type=label))
    assert pipeline.preview(tmp_path, {"fields": {"t": "h1"}}).rows[0]["t"] == "Дубовый стол"


@pytest.mark.parametrize("form", FORMS)
def test_a_file_cut_anywhere_keeps_its_whole_records_and_never_a_part(tmp_path, form):
    bodies, records = noisy(3, 40)
    data = FORMS[form](records)
    ends = [len(FORMS[form](records[: n + 1])) for n in range(3)]
    for cut in range(1, len(data)):
        found = contents_of(tmp_path, "a.warc.gz", data[:cut])
        got = [page.body for page in found.pages]
        assert got == bodies[: len(got)]
        if form != "whole":
            assert len(got) >= sum(end <= cut for end in ends)
        # Only a record's closing blank line can go unnoticed.
        assert found.failed or (form != "whole" and any(0 <= end - cut <= 2 for end in ends))


@pytest.mark.parametrize("form", ["plain", "gzip"])
def test_records_after_a_damaged_one_are_read(tmp_path, form):
    bodies, records = noisy(5)
    stored = [FORMS[form]([each]) for each in records]
    stored[1], stored[3] = stored[1][:-150], stored[3][:-150]
    found = contents_of(tmp_path, "a.warc", b"".join(stored))
    assert [page.body for page in found.pages] == bodies[::2]
    assert f"at byte {sum(map(len, stored[:3]))}:" in found.failed["a.warc"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_damaged", [False, True])
def test_pieces_cover_each_record_once_even_around_a_downloaded_warc(
    tmp_path, monkeypatch, form, is_damaged
):
    monkeypatch.setattr(archive, "PIECE_BYTES", 10_000)
    bodies, records = noisy(300, 1000)
    inner = FORMS[form](noisy(299, 1000)[1])
    records.insert(100, response("http://a/b.warc", inner, media_type="application/warc"))
    if is_damaged and form != "whole":
        data = FORMS[form](records[:201])[:-99] + FORMS[form](records[201:])
        del bodies[199]
    else:
        data = FORMS[form](records)
    found = contents_of(tmp_path, "a.warc", data)
    assert [page.body for page in found.pages] == bodies
    assert bool(found.failed) == (is_damaged and form != "whole")
    assert len(found.inputs) == 1 if form == "whole" else len(found.inputs) > 5


def test_a_folder_of_warcs_is_incremental_and_a_torn_one_is_no_clean_success(tmp_path, out):
    records, crawl = noisy(6)[1], tmp_path / "crawl"
    crawl.mkdir()
    (crawl / "1.warc.gz").write_bytes(gzipped(records[:3]))
    (crawl / "2.warc.gz").write_bytes(gzipped(records[3:])[:-100])
    (crawl / "1.cdx").write_text(" CDX a b\n")
    report = cli_json("run", crawl, out, "-f", "t=h1", status=3)
    assert (report["extracted"], report["skipped"], report["failed"]) == (5, 0, 1)
    assert f"damaged at byte {len(gzipped(records[3:5]))}" in cli("problems", out).stdout
    (crawl / "2.warc.gz").write_bytes(gzipped(records[3:]))
    report = cli_json("run", crawl, out, "-f", "t=h1")
    assert (report["pages"], report["reused"]) == (6, 3)
    assert stored_rows(out)[0]["_path"] == "1.warc.gz/a.example/0"


def test_different_urls_get_different_paths(tmp_path):
    tails = ["/", "/a", "/a/", "/a//b", "/a/b", "/a%2Fb", "/a?b", "/a%3Fb", "/?x=1&y", "/?x=1%26y"]
    tails += [":81/", "/%E9", "/%C3%A9", "/../x"]
    data = b"".join(response(f"http://h{tail}", PAGE) for tail in tails)
    paths = contents_of(tmp_path, "a.warc", data).paths
    assert len([path for path in paths if "#" not in path]) == len(tails)
    assert {"h/index.html", "h/é", "h/%2E%2E/x"} <= set(paths)


def test_globs_apply_to_the_path_made_from_the_url(tmp_path):
    records = [response(f"http://h/{folder}/1", PAGE) for folder in ("de", "en", "en/old")]
    (tmp_path / "2024").mkdir()
    (tmp_path / "2024" / "a.warc").write_bytes(b"".join(records))
    wanted = PathFilter(["h/en/**"], ["**/old/**"])
    assert Contents(tmp_path, wanted).paths == ["2024/a.warc/h/en/1"]


def test_a_preview_passes_over_what_is_no_page(tmp_path):
    misses = [response(f"http://a/{n}", "", status="302 Found") for n in range(50)]
    (tmp_path / "a.warc").write_bytes(b"".join(misses + noisy(30)[1]))
    assert len(pipeline.preview(tmp_path / "a.warc", SHOP_SPEC, 7).rows) == 7


@needs_real_data
@pytest.mark.parametrize(
    ("name", "urls", "skipped", "failure"),
    [
        ("-iana.org-chunked.warc", ["http://www.iana.org/"], [], None),
        ("-resource.warc.gz", ["http://example.com/"], [], None),
        ("-space-in-target-uri.warc.gz", [], ["not HTML"], None),
        ("-trunc.warc", [], [], "at byte 1197"),
        ("-wget-bad-target-uri.warc.gz", ["http://example.com/"], [], None),
        (".warc.gz", ["http://example.com/"], ["revisit"], None),
    ],
)
def test_real_files_give_their_pages_or_a_named_problem(name, urls, skipped, failure):
    found = Contents(REAL_DATA / "warc" / f"example{name}")
    assert [page.url for page in found.pages] == urls
    assert all(page.text.rstrip().endswith("</html>") for page in found.pages)
    assert list(found.skipped.values()) == skipped
    assert [failure in message for message in found.failed.values()] == [True] * bool(failure)
