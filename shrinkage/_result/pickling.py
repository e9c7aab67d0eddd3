"""Pickle a public class as plain, versioned state, so that private modules can move."""

import dataclasses
from typing import Any, ClassVar

from shrinkage._tables.arrow import Names

State = dict[str, Any]


def _fields(record: Any) -> State:
    """Of a named tuple, a dataclass (without its cached properties) or any other object."""
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return record._asdict() if isinstance(record, tuple) else vars(record)  # type: ignore[attr-defined]


class Picklable:
    """Stores ``{"version": ..., "fields": ...}``, with each private record as a tagged dict.

    A subclass lists the private named tuples and dataclasses that its fields hold in `_RECORDS`,
    under tags that never change. When its fields change, it raises `_VERSION` and extends
    `_upgraded`.
    """

    _VERSION: ClassVar[int] = 1
    _RECORDS: ClassVar[dict[str, type]] = {}

    @staticmethod
    def _upgraded(fields: State, version: int) -> State:
        """Today's fields from those of an earlier version; 0 is that of 0.1.0 and 0.2.0."""
        return fields

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Names):
            return {"record": "names", "fields": {"names": list(value), "library": value.library}}
        for tag, record in self._RECORDS.items():
            if type(value) is record:
                return {"record": tag, "fields": self._plain(_fields(value))}
        return {k: self._plain(v) for k, v in value.items()} if type(value) is dict else value

    def _rebuilt(self, value: Any) -> Any:
        if type(value) is not dict:
            return value
        if value.keys() == {"record", "fields"}:
            record = {"names": Names, **self._RECORDS}[value["record"]]
            return record(**self._rebuilt(value["fields"]))
        return {name: self._rebuilt(each) for name, each in value.items()}

    def __getstate__(self) -> State:
        return {"version": self._VERSION, "fields": self._plain(_fields(self))}

    def __setstate__(self, state: State) -> None:
        version = state.get("version", 0)
        if version > self._VERSION:
            raise ValueError(
                f"this {type(self).__name__} was pickled by a newer version of shrinkage; "
                "upgrade shrinkage to open it"
            )
        fields = self._rebuilt(state["fields"]) if version else state
        vars(self).update(self._upgraded(fields, version) if version < self._VERSION else fields)
