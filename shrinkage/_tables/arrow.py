"""polars and pyarrow tables, through narwhals. They name their columns, but not their rows."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from shrinkage._kernels.jit import Array


class Names(tuple[str, ...]):
    """The column names of such a table, and its `library`. Arrays index them too."""

    library: str

    def __new__(cls, names: Iterable[str], library: str = "polars") -> Self:
        self = super().__new__(cls, names)
        self.library = library
        return self

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, int | np.integer):
            return super().__getitem__(key)
        return Names(np.array(self, object)[key], self.library)

    def tolist(self) -> list[str]:
        return list(self)


def is_arrow(values: Any) -> bool:
    return hasattr(type(values), "__arrow_c_stream__") and hasattr(type(values), "schema")


def as_frame(values: Any) -> tuple[Any, Any]:
    """A narwhals DataFrame, and any index that pandas stored in it. A stream is used up."""
    import narwhals  # Not at the top, since most calls never need it.

    if not hasattr(values.schema, "pandas_metadata"):
        return narwhals.from_native(values), None
    import pyarrow

    table = pyarrow.table(values)
    metadata = table.schema.pandas_metadata or {}
    levels = metadata.get("index_columns", [])
    stored = [name for name in levels if name in table.schema.names]
    # A range, such as one of years, is no column: only the metadata describe it.
    is_named_range = any(isinstance(level, dict) and level["name"] for level in levels)
    index = table.select(stored).to_pandas().index if stored or is_named_range else None
    table = table.drop_columns(stored)
    # narwhals knows only one of the four widths of decimal.
    fields = [
        field.with_type(pyarrow.float64()) if pyarrow.types.is_decimal(field.type) else field
        for field in table.schema
    ]
    return narwhals.from_native(table.cast(pyarrow.schema(fields))), index


def numbers_of(frame: Any) -> Array:
    """With NaN for null. Single precision stays so if every column has it."""
    import narwhals

    if not all(dtype.is_float() for dtype in frame.schema.values()):
        frame = frame.with_columns(narwhals.all().cast(narwhals.Float64))
    return frame.to_numpy() if frame.columns else np.empty((len(frame), 0))


def table_of(values: Array, names: Names) -> Any:
    import narwhals

    library: Any = names.library
    return narwhals.from_dict(dict(zip(names, values.T, strict=True)), backend=library).to_native()
