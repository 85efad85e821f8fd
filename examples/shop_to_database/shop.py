"""A made-up shop on loopback: two categories, each three pages of four products.

python shop.py [PORT]
"""

import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGES, PER_PAGE = 3, 4


def listing(category: str, page: int) -> str:
    numbers = range((page - 1) * PER_PAGE + 1, page * PER_PAGE + 1)
    links = "".join(f'<li><a href="/product/{category}-{n}">{category} {n}</a>' for n in numbers)
    pager = f'<a rel="next" href="?page={page + 1}">Next</a>' if page < PAGES else ""
    return f'<h1>Every {category}</h1><ul class="products">{links}</ul>{pager}'


def product(category: str, number: int) -> str:
    return (
        f'<div class="product" data-sku="{category}-{number:03}"><h1>Oak {category} {number}</h1>'
        f'<p class="price">${number * 100 - 0.01:,.2f}</p></div>'
    )


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if asked := re.fullmatch(r"/(chair|table)s(?:\?page=(\d))?", self.path):
            body = listing(asked[1], int(asked[2] or 1))
        elif asked := re.fullmatch(r"/product/(chair|table)-(\d+)", self.path):
            body = product(asked[1], int(asked[2]))
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f'<!doctype html><html lang="en">{body}'.encode())

    def log_message(self, *arguments: object) -> None:
        pass


def open_shop(port: int = 0) -> ThreadingHTTPServer:
    return ThreadingHTTPServer(("127.0.0.1", port), Shop)


if __name__ == "__main__":
    shop = open_shop(int(sys.argv[1]) if sys.argv[1:] else 8000)
    print(f"The shop is at http://127.0.0.1:{shop.server_port}/chairs")
    shop.serve_forever()
