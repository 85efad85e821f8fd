"""What a preset consists of."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Concatenate, ParamSpec, TypeVar

from pipeline.evidence.outline import Outline
from pipeline.extraction.context import Context
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import markup_of
from pipeline.extraction.parsers.text import collapse
from pipeline.values import MachineText

if TYPE_CHECKING:
    from pipeline.evidence.main_text import MainText

P = ParamSpec("P")
T = TypeVar("T")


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


def once(work: Callable[Concatenate[Context, P], T]) -> Callable[Concatenate[Context, P], T]:
    """`work` on the page in lexbor's tree, whose answer is kept with the page."""

    def remembered(context: Context, /, *args: P.args, **options: P.kwargs) -> T:
        if (key := (work, *args, *options.items())) not in context.memo:
            context.memo[key] = work(on_lexbor(context), *args, **options)
        return context.memo[key]  # type: ignore[no-any-return]

    return remembered


def on_lexbor(context: Context) -> Context:
    """The page in lexbor's tree. A second parse is cheaper than a walk of turbohtml's."""
    if context.engine is not lexbor and lexbor not in context.memo:
        context.memo[lexbor] = Context(context.page, lexbor.parse(markup_of(context.page)), lexbor)
    return context.memo.get(lexbor, context)  # type: ignore[no-any-return]


@once
def main_text_of(context: Context) -> "MainText":
    """The page's main text and its kind."""
    from pipeline.evidence.main_text import MainText

    return MainText(context.document)


outline_of = once(lambda context: Outline(context.document))


@once
def metas_of(context: Context) -> dict[str, list[str]]:
    """The contents of the page's `<meta>` elements, by their name in lower case."""
    found: dict[str, list[str]] = {}
    for node in context.document.css("meta[content]"):
        get = node.attributes.get
        name = get("property") or get("name") or get("http-equiv")
        if name and (content := collapse(get("content") or "")):
            found.setdefault(name.lower(), []).append(MachineText(content))
    return found
