"""What the command says when it is misused or stopped."""

import os
import signal
import subprocess

import pytest

import pipeline
from support import COMMAND, cli, posix_only, start, stored_rows, wait_until, write_files


@pytest.mark.parametrize(
    "arguments",
    [
        ["logs", "ftp://user:SECRET@127.0.0.1:1/logs"],
        ["logs", "https://127.0.0.1:1/access.log?jwt=SECRET"],
        ["load", "out", "postgresql://u@127.0.0.1:1/d", "SECRET", "--table", "t"],
        ["load", "out", "--table", "t", "x", "mongodb://u:SECRET@127.0.0.1:1/d"],
        ["status", "out", "sftp://u:SEC/RET@127.0.0.1:1/d"],
        ["postgresql://u:SECRET@127.0.0.1:1/d"],
        ["run", "m", "out", "--spec", "https://u:SECRET@127.0.0.1:1/s.yaml?key=SECRET"],
        ["fetch", "https://127.0.0.1:1/?token=SECRET", "pages"],
    ],
)
def test_no_message_shows_a_credential(arguments, tmp_path):
    result = cli(*arguments, cwd=tmp_path)
    code = 1 if arguments[0] == "fetch" else 2  # A fetch starts, and reports its failed page.
    assert (result.returncode, "RET" in result.stdout + result.stderr) == (code, False)


@posix_only
@pytest.mark.parametrize("closed", [">&-", "<&- >&- 2>&-"])
def test_a_run_needs_no_standard_streams(shop, out, closed):
    command = ["sh", "-c", f'exec "$@" {closed}', "sh", *COMMAND, "run", shop, out, "-f", "t=h1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr, len(stored_rows(out))) == (
        0,
        False,
        24,
    )


@posix_only
def test_a_stopped_preview_does_not_claim_to_have_kept_anything(shop, tmp_path):
    code = f"import time\ndef f(p):\n open({os.fspath(tmp_path / 'began')!r}, 'w'); time.sleep(20)"
    write_files(tmp_path, {"slow.py": code, "s.yaml": "fields: {t: {function: 'slow:f'}}"})
    process = start("preview", shop, "--spec", tmp_path / "s.yaml")
    wait_until((tmp_path / "began").exists)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == "Stopped.\n"


SPEC = """require: div.product
fields:
  name: h1
  price: {css: .price, type: price}
  link: 'a::attr(href)'
  tags:
    css: li
    many: true
  note: 'p.note'
key: [name, price]
locale: de
"""


@pytest.mark.parametrize(
    ("right", "slip", "line", "remedy"),
    [
        ("type: price}", "type: price", 4, "closing }"),
        ("[name, price]", "[name, price", 10, "closing ]"),
        ("(href)'", "(href)", 5, "closing '"),
        ("note'", "note", 9, "closing '"),
        ("name: h1", 'name: "h1', 3, 'closing "'),
        ("name: h1", "name h1", 3, "colon"),
        ("name: h1", "name:h1", 3, "colon"),
        ("fields:", "fields", 2, "colon"),
        ("tags:", "tags", 6, "colon"),
        ("many:", "many", 8, "colon"),
        ("link:", "link", 5, "colon"),
        ("  link", "   link", 5, "indentation"),
        ("  link", " link", 5, "indentation"),
        ("  price", "    price", 4, "indentation"),
        ("  name", "   name", 3, "indentation"),
        ("    many", "   many", 8, "indentation"),
        ("name: h1", "name: a: b", 3, "single quotes"),
        ("name: h1", "name: *", 3, "single quotes"),
        ("css: .price", "css: a[href]", 4, "single quotes"),
    ],
)
def test_a_slip_in_yaml_is_named_where_it_starts(tmp_path, right, slip, line, remedy):
    (file := tmp_path / "s.yaml").write_text(SPEC.replace(right, slip))
    with pytest.raises(pipeline.SpecError) as caught:
        pipeline.Spec.load(file)
    assert f"s.yaml:{line}: " in str(caught.value)
    assert remedy in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_may_hold_the_replacement_character(tmp_path, encoding):
    (file := tmp_path / "s.yaml").write_text("fields: {t: {css: p, regex: '\ufffd'}}", encoding)
    assert pipeline.Spec.load(file).fields["t"].regex == "\ufffd"


@pytest.mark.parametrize(
    "name", ["?PHPSESSID", "?AccountKey", "?passphrase", "?authorization", "?hmac", "#id_token"]
)
def test_a_credential_is_hidden_under_its_other_names(name):
    error = pipeline.UsageError(f"https://a.example/{name}=SECRET&page=2")
    assert str(error) == f"https://a.example/{name}=***&page=2"
