"""`pipeline fetch` against Scrapy on Debian's manuals, and its memory on a large site.

    python benchmarks/fetch.py [--manual postgresql python sqlite] [--concurrency 16] [--rounds 3]
    python benchmarks/fetch.py --generated 1000000

nginx serves a manual with no delay, and aiohttp with 20 ms. Both programs keep every page with its
URL. The script fails unless `fetch` saves every page that wget finds.
"""

import argparse
import asyncio
import json
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DELAY_SECONDS = 0.02
DOCS = "/usr/share/doc"
MANUALS = {"postgresql": "postgresql-doc-15/html", "python": "python3.11/html", "sqlite": "sqlite3"}
NGINX = """daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{ include /etc/nginx/mime.types; access_log off; log_not_found off;
    server {{ listen 127.0.0.1:{port}; root {root}; }} }}"""


def serve(port: int, generated: int) -> None:
    """The manuals after a delay, or a tree of pages with ten links each."""
    from aiohttp import web

    async def manual(request: web.Request) -> web.StreamResponse:
        await asyncio.sleep(DELAY_SECONDS)
        path = Path(DOCS + request.path + "index.html" * request.path.endswith("/"))
        return web.FileResponse(path) if path.is_file() else web.Response(status=404)

    async def page(request: web.Request) -> web.Response:
        number = int(request.match_info.get("number", 0))
        children = range(10 * number + 1, min(10 * number + 11, generated))
        links = "".join(f"<a href=/p/{child}>more</a>" for child in children)
        return web.Response(text=f"<h1>Page {number}</h1>{links}", content_type="text/html")

    app = web.Application()
    pages = [web.get("/", page), web.get("/p/{number}", page)]
    app.add_routes(pages if generated else [web.get("/{path:.*}", manual)])
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


def with_scrapy(start: str, concurrency: int, output: str) -> None:
    """Scrapy at its quickest: no throttle, no log, and pages appended uncompressed to one file."""
    import re

    from scrapy.crawler import CrawlerProcess
    from scrapy.linkextractors import LinkExtractor
    from scrapy.spiders import CrawlSpider, Rule

    class Manual(CrawlSpider):
        name = "manual"
        start_urls = (start,)
        rules = (Rule(LinkExtractor(allow=f"^{re.escape(start)}"), "keep", follow=True),)

        def keep(self, response):
            file.write(b"%s %d\n%s" % (response.url.encode(), len(response.body), response.body))

    settings = {
        "CONCURRENT_REQUESTS": concurrency,
        "CONCURRENT_REQUESTS_PER_DOMAIN": concurrency,
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": True,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    with open(output, "wb") as file:
        process = CrawlerProcess(settings)
        process.crawl(Manual)
        process.start()


@contextmanager
def running(folder: Path, generated: int | None = None) -> Iterator[str]:
    """nginx, or with `generated` (even 0) this script's own server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (config := folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, root=DOCS))
    own = [sys.executable, __file__, "--serve", str(port), str(generated)]
    with subprocess.Popen(["nginx", "-c", config] if generated is None else own) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def compare_with_wget(start: str, dest: Path, mirror: Path) -> str:
    import pipeline
    from pipeline.crawl.fetch.links import refresh_of

    wget = "wget -q -r -l inf --no-parent --no-proxy -nH --accept-regex=(/|html?)$ -P"
    subprocess.run([*wget.split(), mirror, start], check=False)
    theirs = {str(path.relative_to(mirror)): path for path in mirror.rglob("*.htm*")}
    paths = pipeline.read_pages(dest).map(lambda page: page.path.partition("/")[2])
    ours = set(paths.compute(scheduler="sync"))
    missing = [pipeline.Page(theirs[n].read_bytes(), n, start) for n in theirs.keys() - ours]
    if lost := [page.path for page in missing if not refresh_of(page, "")]:
        sys.exit(f"wget found pages that fetch did not: {lost[:5]}")
    return f"{len(ours):,} pages (wget: {len(theirs):,}, of which {len(missing)} only redirect)"


def main() -> None:
    from harness import PIPELINE, Program, print_race, race, scratch

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--manual", nargs="+", choices=MANUALS, default=["postgresql"])
    parser.add_argument("--concurrency", default="16")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--generated", type=int, metavar="PAGES", help="measure memory instead")
    options = parser.parse_args()
    with scratch() as folder:
        ours, theirs = folder / "ours", folder / "theirs"
        fetch = [*PIPELINE, "fetch", "--rate", "unlimited", "--concurrency", options.concurrency]
        if options.generated:
            with running(folder, options.generated) as site:
                report = json.loads(subprocess.check_output([*fetch, site, ours, "--json"]))
                peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
            print(f"{report['pages']:,} pages, {report['state']}, in {peak:.0f} MB")
            return
        for name in options.manual:
            for delay, server in (("no delay", None), ("20 ms", 0)):
                with running(folder, server) as site:
                    start = f"{site}/{MANUALS[name]}/"
                    spider = [sys.executable, __file__, "--scrapy", start, options.concurrency]
                    programs = {
                        "pipeline fetch": Program([*fetch, start, ours], ours),
                        "pipeline fetch --refetch": Program([*fetch, start, ours, "--refetch"]),
                        "Scrapy": Program([*spider, theirs], theirs),
                    }
                    seconds = race(programs, options.rounds)
                    if server is None:
                        pages = compare_with_wget(start, ours, folder / name)
                print_race(f"{name}: {pages}, {delay}, {options.concurrency} at once", seconds)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--serve", port, generated]:
            serve(int(port), int(generated))
        case ["--scrapy", start, concurrency, output]:
            with_scrapy(start, int(concurrency), output)
        case _:
            main()
