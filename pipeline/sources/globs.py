"""A spec's `include` and `exclude`."""

import re
from collections.abc import Sequence

_SYNTAX = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^]]+\]|.", re.S)
_REGEX = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class PathFilter:
    """Decides on POSIX paths inside a source. A glob that matches a folder covers its contents."""

    def __init__(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self._include = _compile(include)
        self._exclude = _compile(exclude)
        self._starts = [re.split(r"[*?[]", _clean(glob))[0] for glob in include]

    def __bool__(self) -> bool:
        return bool(self._include or self._exclude)

    def keeps(self, path: str) -> bool:
        """Whether the page at `path` is wanted."""
        if self._include and not self._include.fullmatch(path):
            return False
        return not (self._exclude and self._exclude.fullmatch(path))

    def enters(self, folder: str) -> bool:
        """Whether `folder`, which ends in a slash, can hold a wanted page."""
        # No file has this name, so only a glob that covers the whole folder matches it.
        if self._exclude and all(
            self._exclude.fullmatch(folder + any_) for any_ in ("\0", "\0/\0\0")
        ):
            return False
        starts = self._starts or [""]
        return any(folder.startswith(start) or start.startswith(folder) for start in starts)


def _clean(glob: str) -> str:
    glob = glob.replace("\\", "/").removeprefix("./").strip("/")
    # `*.html` is meant for every folder.
    return f"**/{glob}" if glob.startswith("*") and "/" not in glob else glob


def _compile(globs: Sequence[str]) -> re.Pattern[str] | None:
    patterns = ["".join(map(_translate, _SYNTAX.findall(_clean(glob)))) for glob in globs]
    return re.compile(f"(?:{'|'.join(patterns)})(?:/.*)?", re.S) if patterns else None


def _translate(token: str) -> str:
    if len(token) > 2 and token.startswith("["):
        negated = token.startswith("[!") and len(token) > 3
        members = re.escape(token[1 + negated : -1])
        members = re.sub(r"(\w)\\-(\w)", lambda m: f"{min(m[1], m[2])}-{max(m[1], m[2])}", members)
        return f"[{'^/' * negated}{members}]"
    return _REGEX.get(token) or re.escape(token)
