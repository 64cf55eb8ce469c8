"""How a training file was read. It is stored with the model, as JSON values."""

import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from typing import Any, get_args, get_origin

from pacbayes.data.spelling import NEWER_ERRORS
from pacbayes.io.tables.errors import MAX_COLUMNS, MAX_SPARSE_FEATURES
from pacbayes.io.tables.options import (
    DATE_ORDERS,
    DECIMAL_MARKS,
    FORMAT_VERSION,
    FileOptions,
    Roles,
)

FEATURE_KINDS = ("number", "date", "text")
_ADDED = {"by": [], "categorical": False}  # what version 1 lacks
_KINDS = (*FEATURE_KINDS, "label", "group", "ignored")


@dataclass(frozen=True)
class Column:
    """One column of the training file."""

    name: str
    kind: str
    unit: str = ""  # written beside its numbers, such as "%" or "kg"
    na_is_text: bool = False  # NA is one of its codes, not a missing value
    categorical: bool = False  # text that is categories whatever it looks like


@dataclass(frozen=True)
class TableFormat:
    """The columns of a training file, and what else is needed to read more of its kind."""

    columns: tuple[Column, ...]  # for LIBSVM text, only the label
    named: bool = True  # whether the names come from a header
    delimiter: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    exact_labels: bool = False
    spellings: dict[str, str] = field(default_factory=dict)  # from str(class) to what was written
    sparse_width: int | None = None  # the number of features, for LIBSVM text
    first_index: int = 1
    by: tuple[str, ...] = ()  # the columns that name subgroups
    version: int = FORMAT_VERSION

    @property
    def features(self) -> list[Column]:
        """The columns that the model takes, in its order."""
        return [column for column in self.columns if column.kind in FEATURE_KINDS]

    def only(self, kind: str) -> Column | None:
        """Return the label column or the group column."""
        return next((column for column in self.columns if column.kind == kind), None)

    def as_in_training(
        self, options: FileOptions, target: str | None, group: str | None
    ) -> tuple[Roles, FileOptions]:
        """Return the flags under which the training file is given these columns again."""

        def names(*kinds: str) -> tuple[str, ...]:
            return tuple(column.name for column in self.columns if column.kind in kinds)

        text = [c for c in self.features if c.categorical or (c.kind, self.version) == ("text", 1)]
        roles = Roles(
            target=target or next(iter(names("label")), None),
            group=group or next(iter(names("group")), None),
            drop=names("ignored"),
            keep=names(*FEATURE_KINDS),
            text=tuple(column.name for column in text),
            exact_labels=self.exact_labels,
            by=self.by,
            version=self.version,
        )
        return roles, self.with_marks(options)

    def with_marks(self, options: FileOptions) -> FileOptions:
        """Return the options with the training file's marks for missing values added."""
        return replace(
            options,
            missing=self.missing + options.missing,
            not_missing=self.not_missing + options.not_missing + NEWER_ERRORS * (self.version == 1),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the format as JSON values."""
        return dict(json.loads(json.dumps(asdict(self))))

    @classmethod
    def from_dict(cls, values: Any) -> "TableFormat":
        """Return the format that `to_dict` stored, trusting nothing about it."""
        _require(isinstance(values, dict) and type(values.get("version")) is int, "version")
        if not 1 <= values["version"] <= FORMAT_VERSION:
            raise ValueError(
                f"its record of the training table has version {values['version']}, and this "
                f"pacbayes reads versions up to {FORMAT_VERSION}. Upgrade pacbayes."
            )
        read: TableFormat = _typed(values, cls, "table")
        kinds, width = [column.kind for column in read.columns], read.sparse_width
        _require(len({column.name for column in read.columns}) == len(kinds), "column names")
        _require(len(kinds) <= MAX_COLUMNS and set(kinds) <= set(_KINDS), "columns")
        _require(kinds.count("label") <= 1 and kinds.count("group") <= 1, "roles")
        _require(read.decimal in (None, *DECIMAL_MARKS), "decimal")
        _require(read.date_order in (None, *DATE_ORDERS), "date_order")
        _require(read.first_index in (0, 1), "first_index")
        _require(bool(read.features) == (width is None), "features")
        _require(width is None or 0 < width <= MAX_SPARSE_FEATURES + 1, "sparse_width")
        return read


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(
            f"its record of the training table is damaged (see {what!r}). Fit the model again."
        )


def _typed(value: Any, hint: Any, name: str) -> Any:
    """Return a JSON value as the type that a field declares."""
    if get_origin(hint) is tuple:
        return tuple(_typed(item, get_args(hint)[0], name) for item in _typed(value, list, name))
    if get_origin(hint) is dict:
        return {key: _typed(item, str, name) for key, item in _typed(value, dict, name).items()}
    if isinstance(hint, type) and is_dataclass(hint):
        given = _ADDED | _typed(value, dict, name)
        return hint(*(_typed(given.get(item.name), item.type, item.name) for item in fields(hint)))
    _require(type(value) in (get_args(hint) or [hint]), name)
    return value
