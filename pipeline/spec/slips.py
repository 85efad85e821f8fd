"""Where a slip in YAML starts, and its remedy. The parser gives up later, and speaks of tokens."""

import re
from contextlib import suppress
from typing import Any

import yaml

_INDENT_ADVICE = "Indent it exactly as far as the entries beside it."
_ENTRY = re.compile(r"""\s*(- +)?([\w -]+|"[^"]*"|'[^']*'):( |$)""")
_CLOSERS = {yaml.FlowMappingStartToken: "}", yaml.FlowSequenceStartToken: "]"}


def explain(text: str, error: yaml.MarkedYAMLError) -> tuple[int, str | None]:
    """The number of the line to mend, and what to do there. None if a value wants quotes."""
    lines, problem = text.split("\n"), str(error.problem)
    mark = error.problem_mark or error.context_mark
    at = min(mark.line if mark else 0, len(lines) - 1)
    if "'\\t'" in problem:
        return at + 1, "it has a tab. Indent with spaces, not tabs."
    if "\xa0" in "".join(lines[max(0, at - 1) : at + 1]):
        return at + 1, "Replace the no-break spaces, which come with pasted text, by plain ones."
    if text.lstrip().startswith("```"):
        return at + 1, "Remove the ``` lines."
    if "single document" in str(error.context):
        return at + 1, "a second document starts here. Remove the --- line."
    line, remedy = _unclosed(text, lines, error, at) or _misplaced(lines, error, at)
    return line + 1, remedy


def _tokens(text: str) -> list[Any]:
    tokens = []
    with suppress(yaml.YAMLError):
        for token in yaml.scan(text, yaml.BaseLoader):
            tokens.append(token)
    return tokens


def _unclosed(
    text: str, lines: list[str], error: yaml.MarkedYAMLError, at: int
) -> tuple[int, str] | None:
    """A quote or bracket that swallows the lines after it."""
    opened: list[Any] = []
    for token in _tokens(text):
        start, end = token.start_mark.line, token.end_mark.line
        is_quoted = isinstance(token, yaml.ScalarToken) and token.style in ("'", '"')
        if is_quoted and start < end <= at and _ENTRY.match(lines[end]):
            return start, _closing(text[token.start_mark.index])
        if type(token) in _CLOSERS:
            opened.append(token)
        elif opened and token.id in ("}", "]"):
            if _CLOSERS[type(opened[-1])] != token.id:
                break
            opened.pop()
    if error.context == "while scanning a quoted scalar" and error.context_mark:
        return error.context_mark.line, _closing(text[error.context_mark.index])
    if "flow" in str(error.context) and opened:
        first = opened[-1].start_mark.line
        if re.search(r"\s#.*[]}]\s*$", lines[first]):
            return first, "a # starts a comment. Put a value that holds one in 'single quotes'."
        if first < at or not lines[at].partition("#")[0].rstrip(" \r,").endswith(("}", "]")):
            return first, _closing(_CLOSERS[type(opened[-1])])
        if lines[at].count("[") != lines[at].count("]"):
            return first, _closing("]")
    return None


def _closing(character: str) -> str:
    return f"a closing {character} is missing. Add it where the value ends."


def _misplaced(lines: list[str], error: yaml.MarkedYAMLError, at: int) -> tuple[int, str | None]:
    """A line that lacks its colon, or is indented wrongly."""
    colon = "a colon is missing. Write the name, a colon, a space and then the value."
    if error.context == "while scanning a simple key" and error.context_mark:
        return error.context_mark.line, colon
    before = [n for n in range(at) if lines[n].strip() and not lines[n].lstrip().startswith("#")]
    entry, column = _ENTRY.match(lines[at]), error.problem_mark.column if error.problem_mark else 0
    if before and entry and column < entry.end():
        previous = lines[before[-1]]
        if not _ENTRY.match(previous) and not re.match(r"\s*[]}-]", previous):
            return before[-1], colon
        return _odd_indentation(lines, before, at), f"the indentation is wrong. {_INDENT_ADVICE}"
    if before and not lines[at][:column].strip() and "block" in str(error.context):
        is_entry = entry or lines[at].lstrip().startswith("-")
        return at, f"the indentation is wrong. {_INDENT_ADVICE}" if is_entry else colon
    return at, None


def _odd_indentation(lines: list[str], before: list[int], at: int) -> int:
    """The line `at`, unless it agrees with those after it and its one earlier sibling does not."""

    def depth(line: str) -> int:
        return len(line) - len(line.lstrip(" "))

    if len(before) > 1 and depth(lines[before[-2]]) == depth(lines[at]) > depth(lines[before[-1]]):
        return at if depth(lines[before[-1]]) else before[-1]  # A field at the margin.
    following = next((line for line in lines[at + 1 :] if line.strip()), "")
    is_first_child = len(before) > 1 and lines[before[-2]].rstrip().endswith(":")
    return before[-1] if is_first_child and depth(following) == depth(lines[at]) > 0 else at
