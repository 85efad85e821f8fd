"""The value that each key of a fetch job takes, checked and brought to its one stored form."""

import math
import os
import re
from collections.abc import Mapping

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.selectors import as_selector
from pipeline.errors import SpecError
from pipeline.page import MAX_PAGE_BYTES
from pipeline.spec.document import as_bool, as_count, as_number, as_size, as_text, as_texts

PAGE = "{page}"
VARIABLE = re.compile(r"\$\{(\w+)\}")
# The client must be able to decode the answer, and frames the request itself.
_CLIENT_HEADERS = frozenset({"accept-encoding", "connection", "content-length", "host"})


def _expanded(text: str) -> str:
    def value(variable: re.Match[str]) -> str:
        if not os.environ.get(variable[1]):
            raise SpecError(f"uses the environment variable {variable[1]}, which is not set.")
        return os.environ[variable[1]]

    return VARIABLE.sub(value, text).strip()


def as_start(value: object) -> tuple[str, ...]:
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
            if re.search(r"\{(?!page\})\w*\}", url):
                raise SpecError(f"has an unknown placeholder. Write {PAGE} for the page number.")
            starts.append(url)
    if not starts:
        raise SpecError("is empty. Give the URL of the first page.")
    return tuple(dict.fromkeys(starts))


def as_template(value: object) -> str:
    if not isinstance(value, str) or PAGE not in value.partition("#")[0]:
        raise SpecError(f"must be a URL with {PAGE} in it, in quotes, such as '?page={PAGE}'.")
    return _expanded(value)


def as_link_selector(value: object) -> str:
    if PAGE in as_text(value):
        raise SpecError(f"takes a selector. Give a URL with {PAGE} as `template`.")
    return as_selector(value)


def as_selectors(value: object) -> tuple[str, ...]:
    return tuple(map(as_selector, as_texts(value)))


def as_pages(value: object) -> int | str:
    is_number = re.fullmatch(r"-?\d[\d.,]*", str(value))
    return as_count(value) if is_number else as_selector(value)


def as_seconds(value: object) -> float:
    """The value of a key that takes a time."""
    if not 0 < (seconds := as_number(str(value).removesuffix("s"))) < math.inf:
        raise SpecError(f"must be a number of seconds above 0, not {value!r}.")
    return seconds


def as_rate(value: object) -> float:
    rate = 0 if str(value).lower() == "unlimited" else as_number(str(value).removesuffix("/s"))
    if not rate >= 0:
        raise SpecError(f"must be a number of requests a second, or unlimited, not {value!r}.")
    return rate or math.inf


def as_page_size(value: object) -> int:
    return as_size(value, 2, MAX_PAGE_BYTES, f"such as 5MB, up to {MAX_PAGE_BYTES >> 20}MiB")


def as_sitemaps(value: object) -> bool | tuple[str, ...]:
    is_urls = not isinstance(value, bool | int) and "/" in str(value)
    return tuple(map(_expanded, as_texts(value))) if is_urls else as_bool(value)


def as_headers(value: object) -> dict[str, dict[str, str]]:
    """By host. Those that name none are under the empty name."""
    if not isinstance(value, Mapping):
        raise SpecError("must map names to values, such as `Accept-Language: de`.")
    nested = {name: each for name, each in value.items() if isinstance(each, Mapping)}
    plain = _headers({name: text for name, text in value.items() if name not in nested})
    return {"": plain} | {as_hosts(name)[0]: _headers(each) for name, each in nested.items()}


def _headers(value: Mapping[str, object]) -> dict[str, str]:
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


def as_hosts(value: object) -> tuple[str, ...]:
    hosts = []
    for entry in as_texts(value):
        name = entry.strip().removeprefix("*.")
        url = urls.resolve(name if "://" in name else f"http://{name}")
        if not url or re.search(r"[*,%\s]", url) or url != urls.origin_of(url) + "/":
            raise SpecError("must list hosts, such as [www.shop.example, '*.cdn.example'].")
        hosts.append("*." * (name != entry.strip()) + urls.host_of(url))
    return tuple(hosts)
