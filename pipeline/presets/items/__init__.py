"""The items preset: a row for each post, product or entry of a page's main list."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar

from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers import lexbor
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

    ours = on_lexbor(context)
    items = items_of(ours, locale)
    rows = [item.node for item in items]
    if rows and ours is not context:
        rows = _in_tree_of(context, rows)
    return {
        context.engine.identity(row): (row, item) for row, item in zip(rows, items, strict=True)
    }


def _in_tree_of(context: Context, nodes: list[RawNode]) -> list[RawNode]:
    """lexbor's elements in turbohtml's tree, each by its way down, as other parts may differ."""
    same = {nodes[0].parser.root.mem_id: context.document.root}
    for node in nodes:
        above = []
        while node.mem_id not in same:
            above.append(node := node.parent)
        for parent in reversed(above):
            ours, theirs = lexbor.elements(parent), context.engine.elements(same[parent.mem_id])
            if [each.tag.lower() for each in ours] != [each.tag.lower() for each in theirs]:
                raise ValueError(
                    "the list is in markup that the preset's parser and that of your selectors "
                    "repair differently; add only fields with plain CSS, such as `h2 .name`"
                )
            same.update(zip(map(lexbor.identity, ours), theirs, strict=True))
    return [same[node.mem_id] for node in nodes]
