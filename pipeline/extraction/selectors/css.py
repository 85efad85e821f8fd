"""CSS selectors, with Scrapy's `::text`, `::attr()` and `:contains()`."""

import re
from collections.abc import Iterator
from typing import Any

from pipeline.errors import SpecError
from pipeline.extraction.parsers import syntax
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.text import UNSEEN
from pipeline.extraction.selectors.query import NODES, MatchReading, Reader

_PSEUDO = re.compile(
    r"""(?P<css>.*?)(?:(?P<text>::text)|::attr\(\s*["']?(?P<name>.+?)["']?\s*\))?""", re.S | re.I
)
# The CSS that lexbor is given, as both parsers answer it alike. Elsewhere lexbor has faults: it
# takes `xlink:title` for `title`, misreads `:is(a) b`, and is quadratic in `:nth-child` and `~`.
_NAME = r"[A-Za-z_][\w-]*+"
_ATTRIBUTE = (
    r"class|id|name|rel|content|src|alt|value|style|property|item[a-z]++|[a-z]++-[\w-]++"
    r"|(?<=script\[)type"
)
_VALUE = rf"""[~^$*]?=(?:{_NAME}|"[^"\\\n]*+"|'[^'\\\n]*+')(?: i)?"""
_TEST = rf"(?:[.#]{_NAME}|\[(?:{_ATTRIBUTE})(?:{_VALUE})?\])"
_PLAIN = re.compile(
    rf"(?:(?:{_NAME}|\*|(?=[.#\[]))(?:{_TEST}|:(?:is|not)\((?:{_TEST}(?:, (?!\)))?)++\))*+"
    r"(?:\Z|(?: ?[>+,] ?| )(?!\Z)))++",
    re.A,
)
# A place among siblings that may be the row's own, which would be counted anew for each row.
_PLACE_OF_ROW = re.compile(r"(?:(?<!\bt[dh]):nth-[^)]*\)|~(?!=)\s*[^\s,])[^\s>,]*[\s>]", re.I)
_COMBINATORS = (">", "+", "~")
_PLACEHOLDER_SHOWN = (
    '[placeholder]:is(textarea:empty, input:is(:not([value]), [value=""]):is(:not([type]), '
    '[type=""], [type=text], [type=search], [type=url], [type=tel], [type=email], '
    "[type=password], [type=number]))"
)


class CssQuery:
    """A selector list whose members all end in the same pseudo-element, or in none."""

    ignores_row = False

    def __init__(self, selector: str) -> None:
        self.selector = selector = _with_placeholders_spelt_out(selector)
        members = [_PSEUDO.fullmatch(part) for part in syntax.split(selector, ",", css=True)]
        parts = [(m["css"], bool(m["text"]), m["name"]) for m in members if m]
        # `div ::text` reaches into the whole subtree, as `div *::text` and a bare `::text` do.
        endings = {(text, name, _is_deep(css, text or bool(name))) for css, text, name in parts}
        self.text, name, self.deep = min(endings, key=str)
        self.attribute = name and name.replace("\\", "")
        bases = [_base(css, self.deep, text or bool(name)) for css, text, name in parts]
        self.css = ", ".join(bases)
        self.gives_elements = not any(text or name for _, text, name in parts)
        self.is_scope = self.css == ":scope"
        masked = syntax.unquoted(self.css, css=True)
        # What neither parser's CSS has, XPath has.
        self.is_mixed = len(endings) > 1
        is_not_below = any(re.match(r":scope(\s*[+~]|[^\s>]|$)", base) for base in bases)
        self.via_xpath = (is_not_below and not self.is_scope) or bool(
            re.search(r":contains\(|!=", masked, re.I)
        )
        self.needs_turbo = self.is_mixed or not (self.is_scope or _PLAIN.fullmatch(self.css))

    def reader(self, engine: Engine, reading: MatchReading, scoped: bool) -> Reader:
        if self.is_mixed:
            from pipeline.extraction.selectors import translation

            return translation.as_query(self.selector, scoped).reader(engine, reading, scoped)
        first, find_all = finders = self._finders(engine, scoped)
        if self.text:
            return self._text_reader(engine, reading, finders)
        if self.attribute:
            return self._attribute_reader(engine, reading, finders)
        if reading is NODES:
            return finders
        read = reading.element
        if self.is_scope and scoped:
            return Reader(read, lambda node: [read(node)])
        return Reader(
            lambda node: None if (found := first(node)) is None else read(found),
            lambda node: list(map(read, find_all(node))),
        )

    def is_native(self, scoped: bool) -> bool:
        """Whether turbohtml's own `select` answers `css`, rightly and in linear time."""
        from pipeline.extraction.parsers import turbo

        if self.is_mixed or self.is_scope or self.via_xpath or turbo.misreads(self.css):
            return False
        return not (scoped and _PLACE_OF_ROW.search(self.css)) or ":scope" in self.css.lower()

    def _finders(self, engine: Engine, scoped: bool) -> Reader:
        if self.is_scope and scoped:
            return Reader(lambda node: node, lambda node: [node])
        css = ":root" if self.is_scope else self.css
        if engine.answers_xpath and not self.is_scope:
            from pipeline.extraction.parsers import turbo

            is_misread = turbo.misreads(css)
            is_translated = self.via_xpath or (is_misread and ":scope" in css.lower())
            if not is_translated and (reason := turbo.css_error(css)):
                raise SpecError(
                    f"has the invalid CSS selector `{self.selector}`: {reason}. "
                    "Correct it, or start it with / or ./ if it is XPath."
                )
            if not self.is_native(scoped):
                from pipeline.extraction.selectors import translation

                if is_translated:
                    return translation.finders(css, scoped)
                if is_misread:
                    return translation.by_marks(css, scoped)
                return translation.by_whole_page(engine.all_finder(css, False))
        return Reader(engine.first_finder(css, scoped), engine.all_finder(css, scoped))

    def _attribute_reader(self, engine: Engine, reading: MatchReading, finders: Reader) -> Reader:
        first, find_all = finders
        name, clean = str(self.attribute), reading.string
        attribute = reading.attribute or engine.attribute
        inside = engine.all_finder("*", True)

        def all_values(node: RawNode) -> list[Any]:
            found = find_all(node)
            if self.deep:
                subtrees = (each for top in found for each in (top, *inside(top)))
                found = list({engine.identity(each): each for each in subtrees}.values())
            return [clean(value) for each in found if (value := attribute(each, name)) is not None]

        def first_value(node: RawNode) -> Any:
            if (found := first(node)) is None:
                return None
            if (value := attribute(found, name)) is not None:
                return clean(value)
            return next(iter(all_values(node)), None)

        return Reader(first_value, all_values)

    def _text_reader(self, engine: Engine, reading: MatchReading, finders: Reader) -> Reader:
        first, find_all = finders

        def values(node: RawNode) -> Iterator[str]:
            texts = _text_nodes(engine, find_all(node), self.deep, reading.raw)
            return texts if reading.raw else filter(None, map(reading.string, texts))

        def first_value(node: RawNode) -> Any:
            if (found := first(node)) is None:
                return None
            leading = next(iter(engine.children(found)), None)
            if type(leading) is str and (value := reading.string(leading)):
                return value
            return next(values(node), None)

        return Reader(first_value, lambda node: list(values(node)))


def _with_placeholders_spelt_out(css: str) -> str:
    """turbohtml lacks `:placeholder-shown`."""
    masked = syntax.unquoted(css, css=True)
    for found in reversed(list(re.finditer(r"(?i):placeholder-shown(?![\w-])", masked))):
        css = css[: found.start()] + _PLACEHOLDER_SHOWN + css[found.end() :]
    return css


def _is_deep(css: str, has_pseudo: bool) -> bool:
    head = syntax.unquoted(css, css=True).removesuffix("*")
    is_open = not head or (head[-1].isspace() and not head.rstrip().endswith(_COMBINATORS))
    return has_pseudo and is_open


def _base(css: str, deep: bool, has_pseudo: bool) -> str:
    masked = syntax.unquoted(css, css=True).removesuffix("*" if deep else "").rstrip()
    css = css[: len(masked)] or (":scope" if deep else "")
    if masked.endswith(_COMBINATORS) and has_pseudo:  # `p > ::text` is `p > *::text`.
        css += " *"
    return f":scope {css}" if css.startswith(_COMBINATORS) else css


def _text_nodes(engine: Engine, matches: list[RawNode], deep: bool, raw: bool) -> Iterator[str]:
    """The text nodes in `matches`, in page order and once each, though matches may nest."""
    unvisited = set(map(engine.identity, matches))
    for match in matches:
        if engine.identity(match) not in unvisited:
            continue
        pending: list[tuple[RawNode | str, bool]] = [(match, False)]
        while pending:
            item, wanted = pending.pop()
            if isinstance(item, str):
                if wanted:
                    yield item
                continue
            if (key := engine.identity(item)) in unvisited:
                unvisited.remove(key)
                wanted = True
            else:
                wanted = wanted and deep and (raw or item.tag not in UNSEEN)
            if wanted or unvisited:
                pending += [(child, wanted) for child in reversed(engine.children(item))]
