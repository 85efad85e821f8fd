"""The log datasets of both formats must open and go on in every later version.

Each release converted `access.log.1` with the requests 0 to 4, and `access.log` with 5 to 9. For
`stopped-logs`, it was killed before its last step. Never regenerate them.
"""

import shutil
from pathlib import Path

import pytest

import pipeline
from support import write_files

LINE = '10.0.0.1 - - [02/Jan/2020:10:00:{0:02} +0000] "GET /{0} HTTP/1.1" 200 5 "-" "x"\n'


def requests(out):
    targets = pipeline.open_dataset(out).to_arrow()["target"].to_pylist()
    return sorted(int(target[1:]) for target in targets)


@pytest.mark.parametrize("name", ["logs", "stopped-logs"])
@pytest.mark.parametrize("version", [1, 2])
def test_they_keep_every_request_once_through_a_rotation(tmp_path, out, version, name):
    shutil.copytree(Path(__file__).with_name(f"format-{version}") / name, out)
    assert requests(out) == list(range(10))
    rotated = {"access.log.1": range(5, 12), "access.log": range(12, 15)}
    logs = {file: "".join(map(LINE.format, numbers)) for file, numbers in rotated.items()}
    pipeline.convert_logs(write_files(tmp_path / "logs", logs), out, workers=1, progress=False)
    assert requests(out) == list(range(15))
