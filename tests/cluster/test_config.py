import re
import stat
from dataclasses import replace
from importlib.metadata import version

import pytest

from pipeline import UsageError
from pipeline.cluster import config, mounts, tls
from pipeline.cluster.shipping import needs, shipment_of
from pipeline.dataset.state import Definition
from pipeline.guard.limits import Limits
from pipeline.job.batch import Job, Output
from support import cli, posix_only


@pytest.fixture
def folder(tmp_path):
    return config.create(tmp_path / "office", "pc-1").folder


@posix_only
def test_the_key_is_private_and_becomes_so_again_after_a_copy(tmp_path):
    assert cli("cluster", "init", tmp_path / "c", "--host", "10.0.0.1", umask=0).returncode == 0
    key = tmp_path / "c" / tls.KEY
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    key.chmod(0o644)
    tls.security(key.parent)
    assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_init_never_replaces_a_key(folder):
    key = (folder / tls.KEY).read_bytes()
    result = cli("cluster", "init", folder, "--host", "other")
    assert (result.returncode, (folder / tls.KEY).read_bytes()) == (2, key)
    assert "already holds a cluster" in result.stderr


@pytest.mark.parametrize(
    "host", ["0.0.0.0", "10.1.1.300", "tls://pc:8786", "pc:8786", "a'\nport: 1", " "]
)
def test_a_host_that_no_one_could_reach_is_refused(tmp_path, host):
    with pytest.raises(UsageError, match="--host"):
        config.create(tmp_path / "c", host)
    assert not (tmp_path / "c").exists()


def test_every_commented_setting_works_as_written(folder):
    file = folder / config.FILE
    text = re.sub(r"(?m)^# (?=[a-z ])", "", file.read_text())
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert config.load(folder) == config.Config(
        folder,
        "pc-1",
        workers=4,
        memory_limit=2 * 10**9,
        worker_ports=range(8800, 8900),
        mounts=((r"\\PC\temp", "/mnt/temp"), ("Z:\\", "/mnt/archive", "/Volumes/archive")),
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wokers: 2", ':2: wokers is not a known key. Did you mean "workers"'),
        ("workers: 0", ":2: workers must be a whole number"),
        ("port: 70000", "must be a port"),
        ("memory_limit: 4", "must be a size"),
        ("worker_ports: 9000", "must be a range"),
        ("mounts: {temp: /mnt/temp}", "must pair absolute paths"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line(folder, line, message):
    (folder / config.FILE).write_text(f"host: pc\n{line}\n")
    with pytest.raises(UsageError, match=message):
        config.load(folder)


def test_an_incomplete_folder_is_explained(folder, shop, out):
    (folder / tls.KEY).unlink()
    result = cli("run", shop, out, "-f", "t=h1", "--cluster", folder)
    assert result.returncode == 2
    assert "Copy the whole folder again" in result.stderr
    assert "has no cluster.yaml" in cli("cluster", "worker", shop).stderr


@posix_only
@pytest.mark.parametrize(
    ("location", "mapped"),
    [
        (r"\\pc\Temp\site\en", ["/mnt/temp/site/en"]),
        (r"Z:\site", ["/mnt/z/site"]),
        ("/srv/share", ["/Volumes/share"]),
        ("/Volumes/share/a b", ["/srv/share/a b"]),
        (r"\\PC\temporary", []),
        ("s3://srv/share", []),
    ],
)
def test_a_share_is_looked_for_under_its_other_names(monkeypatch, location, mapped):
    names = r"\\PC\temp=/mnt/temp; Z:=/mnt/z;/srv/share/=/Volumes/share"
    monkeypatch.setenv(mounts.VARIABLE, names)
    assert mounts.candidates(location) == [*mapped, location]


def test_a_wrong_python_or_an_old_library_is_named_with_the_remedy():
    assert needs().problem() is None
    assert "and the client 3.1." in replace(needs(), python="3.1").problem()
    old = replace(needs(), requirements=["selectolax>=99"]).problem()
    assert f'has selectolax {version("selectolax")}. There, run: pip install "selectolax>=' in old


def test_an_optional_library_that_decides_values_must_be_the_clients_if_it_is_there():
    rules = "html-pipeline 0a, Python 3.0, fastwarc 0.1, price_parser 0.1, not_installed 1.0"
    output = Output(None, Definition({"reading rules": rules}))
    problem = shipment_of(Job("job", None, print, output), Limits.of(1, None)).needs.problem()
    assert problem.endswith('pip install "fastwarc==0.1" "price-parser==0.1"')
