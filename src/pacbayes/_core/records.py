"""Records: the frozen bundles of plain arrays that a fitted model is made of.

A record's fields hold None, booleans, numbers, text, arrays, CSR matrices, other records and tuples
of these. That is what lets one function fingerprint, save or load any model. A record's `tag` and
field names are part of the model file format.
"""

from __future__ import annotations

import dataclasses
from typing import Any, ClassVar

import numpy as np

RECORD_TYPES: dict[str, type[Record]] = {}


def added(default: Any) -> Any:
    """A field that a released record gains. At its default, files and fingerprints leave it out."""
    return dataclasses.field(default=default, metadata={"added": True})


@dataclasses.dataclass(frozen=True, eq=False)
class Record:
    """Base of all records: `@dataclass(frozen=True, eq=False) class A(Record, tag="a")`."""

    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str | None = None) -> None:
        if tag is not None:
            cls.tag = tag
            RECORD_TYPES[tag] = cls

    def items(self) -> list[tuple[str, Any]]:
        """The fields' names and values."""
        values = [(field, getattr(self, field.name)) for field in dataclasses.fields(self)]
        return [
            (field.name, value)
            for field, value in values
            if not (
                field.metadata and type(value) is type(field.default) and value == field.default
            )
        ]

    def validate(self) -> None:
        """Raise ValueError unless the shapes and indices fit together. Called on loading."""

    def require(self, condition: Any, problem: str) -> None:
        """Raise ValueError, naming this record and the problem, unless the condition holds."""
        if not condition:
            raise ValueError(f"{self.tag}: {problem}")

    def require_array(self, name: str, dtype: type, shape: tuple[int | None, ...]) -> None:
        """Check that a field is a finite array of this type and shape (None is any length)."""
        array = getattr(self, name)
        self.require(
            isinstance(array, np.ndarray) and np.issubdtype(array.dtype, dtype),
            f"{name} is not an array of {dtype.__name__}",
        )
        self.require(
            array.ndim == len(shape)
            and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True)),
            f"{name} has shape {array.shape}, not {shape}",
        )
        self.require(np.isfinite(array).all(), f"{name} holds values that are not finite")


@dataclasses.dataclass(frozen=True, eq=False)
class Foreign(Record):
    """A user's own object inside a model. It can be pickled but not put in a model file."""

    role: str  # such as "preprocessor" or "kernel"
    value: Any
