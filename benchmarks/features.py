"""Every feature through every interface, on a small and a ten times larger input.

    python benchmarks/features.py [--pages 1000] [--only TEXT ...] [--python]

It starts its own cluster, web servers and PostgreSQL on loopback, and leaves out what needs a
program that is absent. It fails if anything grows faster than its input. The main features go
through every interface that offers them. The others go through the command, and with `--python`
through Python too. The presets read a fifth of the pages, and `render` a hundredth.
As root, rendering needs PIPELINE_NO_SANDBOX=1.
"""

import argparse
import json
import shlex
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path

import corpus
import library
from cluster import cluster
from harness import PIPELINE, Program, scratch, settle, time_once

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "kit"))
from databases import postgres_programs, query, running_postgres
from support import free_port

COMMAND, PYTHON, NOTEBOOK, WEB = INTERFACES = ("Command", "Python", "Notebook", "Web page")
GROWTH = 10
# Rendering is slow by nature, so it takes a share of the pages.
RENDERED_SHARE = 100
PRESET_SHARE = 5
POLL_SECONDS = 0.25
IN_NOTEBOOK = """
import nbclient, nbformat
nbclient.execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell({code!r})]))
"""
# A feature's name, and for each of its interfaces a function that gives the seconds taken.
Feature = tuple[str, dict[str, Callable[[], float]]]


def feature(name: str, command: str = "", python: str = "", notebook: bool = False) -> Feature:
    """Every timing starts without the folder `new`."""
    code = f"import pipeline; pipeline.{python}"
    programs = {
        COMMAND: command and [*PIPELINE, *shlex.split(command)],
        PYTHON: python and [sys.executable, "-c", code],
        NOTEBOOK: notebook and [sys.executable, "-c", IN_NOTEBOOK.format(code=code)],
    }
    return name, {
        interface: partial(time_once, Program(program, Path("new")))
        for interface, program in programs.items()
        if program
    }


def extraction(source: str, name: str, notebook: bool = False, spec: str = "spec.yaml") -> Feature:
    python = f"run('{source}', 'new', '{spec}')"
    return feature(name, f"run {source} new --spec {spec}", python, notebook)


def prepared(each: Feature, *commands: str) -> Feature:
    """The same feature, whose timings each come after those commands."""

    def time_after(timer: Callable[[], float]) -> float:
        for command in commands:
            time_once(Program([*PIPELINE, *command.split()]))
        return timer()

    return each[0], {way: partial(time_after, timer) for way, timer in each[1].items()}


def local_features() -> Iterator[Feature]:
    yield feature("Help", "--help")
    yield feature(
        "Preview", "preview mirror --spec spec.yaml", "preview('mirror', 'spec.yaml')", True
    )
    page = library.record_path(7)
    yield feature(
        "Suggest",
        f"suggest mirror --page {page} -e barcode=00000070",
        f"suggest_spec('mirror', '{page}', dict(barcode='00000070'))",
    )
    yield extraction("mirror", "Run", notebook=True)
    yield feature(
        "Run, unchanged", "run mirror out --spec spec.yaml", "run('mirror', 'out', 'spec.yaml')"
    )
    yield extraction("mirror.zip", "Run, zip")
    yield extraction("mirror.tar.gz", "Run, tar.gz")
    yield extraction("packed", "Run, pack")
    yield feature(
        "Run, preset", "run shop new --preset product", "run('shop', 'new', dict(preset='product'))"
    )
    for preset in ("article", "content", "items"):
        command = f"run fifth new --preset {preset}"
        python = f"run('fifth', 'new', dict(preset='{preset}'))"
        yield feature(f"Run, {preset} preset", command, python, preset != "article")
    yield feature("Suggest, no examples", "suggest mirror", "suggest_spec('mirror')", True)
    python = "suggest_spec('redesigned', repair='out')"
    yield feature("Suggest, repair", "suggest redesigned --repair out", python, True)
    yield feature("Run, auto", "run mirror new --auto", "run('mirror', 'new', auto=True)", True)
    for name in library.READINGS:
        yield extraction("mirror", f"Run, {name}", name == "sections", f"{name.split()[0]}.yaml")
    yield feature("Pack", "pack mirror new", "pack('mirror', 'new')")
    yield feature("Bag", python="read_pages('mirror').count().compute()")
    yield feature(
        "DataFrame", python="extract(pipeline.read_pages('mirror'), 'spec.yaml').compute()"
    )
    yield feature(
        "DataFrame, filtered bag",
        python="extract(pipeline.read_pages('mirror').filter(bool), 'spec.yaml').compute()",
    )
    yield feature("Status", "status out", "open_dataset('out').report")
    yield feature("Problems", "problems out --skipped", "open_dataset('out').problems(True)")
    yield feature("Dataset in pandas", python="open_dataset('out').to_pandas()", notebook=True)
    yield feature("Dataset in Dask", python="open_dataset('out').to_dask().fee.max().compute()")
    for kind in ("csv", "jsonl", "xlsx"):
        yield feature(
            f"Export, {kind}", f"export out new/rows.{kind}", f"export('out', 'new/rows.{kind}')"
        )
    yield feature("Logs", "logs access.log new", "convert_logs('access.log', 'new')")
    yield feature(
        "Logs by hour", "logs access.log --count-by hour", "count_logs('access.log')", True
    )
    if shutil.which("chromium"):
        yield feature("Render", "render few new", "render_pages('few', 'new')")


def answer_features() -> Iterator[Feature]:
    yield feature("Survey", "survey mirror", "survey('mirror')")
    yield extraction("mirror", "Run, history", spec="history.yaml")
    past = "run mirror past --spec history.yaml"
    yield prepared(
        feature("History", "sql past 'FROM history'", "open_dataset('past').history()"), past
    )
    python = "open_dataset('past').changes('2000-01-01')"
    yield prepared(feature("Changes, history", "changes past --since 2000-01-01", python), past)
    python = "open_dataset('out').changes(pipeline.open_dataset('part'))"
    yield prepared(
        feature("Changes, two datasets", "changes part out --json", python),
        "run few part --spec spec.yaml",
    )
    sums = "SELECT branch, sum(fee) FROM data GROUP BY ALL"
    yield feature("SQL", f"sql out '{sums}'", f"open_dataset('out').sql('{sums}')")
    join = "SELECT count(*) FROM data JOIN other USING (barcode, fee)"
    python = f"open_dataset('out').sql('{join}', others=dict(other='out'))"
    yield feature("SQL, join", f"sql out '{join}' --with other=out", python, True)
    python = "export('texts', 'new/rows.jsonl', dedupe='body')"
    yield feature("Export, dedupe", "export texts new/rows.jsonl --dedupe body", python, True)
    python = "export('texts', 'new', format='markdown')"
    yield feature("Export, Markdown", "export texts new --format markdown", python, True)
    nested = "run mirror nested --spec nested.yaml"
    yield prepared(feature("Problems, empty field", "problems nested --empty copies"), nested)
    python = "export('nested', 'new/rows.csv', unnest='copies')"
    yield prepared(
        feature("Export, unnest", "export nested new/rows.csv --unnest copies", python), nested
    )


def cluster_features() -> Iterator[Feature]:
    with cluster(Path("office").absolute(), 2):
        yield feature(
            "Run, cluster",
            "run mirror new --spec spec.yaml --cluster office",
            "run('mirror', 'new', 'spec.yaml', client='office')",
        )


def fetch_features() -> Iterator[Feature]:
    port = free_port()
    job = {"start": f"http://127.0.0.1:{port}/liste/0.html", "next": "a[rel=next]"}
    Path("job.yaml").write_text(json.dumps(job | {"follow": "ol a", "rate": "unlimited"}))
    server = f"-m http.server {port} --bind 127.0.0.1 --directory mirror"
    with started(sys.executable, *server.split()):
        while socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.05)
        yield feature("Fetch", "fetch job.yaml new", "fetch_pages('job.yaml', 'new')")
        url = f"http://127.0.0.1:{port}/"
        python = f"fetch_pages('{url}', 'new', rate='unlimited')"
        yield feature("Fetch, crawl", f"fetch {url} new --rate unlimited", python, True)
        with web_page() as call:
            yield "Fetch, crawl", {WEB: partial(time_call, partial(crawl_from_page, call, url))}
        time_once(Program([*PIPELINE, "fetch", "job.yaml", "fetched"]))
    yield extraction("fetched", "Run, WARC")


def database_features() -> Iterator[Feature]:
    if postgres_programs():
        with running_postgres(durable=True) as url:
            python = f"load_table('out', '{url}', table='two')"
            yield feature("Load, PostgreSQL", f"load out {url} --table one", python)
            if query(url, "SELECT 1 FROM pg_tables WHERE tablename = 'one'"):
                yield feature("Load, unchanged", f"load out {url} --table one", python)
            python = f"load_table('nested', '{url}', table='four', unnest='copies')"
            yield prepared(
                feature("Load, unnest", f"load nested {url} --table three --unnest copies", python),
                "run mirror nested --spec nested.yaml",
            )


def web_features() -> Iterator[Feature]:
    with web_page() as call:

        def run(source: str, spec: dict | str) -> None:
            out, text = (
                f"page-{uuid.uuid4().hex}",
                spec if isinstance(spec, str) else json.dumps(spec),
            )
            call("start", source=source, out=out, spec=text)
            while (state := call("job", out=out)["state"]) == "running":
                time.sleep(POLL_SECONDS)
            assert state == "complete"

        actions = {
            "Preview": partial(call, "preview", source="mirror", spec=json.dumps(library.SPEC)),
            "Run": partial(run, "mirror", library.SPEC),
            "Run, content preset": partial(run, "fifth", {"preset": "content"}),
            "Run, items preset": partial(run, "fifth", {"preset": "items"}),
            "Run, sections": partial(run, "mirror", library.READINGS["sections"]),
            "Suggest, no examples": partial(call, "propose", source="mirror"),
            "Suggest, repair": partial(call, "repair", source="redesigned", out="out"),
            "Run, auto": lambda: run("mirror", call("propose", source="mirror")["spec"]),
            "Status": partial(call, "job", out="out"),
        }
        for name, action in actions.items():
            yield name, {WEB: partial(time_call, action)}


def crawl_from_page(call: Callable[..., dict], url: str) -> None:
    source = call("crawl", url=url, rate="unlimited")["source"]
    while (site := call("site", source=source))["is_running"]:
        time.sleep(POLL_SECONDS)
    assert site["outcome"] == "complete", site


@contextmanager
def web_page() -> Iterator[Callable[..., dict]]:
    """`pipeline serve`, as a function that makes the page's calls."""
    with started(*PIPELINE, "serve", "--port", "0") as server:
        address, _, token = server.stdout.readline().strip().partition("?token=")
        headers = {"Authorization": f"token {token}", "Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(name: str, **arguments: str) -> dict:
            body = json.dumps(arguments).encode()
            request = urllib.request.Request(f"{address}api/{name}", body, headers)
            return json.load(direct.open(request))

        yield call


@contextmanager
def started(*command: str) -> Iterator[subprocess.Popen]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def time_call(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(count: int, only: list[str], python_too: bool) -> dict[str, dict[str, float]]:
    """The seconds of each feature through each of its interfaces."""
    seconds: dict[str, dict[str, float]] = {}
    with ExitStack() as stack:
        stack.enter_context(chdir(folder := stack.enter_context(scratch())))
        library.write_library(folder, count)
        corpus.link_tree(Path("shop"), corpus.real_pages("product"), count // 10)
        for name, share in (("few", RENDERED_SHARE), ("fifth", PRESET_SHARE)):
            first = [Path("mirror", library.record_path(n)) for n in range(count // share)]
            corpus.link_tree(Path(name), [page.read_bytes() for page in first], len(first))
        time_once(Program([*PIPELINE, "run", "mirror", "texts", "--spec", "markdown.yaml"]))
        time_once(Program([*PIPELINE, "pack", "mirror", "packed"]))
        run = [*PIPELINE, "run", "mirror", "out", "--spec", "spec.yaml", "--json"]
        report = json.loads(subprocess.run(run, capture_output=True, check=True).stdout)
        assert set(report["filled"].values()) == {count * library.COPIES}, report
        settle()
        groups = (local_features, answer_features, cluster_features)
        groups += (fetch_features, database_features, web_features)
        for name, timers in (each for group in groups for each in group()):
            if COMMAND in timers and NOTEBOOK not in timers and not python_too:
                timers.pop(PYTHON, None)
            if any(text.lower() in name.lower() for text in only):
                seconds.setdefault(name, {}).update({way: timer() for way, timer in timers.items()})
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1000, help="at least 100")
    parser.add_argument(
        "--only",
        nargs="+",
        default=[""],
        metavar="TEXT",
        help="features with one of these in the name",
    )
    parser.add_argument("--python", action="store_true", help="every feature through Python too")
    options = parser.parse_args()
    small, large = (measure(n * options.pages, options.only, options.python) for n in (1, GROWTH))
    print(f"Seconds for {options.pages:,} pages / for {GROWTH * options.pages:,} pages\n")
    print(f"| Feature | {' | '.join(INTERFACES)} | Growth |\n{'|---' * (len(INTERFACES) + 2)}|")
    growths = {
        name: max(large[name][way] / few for way, few in small[name].items()) for name in small
    }
    for name, growth in growths.items():
        cells = [
            f"{small[name][way]:.2f} / {large[name][way]:.2f}" if way in small[name] else ""
            for way in INTERFACES
        ]
        print(f"| {name} | {' | '.join(cells)} | {growth:.1f} |")
    if steep := [name for name, growth in growths.items() if growth > GROWTH]:
        sys.exit(f"These grow faster than their input: {'; '.join(steep)}")


if __name__ == "__main__":
    main()
