"""Results kept as JSON files, so that an interrupted run resumes where it stopped."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pacbayes._core.files import atomic_write


def cached(path: Path, compute: Callable[[], Any]) -> Any:
    """The JSON value at `path`, which `compute()` supplies if it is missing or unreadable.

    NumPy arrays and numbers are stored as lists and plain numbers, and come back as such on the
    first call too.
    """
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        pass
    text = json.dumps(compute(), default=lambda value: value.tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as stream:
        stream.write(text.encode())
    return json.loads(text)


def resumable_parser(description: str, results: str, splits: int) -> argparse.ArgumentParser:
    """The arguments of a benchmark that keeps a result for each method and random split."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--splits", type=int, default=splits)
    parser.add_argument("--first-split", type=int, default=0)
    parser.add_argument("--results", type=Path, default=Path(results))
    parser.add_argument("--fresh", action="store_true")
    return parser
