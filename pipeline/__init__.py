"""Turn a saved web site into a typed, partitioned Parquet dataset, on Dask."""

import re
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from pipeline.api.extract import extract as extract
    from pipeline.api.pack import pack as pack
    from pipeline.api.preview import preview as preview
    from pipeline.api.read_pages import read_pages as read_pages
    from pipeline.api.run import run as run
    from pipeline.cluster.connect import connect as connect
    from pipeline.crawl.fetch.run import fetch_pages as fetch_pages
    from pipeline.crawl.render.run import render_pages as render_pages
    from pipeline.dataset.read import Dataset as Dataset
    from pipeline.dataset.read import open_dataset as open_dataset
    from pipeline.deliver.export import export as export
    from pipeline.deliver.run import load_table as load_table
    from pipeline.errors import PipelineError as PipelineError
    from pipeline.errors import RunError as RunError
    from pipeline.errors import ShrinkError as ShrinkError
    from pipeline.errors import SpecError as SpecError
    from pipeline.errors import UsageError as UsageError
    from pipeline.extraction.node import Node as Node
    from pipeline.logs.count import count_logs as count_logs
    from pipeline.logs.run import convert_logs as convert_logs
    from pipeline.page import Page as Page
    from pipeline.report import Report as Report
    from pipeline.spec.model import Field as Field
    from pipeline.spec.model import Spec as Spec
    from pipeline.suggest.run import suggest_spec as suggest_spec
    from pipeline.suggest.survey import survey as survey

# Those names load on first use, so that `--help` and workers import only what they need.
with open(__file__, encoding="utf-8") as _source:
    _HOMES = {
        name: home for home, name in re.findall(r"from (\S+) import (\w+) as", _source.read())
    }
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
