"""Rows in pandas, with types that do not depend on whether a column has nulls."""

import json
from typing import TYPE_CHECKING, Any

import pyarrow as pa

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


def to_pandas(table: pa.Table) -> "pd.DataFrame":
    """The table as a DataFrame. Lists, decimals and dates stay Arrow's, so nothing is rounded."""
    import pandas as pd

    def dtype(kind: pa.DataType) -> Any:
        if name := _nullable_dtype(kind):
            return pd.api.types.pandas_dtype(name)
        if pa.types.is_string(kind) or pa.types.is_large_string(kind):
            return pd.StringDtype("pyarrow")
        is_plain = pa.types.is_floating(kind) or pa.types.is_timestamp(kind)
        return None if is_plain else pd.ArrowDtype(kind)

    return table.replace_schema_metadata().to_pandas(types_mapper=dtype)


def dask_meta(schema: pa.Schema) -> "pd.DataFrame":
    """The empty frame from which Dask takes a lazy one's types."""
    import pipeline.dataset.dask_types  # noqa: F401

    return to_pandas(schema.empty_table())
