"""What a preset consists of."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pipeline.evidence.outline import Outline
from pipeline.extraction.context import Context
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import markup_of
from pipeline.extraction.parsers.text import collapse
from pipeline.values import MachineText

if TYPE_CHECKING:
    from pipeline.evidence.main_text import MainText


class Preset(FieldSource):
    """A source that comes with a set of fields. `{product: price}` gives one of them."""

    ignores_rows = True
    fields: ClassVar[Mapping[str, Mapping[str, Any]]]
    """Each field's name and its keys, such as `type`."""
    replaced_whole: ClassVar[tuple[str, ...]] = ()
    """Fields whose keys a spec does not inherit when it gives them a source of its own."""
    builds_on: ClassVar[tuple[str, ...]] = ()
    """The other presets whose code it uses."""
    has_rows: ClassVar = False
    """Whether a page has several rows. Its method `rows` then finds their elements."""

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        """Whether the page is of the preset's kind. Other pages are skipped."""
        raise NotImplementedError


def on_lexbor(context: Context) -> Context:
    """The page in lexbor's tree. A second parse is cheaper than a walk of turbohtml's."""
    if context.engine is lexbor:
        return context
    return Context(context.page, lexbor.parse(markup_of(context.page)), lexbor)


def main_text_of(context: Context) -> "MainText":
    """The main text and the kind of a page in lexbor's tree, worked out once."""
    from pipeline.evidence.main_text import MainText

    if MainText not in context.memo:
        context.memo[MainText] = MainText(context.document)
    return context.memo[MainText]  # type: ignore[no-any-return]


def outline_of(context: Context) -> Outline:
    """The text of a page in lexbor's tree, worked out once."""
    if Outline not in context.memo:
        context.memo[Outline] = Outline(context.document)
    return context.memo[Outline]  # type: ignore[no-any-return]


def metas_of(context: Context) -> dict[str, list[str]]:
    """The contents of the page's `<meta>` elements, by their name in lower case."""
    found: dict[str, list[str]] = {}
    for node in context.document.css("meta[content]"):
        get = node.attributes.get
        name = get("property") or get("name") or get("http-equiv")
        if name and (content := collapse(get("content") or "")):
            found.setdefault(name.lower(), []).append(MachineText(content))
    return found
