"""The fetch job: where to start, which links to take, and how hard to press. See docs/fetch.md."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.selectors import as_selector
from pipeline.crawl.fetch import keys
from pipeline.crawl.fetch.keys import PAGE
from pipeline.errors import SpecError
from pipeline.page import MAX_PAGE_BYTES
from pipeline.spec.document import Origin, as_bool, as_count, as_texts, read_yaml
from pipeline.spec.keys import key, keys_with, known_keys, within

# Any other header may be a credential.
PUBLIC_HEADERS = frozenset({"User-Agent", "Accept", "Accept-Language"})
_CRAWL_KEYS = {"include", "exclude", "sitemaps", "max_depth", "stop_traps"}
_LISTING_KEYS = {"next", "template", "pages", "follow", "items"}


@dataclass(frozen=True, kw_only=True, repr=False)
class FetchJob:
    """A checked job. `start` and `headers` may hold credentials, so they are never shown."""

    start: tuple[str, ...] = key(keys.as_start, ())
    crawl: bool = key(as_bool, False)
    include: tuple[str, ...] = key(as_texts, ())
    exclude: tuple[str, ...] = key(as_texts, ())
    sitemaps: bool | tuple[str, ...] = key(keys.as_sitemaps, True)
    max_depth: int | None = key(lambda value: as_count(value, 0))
    stop_traps: bool = key(as_bool, True)
    next: str | None = key(keys.as_link_selector, is_selector=True)
    template: str | None = key(keys.as_template)
    pages: int | str | None = key(keys.as_pages, is_selector=True)
    first: int = key(lambda value: as_count(value, 0), 1)
    step: int = key(as_count, 1)
    max_pages: int | None = key(as_count)
    follow: tuple[str, ...] = key(keys.as_selectors, (), is_selector=True)
    items: str | None = key(as_selector, is_selector=True)
    headers: Mapping[str, Mapping[str, str]] = field(
        default_factory=dict, metadata={"read": keys.as_headers}
    )
    allow_hosts: tuple[str, ...] = key(keys.as_hosts, ())
    robots: bool = key(as_bool, True)
    rate: float = key(keys.as_rate, 2.0)
    concurrency: int = key(as_count, 4)
    timeout: float = key(keys.as_seconds, 30.0)
    retries: int = key(lambda value: as_count(value, 0), 4)
    backoff: float = key(keys.as_seconds, 1.0)
    max_size: int = key(keys.as_page_size, MAX_PAGE_BYTES)
    render: bool = key(as_bool, False)
    wait_for: str | None = key(as_selector, is_selector=True)
    variables: Mapping[str, str] = field(default_factory=dict)
    """The value of each `${NAME}` that the job uses."""

    @classmethod
    def of(cls, job: Mapping[str, Any] | str | os.PathLike[str], **overrides: Any) -> "FetchJob":
        """A job from a URL, a mapping or a YAML file. `overrides` replace keys, unless None."""
        if isinstance(job, str) and "://" in job:
            job = {"start": job, "crawl": True}
        selectors = keys_with("is_selector", cls)
        data, origin = (job, Origin()) if isinstance(job, Mapping) else read_yaml(job, selectors)
        if not isinstance(data, Mapping):
            raise SpecError(f"{origin.name}: needs a `start:` key with a URL. See docs/fetch.md.")
        with Origin().locating():
            replaced = _read(overrides)
        with origin.locating():
            given = _read(data) | replaced
            if "start" not in given:
                raise SpecError("is missing. Give the URL of the first page.", ("start",))
            names = keys.VARIABLE.findall(str(data))
            checked = cls(**given, variables={name: os.environ.get(name, "") for name in names})
            for name, why in checked._conflicts(set(given)):
                raise SpecError(why, (name,))
        return checked

    def is_numbered(self, start: str) -> bool:
        """Whether the URLs of this listing's pages come from a template."""
        return bool(self.template) or PAGE in start

    def page_url(self, start: str, index: int) -> str:
        """The URL of a numbered listing's page, or of any listing's first, whose `index` is 0."""
        number = str(self.first + index * self.step)
        url = urls.resolve(start.replace(PAGE, number))
        assert url
        if not index or not self.template:
            return url
        link = self.template.replace(PAGE, number)
        if link[0] == "?":
            names = {pair.partition("=")[0] for pair in urls.pairs_of(link)}
            kept = [pair for pair in urls.pairs_of(url) if pair.partition("=")[0] not in names]
            link = "?" + "&".join([*kept, link[1:]])
        if not (found := urls.resolve(link, url)):
            raise SpecError("does not give an http or https URL. Check it.", ("template",))
        return found

    def _conflicts(self, given: set[str]) -> Iterator[tuple[str, str]]:
        """Each key that does not go with the others, and why."""
        numbered = [start for start in self.start if self.is_numbered(start)]
        for name in sorted(given & (_LISTING_KEYS if self.crawl else _CRAWL_KEYS)):
            relation = "has no effect beside" if self.crawl else "needs"
            yield name, f"{relation} `crawl: true`. Keep only the keys of one kind."
        if self.crawl and numbered:
            yield "start", f"has {PAGE}, which a crawl does not fill in. Keep one."
        if self.next and numbered:
            yield "next", f"has no effect beside a URL with {PAGE}. Keep one."
        if self.template and any(PAGE in start for start in self.start):
            yield "template", f"has no effect beside a start with {PAGE}. Keep one."
        for name in () if numbered else sorted(given & {"pages", "first", "step"}):
            yield name, f"needs a URL with {PAGE}. To limit a chain of next links, use max_pages."
        if self.wait_for and not self.render:
            yield "wait_for", "needs `render: true`. Add that, or remove this key."
        firsts, seconds = ({self.page_url(start, n) for start in self.start} for n in (0, 1))
        if len(seconds) < len(firsts):
            remedy = f"Make it relative, like `?page={PAGE}`, or put {PAGE} in each start URL."
            yield "template", f"gives several start URLs the same pages. {remedy}"
        hosts = sorted(set(map(urls.host_of, firsts)))
        for host in sorted(self.headers.keys() - {"", *hosts}):
            yield "headers", f"names {host}, which is no start URL's host. Check it."
        for name in sorted(self.headers.get("", {}).keys() - PUBLIC_HEADERS) if hosts[1:] else ():
            remedy = f"Put it under the one that it is for: {{'{hosts[0]}': {{{name}: ...}}}}"
            yield "headers", f"would send {name} to {len(hosts)} hosts. {remedy}"


def _read(data: Mapping[str, Any]) -> dict[str, Any]:
    readers, given = keys_with("read", FetchJob), {}
    for name, value in known_keys(data, readers).items():
        with within(name):
            if value is not None:
                given[name] = readers[name](value)
    return given
