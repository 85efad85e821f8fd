"""Importing this lets Dask summarise the decimals, dates and nullable integers of our frames.

Each change acts while a graph is built, so a scheduler and its workers need none of it.
"""

import functools
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
from dask.dataframe.api import GroupBy  # type: ignore[attr-defined]
from dask.dataframe.extensions import make_scalar


def _is_decimal(dtype: object) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_decimal(dtype.pyarrow_dtype)


def _as_floats(data: Any, is_wanted: Callable[[object], bool], keys: Any = ()) -> Any:
    """A frame or series with the wanted types as floats, except in the columns `keys`."""
    if data.ndim == 1:
        return data.astype(float) if is_wanted(data.dtype) else data
    names = [name for name, dtype in data.dtypes.items() if is_wanted(dtype) and name not in keys]
    return data.astype(dict.fromkeys(names, float)) if names else data


def _averaging_floats(method: Callable[..., Any]) -> Callable[..., Any]:
    """Dask divides a group's sum by its count, which passes the 38 digits of an Arrow decimal."""

    @functools.wraps(method)
    def retrying(groups: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return method(groups, *args, **kwargs)
        except pa.ArrowInvalid:
            keys = [key for key in groups.by if isinstance(key, str)]
            copy = object.__new__(type(groups))  # `copy.copy` recurses on these for ever.
            vars(copy).update(vars(groups), obj=_as_floats(groups.obj, _is_decimal, keys))
            return method(copy, *args, **kwargs)

    return retrying


def _describing_floats(method: Callable[..., Any]) -> Callable[..., Any]:
    """Dask's percentiles fail on nullable integers, and its `describe` on decimals."""

    def is_wanted(dtype: object) -> bool:
        return _is_decimal(dtype) or isinstance(dtype, pd.Int64Dtype)

    @functools.wraps(method)
    def describe(data: Any, *args: Any, **kwargs: Any) -> Any:
        return method(_as_floats(data, is_wanted), *args, **kwargs)

    return describe


# Without an example of its type, `prices.max()` fails.
make_scalar.register(Decimal, lambda _: Decimal(1))
make_scalar.register(date, lambda _: date(1970, 1, 1))
for _owner, _name, _wrap in (
    (GroupBy, "mean", _averaging_floats),
    (GroupBy, "aggregate", _averaging_floats),
    (dd.DataFrame, "describe", _describing_floats),
    (dd.Series, "describe", _describing_floats),
):
    setattr(_owner, _name, _wrap(getattr(_owner, _name)))
