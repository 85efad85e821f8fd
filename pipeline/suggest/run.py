"""Suggesting a spec."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.errors import UsageError
from pipeline.extraction.parsers.text import collapse
from pipeline.job.sample import check_sample_size
from pipeline.spec.model import Spec
from pipeline.suggest.drafting import from_examples
from pipeline.suggest.guarded import Guarded
from pipeline.suggest.sample import DEFAULT_PAGES, Sampler
from pipeline.suggest.yaml_text import spec_text


@dataclass(frozen=True, repr=False)
class Suggestion:
    """A spec made from examples. It prints as its YAML."""

    spec: Spec
    text: str
    """The spec as YAML, with fill rates and sample values as comments."""
    rows: list[dict[str, Any]]
    """What the spec gives on the sample."""
    missing: dict[str, str]
    """The fields that were left out, each with the reason."""
    doubts: dict[str, str]
    """The fields that find so little that they may be wrong, each with advice."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the YAML to a file."""
        Path(path).write_text(self.text, encoding="utf-8")

    def __repr__(self) -> str:
        return self.text


def suggest_spec(
    source: str | os.PathLike[str],
    page: str | os.PathLike[str],
    examples: Mapping[str, object],
    *,
    pages: int = DEFAULT_PAGES,
    rows: bool | None = None,
    types: bool = False,
) -> Suggestion:
    """A spec that gives `examples`, a value or a list of values for each field, on `page`.

    Selectors are chosen by how they do on a sample of `pages` pages of `source`. `rows` asks for
    one row an item (True) or a page (False); by default the page decides. Fields give text as
    in the examples, unless `types` adds each type to which all sampled values convert.
    """
    check_sample_size(pages)
    if not examples:
        raise UsageError('Give at least one example, such as title="Oak table".')
    Spec(dict.fromkeys(examples, "p"))  # Refuses names that no column may have.
    texts = {name: _texts(name, value) for name, value in examples.items()}
    with closing(Guarded()) as guarded:
        sampler = Sampler(source)
        sample = sampler.around(sampler.page(page), pages)
        draft = guarded.call(partial(from_examples, texts, rows, types), sample)
    trial = draft.trial
    return Suggestion(trial.spec, spec_text(draft), trial.rows, draft.missing, draft.doubts())


def _texts(name: str, example: object) -> list[str]:
    several = (
        example if isinstance(example, Sequence) and not isinstance(example, str) else [example]
    )
    texts = [collapse(str(each)) for each in several if each is not None]
    if not texts or not all(texts):
        raise UsageError(f'The example for "{name}" is empty. Give the text that the page shows.')
    return list(dict.fromkeys(texts))
