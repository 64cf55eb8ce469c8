"""JSON Lines: one object to a line. Each key is a column, and a nested one is `outer.inner`."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from pacbayes.io.tables.cells import Block, Grid, Strip, block_rows
from pacbayes.io.tables.errors import TableError, check_width
from pacbayes.io.tables.names import make_distinct

looks_like_json = re.compile(r'\s*((```|//).*\s+)?(\[\s*)?\{\s*("[^"\n]*"\s*:|\})').match


def read_json_lines(name: str, texts: Iterator[str], again: Iterator[str]) -> Grid:
    """Return the grid of a text, which is read twice since any line may bring a new key."""
    keys: dict[str, Any] = {}
    for _, row in _objects(name, texts):
        keys = row | keys if len(row) > len(keys) else keys | row  # in the fullest row's order
        check_width(name, len(keys))
    names, repeated = make_distinct(list(keys))
    return Grid(name, names, _blocks(name, list(keys), _objects(name, again)), repeated=repeated)


def _blocks(name: str, keys: list[str], rows: Iterator[tuple[int, Any]]) -> Iterator[Block]:
    while run := dict(islice(rows, block_rows(len(keys)))):
        strips = [Strip.of([_cell(row.get(key)) for row in run.values()]) for key in keys]
        yield Block(strips, f"{name}, line", np.array(list(run)))


def _objects(name: str, texts: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate((line for text in texts for line in text.split("\n")[:-1]), 1):
        try:
            if line.strip():
                yield number, _flattened(json.loads(line))
        except (ValueError, AttributeError, RecursionError) as error:
            raise TableError(
                f"{name}, line {number}: this is not one whole JSON object. JSON is read as JSON "
                "Lines, which has an object on each line."
            ) from error


def _flattened(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if type(value) is dict:
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _cell(value: Any) -> str | float:
    if type(value) is float or (type(value) is int and abs(value) < 2**53):
        return float(value)
    # JSON can spell half of a character, which no other text can hold.
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()
