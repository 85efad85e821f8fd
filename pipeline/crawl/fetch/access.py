"""Which hosts a job may ask, and which of them get its credentials."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote_to_bytes, urlsplit

from pipeline.crawl.capture import urls
from pipeline.crawl.fetch.job import FetchJob
from pipeline.credentials import is_secret

_HONEST_HEADERS = {
    "User-Agent": "html-pipeline",
    "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
}
# Any other header may be a credential.
_PUBLIC_HEADERS = frozenset({"User-Agent", "Accept", "Accept-Language"})


class Access:
    """Which hosts may be asked. Only those of the start URLs get the job's credentials."""

    def __init__(self, job: FetchJob) -> None:
        self._headers = _HONEST_HEADERS | dict(job.headers)
        self._allowed = job.allow_hosts
        self._own: dict[str, dict[str, str]] = {}
        self._secrets: dict[str, str] = {}
        """A query's `name=value` that is a credential, and the host that it is for."""
        given: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for start in job.start:
            first, second = job.page_url(start, 0), job.page_url(start, 1)
            host = urls.host_of(first)
            # The same host by https is as trusted as by http, but not the reverse.
            for origin in (urls.origin_of(first), f"https://{host}"):
                self._own.setdefault(origin, {}).update(_login(start))
            for pair in f"{urlsplit(first).query}&{urlsplit(second).query}".split("&"):
                given[host, pair.partition("=")[0]].add(pair)
        for (host, name), pairs in given.items():
            # A parameter whose value differs between start URLs names a page, so it is no secret.
            if len(pairs) == 1 and is_secret(name):
                self._secrets[pairs.pop()] = host
        self._has_credentials = bool(
            self._secrets or any(self._own.values()) or self._headers.keys() - _PUBLIC_HEADERS
        )

    @property
    def user_agent(self) -> str:
        """What the client calls itself."""
        return self._headers["User-Agent"]

    @property
    def product_token(self) -> str:
        """Its name in robots.txt. In `Mozilla/5.0 (compatible; Bot/1.0)` that is `Bot`."""
        found = re.match(r"(?:.*\bcompatible;)?\s*([\w-]+)", self.user_agent)
        return found[1] if found else "*"

    def keep_stored_spelling(self, stored_urls: Iterable[str]) -> None:
        """A parameter that DEST already holds stays, or every page would be saved a second time."""
        for url in stored_urls if self._secrets else ():
            for pair in url.partition("?")[2].split("&"):
                self._secrets.pop(pair, None)

    def secret_hashes(self, starts: Iterable[str], salt: str) -> dict[str, str]:
        """By host and by public start URL, a hash of what `public` leaves out, or "" for nothing.

        It is slow, salted and short, so that it tells two values apart and gives neither away.
        """
        pairs: defaultdict[str, str] = defaultdict(str)
        for pair, host in sorted(self._secrets.items()):
            pairs[host] += f"&{pair}"
        hashes = {
            host: hashlib.scrypt(text.encode(), salt=salt.encode(), n=2**14, r=8, p=1)[:4].hex()
            for host, text in pairs.items()
        }
        for url in starts:
            public = self.public(url)
            hashes[public] = hashes.get(urls.host_of(url), "") if public != url else ""
        return hashes

    def allows(self, url: str) -> bool:
        """Whether the URL's host may be asked at all."""
        host = urls.host_of(url)
        if f"https://{host}" in self._own:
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
        return {name: text for name, text in self._headers.items() if name in _PUBLIC_HEADERS}

    def public(self, url: str) -> str:
        """The URL as it is stored and shown: without the credentials in its query."""
        if not self._secrets:
            return url
        path, _, query = url.partition("?")
        kept = "&".join(pair for pair in query.split("&") if pair not in self._secrets)
        return f"{path}?{kept}" if kept else path

    def sendable(self, url: str) -> str:
        """The URL as it is requested."""
        return url if urls.origin_of(url) in self._own else self.public(url)


def _login(start: str) -> dict[str, str]:
    user_and_password, has_any, _ = start.split("/")[2].partition("?")[0].rpartition("@")
    if not has_any:
        return {}
    user, _, password = user_and_password.partition(":")
    token = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    return {"Authorization": f"Basic {token}"}
