"""A spec's `include` and `exclude`, and a glob given as the source."""

import re
from collections.abc import Container, Sequence
from itertools import takewhile

_WARCS = (".warc", ".warc.gz", ".warc.bz2", ".warc.xz", ".warc.zst")
ARCHIVE_ENDINGS = {
    "zip": (".zip", ".wacz"),
    "tar": (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst"),
    "warc": (*_WARCS, *(f"{ending}.open" for ending in _WARCS)),  # A crawler's unfinished file.
    "unread": (".arc", ".arc.gz", ".7z", ".rar"),
}
_ENDINGS = tuple(ending for endings in ARCHIVE_ENDINGS.values() for ending in endings)
_ARCHIVE = re.compile(f"(?:{'|'.join(map(re.escape, _ENDINGS))})/", re.I)


def inside_archive(path: str) -> str:
    """A page's path without the name of the archive that holds it, if it has one."""
    return path[found.end() :] if (found := _ARCHIVE.search(path)) else path


class PathFilter:
    """Decides on POSIX paths inside a source. A glob that matches a folder covers its contents.

    In a folder of archives, a glob may leave out the archive's name.
    """

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self._include = _compile(include)
        self._exclude = _compile(exclude)
        self._starts = [re.split(r"[*?[]", _clean(glob))[0] for glob in include]

    def __bool__(self) -> bool:
        return bool(self._include or self._exclude)

    def keeps(self, path: str) -> bool:
        """Whether the page at `path` is wanted."""
        if self._include and not _matches(self._include, path):
            return False
        return not self.excludes(path)

    def excludes(self, path: str) -> bool:
        """Whether `exclude` names it. An archive is read otherwise: `include` is for its pages."""
        return bool(self._exclude and _matches(self._exclude, path))

    def enters(self, folder: str) -> bool:
        """Whether `folder`, which ends in a slash, can hold a wanted page."""
        starts = self._starts or [""]
        is_included = any(folder.startswith(start) or start.startswith(folder) for start in starts)
        return is_included and not self.excludes_all(folder)

    def excludes_all(self, folder: str) -> bool:
        """Whether `exclude` covers everything in `folder`."""
        # No file has this name, so only a glob that covers the whole folder matches it.
        glob = self._exclude
        return bool(glob and all(glob.fullmatch(folder + any_) for any_ in ("\0", "\0/\0\0")))


class ShellGlob(PathFilter):
    """Narrows `wanted` to a glob given as the source, in which `*` stays in its own folder."""

    def __init__(self, glob: str, wanted: PathFilter) -> None:
        self._wanted = wanted
        self._whole = re.compile(f"{_regex(glob)}(?:/.*)?", re.S)
        fixed = takewhile(lambda name: "**" not in name, glob.split("/"))
        self._levels = [re.compile(_regex(name), re.S) for name in fixed]

    def __bool__(self) -> bool:
        return True

    def keeps(self, path: str) -> bool:
        return bool(self._whole.fullmatch(path)) and self._wanted.keeps(path)

    def enters(self, folder: str) -> bool:
        levels = zip(self._levels, folder.split("/")[:-1], strict=False)
        return all(level.fullmatch(name) for level, name in levels) and self._wanted.enters(folder)


class OrArchives(PathFilter):
    """Widens `wanted` to the archives that are not excluded, and the folders outside `sites`."""

    def __init__(self, wanted: PathFilter, sites: Container[str]) -> None:
        self._wanted, self._sites = wanted, sites

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def keeps(self, path: str) -> bool:
        is_archive = path.lower().endswith(_ENDINGS)
        return not self._wanted.excludes(path) if is_archive else self._wanted.keeps(path)

    def enters(self, folder: str) -> bool:
        wanted = self._wanted
        return wanted.enters(folder) or not (folder in self._sites or wanted.excludes_all(folder))


def _matches(globs: re.Pattern[str], path: str) -> bool:
    if globs.fullmatch(path):
        return True
    inner = inside_archive(path)
    return inner is not path and bool(globs.fullmatch(inner))


def _regex(glob: str) -> str:
    """wcmatch translates all but `**`: its own is ten times slower, and stops at a folder `..`."""
    from wcmatch.glob import DOTGLOB, FORCEUNIX, translate

    def translated(piece: str) -> str:
        if piece.startswith("**"):
            return "(?:.*/)?" if piece == "**/" else ".*"
        (regex,), _ = translate(piece.replace("\\", "\\\\"), flags=DOTGLOB | FORCEUNIX)
        return str(regex).removeprefix("^").removesuffix(r"\Z")

    pieces = filter(None, re.split(r"(\*\*/|\*\*\*(?!\*)|\*\*)", glob))
    return "".join(map(translated, pieces))


def _clean(glob: str) -> str:
    glob = glob.replace("\\", "/").removeprefix("./").strip("/")
    # `*.html` is meant for every folder.
    return f"**/{glob}" if glob.startswith("*") and "/" not in glob else glob


def _compile(globs: Sequence[str]) -> re.Pattern[str] | None:
    patterns = [_regex(_clean(glob)) for glob in globs]
    # A match covers what is inside a folder, and the numbered copies of a page.
    return re.compile(rf"(?:{'|'.join(patterns)})(?:/.*|#\d+)?", re.S) if patterns else None
