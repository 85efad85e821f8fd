"""Which URLs belong to a crawl: those at and below a start URL, and on `allow_hosts`."""

import re
from collections.abc import Sequence
from fnmatch import translate
from urllib.parse import unquote

from pipeline.crawl.capture import urls
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.job import FetchJob

_TRACKING = re.compile(
    r"(utm_\w+|gclid|gbraid|wbraid|dclid|fbclid|msclkid|yclid|igshid|mc_[ce]id|_ga|_gl)(=|$)", re.I
)
# An ending that a page may have too, as in `/wiki/Node.js`, is judged by the answer's type.
_ASSET = re.compile(
    r"[^?]*\.(jpe?g|png|gif|webp|avif|svg|ico|bmp|tiff?|css|woff2?|ttf|otf|mp[34]|webm|mov|avi|ogg"
    r"|wav|pdf|epub|docx?|xlsx?|pptx?|zip|t?gz|bz2|xz|7z|rar|tar|exe|dmg|iso|deb|rpm|whl)(\?|$)",
    re.I,
)
_FILE = re.compile(r"(?<=/)[^/]*\.[a-zA-Z]\w+$")
# Many servers decode these before they resolve the path.
_WAY_UP = re.compile(r"(/|%2f|%5c)(\.|%2e){2}(/|%2f|%5c|;|$)", re.I)


def without_tracking(url: str) -> str:
    """The URL less the parameters that only say where a visitor came from."""
    if "?" not in url:
        return url
    return urls.with_pairs(url, [pair for pair in urls.pairs_of(url) if not _TRACKING.match(pair)])


class Scope:
    """http and https count as one. The folder of a file such as `index.html` is in scope."""

    def __init__(self, job: FetchJob, access: Access) -> None:
        self.folders: dict[str, set[str]] = {}
        """By host. Each ends in a slash."""
        self._access = access
        self._include, self._exclude = _globs(job.include), _globs(job.exclude)

    def widen(self, start: str, target: str) -> None:
        """Take in a start URL, and where it redirects to."""
        paths = [_path(start), _path(target)]
        # A redirect that adds a slash shows that `/docs/node.js` is no file.
        paths[0] += "/" * paths[1].startswith(paths[0] + "/")
        folders = [_FILE.sub("", path).rstrip("/") + "/" for path in paths]
        self.folders.setdefault(urls.host_of(start), set()).add(folders[0])
        # From `/` to `/en/home` on the `www` host, all of that host is meant.
        self.folders.setdefault(urls.host_of(target), set()).add(
            folders[not folders[1].startswith(folders[0])]
        )

    def why_outside(self, url: str) -> str:
        """Empty if the URL belongs to the crawl."""
        folders = self.folders.get(urls.host_of(url))
        if not folders and not self._access.allows(url):
            return "on another host"
        path = "/" if _WAY_UP.search(_path(url)) else _path(url) + "/"
        if folders and not path.startswith(tuple(folders)):
            return "not below the start URL"
        if _ASSET.match(url, url.index("/", 8)):
            return "not HTML"
        is_excluded = self._exclude and _matches(self._exclude, url)
        return "excluded" * bool(
            is_excluded or (self._include and not _matches(self._include, url))
        )


def _path(url: str) -> str:
    return url[url.index("/", 8) :].partition("?")[0]


def _globs(globs: Sequence[str]) -> re.Pattern[str] | None:
    """Only `*` is special, since URLs are full of `?` and `[`."""
    plain = (re.sub(r"[?[]", r"[\g<0>]", unquote(glob).replace("**/", "*")) for glob in globs)
    return re.compile("|".join(map(translate, plain))) if globs else None


def _matches(globs: re.Pattern[str], url: str) -> bool:
    """A glob may leave out the scheme, the host, and the path's first slash."""
    path = url.index("/", 8)
    starts = (0, url.index("//") + 2, path, path + 1)
    return any(globs.match(unquote(url[start:])) for start in starts)
