"""Every feature through every interface, on a small and a ten times larger input.

A ratio over 10 means that something grows faster than its input. Clusters, fetching and database
loads have their own scripts, as they need servers.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import time
import urllib.request
from pathlib import Path

import corpus
from harness import PIPELINE, Program, scratch, time_once

SPEC = {
    "rows": "li.offer",
    "partition_by": ["brand"],
    "fields": {
        "name": "h2",
        "brand": ".brand",
        "price": {"css": ".price", "type": "price"},
        "link": {"css": "a::attr(href)", "type": "url"},
        "woods": {"css": ".note", "mentions": ["oak", "ash"]},
        "heading": {"css": "h1", "page": True},
    },
}
LOG_LINE = (
    '192.0.2.{0} - - [19/May/2024:{1:02}:05:37 +0000] "GET /p/{2} HTTP/1.1" 200 {0} "-" "Browser"\n'
)
IN_NOTEBOOK = """
import nbclient, nbformat
cell = nbformat.v4.new_code_cell({code!r})
nbclient.execute(nbformat.v4.new_notebook(cells=[cell]))
"""


def write_inputs(folder: Path, count: int) -> None:
    pages = [corpus.listing_page(number, rows=20) for number in range(count)]
    corpus.link_tree(folder / "m", pages, count)
    corpus.link_tree(folder / "shop", corpus.real_pages("product"), count // 10)
    (folder / "spec.yaml").write_text(json.dumps(SPEC))
    shutil.make_archive(str(folder / "m"), "zip", folder / "m")
    with tarfile.open(folder / "m.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(folder / "m", "m")
    lines = (LOG_LINE.format(n % 250, n % 24, n % 5000) for n in range(count * 100))
    (folder / "access.log").write_text("".join(lines))


def programs(folder: Path) -> dict[str, Program]:
    mirror, spec, out, other = (folder / name for name in ("m", "spec.yaml", "out", "other"))

    def command(*arguments: object, output: Path | None = other) -> Program:
        return Program([*PIPELINE, *arguments], output)

    def python(code: str, template: str = "{code}") -> Program:
        names = (
            f"import pipeline; m, spec, out, other = {list(map(str, (mirror, spec, out, other)))}"
        )
        return Program([sys.executable, "-c", template.format(code=f"{names}\n{code}")], other)

    suggestion = ["--page", "d0000/p0000000.html", "-e", "title=Page 0"]
    return {
        "`run`": command("run", mirror, out, "--spec", spec, output=out),
        "`run`, unchanged": command("run", mirror, out, "--spec", spec),
        "`run`, zip": command("run", folder / "m.zip", other, "--spec", spec),
        "`run`, tar.gz": command("run", folder / "m.tar.gz", other, "--spec", spec),
        "`pack`": command("pack", mirror, folder / "pack", output=folder / "pack"),
        "`run`, pack": command("run", folder / "pack", other, "--spec", spec),
        "`run --preset product`": command("run", folder / "shop", other, "--preset", "product"),
        "`preview`": command("preview", mirror, "--spec", spec),
        "`suggest`": command("suggest", mirror, *suggestion),
        "`status`": command("status", out),
        "`problems`": command("problems", out),
        "`export`, CSV": command("export", out, folder / "rows.csv"),
        "`export`, xlsx": command("export", out, folder / "rows.xlsx"),
        "`logs`": command("logs", folder / "access.log", other),
        "`logs --count-by hour`": command("logs", folder / "access.log", "--count-by", "hour"),
        "Python: `run`": python("pipeline.run(m, other, spec)"),
        "Python: `read_pages`": python("pipeline.read_pages(m).count().compute()"),
        "Python: `extract`": python("pipeline.extract(pipeline.read_pages(m), spec).compute()"),
        "Python: `extract`, filtered bag": python(
            "pipeline.extract(pipeline.read_pages(m).filter(bool), spec).compute()"
        ),
        "Python: `to_pandas`": python("pipeline.open_dataset(out).to_pandas()"),
        "Python: `to_dask`": python("pipeline.open_dataset(out).to_dask().price.max().compute()"),
        "Notebook: `run`, with the kernel's start": python(
            "pipeline.run(m, other, spec)", IN_NOTEBOOK
        ),
    }


def time_web_job(folder: Path) -> float:
    """From the page's request to start a job until its status says complete."""
    command = [*PIPELINE, "serve", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as server:
        address, _, token = server.stdout.readline().strip().partition("?token=")
        headers = {"Authorization": f"token {token}", "Content-Type": "application/json"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def call(name: str, **arguments: str) -> dict:
            body = json.dumps(arguments).encode()
            return json.load(
                direct.open(urllib.request.Request(f"{address}api/{name}", body, headers))
            )

        try:
            start = time.perf_counter()
            call("start", source="m", out="from-page", spec=json.dumps(SPEC))
            while (state := call("job", out="from-page")["state"]) == "running":
                time.sleep(0.25)
            assert state == "complete"
            return time.perf_counter() - start
        finally:
            server.terminate()


def measure(count: int) -> dict[str, float]:
    with scratch() as folder:
        write_inputs(folder, count)
        seconds = {name: time_once(program) for name, program in programs(folder).items()}
        return seconds | {"Web page: a job": time_web_job(folder)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2000)
    pages = parser.parse_args().pages
    small, large = measure(pages), measure(10 * pages)
    print(f"| Feature | {pages:,} pages | {10 * pages:,} pages | Ratio |\n|---|---|---|---|")
    for name, seconds in small.items():
        print(f"| {name} | {seconds:.2f} s | {large[name]:.2f} s | {large[name] / seconds:.1f} |")
