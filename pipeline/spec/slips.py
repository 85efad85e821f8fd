"""Where a slip in YAML starts, and its remedy.

The parser gives up some lines after a slip, and speaks of tokens. So the usual slips are mended one
at a time, and the first mend with which the text parses is the advice.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import yaml

# Each mend costs a parse of the whole text.
_MAX_CHARACTERS = 50_000
_IN_ANY_LINE = {
    ("\t", "  "): "it has a tab. Indent with spaces, not tabs.",
    ("\xa0", " "): "Replace the no-break spaces, which come with pasted text, by plain ones.",
    ("(?m)^```.*", ""): "Remove the ``` lines.",
    ("(?m)^---", ""): "a second document starts here. Remove the --- line.",
}
_HASH = "a # starts a comment. Put a value that holds one in 'single quotes'."
_COLON = "a colon is missing. Write the name, a colon, a space and then the value."
_INDENT = "the indentation is wrong. Indent it exactly as far as the entries beside it."


def explain(text: str, error: yaml.MarkedYAMLError) -> tuple[int, str | None]:
    """The number of the line to mend, and what to do there if that is known."""
    lines = text.split("\n")
    at = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    if len(text) <= _MAX_CHARACTERS:
        for (pattern, replacement), remedy in _IN_ANY_LINE.items():
            if _parses(re.sub(pattern, replacement, text)):
                return at + 1, remedy
        for n, mended, remedy in _mends(lines[: at + 1]):
            if mended != lines[n] and _parses("\n".join([*lines[:n], mended, *lines[n + 1 :]])):
                return n + 1, remedy
    return at + 1, None


def _mends(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """A line's position, a text to try in its place, and the remedy that this stands for."""
    written = [(n, line) for n, line in enumerate(lines) if re.match(r"\s*[^\s#]", line)][::-1]
    for n, line in written:
        yield n, re.sub(r"\s#(?=.*[]}]\s*$)", " ", line), _HASH
        value = line.partition(" # ")[0].rstrip()
        unclosed = [end for start, end in ("{}", "[]") if value.count(start) > value.count(end)]
        for end in (*unclosed, *(quote for quote in "'\"" if value.count(quote) % 2)):
            yield n, value + end, f"a closing {end} is missing. Add it where the value ends."
    for n, line in written[:2]:
        yield n, re.sub(r"^(\s*\w[\w-]*+)(?!.*:(\s|$)):?", r"\1: ", line), _COLON
    for depth in sorted({len(line) - len(line.lstrip(" ")) for _, line in written}, reverse=True):
        for n, line in written[:2]:
            yield n, " " * depth + line.lstrip(" "), _INDENT


def _parses(text: str) -> bool:
    with suppress(yaml.YAMLError, RecursionError):
        return yaml.compose(text, yaml.BaseLoader) is not None
    return False
