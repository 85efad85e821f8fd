"""Which hosts a job may ask, and which of them get its credentials."""

import base64
import hashlib
import re
from collections import Counter
from urllib.parse import quote, unquote_to_bytes

from pipeline.crawl.capture import urls
from pipeline.crawl.fetch.job import PUBLIC_HEADERS, FetchJob
from pipeline.credentials import is_secret
from pipeline.sources.base import digest

_HONEST_HEADERS = {
    "User-Agent": "html-pipeline",
    "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
}
# A shorter value, such as `de`, may stand anywhere in a URL by chance.
_DISTINCT_LENGTH = 8
MASK = re.compile(r"\*\*\*\w+\*\*\*")


class Access:
    """Which hosts may be asked. Only those of the start URLs get the job's credentials."""

    def __init__(self, job: FetchJob) -> None:
        self._headers = _HONEST_HEADERS | dict(job.headers.get("", {}))
        self._allowed = job.allow_hosts
        self.admitted: list[str] = []
        """The hosts that a crawl's start URLs redirect to."""
        self._own: dict[str, dict[str, str]] = {}
        self._masks: dict[str, str] = {}
        """Each piece of a URL that is not to be stored, and what stands for it."""
        self._secrets: dict[str, set[str]] = {}
        self._users: dict[str, set[str]] = {}
        """By a variable's name, the hosts whose start URLs or headers have it."""
        pairs: set[tuple[str, str]] = set()
        for start in job.start:
            host = urls.host_of(first := job.page_url(start, 0))
            # The same host by https is as trusted as by http, but not the reverse.
            for origin in (urls.origin_of(first), f"https://{host}"):
                self._own.setdefault(origin, {}).update(job.headers.get(host, {}), **_login(start))
            given = [start, *self.headers_for(f"https://{host}").values()]
            for name, value in job.variables.items():
                if any(value in text for text in given):
                    self._users.setdefault(name.rstrip("_"), set()).add(host)
            for url in (first, job.page_url(start, 1)):
                self._mask_variables(url, job)
                pairs.update((host, pair) for pair in urls.pairs_of(url))
        names = Counter((host, pair.partition("=")[0]) for host, pair in pairs)
        for host, pair in pairs:
            # A parameter whose value differs between start URLs names a page.
            if names[host, pair.partition("=")[0]] == 1 and pair not in self._masks:
                self._masks |= {pair: mask} if (mask := masked(pair, pair)) != pair else {}
        pieces = [
            re.escape(piece) if len(piece) >= _DISTINCT_LENGTH and "=" not in self._masks[piece]
            else rf"(?<=[/?&]){re.escape(piece)}(?![^/?&])"
            for piece in sorted(self._masks, key=len, reverse=True)
        ]  # fmt: skip
        self._find_secrets = re.compile("|".join(pieces))
        self._has_credentials = bool(
            self._masks or any(self._own.values()) or self._headers.keys() - PUBLIC_HEADERS
        )

    def _mask_variables(self, url: str, job: FetchJob) -> None:
        path, _, query = url.removeprefix(urls.origin_of(url)).partition("?")
        for name, value in job.variables.items():
            in_path, in_query = (_spelled(mark, value) for mark in ("/", "/?"))
            found = {in_path: f"***{name}***"} if in_path and in_path in path else {}
            for pair in query.split("&") if in_query else ():
                if in_query in (parts := pair.partition("="))[2] or in_query == pair:
                    found[pair] = f"{parts[0] if in_query != pair else ''}=***{name}***"
            if found:
                self._secrets.setdefault(urls.host_of(url), set()).add(value)
            # The site may repeat it elsewhere, as in the address to return to after signing in.
            if len(value) >= _DISTINCT_LENGTH and "://" not in value:
                self._masks |= {quote(value, ""): f"***{name}_***", value: f"***{name}__***"}
            self._masks |= found

    @property
    def user_agent(self) -> str:
        """What the client calls itself."""
        return self._headers["User-Agent"]

    @property
    def product_token(self) -> str:
        """Its name in robots.txt. In `Mozilla/5.0 (compatible; Bot/1.0)` that is `Bot`."""
        found = re.match(r"(?:.*\bcompatible;)?\s*([\w-]+)", self.user_agent)
        return found[1] if found else "*"

    def identities(self, salt: str) -> dict[str, str]:
        """By host, a hash of its headers and secrets: slow, salted and short, to give none away."""
        texts = {
            host: repr(
                [sorted(self.headers_for(origin).items()), sorted(self._secrets.get(host, ()))]
            )
            for origin in self._own
            if (host := origin.removeprefix("https://")) != origin
        }
        cost = 2**14 if self._has_credentials else 2
        hashes = {
            text: hashlib.scrypt(text.encode(), salt=salt.encode(), n=cost, r=8, p=1)[:4].hex()
            for text in set(texts.values())
        }
        return {host: hashes[text] for host, text in texts.items()}

    def allows(self, url: str) -> bool:
        """Whether the URL's host may be asked at all."""
        host = urls.host_of(url)
        if f"https://{host}" in self._own or host in self.admitted:
            return True
        names = (host, re.sub(r":\d+$", "", host))
        return any(
            name.endswith(entry[1:]) if entry.startswith("*.") else name == entry
            for entry in self._allowed
            for name in names
        )

    def lets_script_read(self, page_url: str, url: str) -> bool:
        """Whether a page may load `url`. Other hosts' pages get nothing behind credentials."""
        is_private = self._has_credentials and urls.origin_of(url) in self._own
        return not is_private or urls.origin_of(page_url) in self._own

    def headers_for(self, origin: str) -> dict[str, str]:
        """The headers of every request to `origin`."""
        if origin in self._own:
            return self._headers | self._own[origin]
        return {name: text for name, text in self._headers.items() if name in PUBLIC_HEADERS}

    def public(self, url: str) -> str:
        """The URL as it is stored and shown, with masks such as `***TOKEN***` for its secrets."""
        if not self._masks:
            return url
        start = len(urls.origin_of(url))
        return url[:start] + self._find_secrets.sub(lambda at: self._masks[at[0]], url[start:])

    def private(self, url: str) -> str:
        """The reverse of `public`, for the secrets that belong to the URL's host."""
        for piece, mask in self._masks.items():
            url = url.replace(mask, piece) if mask in url and self._may_get(url, mask) else url
        return url

    def _may_get(self, url: str, mask: str) -> bool:
        users = self._users.get(mask.split("***")[-2].rstrip("_"))
        return urls.origin_of(url) in self._own and (not users or urls.host_of(url) in users)

    def without_secrets(self, url: str) -> str:
        """The URL less the parameters that hold a secret."""
        url = self.public(url)
        return urls.with_pairs(url, [pair for pair in urls.pairs_of(url) if not MASK.search(pair)])

    def sendable(self, url: str) -> str:
        """The URL as it is requested: less the secrets that are not for its host."""
        shown = self.public(url)
        barred = [mask for mask in self._masks.values() if mask in shown]
        if not (barred := [mask for mask in barred if not self._may_get(url, mask)]):
            return url
        kept = [pair for pair in urls.pairs_of(shown) if not any(m in pair for m in barred)]
        return self.private(urls.with_pairs(shown, kept))


def masked(pair: str, owner: str) -> str:
    """A parameter with a name such as `token`, with a short hash of `owner` for its value."""
    name, _, value = pair.partition("=")
    is_open = value and is_secret(name) and not MASK.search(value)
    return f"{name}=***{digest(owner) >> 24:010x}***" if is_open else pair


def _spelled(mark: str, value: str) -> str:
    """How `value` is written in a URL, after `mark`."""
    start = f"http://a{mark}"
    return (urls.resolve(start + value) or "").removeprefix(start)


def _login(start: str) -> dict[str, str]:
    user_and_password, has_any, _ = start.split("/")[2].partition("?")[0].rpartition("@")
    if not has_any:
        return {}
    user, _, password = user_and_password.partition(":")
    token = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return {"Authorization": f"Basic {token}"}
