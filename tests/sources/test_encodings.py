import pytest

import pipeline
from made_archives import response, tar_of, zip_of
from support import write_files

RUSSIAN, JAPANESE, CHINESE = "Дубовый стол", "樫のテーブル①", "橡木桌镕"


def page(title, encoding, label=None, before=""):
    meta = f"<meta charset={label}>" if label else ""
    return f"<!doctype html>\r\n<head>{before}{meta}</head>\r\n<h1>{title}</h1>".encode(encoding)


PAGES = {
    "windows-1251": (RUSSIAN, page(RUSSIAN, "cp1251", "windows-1251")),
    "shift-jis": (JAPANESE, page(JAPANESE, "cp932", "Shift_JIS")),
    "gbk": (CHINESE, page(CHINESE, "gbk", "gb2312")),
    "utf-16": (RUSSIAN, page(RUSSIAN, "utf-16")),
    "utf-16-be": (RUSSIAN, b"\xfe\xff" + page(RUSSIAN, "utf-16-be", "utf-8")),
    "utf-8-bom": (RUSSIAN, page(RUSSIAN, "utf-8-sig", "windows-1251")),
    "unlabelled": (RUSSIAN, page(RUSSIAN, "utf-8")),
    "unlabelled-latin": ("Café 5 €", page("Café 5 €", "cp1252")),
    "latin-1": ("Café 5 €", page("Café 5 €", "cp1252", "iso-8859-1")),
    "after-a-title": (RUSSIAN, page(RUSSIAN, "cp1251", "windows-1251", "<title>x</title>")),
    "late": (RUSSIAN, page(RUSSIAN, "cp1251", "windows-1251", f"<style>{' ' * 9000}</style>")),
}


@pytest.mark.parametrize("selector", ["h1", "//h1"])
def test_every_encoding_gives_the_right_text_from_every_kind_of_source(tmp_path, selector):
    bodies = {name: body for name, (_, body) in PAGES.items()}  # No extension: content decides.
    warc = b"".join(response(f"http://h/{name}", body) for name, body in bodies.items())
    write_files(tmp_path / "tree", bodies)
    write_files(
        tmp_path / "all", {"a.zip": zip_of(bodies), "a.tar": tar_of(bodies), "a.warc": warc}
    )
    for source, copies in (("tree", 1), ("all", 3)):
        rows = pipeline.preview(tmp_path / source, {"fields": {"t": selector}}, 1000).rows
        found = sorted((row["_path"].rpartition("/")[2], row["t"]) for row in rows)
        assert found == sorted([(name, title) for name, (title, _) in PAGES.items()] * copies)


def test_the_specs_encoding_overrides_a_wrong_label(tmp_path):
    write_files(tmp_path, {"a.html": page(RUSSIAN, "cp1251", "utf-8")})
    spec = {"encoding": "windows-1251", "fields": {"t": "h1"}}
    assert pipeline.preview(tmp_path, spec).rows[0]["t"] == RUSSIAN


def test_a_guess_takes_the_hosts_country_and_is_counted(tmp_path, out):
    text = "This oak table seats six and is delivered free. £250.00"
    files = {"a.co.uk/a.html": page(text, "cp1252"), "a.co.uk/b.html": page(text, "utf-8")}
    write_files(tmp_path / "m", files | {"a.co.uk/c.html": page(text, "cp1252", "latin1")})
    spec = {"fields": {"t": "h1"}}
    report = pipeline.run(tmp_path / "m", out, spec, workers=1, progress=False)
    dataset = pipeline.open_dataset(out)
    assert dataset.to_arrow()["t"].to_pylist() == [text] * 3
    assert (report.guessed_encodings, report.exit_status) == (1, 0)
    assert "`encoding`" in report.alerts()[0]
    assert [problem["path"] for problem in dataset.iter_problems()] == ["a.co.uk/a.html"]
    spec["encoding"] = "latin1"
    assert not pipeline.run(tmp_path / "m", out, spec, workers=1, overwrite=True).guessed_encodings
