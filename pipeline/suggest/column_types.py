"""The type that a field's example suggests, and whether the sample bears it out."""

import re
from collections.abc import Mapping

from pipeline.evidence.shapes import MONEY, is_amount, names_price
from pipeline.extraction.trial import Trial
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.draft import Draft
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import LINKS, Occurrence
from pipeline.suggest.trial import try_spec

_IDENTIFIER = re.compile(r"sku|gtin|ean|upc|isbn|mpn|id$|code|number|model|ref|phone|zip|version")


def likely_type(name: str, occurrence: Occurrence) -> str | None:
    """A type worth trying on the sample."""
    name, value = name.lower(), occurrence.value
    if (occurrence.part or "").removeprefix("@") in LINKS and value == occurrence.text:
        return "url"
    if is_amount(value) and (names_price(name) or MONEY.search(occurrence.text)):
        return "price"
    if re.fullmatch(r"\d{4}-\d\d-\d\dT.+", value):
        return "datetime"
    if re.search(r"\b(19|20)\d\d\b", value) and 3 <= len(re.findall(r"\w+", value)) <= 5:
        return "date"
    # A code made of digits is text: its leading zeros matter, and nobody adds two up.
    if _IDENTIFIER.search(name):
        return None
    if re.fullmatch(r"-?(0|[1-9]\d{0,3})", value):
        return "int"
    return "float" if re.fullmatch(r"-?\d+[.,]\d+", value) else None


def try_with_types(
    draft: Draft, likely: Mapping[str, str | None], add: bool, pages: list[Page], visit: Visit
) -> None:
    """Run the draft's trial. A `likely` type that fits is noted, or with `add` put in the spec."""
    # One pass tries each field both as it is and with its likely type, as numbered columns.
    plain = {name: str(number) for number, name in enumerate(draft.fields)}
    types = {
        name: kind for name, kind in likely.items() if kind and "type" not in draft.fields[name]
    }
    columns = {plain[name]: entry for name, entry in draft.fields.items()}
    columns |= {
        f"{plain[name]} typed": draft.fields[name] | {"type": types[name]} for name in types
    }
    spec = Spec.from_dict(draft.data() | {"fields": columns})
    wanted = PathFilter(spec.include)
    trial = try_spec(spec, [page for page in pages if wanted.keeps(page.path)], visit)
    troubled = {problem["field"] for problem in trial.problems}
    kept = {"_path": "_path", **plain}
    for name, kind in types.items():
        if (typed := f"{plain[name]} typed") in troubled:
            continue
        if add:
            draft.fields[name]["type"], kept[name] = kind, typed
        else:
            draft.fitting_types[name] = kind
    names = {column: name for name, column in kept.items()}
    draft.trial = Trial(
        Spec.from_dict(draft.data()),
        trial.pages,
        [{name: row[column] for name, column in kept.items()} for row in trial.rows],
        [p | {"field": names[p["field"]]} for p in trial.problems if p["field"] in names],
    )
