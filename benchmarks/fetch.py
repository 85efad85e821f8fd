"""`pipeline fetch` against Scrapy and a bare aiohttp script, on a shop that takes 20 ms a page.

    python benchmarks/fetch.py [--pages 3000] [--concurrency 16 64]

Each program walks four paginated listings, follows their product links, and keeps every page with
its URL. The shop runs in a process of its own on loopback.
"""

import argparse
import asyncio
import json
import random
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

DELAY_SECONDS = 0.02
CATEGORIES = 4
PER_PAGE = 24
NEXT, FOLLOW = "a[rel=next]", "a.product"


def serve(products: int, kilobytes: int) -> None:
    from aiohttp import web

    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghiklmnoprstu", k=6)) for _ in range(2000)]
    filler = ""
    while len(filler) < kilobytes * 1000:
        text = " ".join(chance.choices(words, k=8))
        filler += f'<div class="tile {chance.choice(words)}"><a href="/about">{text}</a></div>\n'
    padding = filler.encode()
    last = products // CATEGORIES // PER_PAGE

    async def answer(markup: str) -> web.Response:
        await asyncio.sleep(DELAY_SECONDS)
        body = f"<!doctype html>{markup}".encode() + padding
        return web.Response(body=body, content_type="text/html", charset="utf-8")

    async def listing(request: web.Request) -> web.Response:
        category, page = request.match_info["category"], int(request.query.get("page", 1))
        links = [f'<a class=product href="/p/{category}-{page}-{n}">x</a>' for n in range(PER_PAGE)]
        return await answer(
            "".join(links) + f'<a rel=next href="?page={page + 1}">' * (page < last)
        )

    async def product(request: web.Request) -> web.Response:
        return await answer(f"<h1>{request.match_info['name']}</h1>")

    app = web.Application()
    app.add_routes([web.get("/c/{category}", listing), web.get("/p/{name}", product)])
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)


def with_scrapy(job: dict, output: str) -> None:
    """Scrapy at its quickest: no throttle, no log, and pages appended uncompressed to one file."""
    import scrapy
    from scrapy.crawler import CrawlerProcess

    class Shop(scrapy.Spider):
        name = "shop"
        start_urls = job["start"]

        def parse(self, response):
            self.keep(response)
            yield from response.follow_all(css=NEXT, priority=1)
            yield from response.follow_all(css=FOLLOW, callback=self.keep)

        def keep(self, response):
            file.write(b"%s %d\n%s" % (response.url.encode(), len(response.body), response.body))

    settings = {
        "CONCURRENT_REQUESTS": job["concurrency"],
        "CONCURRENT_REQUESTS_PER_DOMAIN": job["concurrency"],
        "DOWNLOAD_DELAY": 0,
        "ROBOTSTXT_OBEY": True,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    with open(output, "wb") as file:
        process = CrawlerProcess(settings)
        process.crawl(Shop)
        process.start()


async def with_aiohttp(job: dict, output: str) -> None:
    """The floor: no robots.txt, retries, compression or resume."""
    import aiohttp
    from parsel import Selector

    async def get(url: str) -> bytes:
        async with session.get(url) as response:
            body = await response.read()
        file.write(b"%s %d\n%s" % (url.encode(), len(body), body))
        return body

    async def walk(url: str) -> None:
        page = Selector(body=await get(url), type="html")
        for selector, visit in ((NEXT, walk), (FOLLOW, get)):
            for link in page.css(f"{selector}::attr(href)").getall():
                tasks.create_task(visit(urljoin(url, link)))

    connector = aiohttp.TCPConnector(limit=job["concurrency"])
    with open(output, "wb") as file:
        async with (
            aiohttp.ClientSession(connector=connector) as session,
            asyncio.TaskGroup() as tasks,
        ):
            for start in job["start"]:
                tasks.create_task(walk(start))


@contextmanager
def running_shop(products: int, kilobytes: int) -> Iterator[str]:
    command = [sys.executable, __file__, "--serve", str(products), str(kilobytes)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def contents(output: Path) -> Counter[tuple[str, int]]:
    """Each saved page's URL and a hash of its body."""
    if output.is_dir():
        import pipeline

        pages = pipeline.read_pages(output).map(lambda page: (page.url, hash(page.body)))
        return Counter(pages.compute(scheduler="sync"))
    with output.open("rb") as file:
        heads = (line.split() for line in iter(file.readline, b""))
        return Counter((url.decode(), hash(file.read(int(size)))) for url, size in heads)


def main() -> None:
    from harness import PIPELINE, Program, print_race, race, scratch

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, default=3000, help="product pages")
    parser.add_argument("--concurrency", type=int, nargs="+", default=[16, 64])
    parser.add_argument("--kilobytes", type=int, default=100, help="the size of a page")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with scratch() as folder, running_shop(options.pages, options.kilobytes) as shop:
        for concurrency in options.concurrency:
            starts = [f"{shop}/c/{number}" for number in range(CATEGORIES)]
            job = {"start": starts, "next": NEXT, "follow": FOLLOW, "rate": "unlimited"}
            job_file = folder / "job.yaml"
            job_file.write_text(json.dumps(job | {"concurrency": concurrency}))
            commands = {
                "pipeline fetch": [*PIPELINE, "fetch"],
                "Scrapy": [sys.executable, __file__, "--scrapy"],
                "aiohttp + parsel, no checks": [sys.executable, __file__, "--aiohttp"],
            }
            programs = {
                name: Program([*command, job_file, folder / str(n)], folder / str(n))
                for n, (name, command) in enumerate(commands.items())
            }
            seconds = race(programs, options.rounds)
            ours, *others = (contents(program.output) for program in programs.values())
            if not ours or any(theirs != ours for theirs in others):
                sys.exit("The programs did not save the same pages.")
            floor = ours.total() * DELAY_SECONDS / concurrency
            title = f"{ours.total():,} pages of {options.kilobytes} kB, {concurrency} at once"
            print_race(f"{title}; the delay alone takes {floor:.2f} s", seconds)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--serve", products, kilobytes]:
            serve(int(products), int(kilobytes))
        case ["--scrapy", job_file, output]:
            with_scrapy(json.loads(Path(job_file).read_text()), output)
        case ["--aiohttp", job_file, output]:
            asyncio.run(with_aiohttp(json.loads(Path(job_file).read_text()), output))
        case _:
            main()
