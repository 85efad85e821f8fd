import gzip
import json
from datetime import UTC, datetime

import pytest

import pipeline
from made_logs import LINE, read_log
from pipeline.logs import run
from support import write_files

TIME = datetime(2023, 10, 10, 20, 55, 36, tzinfo=UTC)
IIS = (
    "#Software: Microsoft Internet Information Services 10.0\r\n#Version: 1.0\r\n"
    "#Date: 2023-10-10 20:55:36\r\n"
    "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip "
    "cs(User-Agent) cs(Referer) sc-status sc-substatus sc-win32-status time-taken\r\n"
    '2023-10-10 20:55:36 10.0.0.1 GET /a+b q="1" 443 CORP\\ann 192.0.2.1 '
    "Bot/2.1+(ok;++http://b.example) - 404 0 2 15\r\n"
)
RESTARTED = "#Fields: time sc-status cs-uri-stem sc-bytes\r\n"


def caddy(**changes):
    request = {
        "remote_ip": "10.0.0.1",
        "client_ip": "192.0.2.1",
        "proto": "HTTP/2.0",
        "method": "GET",
        "host": "a.example:8443",
        "uri": "/é?a=\\x22&b",
        "headers": {"User-Agent": ['say "hi"']},
    }
    entry = {"level": "info", "ts": 1696971336.25, "logger": "http.log.access.log0"}
    entry |= {"msg": "handled request", "request": request, "user_id": "", "duration": 1.5e-05}
    return json.dumps(entry | {"size": 5, "status": 200} | changes) + "\n"


def picked(row, names):
    return tuple(row[name] for name in names.split())


def test_caddys_lines_are_read_and_its_other_entries_skipped(tmp_path):
    lines = [
        '{"level":"info","ts":1696971330.1,"logger":"tls","msg":"cleaning"}\n',
        caddy(),
        caddy(logger="http.log.error.log0"),
        caddy()[:90] + "\n",
        caddy(ts="2023-10-10T22:55:36+02:00", status=502),
    ]
    (first, second), (problem,) = read_log(write_files(tmp_path, {"a": "".join(lines)}), "caddy")
    assert picked(first, "time client user") == (
        TIME.replace(microsecond=250_000),
        "192.0.2.1",
        None,
    )
    assert picked(first, "target protocol agent") == ("/é?a=\\x22&b", "HTTP/2.0", 'say "hi"')
    assert picked(first, "vhost port bytes duration") == ("a.example", 8443, 5, 1.5e-05)
    assert picked(second, "time utc_offset status") == (TIME, 120, 502)
    assert second["_offset"] == len("".join(lines[:4]))
    assert picked(problem, "kind row raw") == ("failed", len("".join(lines[:3])), caddy()[:90])


@pytest.mark.parametrize("block_bytes", [50, 2**20])
def test_w3c_lines_follow_the_latest_fields(tmp_path, block_bytes):
    text = f"{IIS}{RESTARTED}20:55:36 200 /b 7\r\n20:55:37 200\r\n"
    (first, second), (problem,) = read_log(write_files(tmp_path, {"a": text}), "w3c", block_bytes)
    assert picked(first, "time client user port") == (TIME, "192.0.2.1", "CORP\\ann", 443)
    assert picked(first, "target referer status duration") == ('/a+b?q="1"', None, 404, 0.015)
    assert first["agent"] == "Bot/2.1 (ok; +http://b.example)"
    assert picked(second, "time target bytes _offset") == (TIME, "/b", 7, len(IIS + RESTARTED))
    assert problem["raw"] == "20:55:37 200"


def test_a_folder_may_mix_them_and_a_w3c_log_spans_batches(tmp_path, out, monkeypatch):
    iis = IIS + RESTARTED + "".join(f"20:55:36 201 /{n} 7\r\n" for n in range(300))
    files = {"u_ex231010.log": iis, "caddy.log.gz": gzip.compress(caddy().encode()), "a.log": LINE}
    logs = write_files(tmp_path / "logs", files)
    monkeypatch.setattr(run, "BLOCK_BYTES", 700)
    monkeypatch.setattr(run, "BATCH_BYTES", 5000)
    report = pipeline.convert_logs(logs, out, workers=2, progress=False)
    assert (report.rows, report.failed, report.skip_reasons) == (303, 0, {"not a request": 5})
    assert len(set(pipeline.open_dataset(out).to_arrow()["target"].to_pylist())) == 303
    assert pipeline.count_logs(logs, "status", workers=1) == {200: 2, 201: 300, 404: 1}
