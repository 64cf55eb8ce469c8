"""From what users pass as X to a table, and from a table's columns to numbers or texts."""

from __future__ import annotations

import datetime
import numbers
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.utils import check_array

from pacbayes.data.rows import Matrix, Table


class Kind(IntEnum):
    """What a column holds. The numbers are part of the model file format."""

    NUMBER = 0
    TEXT = 1
    DATE = 2


_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_OBJECTS = {"datetime", "datetime64", "date"}
_CELL_TYPES = (str, bytes, numbers.Number, np.generic, datetime.date, datetime.time)


def as_table(X: Any, *, texts_allowed: bool = False) -> Table:
    """X as a DataFrame (untouched), a 2-D array or a CSR matrix, or as a Series of texts."""
    if hasattr(X, "to_pandas") and hasattr(X, "columns"):
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has {X.shape[0]} rows and {X.shape[1]} columns")
        return X
    if sp.issparse(X):
        matrix = sp.csr_matrix(check_array(X, accept_sparse="csr", ensure_all_finite=False))
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    if texts_allowed and isinstance(X, list | tuple) and all(isinstance(x, str) for x in X):
        return pd.Series(X, dtype=object)
    array = np.asarray(X)
    if array.dtype.kind in "US":
        array = np.asarray(X, dtype=object)  # NumPy turns a list's numbers into text
    if texts_allowed and array.ndim == 1 and array.dtype == object:
        return X if isinstance(X, pd.Series) else pd.Series(array)
    if array.ndim == 2 and array.size and array.dtype.kind in "biufO":
        return array
    return check_array(array, dtype=None, ensure_all_finite=False)


def _is_numeric_matrix(table: Table) -> bool:
    return not isinstance(table, pd.DataFrame | pd.Series) and table.dtype.kind in "biuf"


def _column(table: Table, index: int) -> pd.Series:
    if isinstance(table, pd.Series):
        return table
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, index]
    return pd.Series(table[:, [index]].toarray()[:, 0] if sp.issparse(table) else table[:, index])


def column_name(table: Table, index: int) -> str:
    """How a message names a column."""
    name = table.columns[index] if isinstance(table, pd.DataFrame) else index
    return f"column {name!r}" if isinstance(name, str) else f"column {name}"


def column_kinds(table: Table) -> np.ndarray:
    """Each column's `Kind`. With the names and the labels, this is all that is taken as known."""
    if _is_numeric_matrix(table):
        return np.zeros(table.shape[1], dtype=np.uint8)
    if isinstance(table, pd.Series):
        return np.array([Kind.TEXT], dtype=np.uint8)
    typed = isinstance(table, pd.DataFrame)
    dtypes = table.dtypes if typed else [table.dtype] * table.shape[1]
    kinds = [
        Kind.NUMBER if dtype.kind in "biufm" else _kind(table, index, typed)
        for index, dtype in enumerate(dtypes)
    ]
    return np.array(kinds, dtype=np.uint8)


def _kind(table: Table, index: int, typed: bool) -> Kind:
    column = _column(table, index)
    content = pd.api.types.infer_dtype(column, skipna=True)
    if content == "complex":
        raise ValueError(f"Complex data not supported: see {column_name(table, index)}")
    if content in _DATE_OBJECTS or column.dtype.kind == "M":
        return Kind.DATE
    if content in _NUMBER_OBJECTS and column.dtype == object:
        return Kind.NUMBER
    if content.startswith("mixed"):
        for value in column.dropna():
            if not isinstance(value, _CELL_TYPES):
                raise TypeError(
                    f"{column_name(table, index)} holds a {type(value).__name__}, but each "
                    "argument must be a string, a date or a number"
                )
    if not typed:  # an array has one type for all columns, so numbers may be spelt as text
        try:
            column.dropna().astype(float)
        except (ValueError, TypeError):
            return Kind.TEXT
        return Kind.NUMBER
    return Kind.TEXT


def numbers_of(table: Table, kinds: np.ndarray) -> Matrix:
    """The columns that are not text, in float64 with NaN for gaps; dates count days from 1970.

    The result may share memory with the table.
    """
    wanted = np.flatnonzero(kinds != Kind.TEXT)
    whole = len(wanted) == len(kinds)
    if _is_numeric_matrix(table):
        return (table if whole else table[:, wanted]).astype(np.float64, copy=False)
    if isinstance(table, pd.DataFrame) and not (kinds == Kind.DATE).any():
        part = table if whole else table.iloc[:, wanted]
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(part.dtypes)):
            return np.ascontiguousarray(part.to_numpy(dtype=np.float64))
    values = np.empty((table.shape[0], len(wanted)))
    for position, index in enumerate(wanted.tolist()):
        try:
            values[:, position] = _as_numbers(_column(table, index), Kind(kinds[index]))
        except (ValueError, TypeError) as error:
            held = "dates" if kinds[index] == Kind.DATE else "numbers"
            raise ValueError(
                f"{column_name(table, index)} held {held} in training, but now: {error}"
            ) from None
    return values


def _as_numbers(column: pd.Series, kind: Kind) -> np.ndarray:
    if column.isna().all():
        return np.full(len(column), np.nan)
    if kind == Kind.DATE:
        if column.dtype.kind in "biuf":
            raise ValueError("it holds numbers")
        moments = pd.to_datetime(column, utc=True, format="ISO8601").dt.tz_localize(None)
        since_1970 = moments.to_numpy(dtype="datetime64[us]") - np.datetime64(0, "us")
        return np.asarray(since_1970 / np.timedelta64(1, "D"))
    if column.dtype.kind == "M":
        raise ValueError("it holds dates")
    if column.dtype.kind == "m":
        return np.asarray(column.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan))
    if column.dtype.kind not in "biuf":
        column = column.astype(object).where(column.notna(), np.nan)
    return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))


def as_text(value: Any) -> str:
    """The spelling of a category or a label: 1 and 1.0 are the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def texts_of(table: Table, index: int) -> tuple[np.ndarray, list[str]]:
    """A column as codes into its distinct texts, in order of appearance. A gap is ""."""
    column = _column(table, index)
    if column.dtype == object and pd.api.types.infer_dtype(column, skipna=True) != "string":
        column = column.map(as_text, na_action="ignore")  # True equals 1, but is spelt otherwise
    codes, values = pd.factorize(column, use_na_sentinel=False)
    gaps = np.asarray(pd.isna(values))
    texts = ["" if gap else as_text(value) for value, gap in zip(values, gaps, strict=True)]
    distinct = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    if len(distinct) < len(texts):
        codes = np.array([distinct[text] for text in texts])[codes]
    return codes, list(distinct)


def refuse_cells(table: Table, kinds: np.ndarray, values: Matrix, *, gaps_too: bool) -> None:
    """Raise ValueError if `values = numbers_of(table, kinds)` holds an infinity, or a gap."""
    cells = values.data if sp.issparse(values) else values
    if np.isfinite(cells).all():
        return
    problems: list[tuple[np.ufunc, str]]
    problems = [(np.isinf, "an infinity; replace it with a number, or with NaN for a gap")]
    if gaps_too:
        problems.append((np.isnan, 'a gap (NaN); use preprocessor="auto" to fill gaps'))
    for is_bad, problem in problems:
        bad = np.nonzero(is_bad(cells))[-1]
        if len(bad):
            position = values.indices[bad[0]] if sp.issparse(values) else bad[0]
            index = np.flatnonzero(kinds != Kind.TEXT)[position]
            raise ValueError(f"{column_name(table, index)} of X holds {problem}")
