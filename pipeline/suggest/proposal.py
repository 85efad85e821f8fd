"""From a sample of a source to a draft, with no examples. Runs in a guarded process."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import mean

from pipeline import display, values
from pipeline.errors import UsageError
from pipeline.evidence.repeats import overlap
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode, markup_of
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest import tables
from pipeline.suggest.align.naming import free_name
from pipeline.suggest.align.pieces import PROSE, Path
from pipeline.suggest.align.ranking import FEW, is_constant_fact
from pipeline.suggest.column_types import IDENTIFIER, cut_off_units, settled_locale, try_with_types
from pipeline.suggest.conditions import Conditions
from pipeline.suggest.draft import Draft
from pipeline.suggest.guarded import Visit
from pipeline.suggest.kinds import sort_into_kinds, tags_and_classes
from pipeline.suggest.survey import describe
from pipeline.suggest.table import Found, Table
from pipeline.suggest.trial import try_spec

# The time goes by the bytes that are aligned, so heavy pages make a smaller sample.
_ALIGNED_BYTES, _MIN_ALIGNED = 3 * 2**20, 6
_LISTINGS = ("collection", "listing", "forum")
_FEW_PAGES, _SCORED_PAGES, _NAMED_KINDS = 4, 3, 5


def from_sample(
    shares: Mapping[str, float],
    chosen: str | None,
    count: int,
    rows: bool | None,
    pages: list[Page],
    visit: Visit,
) -> Draft:
    """The fields of the largest kind of page, or of the `chosen` page's, from `count` of them."""
    pages = sorted((page for page in pages if page.path), key=lambda page: page.path)
    kinds = sort_into_kinds(pages)
    kinds.sort(key=lambda kind: -sum(shares[p.path] + (p.path == chosen) for p in kind))
    own, *others = kinds
    # One kind may hold listings and products, if a product's page has a listing's cards too.
    first = next((page for page in own if page.path == chosen), own[0])
    near = [page for page in own if page == first or _are_alike(page, first)]
    far = [page for page in own if page not in near]
    scopes = [Node(page) for page in _to_align(near if chosen else own, chosen)[:count]]
    draft = Draft(scopes[0].path)
    found = _fields(draft, scopes, rows, visit)
    draft.fields = {name: each.entry for name, each in found.items()}
    labelled = {
        name: each.occurrence
        for name, each in found.items()
        if each.occurrence and "css" not in each.entry
    }
    tables.use_labels(draft.fields, {} if draft.rows else labelled, [s.page for s in scopes], visit)
    variants = [kind for kind in others if _are_alike(kind[0], first)]
    # Related products would pass for a listing's rows.
    variants += [far] if far and not draft.rows else []
    alike = [kind for kind in variants if _fits_too(draft, near, kind, visit)]
    others = [kind for kind in (*others, far) if kind and kind not in alike]
    own = near + [page for kind in alike for page in kind]
    if others:
        conditions = Conditions(pages, visit)
        draft.settings = conditions.settings(own, [page for kind in others for page in kind])
        draft.other_kinds = [describe(kind, shares, conditions) for kind in others[:_NAMED_KINDS]]
    typed = [
        (kind, text)
        for each in found.values()
        if (kind := each.types.get("")) in values.READ_TYPES and each.is_for_people
        for texts in each.values.values()
        for text in texts
    ]
    if locale := settled_locale(list(dict.fromkeys(typed)), own[0]):
        draft.settings["locale"] = locale
    likely = {name + inner: kind for name in found for inner, kind in found[name].types.items()}
    try_with_types(draft, likely, True, pages, visit)
    cut_off_units(draft, pages, visit)
    _drop_repeats(draft)
    if key := _key(draft):
        draft.settings["key"] = [key]
    draft.notes += _notes(draft, len(scopes))
    if len(others) > _NAMED_KINDS:
        share = display.Share(sum(shares[page.path] for page in own)).percent()
        draft.notes.append(
            f"The sample has {len(others) + 1} kinds of page, and this spec is for about {share} "
            "of the source. `pipeline survey` lists them. For many sites at once, use a preset."
        )
    return draft


def _to_align(kind: list[Page], chosen: str | None) -> list[Page]:
    """The chosen or most typical page, and then others, typical or not. Copies count once."""
    mixed = [page for start in range(7) for page in kind[start::7]]
    mixed.sort(key=lambda page: page.path != chosen)
    distinct = list({page.body: page for page in reversed(mixed)}.values())
    distinct.sort(key=mixed.index)
    sizes = accumulate(len(page.body) for page in distinct)
    return distinct[: max(_MIN_ALIGNED, sum(size < _ALIGNED_BYTES for size in sizes))]


def _fields(draft: Draft, scopes: list[Node], rows: bool | None, visit: Visit) -> dict[str, Found]:
    """The fields of a page, or for a listing those of an item. That sets the draft's `rows`."""
    scores, listing = _main_text(scopes[:_SCORED_PAGES], visit)
    table = Table(scopes, visit, scores.get)
    place, share = _main_list(table)
    # A page with many facts of its own is no listing, however long its list of reviews is.
    facts = sum(column.is_marked for _, column in table.columns)
    if place and rows is not False and (rows or (share + listing > 1 and facts < 3)):
        draft.rows, found = table.records(place)
        if draft.rows and (rows or len(found) > 1):
            if heading := table.heading():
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
    alignment = table.alignment
    usual = (each for each in alignment.columns if 2 * len(each.cells) > len(scopes) >= FEW)
    if labels := [each.label for each in usual if is_constant_fact(each, alignment)]:
        draft.notes.append(
            f"Left out, as the same on all sampled pages: {', '.join(labels)}. "
            "To keep such a fact, give its value with --example."
        )
    return found


def _main_text(scopes: Sequence[Node], visit: Visit) -> tuple[dict[RawNode, float], float]:
    """How likely each element is to be main text, and the pages to be lists of things."""
    from pipeline.evidence.main_text import MainText

    scores: dict[RawNode, float] = {}
    listing = 0.0
    for scope in scopes:
        visit(scope.page)
        main = MainText(document := lexbor.parse(markup_of(scope.page)))
        listing += sum(main.kinds[kind] for kind in _LISTINGS) / len(scopes)
        # The model reads lexbor's tree, which has the same elements on all but odd pages.
        ours, theirs = scope.select("*"), lexbor.all_finder("*", False)(document)
        if len(ours) == len(theirs):
            scores |= zip(map(tree_of, ours), map(main.score, theirs), strict=True)
    return scores, listing


def _main_list(table: Table) -> tuple[Path | None, float]:
    """The place of the list that holds the most of the pages' own text, and its share of that."""
    alignment = table.alignment
    weights = {
        piece: min(len(piece.text), 2 * PROSE)
        for number, pieces in enumerate(alignment.pieces)
        for piece in pieces
        if not (piece.is_template or piece.attribute or alignment.is_aside(number, piece))
    }
    shares = {
        place: sum(
            weights.get(piece, 0)
            for items in by_page.values()
            for pieces in items.values()
            for piece in pieces * (len(items) > 1 and len(pieces) > 1)
        )
        / (sum(weights.values()) or 1)
        for place, by_page in alignment.lists.items()
        if place[-1].split()[0] not in ("p", "td")
    }
    # The cards of a grid hold as much as its rows do.
    best = max(shares, key=lambda place: shares[place] + 0.01 * len(place), default=None)
    return best, shares[best] if best else 0


def _are_alike(one: Page, other: Page) -> bool:
    return overlap(tags_and_classes(one.body), tags_and_classes(other.body)) >= 0.7


def _fits_too(draft: Draft, own: list[Page], kind: list[Page], visit: Visit) -> bool:
    """Whether other pages are only a variant, which has the usual fields too."""
    spec = Spec.from_dict(draft.data())
    ours, theirs = (try_spec(spec, pages[:5], visit).counts for pages in (own, kind))
    usual = [theirs.fill_rate(name) for name in draft.fields if ours.fill_rate(name) > 0.9]
    return bool(theirs.rows and usual) and mean(usual) > 0.75


def _drop_repeats(draft: Draft) -> None:
    """Take out each field that, on the whole sample repeats an earlier one, or never varies."""
    rows, kept = draft.trial.rows, list[list[object]]()
    for name in list(draft.fields):
        own = [row[name] for row in rows]
        is_constant = len(rows) >= FEW and len(set(map(str, draft.trial.values(name)))) < 2
        same = (sum(a in (b, None) for a, b in zip(own, each, strict=True)) for each in kept)
        if len(rows) in same or (kept and is_constant):
            del draft.fields[name]
        kept.append(own)
    shown = [{name: row[name] for name in (*draft.fields, "_path")} for row in rows]
    draft.trial = replace(draft.trial, spec=Spec.from_dict(draft.data()), rows=shown)


def _key(draft: Draft) -> str | None:
    """An identifier, or an item's link, that every row has and no two share."""
    rows = draft.trial.rows
    for name, entry in draft.fields.items():
        is_named = (
            IDENTIFIER.search(name) or "=sku]" in str(entry) or (name == "url" and draft.rows)
        )
        is_plain = not entry.keys() & {"many", "fields"}
        if is_named and is_plain and len(set(draft.trial.values(name))) == len(rows) >= _FEW_PAGES:
            return name
    return None


def _notes(draft: Draft, aligned: int) -> list[str]:
    notes = [
        "There are too few pages of this kind to compare, so these fields are what one page "
        "shows. Some may be the template's own text."
    ] * (aligned < _FEW_PAGES)
    is_kept_out = draft.settings.keys() & {"require", "include"}
    for kind in draft.other_kinds:
        fate = "is left out" if is_kept_out else "cannot be kept out, and may give empty rows"
        notes.append(
            f"Another kind of page ({display.Share(kind.share).percent()}) {fate}. "
            f"For its spec, use: --page {display.argument(kind.examples[0])}"
        )
    return notes
