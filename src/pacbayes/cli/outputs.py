"""Output files: checks on their paths before any long work, and failures while writing."""

import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pacbayes._core.files import check_writable
from pacbayes.cli.failures import BadInput, unwritable

_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".gz", ".libsvm")


def check_outputs(outputs: dict[str, str | None], inputs: Iterable[str]) -> None:
    """Refuse outputs, given by flag, that cannot be written or would replace an input."""
    taken = {
        _identity(path): "the input" if path == "-" else f"the input {path}" for path in inputs
    }
    for flag, path in outputs.items():
        if path is None:
            continue
        if path in ("", "-") or path.endswith(("/", os.sep)):
            raise BadInput(f"{flag} needs the name of a file, not {path!r}.")
        identity = _identity(path)
        if identity is not None and identity in taken:
            raise BadInput(f"{path}: {flag} would overwrite {taken[identity]}. Give another path.")
        taken[identity] = f"the output of {flag}"
        try:
            check_writable(path)
        except OSError as error:
            absent = isinstance(error, FileNotFoundError)
            cause = "its folder does not exist" if absent else str(error.strerror).lower()
            raise BadInput(
                f"{path}: it cannot be written ({cause}). Give {flag} another path."
            ) from error


@contextmanager
def writing(path: str) -> Iterator[None]:
    """Wrap the writing of any output file: errors name it, and no signal leaves its draft."""
    try:
        with _unwinding_on_termination():
            yield
    except OSError as error:
        raise unwritable(path, error) from error


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let `finally` blocks run before SIGTERM or SIGHUP ends the process."""
    numbers = [
        number
        for number in signal.Signals
        if number.name in ("SIGTERM", "SIGHUP")
        and signal.getsignal(number) is signal.SIG_DFL  # nohup ignores SIGHUP
        and threading.current_thread() is threading.main_thread()
    ]
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not cut the cleaning short
            raise SystemExit(128 + number)

    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def refuse_table_name(flag: str, path: str | None) -> None:
    """Refuse to put a model or a page where a table is."""
    if path and path.lower().endswith(_TABLE_ENDINGS) and os.path.isfile(path):
        raise BadInput(
            f"{path}: {flag} would overwrite what looks like a table. Give another path."
        )


def _identity(path: str) -> object:
    """Return what all names of one file share, links included; None for a pipe or a device."""
    try:
        found = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
    except (OSError, ValueError, AttributeError):
        return None if path == "-" else os.path.realpath(path)
    is_file = path == "-" or os.path.isfile(path)
    return (found.st_dev, found.st_ino) if is_file else None
