"""The fetch job: where to start, which links to take, and how hard to press. See docs/fetch.md."""

import dataclasses
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.capture import urls
from pipeline.capture.selectors import as_selector
from pipeline.errors import SpecError
from pipeline.page import MAX_PAGE_BYTES
from pipeline.spec.document import Origin, as_bool, as_number, as_text, as_texts, read_yaml
from pipeline.spec.model import advise

PAGE = "{page}"
# The client must be able to decode the answer, and frames the request itself.
_CLIENT_HEADERS = frozenset({"accept-encoding", "connection", "content-length", "host"})


@dataclass(frozen=True, kw_only=True)
class FetchJob:
    """A checked job. `start` and `headers` may hold credentials, so they are never shown."""

    start: tuple[str, ...] = field(repr=False)
    next: str | None = None
    template: str | None = field(default=None, repr=False)
    pages: int | str | None = None
    first: int = 1
    step: int = 1
    max_pages: int | None = None
    follow: tuple[str, ...] = ()
    items: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    allow_hosts: tuple[str, ...] = ()
    robots: bool = True
    rate: float = 2.0
    concurrency: int = 4
    timeout: float = 30.0
    retries: int = 4
    backoff: float = 1.0
    max_size: int = MAX_PAGE_BYTES
    render: bool = False
    wait_for: str | None = None

    @classmethod
    def of(cls, job: Mapping[str, Any] | str | os.PathLike[str], **overrides: Any) -> "FetchJob":
        """A job from a mapping or a YAML file. `overrides` that are not None replace its keys."""
        if isinstance(job, str) and urls.resolve(job):
            raise SpecError("The job is a URL. Give a YAML file that has the URL as its `start:`.")
        data, origin = (job, Origin()) if isinstance(job, Mapping) else read_yaml(job)
        if not isinstance(data, Mapping):
            raise SpecError(f"{origin.name}: needs a `start:` key with a URL. See docs/fetch.md.")
        with Origin().locating():
            replaced = _read({key: value for key, value in overrides.items() if value is not None})
        with origin.locating():
            keys = _read(data) | replaced
            if "start" not in keys:
                raise SpecError("is missing. Give the URL of the first page.", ("start",))
            checked = cls(**keys)
            checked._check_combination(set(keys))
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
        found = urls.resolve(urls.with_query(url, link[1:]) if link[0] == "?" else link, url)
        if not found:
            raise SpecError("does not give an http or https URL. Check it.", ("template",))
        return found

    def _check_combination(self, given: set[str]) -> None:
        numbered = [start for start in self.start if self.is_numbered(start)]
        if self.next and numbered:
            raise SpecError(f"has no effect beside a URL with {PAGE}. Keep one.", ("next",))
        if self.template and any(PAGE in start for start in self.start):
            raise SpecError(f"has no effect beside a start with {PAGE}. Keep one.", ("template",))
        for key in sorted(given & {"pages", "first", "step"}):
            if not numbered:
                raise SpecError(
                    f"needs a URL with {PAGE}, in template or start. To limit a chain of next "
                    "links, use max_pages.",
                    (key,),
                )
        if self.wait_for and not self.render:
            raise SpecError("needs `render: true`. Add that, or remove this key.", ("wait_for",))
        second_pages = [self.page_url(start, 1) for start in numbered]
        firsts = {self.page_url(start, 0) for start in numbered}
        if self.template and len(set(second_pages)) < len(firsts):
            raise SpecError(
                f"gives several start URLs the same pages. Make it relative, like `?page={PAGE}`, "
                f"or put {PAGE} in each start URL.",
                ("template",),
            )


def _read(data: Mapping[str, Any]) -> dict[str, Any]:
    keys = {}
    for key, value in data.items():
        try:
            if key not in _READERS:
                known = (each.name for each in dataclasses.fields(FetchJob))
                raise SpecError(f"is not a known key. {advise(str(key), known)}")
            if value is not None:
                keys[key] = _READERS[key](value)
        except SpecError as error:
            raise SpecError(str(error), (key, *error.at)) from None
    return keys


def _expanded(text: str) -> str:
    def value(variable: re.Match[str]) -> str:
        if not os.environ.get(variable[1]):
            raise SpecError(f"uses the environment variable {variable[1]}, which is not set.")
        return os.environ[variable[1]]

    return re.sub(r"\$\{(\w+)\}", value, text).strip()


def _as_start(value: object) -> tuple[str, ...]:
    entries = value if isinstance(value, list | tuple) else [value]
    starts = []
    for number, entry in enumerate(entries, 1):
        text = _expanded(entry) if isinstance(entry, str) else ""
        # A block of URLs without dashes is one text to YAML.
        for url in re.split(r",?\s+(?=https?://)", text):
            if not urls.resolve(url.replace(PAGE, "1")):
                which = f"entry {number} " if len(entries) > 1 else ""
                raise SpecError(
                    f"{which}is not a full URL. Write it like https://shop.example/books, with "
                    "any / ? # in a password percent-encoded."
                )
            _refuse_other_placeholders(url)
            starts.append(url)
    if not starts:
        raise SpecError("is empty. Give the URL of the first page.")
    return tuple(dict.fromkeys(starts))


def _as_template(value: object) -> str:
    if not isinstance(value, str) or PAGE not in value.partition("#")[0]:
        raise SpecError(f"must be a URL with {PAGE} in it, in quotes, such as '?page={PAGE}'.")
    return _expanded(value)


def _refuse_other_placeholders(url: str) -> None:
    if re.search(r"\{(?!page\})\w*\}", url):
        raise SpecError(f"has an unknown placeholder. Write {PAGE} for the page number.")


def _as_link_selector(value: object) -> str:
    if PAGE in as_text(value):
        raise SpecError(f"takes a selector. Give a URL with {PAGE} as `template`.")
    return as_selector(value)


def _as_pages(value: object) -> int | str:
    is_number = re.fullmatch(r"-?\d[\d.,]*", str(value))
    return _as_count(value) if is_number else as_selector(value)


def _as_count(value: object, least: int = 1) -> int:
    """The value of a key that takes a whole number."""
    if not re.fullmatch(r"[0-9]{1,12}", str(value).strip()) or int(str(value)) < least:
        raise SpecError(f"must be a whole number in plain digits, {least} or more, not {value!r}.")
    return int(str(value))


def _as_seconds(value: object) -> float:
    """The value of a key that takes a time."""
    if not 0 < (seconds := as_number(str(value).removesuffix("s"))) < math.inf:
        raise SpecError(f"must be a number of seconds above 0, not {value!r}.")
    return seconds


def _as_rate(value: object) -> float:
    rate = 0 if str(value).lower() == "unlimited" else as_number(str(value).removesuffix("/s"))
    if not rate >= 0:
        raise SpecError(f"must be a number of requests a second, or unlimited, not {value!r}.")
    return rate or math.inf


def _as_size(value: object) -> int:
    from dask.utils import parse_bytes

    try:
        size = parse_bytes(str(value))
    except (ValueError, OverflowError):
        size = 0
    if not 1 < size <= MAX_PAGE_BYTES:
        raise SpecError(f"must be a size such as 5MB, up to {MAX_PAGE_BYTES >> 20}MiB.")
    return size


def _as_headers(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise SpecError("must map names to values, such as `Accept-Language: de`.")
    headers = {}
    for name, text in value.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", str(name), re.A):
            raise SpecError("has a name that HTTP does not allow. Write each as `Name: value`.")
        text = _expanded(str(text)) if isinstance(text, str | int) else ""
        if not text or not text.isprintable():
            raise SpecError("must be one line of text. Put it in 'single quotes'.", (name,))
        if name.lower() not in _CLIENT_HEADERS:
            headers[name.title()] = text
    return headers


def _as_hosts(value: object) -> tuple[str, ...]:
    hosts = []
    for entry in as_texts(value):
        name = entry.strip().removeprefix("*.")
        url = urls.resolve(name if "://" in name else f"http://{name}")
        if not url or re.search(r"[*,%\s]", url) or url != urls.origin_of(url) + "/":
            raise SpecError("must list hosts, such as [www.shop.example, '*.cdn.example'].")
        hosts.append("*." * (name != entry.strip()) + urls.host_of(url))
    return tuple(hosts)


_READERS: dict[str, Callable[[Any], Any]] = {
    "start": _as_start,
    "next": _as_link_selector,
    "template": _as_template,
    "pages": _as_pages,
    "first": lambda value: _as_count(value, 0),
    "step": _as_count,
    "max_pages": _as_count,
    "follow": lambda value: tuple(map(as_selector, as_texts(value))),
    "items": as_selector,
    "headers": _as_headers,
    "allow_hosts": _as_hosts,
    "robots": as_bool,
    "rate": _as_rate,
    "concurrency": _as_count,
    "timeout": _as_seconds,
    "retries": lambda value: _as_count(value, 0),
    "backoff": _as_seconds,
    "max_size": _as_size,
    "render": as_bool,
    "wait_for": as_selector,
}
