"""From a sample of a source to a draft, with no examples. Runs in a guarded process."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from statistics import mean

from msgspec import structs

from pipeline import display
from pipeline.errors import UsageError
from pipeline.evidence.repeats import overlap
from pipeline.extraction.node import Node
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import markup_of
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest import tables
from pipeline.suggest.align.columns import Alignment
from pipeline.suggest.align.naming import free_name
from pipeline.suggest.align.pieces import HEADINGS, PROSE, Path
from pipeline.suggest.column_types import IDENTIFIER, add_types
from pipeline.suggest.conditions import Conditions
from pipeline.suggest.draft import Draft
from pipeline.suggest.guarded import Visit
from pipeline.suggest.kinds import sort_into_kinds, tags_and_classes
from pipeline.suggest.survey import describe
from pipeline.suggest.table import MAX_FIELDS, Found, Table
from pipeline.suggest.trial import try_spec

# The time goes by the tags that are read, so heavy pages are cut and make a smaller sample.
_PAGE_TAGS, _ALIGNED_TAGS, _TRIED_TAGS = 20_000, 80_000, 300_000
_ALIKE, _OF_ONE_SITE = 0.7, 0.4
_TEXTS = ("text", "description")
_FEW_PAGES, _JUDGED_PAGES, _NAMED_KINDS, _BEST_FIELDS = 4, 3, 5, 6


def from_sample(
    shares: Mapping[str, float],
    chosen: str | None,
    count: int,
    rows: bool | None,
    pages: list[Page],
    visit: Visit,
) -> Draft:
    """The fields of the largest kind of page, or of the `chosen` page's, from `count` of them."""
    pages = sorted(_within(_TRIED_TAGS, pages), key=lambda page: page.path)
    total = sum(shares[page.path] for page in pages) or 1
    shares = {page.path: shares[page.path] / total for page in pages}
    kinds = sort_into_kinds(pages)
    kinds.sort(key=lambda k: -sum(shares[p.path] + (p.path == chosen) for p in k))
    kind, *others = kinds
    kind, apart = _split_off_listings(kind, visit)
    if any(page.path == chosen for page in apart):
        kind, apart = apart, kind
    # One kind may hold listings and products, if a product's page has a listing's cards too.
    first = next((page for page in kind if page.path == chosen), kind[0])
    marks = tags_and_classes(first.body)
    likeness = {page: overlap(marks, tags_and_classes(page.body)) for page in pages} | {first: 1}
    own = [page for page in kind if likeness[page] >= _ALIKE]
    others += filter(None, [[page for page in kind if page not in own]])
    # The kind is sorted by how typical pages are, so stride through it. Copies count once.
    mixed = [page for start in range(7) for page in (own if chosen else kind)[start::7]]
    distinct = {page.body: page for page in (first, *mixed)} | {first.body: first}
    scopes = list(map(Node, _within(_ALIGNED_TAGS, distinct.values())[:count]))
    draft = Draft(first.path)
    found = _fields(draft, scopes, rows, visit)
    draft.fields = {name: each.entry for name, each in found.items()}
    places = {name: each.occurrence for name, each in found.items() if each.occurrence}
    labelled = {n: at for n, at in places.items() if not (draft.rows or "css" in found[n].entry)}
    tables.use_labels(draft.fields, labelled, [scope.page for scope in scopes], visit)
    # A product's related items would pass for a listing's rows.
    least = _ALIKE if draft.rows else _OF_ONE_SITE
    others = [k for k in others if likeness[k[0]] < least or not _is_variant(draft, own, k, visit)]
    others = [apart, *others] if apart else others
    if foreign := [page for each in others for page in each]:
        conditions = Conditions(pages, visit)
        own = [first, *(page for page in pages if page not in (first, *foreign))]
        near = next((at.node for at in places.values() if at.node.page == first), None)
        draft.settings = conditions.settings(own, foreign, near)
        draft.other_kinds = [describe(each, shares, conditions) for each in others[:_NAMED_KINDS]]
    add_types(draft, sorted(pages, key=foreign.__contains__), visit)
    if key := _key(draft):
        draft.settings["key"] = [key]
    draft.notes += _notes(draft, len(scopes), len(others) + 1)
    return draft


def _split_off_listings(kind: list[Page], visit: Visit) -> tuple[list[Page], list[Page]]:
    """The kind's own pages, and those that list them in the same markup, as a blog's index does.

    A listing has more linked headings than most pages, of the rank that a page's own title has.
    """
    heading = Alignment(list(map(Node, kind[:_JUDGED_PAGES])), visit).headings[0]
    ranks = [node.tag for node in heading.around if node.tag in HEADINGS] if heading else []
    counts = {}
    for page in kind if ranks else ():
        visit(page)
        counts[page] = len(Node(page).select(f"{ranks[0]} a[href]:not([href*='#'])"))
    usual = counts.get(kind[0], 0)
    if 2 * sum(count == usual for count in counts.values()) <= len(kind):
        return kind, []
    return [p for p in kind if counts[p] <= usual], [p for p in kind if counts[p] > usual]


def _within(tags: int, pages: Iterable[Page]) -> list[Page]:
    """The first pages that have this many tags in all, each without those past `_PAGE_TAGS`."""
    kept = []
    for page in (each for each in pages if each.path):
        parts = page.body.split(b"<", _PAGE_TAGS)
        is_long = len(parts) > _PAGE_TAGS
        kept.append(structs.replace(page, body=b"<".join(parts[:-1])) if is_long else page)
        if (tags := tags - len(parts)) <= 0:
            break
    return kept


def _fields(draft: Draft, scopes: list[Node], rows: bool | None, visit: Visit) -> dict[str, Found]:
    """The fields of a page, or for a listing those of an item. That sets the draft's `rows`."""
    table, kinds = Table(scopes, visit), _judged_kinds(scopes[:_JUDGED_PAGES], visit)
    place, share = _main_list(table.alignment)
    is_list = share + kinds["collection"] + kinds["listing"] + kinds["forum"] > 1
    if place and not rows and kinds["forum"] > 0.5:
        table.set_replies_apart(place)
    # A page with many facts of its own is no listing, however long its list of reviews is.
    facts = sum(column.is_marked for _, column in table.columns)
    if place and rows is not False and (rows or (is_list and facts < 3 and not table.replies)):
        draft.rows, found = table.records(place)
        if draft.rows and (rows or len(found) > 1):
            headings = (table.fitted(c, "title") for _, c in table.columns if c.is_heading)
            for heading in filter(None, headings):
                heading.entry["page"] = True
                found[free_name("page_title", found)] = heading
            return found
        draft.rows = None
    if rows:
        raise UsageError(f"Nothing repeats on {draft.page}. Choose another page, or omit --rows.")
    if not (found := table.fields()):
        raise UsageError(
            f"No data was found on {draft.page} and the pages like it. If scripts make their "
            "text, run `pipeline render` first. `pipeline survey` lists other kinds of page."
        )
    # A manual's text often has no one element, or not the same on all pages.
    pages = enumerate(table.alignment.pieces)
    with_text = {n for n, own in pages for p in own if len(p.text) > PROSE and not p.is_template}
    is_whole = any(with_text <= found[name].values.keys() for name in _TEXTS if name in found)
    if kinds["article"] + kinds["documentation"] > 0.6 and not is_whole:
        found["text"] = Found("text", {"content": "text"}, {})
    return dict(islice(found.items(), MAX_FIELDS))


def _judged_kinds(scopes: list[Node], visit: Visit) -> dict[str, float]:
    """How likely the pages are to be articles, listings, forum threads and so on."""
    from pipeline.evidence.main_text import MainText

    kinds = []
    for scope in scopes:
        visit(scope.page)
        kinds.append(MainText(lexbor.parse(markup_of(scope.page))).kinds)
    return {kind: mean(each[kind] for each in kinds) for kind in kinds[0]}


def _main_list(alignment: Alignment) -> tuple[Path | None, float]:
    """The place of the list that holds the most of the pages' own text, and its share of that."""
    weights = {
        piece: min(len(piece.text), 2 * PROSE)
        for number, pieces in enumerate(alignment.pieces)
        for piece in pieces
        if not (piece.is_template or piece.attribute or alignment.is_aside(number, piece))
    }
    shares = {}
    for place, by_page in alignment.lists.items():
        items = (item for each in by_page.values() if len(each) > 1 for item in each.values())
        held = sum(weights.get(piece, 0) for item in items if len(item) > 1 for piece in item)
        if place[-1].split()[0] not in ("p", "td"):
            shares[place] = held / (sum(weights.values()) or 1)
    # The cards of a grid hold as much as its rows do.
    best = max(shares, key=lambda place: shares[place] + 0.01 * len(place), default=None)
    return best, shares[best] if best else 0


def _is_variant(draft: Draft, own: list[Page], kind: list[Page], visit: Visit) -> bool:
    """Whether other pages have the best fields too."""
    spec = Spec.from_dict(draft.data())
    ours, theirs = (try_spec(spec, pages[:5], visit).counts for pages in (own, kind))
    usual = [theirs.fill_rate(name) for name in draft.fields if ours.fill_rate(name) > 0.9]
    return bool(theirs.rows and usual) and mean(usual[:_BEST_FIELDS]) > 0.75


def _key(draft: Draft) -> str | None:
    """An identifier, or an item's link, that every row has and no two share."""
    for name, entry in draft.fields.items():
        is_named = draft.rows if name == "url" else IDENTIFIER.search(name) or "=sku]" in str(entry)
        is_plain = is_named and not entry.keys() & {"many", "fields"}
        if is_plain and len(set(draft.trial.values(name))) == len(draft.trial.rows) >= _FEW_PAGES:
            return name
    return None


def _notes(draft: Draft, aligned: int, kinds: int) -> Iterator[str]:
    if aligned < _FEW_PAGES:
        yield "With too few pages to compare, these fields are what one shows, template or not."
    is_kept_out = draft.settings.keys() & {"require", "include"}
    fate = "is left out" if is_kept_out else "cannot be kept out, and may give empty rows"
    for kind in draft.other_kinds:
        share, page = display.Share(kind.share).percent(), display.argument(kind.examples[0])
        yield f"Another kind of page ({share}) {fate}. For its spec, use: --page {page}"
    if kinds > _NAMED_KINDS + 1:
        yield f"`pipeline survey` lists all {kinds} kinds of page. For many sites, use a preset."
