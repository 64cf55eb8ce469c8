"""Records and settings as JSON values that point to arrays, and back.

None, booleans, finite numbers and texts stand for themselves, and a JSON list is a tuple. Anything
else is an object whose first key says what it is.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pacbayes._core.records import Foreign, Record
from pacbayes.io.model_file.archive import ARRAY_KINDS
from pacbayes.io.model_file.errors import NewerFileError, UnstorableError
from pacbayes.io.model_file.kinds import record_type
from pacbayes.io.model_file.scalars import SPELLING_NAMES, SPELLINGS
from pacbayes.metrics import Loss, Metric

_MAX_DEPTH = 32
_CSR_PARTS = ("data", "indices", "indptr")


class Packer:
    """Turns values into JSON values, and collects their arrays under the names of their places."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}

    def pack(self, value: Any, place: str) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if isinstance(value, Foreign):
            raise UnstorableError(f"it holds your own {value.role}")
        if isinstance(value, Metric):
            if isinstance(getattr(value, "inner", value), Loss):
                raise UnstorableError("it holds your own loss")
            return str(value)
        if isinstance(value, Record):
            fields = {
                name: self.pack(_plain(field), f"{place}.{name}") for name, field in value.items()
            }
            return {"record": value.tag, "fields": fields}
        if type(value) is tuple:
            return self._each(value, place)
        if type(value) in (list, range):
            return {"list": self._each(value, place)}
        if isinstance(value, Mapping):
            return {"mapping": self._each(value.items(), place)}
        if sp.issparse(value) and value.format == "csr":
            parts = [self.pack(getattr(value, part), f"{place}.{part}") for part in _CSR_PARTS]
            return {"csr": parts, "shape": [int(length) for length in value.shape]}
        if isinstance(value, np.ndarray | pd.Series | pd.Index):
            return self._array(np.asarray(value), place)
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            return {"scalar": self._array(np.array([value]), place)}
        if type(value) in SPELLING_NAMES:
            name = SPELLING_NAMES[type(value)]
            return {name: self._each(SPELLINGS[name].parts(value), place)}
        name = place.rpartition(".")[2].partition("-")[0]
        raise UnstorableError(f"it has an object of type {type(value).__name__} in its {name}")

    def _each(self, items: Any, place: str) -> list[Any]:
        return [self.pack(item, f"{place}-{index}") for index, item in enumerate(items)]

    def _array(self, array: np.ndarray, place: str) -> Any:
        if array.dtype.kind not in ARRAY_KINDS:
            return {"objects": self._each(array.flat, place), "shape": list(array.shape)}
        name = f"arrays/{place}.npy"
        self.arrays[name] = array
        return {"array": name}


def _plain(field: Any) -> Any:
    """In a record, as in its fingerprint, a list is a tuple and a NumPy number is a number."""
    if isinstance(field, tuple | list):
        return tuple(map(_plain, field))
    return field.item() if isinstance(field, np.generic) else field


def unpack(packed: Any, read_array: Callable[[str], np.ndarray], depth: int = 0) -> Any:
    """The inverse of `Packer.pack`. Every record that it returns has been checked."""
    if depth > _MAX_DEPTH:
        raise ValueError("its values are nested too deeply")
    inner = functools.partial(unpack, read_array=read_array, depth=depth + 1)
    match packed:
        case None | bool() | int() | float() | str():
            return packed
        case list():
            return tuple(map(inner, packed))
        case {"record": str(tag), "fields": dict(fields)}:
            return _record(tag, {name: inner(field) for name, field in fields.items()})
        case {"array": str(name)}:
            return read_array(name)
        case {"scalar": {"array": str(name)}}:
            (scalar,) = read_array(name).flat
            return scalar
        case {"list": list(items)}:
            return list(map(inner, items))
        case {"mapping": list(pairs)}:
            return dict(map(inner, pairs))
        case {"objects": list(items), "shape": list(shape)}:
            return np.fromiter(map(inner, items), dtype=object, count=len(items)).reshape(shape)
        case {"csr": [data, indices, indptr], "shape": [int(n_rows), int(n_columns)]}:
            return _csr(inner(data), inner(indices), inner(indptr), (n_rows, n_columns))
        case dict() if len(packed) == 1 and packed.keys() <= SPELLINGS.keys():
            ((name, parts),) = packed.items()
            return SPELLINGS[name].build(*inner(parts))
    raise ValueError(f"{packed!r:.80} is not a value of this format")


def _csr(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> sp.csr_matrix:
    """SciPy's products trust a matrix's indices, so check them all."""
    if not (
        all(isinstance(part, np.ndarray) and part.ndim == 1 for part in (data, indices, indptr))
        and data.dtype.kind in "biuf"
        and indices.dtype.kind == indptr.dtype.kind == "i"
        and len(indptr) == shape[0] + 1 > 0
        and indptr[0] == 0
        and indptr[-1] == len(indices) == len(data)
        and (indptr[:-1] <= indptr[1:]).all()
        and ((indices >= 0) & (indices < shape[1])).all()
    ):
        raise ValueError("a sparse matrix has indices that do not fit its shape")
    return sp.csr_matrix((data, indices, indptr), shape=shape)


def _record(tag: str, fields: dict[str, Any]) -> Record:
    kind = record_type(tag)
    if kind is None:
        raise NewerFileError(f"it holds a part of the unknown kind {tag!r:.60}")
    annotations = _annotations(tag)
    if unknown := fields.keys() - annotations.keys():
        raise NewerFileError(f"its {tag} has the unknown field {min(unknown)!r:.60}")
    for field in dataclasses.fields(kind):
        if field.name not in fields and not field.metadata:
            raise ValueError(f"{tag}: {field.name} is missing")
        if not _conforms(value := fields.get(field.name, field.default), annotations[field.name]):
            raise ValueError(f"{tag}: {field.name} cannot be {value!r:.60}")
    record = kind(**fields)
    record.validate()
    return record


@functools.cache
def _annotations(tag: str) -> dict[str, Any]:
    kind: Any = record_type(tag)
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _conforms(value: Any, annotation: Any) -> bool:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any:
        return True
    if origin in (typing.Union, types.UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin is typing.Literal:
        return isinstance(value, str | int) and value in arguments
    if origin is tuple:
        if not isinstance(value, tuple):
            return False
        wanted = arguments[:1] * len(value) if arguments[-1] is Ellipsis else arguments
        return len(value) == len(wanted) and all(map(_conforms, value, wanted))
    if annotation in (int, float):
        return type(value) is annotation if type(value) is not int else abs(value) < 2**63
    return isinstance(value, origin or annotation)
