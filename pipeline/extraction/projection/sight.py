"""The anchors of a whole spec."""

from collections.abc import Iterable, Sequence

from pipeline.extraction.context import DECLARATIONS
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.projection.anchors import Anchor, Sight, Unbounded
from pipeline.extraction.projection.scan.layout import MAX_ANCHORS
from pipeline.extraction.selectors.compiling import Joined, compile_selector
from pipeline.extraction.selectors.css import CssQuery
from pipeline.extraction.selectors.query import Query
from pipeline.values import READ_TYPES

# These ask of the page at most its language, and `<html>` is always kept.
_TYPES_WITHOUT_LINKS = ("str", "html", "json", *READ_TYPES)


def anchors_of(
    sources: Iterable[FieldSource], required: Query | None, for_links: bool = True
) -> list[Anchor] | None:
    """The elements that hold all that a spec reads, or None if that may be anything."""
    anchors: list[Anchor] = []
    rows: list[Anchor] = []
    records_above = fields_above = 0
    try:
        if required:
            anchors += [_as_required(a, required) for a in _sight(required, False, True).anchors]
        for source in sources:
            if (queries := source.sees) is None:
                return None
            # A row that is data holds no elements, so its fields can only search the page.
            scoped = source.scoped and not source.spec.has_data_rows
            for query in queries:
                sight = _sight(query, scoped, source.reads_only_first)
                if up := source.looks_up:
                    raised = [anchor._replace(up=anchor.up + up) for anchor in sight.anchors]
                    sight = Sight(raised, sight.above_row + up * scoped)
                sight = sight._replace(anchors=[_as_read(a, source, query) for a in sight.anchors])
                if source.field.fields:
                    rows += sight.anchors
                    records_above += sight.above_row  # They may nest, each above the last.
                else:
                    anchors += sight.anchors
                    fields_above = max(fields_above, sight.above_row)
            has_links = not source.field.fields and source.field.type not in _TYPES_WITHOUT_LINKS
            if for_links and has_links:
                for css, attribute in DECLARATIONS.values():
                    query = compile_selector(f"{css}::attr({attribute})", "css")
                    anchors += _sight(query, False, True).anchors
    except Unbounded:
        return None
    anchors += [row._replace(up=row.up + records_above + fields_above) for row in rows]
    # The scan keeps the root's start tags anyway.
    anchors = [a for a in dict.fromkeys(anchors) if not (a.is_shallow and a.tag == "html")]
    return anchors if len(anchors) <= MAX_ANCHORS else None


def _as_required(anchor: Anchor, query: Query) -> Anchor:
    """The anchor of a `require`. Where it is the whole selector, its start tag is enough."""
    is_shallow = anchor.is_shallow or (anchor.is_alone and query.gives_elements)
    return anchor._replace(is_shallow=is_shallow, needs_leaf=not is_shallow)


def _as_read(anchor: Anchor, source: FieldSource, query: Query) -> Anchor:
    """The anchor, with what the source needs besides its selector's matches."""
    if not anchor.is_alone or source.field.fields or source.reads_attributes is None:
        return anchor._replace(is_alone=False)
    is_text = source.is_plain_text and query.gives_elements
    return anchor._replace(needs_leaf=not (anchor.is_shallow or is_text))


def attributes_of(sources: Sequence[FieldSource], required: Query | None) -> set[str] | None:
    """The attributes that a spec may read or test, or None if that may be any."""
    from pipeline.extraction.projection import css_sight

    queries = [query for source in sources for query in source.sees or ()]
    queries += [required] if required else []
    plain = [query for query in queries if isinstance(query, CssQuery) and not query.is_mixed]
    if plain != queries or any(source.reads_attributes is None for source in sources):
        return None
    names = {name for source in sources for name in source.reads_attributes or ()}
    return names.union(*(css_sight.attributes(query.css, query.attribute) for query in plain))


def _sight(query: Query, scoped: bool, only_first: bool) -> Sight:
    if isinstance(query, Joined):
        parts = [_sight(part, scoped, True) for part in query.queries]
        anchors = [anchor for part in parts for anchor in part.anchors]
        return Sight(anchors, max((part.above_row for part in parts), default=0))
    if isinstance(query, CssQuery):
        from pipeline.extraction.projection import css_sight

        # A text is the first that is not blank, whichever match holds it.
        is_simple = not (query.is_mixed or query.deep or query.text)
        attribute = query.attribute if is_simple else None
        return css_sight.sight(query.css, scoped, only_first and is_simple, attribute)
    from pipeline.extraction.projection import xpath_sight
    from pipeline.extraction.selectors.xpath import XPathQuery

    if isinstance(query, XPathQuery):
        return xpath_sight.sight(query.tree, scoped, only_first)
    raise Unbounded
