"""The cookies of one origin, which go back to it exactly as they came."""

from collections.abc import Iterable

import aiohttp
from yarl import URL


class Cookies:
    """aiohttp's jar decides on paths and expiry. It would unquote values, so it is given hex."""

    def __init__(self) -> None:
        self._jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False)

    def remember(self, url: URL, set_cookie_headers: Iterable[str]) -> None:
        for header in set_cookie_headers:
            pair, semicolon, attributes = header.partition(";")
            name, _, value = (_hex(part.strip()) for part in pair.partition("="))
            self._jar.update_cookies_from_headers([f"{name}={value}{semicolon}{attributes}"], url)

    def header(self, url: URL, own: str) -> str:
        """The `Cookie` header: the user's `own`, less the cookies that the site has set anew."""
        found = self._jar.filter_cookies(url) if len(self._jar) else {}
        theirs = {_text(name): _text(morsel.value) for name, morsel in found.items()}
        if not theirs:
            return own
        kept = [pair.strip() for pair in own.split(";") if pair.split("=")[0].strip() not in theirs]
        return "; ".join([*filter(None, kept), *map("=".join, theirs.items())])


def _hex(text: str) -> str:
    return "x" + text.encode(errors="surrogateescape").hex()


def _text(hexed: str) -> str:
    return bytes.fromhex(hexed[1:]).decode(errors="surrogateescape")
