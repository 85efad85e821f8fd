"""Which URLs belong to a crawl: those at and below a start URL, and on `allow_hosts`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import translate
from urllib.parse import unquote

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.pages import Found, PageFetcher
from pipeline.sources.base import digest

_TRACKING = re.compile(
    r"(utm_\w+|gclid|gbraid|wbraid|dclid|fbclid|msclkid|yclid|igshid|mc_[ce]id|_ga|_gl)(=|$)", re.I
)
# An ending that a page may have too, as in `/wiki/Node.js`, is judged by the answer's type.
_ASSET = re.compile(
    r"\.(jpe?g|png|gif|webp|avif|svg|ico|bmp|tiff?|css|woff2?|ttf|otf|mp[34]|webm|mov|avi|ogg"
    r"|wav|pdf|epub|docx?|xlsx?|pptx?|zip|t?gz|bz2|xz|7z|rar|tar|exe|dmg|iso|deb|rpm|whl)$",
    re.I,
)
_FILE = re.compile(r"(?<=/)[^/]*\.[a-zA-Z]\w+$")
# Many servers decode these before they resolve the path.
_WAY_UP = re.compile(r"(/|%2f|%5c)(\.|%2e){2}(/|%2f|%5c|;|$)", re.I)


def without_tracking(url: str) -> str:
    """The URL less the parameters that only say where a visitor came from."""
    return urls.without_pairs(url, _TRACKING.match) if "?" in url else url


class Scope:
    """http and https count as one. The folder of a file such as `index.html` is in scope."""

    def __init__(self, job: FetchJob, access: Access) -> None:
        self.folders: defaultdict[str, set[str]] = defaultdict(set)
        """By host. Each ends in a slash."""
        self._job, self._access = job, access
        self._include, self._exclude = _globs(job.include), _globs(job.exclude)
        self._named_assets = _globs([glob for glob in job.include if _ASSET.search(glob)])
        self._starts: set[str] = set()

    async def enter(self, start: str, pages: PageFetcher) -> Found:
        """Find a start page, and take in where it redirects to. A new host gets no credentials."""
        start, admitted, on_the_way = self._job.page_url(start, 0), self._access.admitted, []

        def admit(url: str) -> None:
            if not urls.leads_inside(start, url):
                on_the_way.append(urls.host_of(url))
                admitted.append(on_the_way[-1])

        found = await pages.find(start, is_listing=True, gate=admit)
        self._starts.add(target := found.url)
        if isinstance(found.content, Failure):
            pages.fail(found, found.content)
            pages.report.fall_short("A start URL failed, so the pages behind it may be missing.")
            moved = pages.store.get(pages.key_of(start))
            target = moved.detail if moved and moved.kind == "redirect" else start
        for host in on_the_way:
            admitted.remove(host)
        admitted.append(host := urls.host_of(target))
        if host.removeprefix("www.") != urls.host_of(start).removeprefix("www."):
            pages.report.note(f"The start URL redirects to {host}, which was crawled.")
        paths = [urls.path_of(start), urls.path_of(self._access.private(target))]
        # A redirect that adds a slash shows that `/docs/node.js` is no file.
        paths[0] += "/" * paths[1].startswith(paths[0] + "/")
        given, reached = (_FILE.sub("", path).rstrip("/") + "/" for path in paths)
        self.folders[urls.host_of(start)].add(given)
        # From `/` to `/en/home` on the `www` host, all of that host is meant.
        self.folders[host].add(given if reached.startswith(given) else reached)
        return found

    def rules(self) -> int:
        """A digest of all that decides which links a crawl queues."""
        job, folders = self._job, sorted((host, sorted(at)) for host, at in self.folders.items())
        limits = [job.include, job.exclude, job.allow_hosts, job.max_depth, job.stop_traps]
        return digest([folders, *limits, job.robots, job.render, job.sitemaps])

    def gate(self, url: str) -> LeftOut | None:
        """Why a redirect to `url` is not followed. A listing's links may lead anywhere."""
        reason = self._job.crawl and url not in self._starts and self.why_outside(url)
        return LeftOut(reason) if reason else None

    def why_outside(self, url: str) -> str:
        """Empty if the URL belongs to the crawl."""
        folders, path = self.folders.get(urls.host_of(url)), urls.path_of(url)
        if not folders and not self._access.allows(url):
            return "on another host"
        if folders and not ("/" if _WAY_UP.search(path) else f"{path}/").startswith(tuple(folders)):
            return "not below the start URL"
        # A name with a colon is a wiki's page about the file, as in `File:Cat.jpg`.
        is_asset = _ASSET.search(path) and ":" not in unquote(path.rpartition("/")[2])
        if is_asset and not _matches(self._named_assets, url):
            return "named like an image or document"
        is_included = not self._include or _matches(self._include, url)
        return "" if is_included and not _matches(self._exclude, url) else "excluded"


def _globs(globs: Sequence[str]) -> re.Pattern[str] | None:
    """Only `*` is special, since URLs are full of `?` and `[`."""
    plain = (re.sub(r"[?[]", r"[\g<0>]", unquote(glob).replace("**/", "*")) for glob in globs)
    return re.compile("|".join(map(translate, plain))) if globs else None


def _matches(globs: re.Pattern[str] | None, url: str) -> bool:
    """A glob may leave out the scheme, the host, and the path's first slash."""
    if not globs:
        return False
    path = url.index("/", 8)
    starts = (0, url.index("//") + 2, path, path + 1)
    return any(globs.match(unquote(url[start:])) for start in starts)
