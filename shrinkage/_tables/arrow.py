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


def stored_index(values: Any) -> list[str]:
    """The columns of a pyarrow table that hold the index of the pandas one that it was."""
    about = getattr(getattr(values, "schema", None), "pandas_metadata", None) or {}
    return [name for name in about.get("index_columns", []) if name in values.schema.names]


def as_frame(values: Any) -> Any:
    """A narwhals DataFrame, or None if `values` is no such table."""
    kind = type(values)
    if kind is np.ndarray or not (hasattr(kind, "__arrow_c_stream__") and hasattr(kind, "schema")):
        return None
    import narwhals  # Not at the top, since most calls never need it.

    if hasattr(values.schema, "pandas_metadata"):  # any of pyarrow's tables and batches
        return narwhals.from_arrow(values, backend="pyarrow").drop(stored_index(values))
    frame = narwhals.from_native(values, pass_through=True)
    return frame if isinstance(frame, narwhals.DataFrame) else None


def names_of(frame: Any) -> Names:
    return Names(frame.columns, frame.implementation.value)


def odd_columns(frame: Any) -> dict[str, bool]:
    """The columns that are not numbers, and whether each holds dates."""
    return {
        name: kind.is_temporal()
        for name, kind in frame.schema.items()
        if not (kind.is_numeric() or kind.is_boolean())
    }


def numbers_of(frame: Any) -> Array:
    """With NaN for null. Single precision stays so if every column has it."""
    import narwhals

    schema = frame.schema
    if boxed := [name for name, kind in schema.items() if kind.is_boolean() or kind.is_decimal()]:
        frame = frame.with_columns(narwhals.col(boxed).cast(narwhals.Float64))
    array = frame.to_numpy() if schema else np.empty((len(frame), 0))
    return array if all(kind.is_float() for kind in schema.values()) else array.astype(float)


def table_of(values: Array, names: Names) -> Any:
    import narwhals

    library: Any = names.library
    return narwhals.from_dict(dict(zip(names, values.T, strict=True)), backend=library).to_native()
