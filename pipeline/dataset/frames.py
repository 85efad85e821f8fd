"""Rows in pandas, with types that do not depend on whether a column has nulls."""

import json
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pipeline import values

if TYPE_CHECKING:
    import pandas as pd


def _nullable_dtype(kind: pa.DataType) -> str | None:
    if pa.types.is_signed_integer(kind):
        return f"Int{kind.bit_width}"
    return "boolean" if pa.types.is_boolean(kind) else None


def with_pandas_hints(table: pa.Table) -> pa.Table:
    """Without these, `pandas.read_parquet` makes floats of integers that have a null among them."""
    columns = [
        {
            "name": field.name,
            "field_name": field.name,
            "pandas_type": str(field.type),
            "numpy_type": dtype,
            "metadata": None,
        }
        for field in table.schema
        if (dtype := _nullable_dtype(field.type))
    ]
    hints = {"index_columns": [], "column_indexes": [], "columns": columns}
    return table.replace_schema_metadata({"pandas": json.dumps(hints)})


def to_pandas(table: pa.Table, *, exact: bool = False, for_dask: bool = False) -> "pd.DataFrame":
    """The table as a DataFrame, or a partition of one. Prices are floats, unless `exact`."""
    table = (table if exact else with_float_prices(table)).replace_schema_metadata()
    return table.to_pandas(types_mapper=dask_dtype if for_dask else _pandas_dtype)


def dask_meta(schema: pa.Schema, *, exact: bool = False) -> "pd.DataFrame":
    """The empty frame from which Dask takes a lazy one's types."""
    from dask.dataframe.extensions import make_scalar

    # Dask's documented hook for a type that it does not know. Without it, `max()` fails.
    make_scalar.register(Decimal, lambda _: Decimal(1))
    make_scalar.register(date, lambda _: date(1970, 1, 1))
    return to_pandas(schema.empty_table(), exact=exact, for_dask=True)


def with_float_prices(table: pa.Table) -> pa.Table:
    """The table with the nearest float for each price."""
    # Arrow's direct cast makes 19.990000000000002 of 19.99. Text gives the nearest float.
    before = table.schema
    for kind in (pa.large_string(), pa.float64()):
        table = table.cast(pa.schema(_with_prices_as(field, kind) for field in before))
    return table


def _with_prices_as(field: pa.Field, kind: pa.DataType) -> pa.Field:
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_with_prices_as(field.type.value_field, kind)))
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(_with_prices_as(each, kind) for each in field.type))
    return field.with_type(kind) if field.type == values.arrow_type("price") else field


def _pandas_dtype(kind: pa.DataType) -> Any:
    import pandas as pd

    if name := _nullable_dtype(kind):
        return pd.api.types.pandas_dtype(name)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return pd.StringDtype("pyarrow")
    is_plain = pa.types.is_floating(kind) or pa.types.is_timestamp(kind)
    return None if is_plain else pd.ArrowDtype(kind)


def dask_dtype(kind: pa.DataType) -> Any:
    """Dask's `describe` and `quantile` fail on pandas' nullable integers, but not on Arrow's."""
    import pandas as pd

    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else _pandas_dtype(kind)
