"""`pipeline render` against a plain Playwright script, on a mirror whose prices are written by JS.

    python benchmarks/render.py [--pages 10 100] [--tabs 4]

Each page loads a style sheet, a script of 100 kB and its own price. Neither browser has a network.
"""

import argparse
import asyncio
import json
import re
import shutil
import sys
from pathlib import Path

HOST = "shop.example"
SHOW_PRICE = """
fetch(`/prices/${document.body.id}.json`).then(reply => reply.json())
    .then(data => document.querySelector(".price").textContent = data.price);
"""


def write_mirror(folder: Path, pages: int) -> None:
    library = "".join(f"function f{n}(a, b) {{ return a * {n} + b; }}\n" for n in range(2500))
    tiles = "".join(
        f'<div class="tile"><a href="/p/{n}.html">Item {n}</a></div>' for n in range(500)
    )
    files = {"app.js": library + SHOW_PRICE, "shop.css": ".tile { float: left; width: 10em }"}
    for n in range(pages):
        files[f"prices/{n}.json"] = json.dumps({"price": f"${n}.50"})
        files[f"p/{n}.html"] = (
            f'<!doctype html><link rel="stylesheet" href="/shop.css"><body id="{n}">'
            f'<p class="price"></p>{tiles}<script src="/app.js"></script>'
        )
    for name, text in files.items():
        (path := folder / HOST / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


async def with_playwright(mirror: Path, output: Path, tabs: int) -> None:
    """The floor: pages share one profile, with no deadline, no timers run ahead and no resume."""
    from playwright.async_api import async_playwright

    waiting = sorted((mirror / HOST / "p").iterdir())
    output.mkdir()

    async def work() -> None:
        tab = await context.new_page()
        while waiting:
            name = waiting.pop().name
            await tab.goto(f"https://{HOST}/p/{name}")
            await tab.wait_for_selector(".price:not(:empty)", state="attached")
            (output / name).write_text(await tab.content(), encoding="utf-8")

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"],
        )
        context = await browser.new_context()
        await context.route(
            "**/*", lambda route: route.fulfill(path=mirror / route.request.url.partition("//")[2])
        )
        await asyncio.gather(*(work() for _ in range(tabs)))
        await browser.close()


def prices(output: Path) -> list[str]:
    import pipeline

    texts = pipeline.read_pages(output).map(lambda page: page.text).compute(scheduler="sync")
    return sorted(re.search(r'class="price">([^<]*)', text)[1] for text in texts)


def main() -> None:
    from harness import PIPELINE, Program, print_race, race, scratch

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--tabs", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for pages in options.pages:
        with scratch() as folder:
            write_mirror(mirror := folder / "mirror", pages)
            ours, theirs, tabs = folder / "ours", folder / "theirs", options.tabs
            programs = {
                "pipeline render": Program(
                    [*PIPELINE, "render", mirror, ours, "--tabs", tabs, "--no-sandbox"], ours
                ),
                "Playwright, one shared profile": Program(
                    [sys.executable, __file__, "--playwright", mirror, theirs, tabs], theirs
                ),
            }
            seconds = race(programs, options.rounds)
            if not prices(ours) == prices(theirs) == sorted(f"${n}.50" for n in range(pages)):
                sys.exit("The programs did not save every price.")
            print_race(f"{pages:,} pages, {tabs} tabs", seconds)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--playwright", mirror, output, tabs]:
            asyncio.run(with_playwright(Path(mirror), Path(output), int(tabs)))
        case _:
            main()
