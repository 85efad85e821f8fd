"""Every URL here is refused before a connection is made."""

import traceback

import pytest

from made_datasets import write_dataset
from pipeline import UsageError, load_table
from pipeline.deliver.address import find_address
from support import cli


@pytest.mark.parametrize("scheme", ["postgresql", "mongodb"])
@pytest.mark.parametrize(
    "rest",
    [
        "://me:a@hunter2@127.0.0.1:1/shop",
        "://me:hunter2/a@127.0.0.1:1/shop",
        "://me:hunter2%zz@127.0.0.1:1/shop",
        "://127.0.0.1:1/shop?password=a&hunter2",
        "://127.0.0.1:1/shop?pasword=hunter2",
        ":/me:hunter2@127.0.0.1:1/shop",
        "x://me:hunter2@127.0.0.1:1/shop",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(out, scheme, rest):
    with pytest.raises(UsageError, match="URL") as refusal:
        load_table(write_dataset(out, {"a": [1]}), scheme + rest, table="t")
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


def test_a_url_in_the_wrong_place_is_not_repeated(out):
    url = "postgresql://me:hunter2@127.0.0.1:1/shop"
    for arguments in ([url, out], [out, "--url", url], [out, url, "--url-file", "x"]):
        result = cli("load", *arguments, "--table", "t")
        assert result.returncode == 2
        assert "hunter2" not in result.stdout + result.stderr


def test_a_drivers_message_loses_the_secrets():
    address = find_address("postgres://me:a%20b@127.0.0.1/shop?sslpassword=xyz")
    assert address.hide("no a%20b,\n a b or xyz.") == "no ***, *** or ***"
    assert "xyz" not in repr(address)


def test_a_missing_url_is_asked_for(monkeypatch, tmp_path):
    monkeypatch.delenv("PIPELINE_DATABASE_URL", raising=False)
    with pytest.raises(UsageError, match="PIPELINE_DATABASE_URL"):
        find_address(None)
    with pytest.raises(UsageError, match="Cannot read"):
        find_address(None, tmp_path / "absent")
