"""Which hosts a job may ask, and which of them get its credentials."""

import base64
import hashlib
import re
from collections import Counter, defaultdict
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
_LOGIN = re.compile(r"[^/]*//([^/?:]*):?([^/?]*)@")
MASK = re.compile(r"\*\*\*\w+\*\*\*")


class Access:
    """A start URL's origin gets its credentials, as does the same host by https."""

    def __init__(self, job: FetchJob) -> None:
        headers = _HONEST_HEADERS | dict(job.headers.get("", {}))
        self.user_agent = headers["User-Agent"]
        self.admitted: list[str] = []
        """The hosts that a crawl's start URLs redirect to."""
        self._allowed = job.allow_hosts
        self._public = {name: text for name, text in headers.items() if name in PUBLIC_HEADERS}
        self._own: dict[str, dict[str, str]] = {}
        """The headers of each origin that may get credentials."""
        self._masks: dict[str, str] = {}
        """Each piece of a URL that is not to be stored, and what stands for it."""
        self._owners: defaultdict[str, set[str]] = defaultdict(set)
        """The origins that may be sent each piece."""
        self._secrets: defaultdict[str, set[str]] = defaultdict(set)
        """By host, the values of the variables in its start URLs."""
        firsts = [(start, job.page_url(start, index)) for start in job.start for index in (0, 1)]
        pairs = {(urls.host_of(url), pair) for _, url in firsts for pair in urls.pairs_of(url)}
        names = Counter((host, pair.partition("=")[0]) for host, pair in pairs)
        for start, url in firsts:
            host = urls.host_of(first := job.page_url(start, 0))
            own = headers | dict(job.headers.get(host, {}))
            # A parameter whose value differs between start URLs names a page.
            constant = [p for p in urls.pairs_of(url) if names[host, p.partition("=")[0]] == 1]
            masks = {pair: mask for pair in constant if (mask := masked(pair, pair)) != pair}
            given = " ".join([start, f"{job.template} {job.sitemaps}", *own.values()])
            for name, value in job.variables.items():
                if value in given:
                    masks |= _echoes(name, value) | (found := _uses(name, value, url))
                    self._secrets[host].update([value] if found else [])
            self._masks |= masks
            for origin in (urls.origin_of(first), f"https://{host}"):
                self._own[origin] = self._own.get(origin, own) | _login(start)
                for piece in masks:
                    self._owners[piece].add(origin)
        pieces = sorted(self._masks, key=len, reverse=True)
        self._find_secrets = re.compile("|".join(map(self._pattern, pieces)))
        private_headers = set().union(*self._own.values()) - PUBLIC_HEADERS
        self._has_credentials = bool(self._masks or private_headers)

    def _pattern(self, piece: str) -> str:
        """A parameter or a short value is a secret only where it stands by itself."""
        is_distinct = len(piece) >= _DISTINCT_LENGTH and "=" not in self._masks[piece]
        return re.escape(piece) if is_distinct else rf"(?<=[/?&]){re.escape(piece)}(?![^/?&])"

    def identities(self, salt: str) -> dict[str, str]:
        """By host, a hash of its headers and secrets: slow, salted and short, to give none away."""
        texts = {
            host: repr([sorted(headers.items()), sorted(self._secrets[host])])
            for origin, headers in self._own.items()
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
        return any(
            name.endswith(entry[1:]) if entry.startswith("*.") else name == entry
            for entry in self._allowed
            for name in (host, re.sub(r":\d+$", "", host))
        )

    def lets_script_read(self, page_url: str, url: str) -> bool:
        """Whether a page may load `url`. Other hosts' pages get nothing behind credentials."""
        is_private = self._has_credentials and urls.origin_of(url) in self._own
        return not is_private or urls.origin_of(page_url) in self._own

    def headers_for(self, origin: str) -> dict[str, str]:
        """The headers of every request to `origin`."""
        return self._own.get(origin, self._public)

    def public(self, url: str) -> str:
        """The URL as it is stored and shown, with masks such as `***TOKEN***` for its secrets."""
        if not self._masks:
            return url
        start = len(urls.origin_of(url))
        return url[:start] + self._find_secrets.sub(lambda at: self._masks[at[0]], url[start:])

    def private(self, url: str) -> str:
        """The reverse of `public`, for the secrets that belong to the URL's origin."""
        for piece, mask in self._masks.items():
            url = url.replace(mask, piece) if urls.origin_of(url) in self._owners[piece] else url
        return url

    def sendable(self, url: str) -> str:
        """The URL as it is requested: less the secrets that are not for its origin."""
        origin, shown = urls.origin_of(url), self.public(url)
        barred = [mask for piece, mask in self._masks.items() if origin not in self._owners[piece]]
        if not any(mask in shown for mask in barred):
            return url
        return self.private(urls.without_pairs(shown, lambda pair: any(m in pair for m in barred)))


def masked(pair: str, owner: str) -> str:
    """A parameter with a name such as `token`, with a short hash of `owner` for its value."""
    name, _, value = pair.partition("=")
    is_open = value and is_secret(name) and not MASK.search(value)
    return f"{name}=***{digest(owner) >> 24:010x}***" if is_open else pair


def _uses(name: str, value: str, url: str) -> dict[str, str]:
    """The masks for a variable's value in the URL's path, and for the parameters that hold it."""
    in_path, in_query = (
        (urls.resolve(start + value) or "").removeprefix(start)
        for start in ("http://a/", "http://a/?")
    )
    masks = {in_path: f"***{name}***"} if in_path and in_path in urls.path_of(url) else {}
    for pair in urls.pairs_of(url) if in_query else ():
        if in_query in (parts := pair.partition("="))[2] or in_query == pair:
            masks[pair] = f"{parts[0] if in_query != pair else ''}=***{name}***"
    return masks


def _echoes(name: str, value: str) -> dict[str, str]:
    """The masks for where the site repeats a value, as in the address to return to."""
    is_distinct = len(value) >= _DISTINCT_LENGTH and "://" not in value
    return {quote(value, ""): f"***{name}_***", value: f"***{name}__***"} if is_distinct else {}


def _login(start: str) -> dict[str, str]:
    if not (login := _LOGIN.match(start)):
        return {}
    token = base64.b64encode(unquote_to_bytes(":".join(login.groups()))).decode()
    return {"Authorization": f"Basic {token}"}
