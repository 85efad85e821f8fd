"""Access logs whose right reading is known from how they were made."""

import gzip
import random
from collections import Counter
from datetime import datetime, timedelta, timezone

import pyarrow as pa

from pipeline.job.batch import Batch
from pipeline.logs.formats import find_format
from pipeline.logs.listing import LogSource
from pipeline.logs.work import LogWork

HEAD = "192.0.2.1 - - [10/Oct/2023:13:55:36 -0700]"
LINE = f'{HEAD} "GET /a HTTP/1.1" 200 5 "-" "curl"'
COMPRESSORS = {
    "": bytes,
    ".gz": lambda text: gzip.compress(text, 1),
    ".zst": lambda text: pa.compress(text, "zstd", asbytes=True),
}


def numbered(start, stop, day=10):
    """Lines whose targets are /start up to /stop."""
    line = LINE.replace("10/Oct", f"{day:02}/Oct")
    return "".join(line.replace("/a", f"/{n}") + "\n" for n in range(start, stop)).encode()


def odd_log(seed, count):
    """A log's bytes, the rows that it must give, and the offsets of lines that are no request."""
    rng, text, rows, failures = random.Random(seed), b"", [], []
    for number in range(count):
        if rng.random() < 0.05:
            failures.append(len(text))
            text += (
                rng.choice([b'"', b"\xff\xfe junk \\", HEAD[:30].encode(), b'a "b" [c]']) + b"\n"
            )
            continue
        zone = timezone(timedelta(minutes=rng.choice([0, -420, 330])))
        time = datetime(2023, 12, 30, tzinfo=zone) + timedelta(seconds=rng.randrange(300_000))
        row = {
            "vhost": rng.choice([None] * 5 + ["shop.example"]),
            "client": rng.choice(["192.0.2.7", "2001:db8::1", "::1", "192.0.2.7, 192.0.2.8"]),
            "user": rng.choice([None, None, "frank", "mary ann"]),
            "time": time,
            "target": rng.choice([f"/{number}", '/?q="x"', "/a b", "/é", "/end\\"]),
            "status": rng.choice([200, 404, None]),
            "bytes": rng.choice([0, 2**40, None]),
            "referer": rng.choice([None, 'http://r/" "', "\\"]),
            "agent": rng.choice([None, "Mozilla/5.0 (X11)", 'say "hi"', "a\\\\"]),
            "_offset": len(text),
        }
        logged = {
            name: "-" if value is None else str(value).replace("\\", "\\\\").replace('"', '\\"')
            for name, value in row.items()
        }
        line = f"{row['vhost']}:443 " if row["vhost"] else ""
        line += f"{logged['client']} - {logged['user']} [{time:%d/%b/%Y:%H:%M:%S %z}] "
        line += '"GET {target} HTTP/1.1" {status} {bytes}'.format(**logged)
        if rng.random() < 0.1:
            row |= {"referer": None, "agent": None}
        else:
            line += ' "{referer}" "{agent}'.format(**logged) + rng.choice(['"'] * 5 + ["", '" 12'])
        text += line.encode() + rng.choice([b"\n", b"\n", b"\r\n", b"\n\n"])
        rows.append(row)
    return text, rows, failures


def ranges_of(source, form):
    return [each for log in LogSource.named(source, form).list(Counter()) for each in log]


def read_log(path, format=None, block_bytes=2**20):
    """A log's rows and problems, read in this process."""
    form = find_format(format)
    work = LogWork(form, form.columns, None, block_bytes, 2**30)
    tables = work(LogSource.named(path, form), Batch(ranges_of(path, form)), None).result
    rows, _, problems = (table.drop_columns("_owner").to_pylist() for table in tables)
    problems = [problem for problem in problems if problem["kind"] != "skipped"]
    return rows, sorted(problems, key=lambda problem: problem["row"] or 0)
