import random
from datetime import UTC, datetime

import pytest

from made_logs import COMPRESSORS, HEAD, LINE, odd_log, read_log
from pipeline import UsageError
from pipeline.logs import listing
from pipeline.logs.blocks import MAX_LINE_BYTES
from pipeline.logs.formats import find_format

TIME = datetime(2023, 10, 10, 20, 55, 36, tzinfo=UTC)


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        path = tmp_path / "access.log"
        path.write_bytes(b"\n".join(n if isinstance(n, bytes) else n.encode() for n in lines))
        return read_log(path, **options)

    return read


def holds(row, wanted):
    return {name: row[name] for name in wanted} == wanted


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        (LINE, {"client": "192.0.2.1", "user": None, "time": TIME, "utc_offset": -420}),
        (LINE, {"method": "GET", "target": "/a", "protocol": "HTTP/1.1", "status": 200}),
        (LINE + "\r", {"bytes": 5, "referer": None, "agent": "curl"}),
        ("\ufeff" + LINE, {"client": "192.0.2.1"}),
        ("\0" * 5000 + LINE, {"client": "192.0.2.1"}),
        (LINE[:-3], {"agent": "cu"}),
        (LINE + ' "198.51.100.1" 0.003', {"agent": "curl"}),
        (LINE.replace("- -", "ident bob"), {"client": "192.0.2.1", "user": "bob", "vhost": None}),
        (LINE.replace("- -", '- ""'), {"user": '""', "target": "/a"}),
        (LINE.replace("- -", "- a [b] [c"), {"client": "192.0.2.1", "user": "a [b] [c"}),
        ("a.example:80 " + LINE.replace("- -", "- [ ["), {"port": 80, "user": "[ ["}),
        (LINE.replace("curl", "[FBAN/1] "), {"agent": "[FBAN/1] "}),
        (f"example.org:80 {LINE}", {"vhost": "example.org", "port": 80, "client": "192.0.2.1"}),
        (f"example.org {LINE}", {"vhost": "example.org", "client": "192.0.2.1", "user": None}),
        (rf'{HEAD} "\x16\x03\x01 \xfc" 400 -', {"method": None, "target": r"\x16\x03\x01 \xfc"}),
        (f'{HEAD} "-" - - "-" "-"', {"target": None, "status": None, "bytes": None}),
        (f'{HEAD} "" 400 0 "" ""', {"method": None, "target": None, "agent": None}),
        (f'{HEAD} "GET /" 200 5', {"method": "GET", "target": "/", "protocol": None}),
        (f'{HEAD} "GET / HTTP/2" 200 5', {"target": "/", "protocol": "HTTP/2"}),
        (LINE.replace("curl", r"\x22a\x5C\x22"), {"agent": r'"a\"'}),
        (LINE.encode().replace(b"/a", b"/\xe9\x00"), {"target": "/\\xe9\x00"}),
    ],
)  # fmt: skip
def test_odd_lines_are_parsed_and_leave_their_neighbours_alone(read, line, wanted):
    (before, row, after), problems = read(LINE, line, LINE)
    assert holds(row, wanted), row
    assert before | {"_offset": 0} == after | {"_offset": 0}
    assert after["agent"] == "curl"
    assert not problems


@pytest.mark.parametrize(
    "line",
    [
        *("junk", LINE.replace("10/Oct", "31/Nov"), LINE.replace(":55:", ":65:"), HEAD[:-4]),
        *(HEAD[:20] + LINE, HEAD[:-5] + LINE),
    ],
)
def test_a_line_without_a_time_is_a_failure_with_its_place(read, line):
    rows, (problem,) = read(LINE, line, LINE)
    assert len(rows) == 2
    place = {"kind": "failed", "path": "access.log", "row": len(LINE) + 1, "raw": line}
    assert holds(problem, place)


@pytest.mark.parametrize(
    ("line", "field", "wanted"),
    [
        (f'{HEAD} "GET /cu', "request", {"time": TIME, "target": None}),
        (f'{HEAD} "GET /a HTTP/1.1" 200 5 "http://cu', "referer", {"bytes": 5, "referer": None}),
        (LINE + "x", "line", {"status": 200}),
        (LINE.replace(" 5 ", " 0x1F "), "bytes", {"bytes": None, "agent": "curl"}),
        (LINE.replace("200", "99999"), "status", {"status": None}),
    ],
)
def test_a_request_with_damaged_fields_keeps_the_others(read, line, field, wanted):
    (_, row, after), (problem,) = read(LINE, line, LINE)
    assert holds(row, wanted)
    assert after["target"] == "/a"
    assert holds(problem, {"kind": "value", "field": field, "row": len(LINE) + 1})


@pytest.mark.parametrize("start", [HEAD, LINE[:-3], f"{LINE} 1", LINE])
def test_a_second_request_in_a_line_is_a_failure(read, start):
    rows, problems = read(LINE, "", start + LINE, LINE)
    (failure,) = (problem for problem in problems if problem["kind"] == "failed")
    assert (len(rows), failure["row"]) == (3, len(LINE) + 2)
    assert "second request" in failure["message"]


@pytest.mark.parametrize("block_bytes", [1000, 2**18, 2**23])
def test_an_overlong_line_fails_alone(read, block_bytes):
    long = LINE.replace("/a", "/" * 3 * MAX_LINE_BYTES)
    rows, (problem,) = read(LINE, long, LINE, block_bytes=block_bytes)
    assert [row["_offset"] for row in rows] == [0, len(LINE) + len(long) + 2]
    assert holds(problem, {"message": "longer than 1 MB", "row": len(LINE) + 1})


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_rows_depend_on_neither_blocks_nor_ranges_nor_compression(
    tmp_path, monkeypatch, seed, suffix
):
    text, wanted, failures = odd_log(seed, 150)
    (path := tmp_path / f"access.log{suffix}").write_bytes(COMPRESSORS[suffix](text))
    monkeypatch.setattr(listing, "RANGE_BYTES", [97, 1500, 2**20][seed % 3])
    for block_bytes in (31 + seed, 1000 + seed, 2**20):
        rows, problems = read_log(path, block_bytes=block_bytes)
        assert [{name: row[name] for name in wanted[0]} for row in rows] == wanted
        assert [problem["row"] for problem in problems] == failures


@pytest.mark.parametrize(
    ("format", "line", "wanted"),
    [
        ("common", LINE[: LINE.index(' "-"')], {"bytes": 5, "agent": None}),
        ("vhost_combined", f"a.example:443 {LINE}", {"vhost": "a.example", "port": 443}),
        (
            r'LogFormat "%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-agent}i\" %D" timed',
            f"{LINE} 1234",
            {"bytes": 5, "agent": "curl", "duration_us": 1234},
        ),
        (
            r"%{X-Forwarded-For}i %a\t[%{%F %T}t.%{msec_frac}t %{%z}t]\t%m %U%q",
            "192.0.2.8, 192.0.2.9 ::1\t[2023-10-10 22:55:36.000 +0200]\tPUT /a?b",
            {"http_x_forwarded_for": "192.0.2.8, 192.0.2.9", "client": "::1", "target": "/a?b"},
        ),
        (
            """log_format main '$remote_addr - $remote_user [$time_local] "$request" '
                  '$status $body_bytes_sent "$http_referer" '
                  '"$http_user_agent" $upstream_addr rt=$request_time';""",
            f"{LINE} 10.0.0.1:80, 10.0.0.2:80 : unix:/s rt=0.25",
            {"upstream_addr": "10.0.0.1:80, 10.0.0.2:80 : unix:/s", "duration": 0.25},
        ),
        (
            '{"ua":"$http_user_agent","t":"$time_iso8601","s":$status}',
            r'{"ua":"a \"b\"","t":"2023-10-11T02:25:36+05:30","s":201}',
            {"agent": 'a "b"', "utc_offset": 330, "status": 201},
        ),
        (
            """log_format json escape=json '{' # it's short
                '"t":"$time_iso8601","s":$status}'; # the end""",
            '{"t":"2023-10-10T20:55:36+00:00","s":201}',
            {"status": 201},
        ),
        (
            "$remote_addr $time_local $request $status",
            "::1 10/Oct/2023:13:55:36 -0700 GET /a?b HTTP/1.1 200",
            {"method": "GET", "target": "/a?b", "protocol": "HTTP/1.1", "status": 200},
        ),
        (
            "[$time_local] to: $upstream_addr: $request took $request_time",
            "[10/Oct/2023:13:55:36 -0700] to: 10.0.0.1:80: GET /a HTTP/1.1 took 0.5",
            {"upstream_addr": "10.0.0.1:80", "target": "/a", "duration": 0.5},
        ),
        (
            r'CustomLog "logs/my log" "%t \"%m %U%q %H\" %s %>s %O %^FB" env=!quiet',
            '[10/Oct/2023:13:55:36 -0700] "GET /a b?c HTTP/1.1" 404 200 222 631',
            {"target": "/a b?c", "status": 200, "original_status": 404, "first_byte_us": 631},
        ),
        (
            """LogFormat '%{c}a %{remote}p %p %t "%r" %s' short""",
            '::1 54560 443 [10/Oct/2023:13:55:36 -0700] "GET / HTTP/1.1" 200',
            {"client": "::1", "remote_port": 54560, "port": 443, "status": 200},
        ),
        (
            '[$time_local] "$request_method $request_uri $server_protocol" $status',
            '[10/Oct/2023:13:55:36 -0700] "- - -" 400',
            {"method": None, "target": None, "protocol": None, "status": 400},
        ),
        (
            '[$time_local] "$request_method $scheme://$host$request_uri $server_protocol" $status',
            '[10/Oct/2023:13:55:36 -0700] "GET https://a.example/b/c?d HTTP/1.1" 200',
            {"vhost": "a.example", "target": "/b/c?d", "protocol": "HTTP/1.1", "status": 200},
        ),
        (
            "$msec|$host$request_uri|$http_referer",
            "1696971336.0|a.example-|https://b.example/",
            {"vhost": "a.example", "target": None, "referer": "https://b.example/"},
        ),
        (
            r'''CustomLog logs/a "%t \"%r\" %>s" "expr=%{REQUEST_URI} !~ m#^/\"a b$#"''',
            '[10/Oct/2023:13:55:36 -0700] "GET /a HTTP/1.1" 200',
            {"target": "/a", "status": 200},
        ),
        *(
            (
                '%t %r %>s %b "%{User-Agent}i"',
                f'[10/Oct/2023:13:55:36 -0700] {request} 408 7 "a HTTP/2 b"',
                {"method": method, "target": target, "status": 408, "bytes": 7},
            )
            for request, method, target in [
                ("-", None, None),
                ("GET /a", "GET", "/a"),
                ("GET /a b HTTP/1.1", "GET", "/a b"),
                (r"\x16\x03", None, r"\x16\x03"),
            ]
        ),
        ("%{begin:sec}t %{end:sec}t", "1696971336 1696971337", {"time_2": "1696971337"}),
        ("$msec|$host|$status", "1696971336.000|a.example|200", {"vhost": "a.example"}),
    ],
)
def test_a_servers_own_format_is_read(read, format, line, wanted):
    rows, problems = read(line, line, format=format)
    assert len(rows) == 2
    assert all(holds(row, wanted | {"time": TIME}) for row in rows), rows
    assert not problems


@pytest.mark.parametrize("format", ["$msec $status", "$status $msec"])
def test_a_fraction_of_a_second_has_any_number_of_digits(read, format):
    stamps = [f"1696971336{fraction}" for fraction in (".25", ".250", "", ".5", ".123456789")]
    lines = [format.replace("$msec", stamp).replace("$status", "200") for stamp in stamps]
    rows, problems = read(*lines, format=format)
    assert [row["time"].microsecond for row in rows] == [250_000, 250_000, 0, 500_000, 123_456]
    assert ({row["status"] for row in rows}, problems) == ({200}, [])


@pytest.mark.parametrize(
    ("format", "cause"),
    [
        ("combind", "has no time"),
        ("%h %t %j", "%j in the log format"),
        ("%h %{%H:%M}t", "needs a date"),
        ("log_format x '$time_local", "unclosed quote"),
    ],
)
def test_a_wrong_format_is_refused(format, cause):
    with pytest.raises(UsageError, match=cause):
        find_format(format)


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_a_truncated_file_keeps_its_good_lines_and_says_where_it_ends(tmp_path, suffix):
    text = "".join(LINE.replace("/a", f"/{n**5}") + "\n" for n in range(9000)).encode()
    packed = COMPRESSORS[suffix](text)
    (path := tmp_path / f"access.log{suffix}").write_bytes(packed[: len(packed) * 3 // 4])
    rows, (problem,) = read_log(path)
    assert 3000 < len(rows) < 9000
    assert "damaged" in problem["message"]
    assert text[: problem["row"]].count(b"\n") == len(rows)
    assert len(read_log(path, block_bytes=5000)[0]) == len(rows)


@pytest.mark.parametrize(
    "format", [None, '%h "%u" %t "%r" %s %b "%{Referer}i" "%{a}i"', "%h - %u %t %r"]
)
def test_each_mangled_line_is_read_as_if_it_were_alone(read, format):
    good = LINE.replace("- -", '"-"') if format and '"%u"' in format else LINE
    rng, lines = random.Random(1), [good.encode()]
    splices = [b"", *(bytes([byte]) for byte in b'"\\ ,:[\r\0\xff')]
    for _ in range(300):
        line = bytearray(lines[0])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(line) + 1)
            line[at : at + rng.choice([0, 1, 5, 99])] = rng.choice(splices)
        lines.append(bytes(line))
    rows, problems = read(*lines, format=format)
    assert (rows, problems) == read(*lines, format=format, block_bytes=40)
    failed = sum(problem["kind"] == "failed" for problem in problems)
    assert len(rows) + failed == sum(bool(line.lstrip(b"\0").rstrip(b" \r")) for line in lines)
