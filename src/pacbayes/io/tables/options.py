"""What a user can say about a file, where the reader would otherwise decide."""

from collections.abc import Collection
from dataclasses import dataclass, field

DECIMAL_MARKS = ("point", "comma")
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True)
class FileOptions:
    """How one file is spelt. Each field is a command-line flag; None leaves it to the reader."""

    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None  # "" when quotation marks are ordinary characters
    decimal: str | None = None
    date_order: str | None = None
    header_line: int | None = None  # counted from 1
    no_header: bool = False
    sheet: str | None = None
    ragged: str | None = None  # "pad" or "skip"
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Roles:
    """What the columns are for. Columns go by name, or by position counted from 1."""

    target: str | None = None
    group: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    exact_labels: bool = False


@dataclass
class Request:
    """What the caller wants of a grid, and where the reader's notices go."""

    options: FileOptions
    known: Collection[str] = ()  # loose names that the header is expected to hold
    streamed: bool = False  # for predictions: rows of empty cells keep their place
    notices: list[str] = field(default_factory=list)

    def notice(self, text: str) -> None:
        """Record a notice once, however many blocks or parts give rise to it."""
        if text not in self.notices:
            self.notices.append(text)
