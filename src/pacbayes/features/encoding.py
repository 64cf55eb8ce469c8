"""Encoders: from a table to a matrix of finite numbers. They are fitted on reserved rows only."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp

from pacbayes._core.records import Foreign, Record
from pacbayes.data.columns import (
    Kind,
    as_table,
    column_kinds,
    column_name,
    numbers_of,
    refuse_cells,
    texts_of,
)
from pacbayes.data.rows import Matrix, Table

Scaling = Literal["standard", "soft", "range", "common"]
SCALINGS: tuple[Scaling, ...] = ("soft", "standard", "range", "common")

_MAX_CATEGORIES = 200  # indicator columns for one text column; rarer values get none
_MAX_INDICATORS = 4000  # and for all text columns together
_SOFT_LIMIT = 2.0
_HARD_LIMIT = 1e6  # keeps wild values within reach of float32


@dataclass(frozen=True, eq=False)
class Encoder(Record):
    """Turns each row of a table into finite float64 numbers, whatever the other rows hold."""

    kinds: np.ndarray  # (columns,) of Kind

    def transform(self, table: Table) -> Matrix:
        """A dense array, or a CSR matrix. It may share memory with the table."""
        raise NotImplementedError

    def training_notices(self, names: tuple[str, ...] | None) -> tuple[str, ...]:
        """What `fit` should say about the columns, whose names these are if they have any."""
        return ()

    def input_notices(self, table: Table) -> tuple[str, ...]:
        """Signs that these rows are spelt otherwise than the training rows were."""
        return ()

    def validate(self) -> None:
        self.require_array("kinds", np.integer, (None,))
        self.require(len(self.kinds) and np.isin(self.kinds, list(Kind)).all(), "unknown kinds")


@dataclass(frozen=True, eq=False)
class PlainEncoder(Encoder, tag="plain-encoder"):
    """Numbers as they are."""

    def transform(self, table: Table) -> Matrix:
        if self.kinds.any():
            name = column_name(table, int(np.flatnonzero(self.kinds)[0]))
            raise ValueError(f'{name} does not hold numbers; use preprocessor="auto" to encode it')
        values = numbers_of(table, self.kinds)
        refuse_cells(table, self.kinds, values, gaps_too=True)
        return values


@dataclass(frozen=True, eq=False)
class ForeignEncoder(Encoder):
    """A user's fitted transformer."""

    tag = "foreign-encoder"
    transformer: Foreign

    def transform(self, table: Table) -> Matrix:
        # A copy, since a transformer may work in place.
        output = as_table(self.transformer.value.transform(table.copy()))
        if output.shape[0] != table.shape[0]:
            raise ValueError("the preprocessor changed the number of rows")
        try:
            return PlainEncoder(column_kinds(output)).transform(output)
        except ValueError as error:
            raise ValueError(f"in the preprocessor's output, {error}") from None


@dataclass(frozen=True, eq=False)
class TableEncoder(Encoder, tag="table-encoder"):
    """Scaled numbers, then indicators of gaps, then indicators of categories.

    A number becomes (x − centre)/scale, and a gap 0. An unseen category has no indicator.
    """

    centre: np.ndarray  # (numbers,)
    scale: np.ndarray  # (numbers,)
    soft: bool  # whether scaled numbers are squashed by z → 2·tanh(z/2)
    gap_columns: np.ndarray  # which numbers have an indicator of gaps
    categories: tuple[tuple[str, ...], ...]  # for each text column

    @property
    def width(self) -> int:
        return len(self.centre) + len(self.gap_columns) + sum(map(len, self.categories))

    def transform(self, table: Table) -> Matrix:
        values = numbers_of(table, self.kinds)
        if sp.issparse(values) and self.width == len(self.centre) and not self.centre.any():
            refuse_cells(table, self.kinds, values, gaps_too=False)
            with np.errstate(over="ignore"):
                cells = self._limit(values.data / self.scale[values.indices])
            return sp.csr_matrix((cells, values.indices, values.indptr), shape=values.shape)
        values = values.toarray() if sp.issparse(values) else values
        refuse_cells(table, self.kinds, values, gaps_too=False)
        with np.errstate(over="ignore"):
            scaled = values - self.centre
            scaled /= self.scale
        scaled = self._limit(scaled)
        if self.width == len(self.centre) > 0:
            return scaled
        encoded = np.zeros((len(values), max(1, self.width)))
        start = len(self.centre) + len(self.gap_columns)
        encoded[:, : len(self.centre)] = scaled
        encoded[:, len(self.centre) : start] = np.isnan(values[:, self.gap_columns])
        text_columns = np.flatnonzero(self.kinds == Kind.TEXT).tolist()
        for index, known in zip(text_columns, self.categories, strict=True):
            codes, texts = texts_of(table, index)
            place = {text: start + offset for offset, text in enumerate(known)}
            places = np.array([place.get(text, -1) for text in texts], dtype=np.intp)[codes]
            seen = np.flatnonzero(places >= 0)
            encoded[seen, places[seen]] = 1.0
            start += len(known)
        return encoded

    def _limit(self, scaled: np.ndarray) -> np.ndarray:
        """Fill gaps and rein in outliers, in place."""
        if not (scaled.min(initial=0) >= -_HARD_LIMIT and scaled.max(initial=0) <= _HARD_LIMIT):
            scaled[np.isnan(scaled)] = 0.0
            np.clip(scaled, -_HARD_LIMIT, _HARD_LIMIT, out=scaled)
        if self.soft:
            scaled /= _SOFT_LIMIT
            np.tanh(scaled, out=scaled)
            scaled *= _SOFT_LIMIT
        return scaled

    def validate(self) -> None:
        super().validate()
        n_texts = int((self.kinds == Kind.TEXT).sum())
        n_numbers = len(self.kinds) - n_texts
        self.require_array("centre", np.float64, (n_numbers,))
        self.require_array("scale", np.float64, (n_numbers,))
        self.require_array("gap_columns", np.integer, (None,))
        self.require((self.scale > 0).all(), "a scale is not positive")
        self.require(np.isin(self.gap_columns, np.arange(n_numbers)).all(), "no such gap column")
        self.require(len(self.categories) == n_texts, "category lists do not match the columns")


def fit_table_encoders(
    table: Table, kinds: np.ndarray, scalings: tuple[Scaling, ...] = SCALINGS
) -> list[TableEncoder]:
    """One encoder for each scaling (just one if no column holds numbers).

    "standard" divides each column by its deviation, "soft" then squashes outliers, "range" divides
    by a quarter of its range, and "common" gives all columns one scale, which suits pixels.
    Sparse columns are not centred.
    """
    values = numbers_of(table, kinds)
    statistics = _sparse_statistics if sp.issparse(values) else _dense_statistics
    centre, deviation, extent, gap_columns = statistics(values)
    varying = deviation > 0
    largest = deviation.max(initial=0.0)
    common = largest * np.sqrt(np.mean((deviation[varying] / largest) ** 2)) if largest else 1.0
    scales = {
        "standard": deviation,
        "soft": deviation,
        "range": extent,
        "common": np.full_like(deviation, common),
    }
    text_columns = np.flatnonzero(kinds == Kind.TEXT).tolist()
    limit = int(np.clip(_MAX_INDICATORS // max(1, len(text_columns)), 4, _MAX_CATEGORIES))
    categories = tuple(_commonest(table, index, limit) for index in text_columns)
    encoders = []
    for scaling in scalings if varying.any() else scalings[:1]:
        # A column that is constant here may vary elsewhere, so it gets a typical scale.
        typical = np.median(scales[scaling][varying]) if varying.any() else 1.0
        scale = np.maximum(np.where(varying, scales[scaling], typical), np.finfo(float).tiny)
        encoders.append(
            TableEncoder(kinds, centre, scale, scaling == "soft", gap_columns, categories)
        )
    return encoders


def _dense_statistics(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's mean, deviation and quarter range, and the columns with gaps."""
    gaps = np.isnan(values)
    present = np.maximum(1, len(values) - gaps.sum(axis=0))
    filled = np.where(gaps, 0.0, values)
    size = np.abs(filled).max(axis=0, initial=np.finfo(float).tiny)  # so that nothing overflows
    filled /= size
    mean = filled.sum(axis=0) / present
    filled = np.where(gaps, 0.0, filled - mean)
    deviation = np.sqrt(np.einsum("ij,ij->j", filled, filled) / present)
    extent = np.ptp(filled, axis=0) / 4
    return mean * size, deviation * size, extent * size, np.flatnonzero(gaps.any(axis=0))


def _sparse_statistics(values: sp.csr_matrix) -> tuple[np.ndarray, ...]:
    """The same for sparse columns, from the sizes of their non-zero cells."""
    width = values.shape[1]
    cells = np.abs(np.nan_to_num(values.data))
    size = np.zeros(width)
    np.maximum.at(size, values.indices, cells)
    relative = np.divide(cells, size[values.indices], out=np.zeros_like(cells), where=cells > 0)
    squares = np.bincount(values.indices, relative**2, width)
    count = np.maximum(1, np.bincount(values.indices, cells > 0, width))
    return np.zeros(width), size * np.sqrt(squares / count), size, np.empty(0, dtype=np.intp)


def _commonest(table: Table, index: int, limit: int) -> tuple[str, ...]:
    codes, texts = texts_of(table, index)
    counts = np.bincount(codes, minlength=len(texts))
    ranked = sorted(zip(-counts, texts, strict=True))[:limit]
    least = 1 if len(texts) <= max(10, len(codes) // 4) else 2  # else mostly one-off values
    return tuple(sorted(text for count, text in ranked if -count >= least))


def fit_foreign_encoder(
    transformer: Any, table: Table, kinds: np.ndarray, y: np.ndarray, seed: int
) -> ForeignEncoder:
    """Fit a copy of a user's transformer."""
    fitted = seeded_clone(transformer, seed)
    fitted.fit(table.copy(), y)
    return ForeignEncoder(kinds, Foreign("preprocessor", fitted))


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which every `random_state` that is not a fixed integer is `seed`."""
    from sklearn.base import clone  # slow to load, and predicting does without it

    copy = clone(estimator)
    unseeded = {
        name: seed % 2**32
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and not isinstance(value, int | np.integer)
    }
    return copy.set_params(**unseeded) if unseeded else copy
