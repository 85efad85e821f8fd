from manual import run_examples
from sites import needs_chromium
from support import stored_rows, write_files


@needs_chromium
def test_a_price_that_a_script_writes_reaches_the_dataset(tmp_path):
    files = {
        "lamp.html": '<p id=price class=price></p><script src="app.js"></script>',
        "app.js": "setTimeout(() => price.append('$5.00'), 2000)",
    }
    write_files(tmp_path / "mirror", files)
    assert "0 new, 1 reused" in run_examples("docs/render.md", tmp_path)
    rows = stored_rows(tmp_path / "out")
    assert [(row["_path"], row["price"]) for row in rows] == [("lamp.html", "$5.00")]
