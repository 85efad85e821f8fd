"""The items preset: a row for each post, product or entry of a page's main list."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar

from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.presets.preset import Preset, on_lexbor

if TYPE_CHECKING:
    from pipeline.presets.items.item import Item


class Items(Preset):
    fields: ClassVar = {
        "title": {},
        "url": {"type": "url"},
        "text": {"type": "text"},
        "price": {"type": "price"},
        "currency": {"type": "currency"},
        "image": {"type": "url"},
        "author": {},
        "published": {"type": "date"},
    }
    ignores_rows = False
    has_rows = True
    builds_on = ("product",)

    def every(self, engine: Engine) -> Getter:
        if self.spec.preset != "items" or not self.scoped:
            raise SpecError("reads an item of the page's list. It needs `preset: items`.")
        name = str(self.field.items)
        is_plain = name == "text" and self.field.type not in ("text", "markdown", "sections")

        def values(row: Any, context: Context) -> list[Any]:
            value = getattr(context.memo[Items][engine.identity(row)][1], name)
            return [value.text() if is_plain else value] if value else []

        return values

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        return bool(Items.rows(locale, context))

    @staticmethod
    def rows(locale: str | None, context: Context) -> list[RawNode]:
        if Items not in context.memo:
            context.memo[Items] = _by_row(context, locale)
        return [row for row, _ in context.memo[Items].values()]


def _by_row(context: Context, locale: str | None) -> dict[Hashable, tuple[RawNode, "Item"]]:
    """Each item with its element in the spec's own tree, which the user's selectors search."""
    from pipeline.presets.items.lists import items_of

    ours, engine = on_lexbor(context), context.engine
    items = {item.node.mem_id: item for item in items_of(ours, locale)}
    if ours is context or not items:
        return {key: (item.node, item) for key, item in items.items()}
    nodes = (each.engine.all_finder("body *", False)(each.document) for each in (ours, context))
    pairs = zip(*nodes, strict=True)
    return {engine.identity(row): (row, items[n.mem_id]) for n, row in pairs if n.mem_id in items}
