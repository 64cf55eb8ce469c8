"""Standard output and error that never raise, so that a command always finishes its work."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

_READER_LEFT = (errno.EPIPE, errno.EINVAL)  # the second is how Windows says it


class _Descriptor(io.FileIO):
    """Keeps the first error of a write, and discards all that follows."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
        return len(data)


def _guarded(stream: Any, original: Any) -> Any:
    if stream is None:  # the shell closed it
        return io.TextIOWrapper(io.BufferedWriter(_Descriptor(os.devnull, "w")), "utf-8")
    if stream is original and not stream.isatty():
        stream.flush()
        descriptor = _Descriptor(stream.fileno(), "w", closefd=False)
        stream = io.TextIOWrapper(
            io.BufferedWriter(descriptor), stream.encoding, line_buffering=True
        )
    if isinstance(stream, io.TextIOWrapper):  # a narrow encoding must not be fatal
        stream.reconfigure(errors="backslashreplace")
    return stream


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Swallow the errors of writing to stdout and stderr. `stdout_error` tells of them."""
    with (
        redirect_stdout(_guarded(sys.stdout, sys.__stdout__)),
        redirect_stderr(_guarded(sys.stderr, sys.__stderr__)),
    ):
        yield


def stdout_error() -> OSError | None:
    """Flush stdout, and return why it takes no more output, if it does not."""
    sys.stdout.flush()
    return getattr(getattr(getattr(sys.stdout, "buffer", None), "raw", None), "error", None)


def lost_output() -> OSError | None:
    """Return why output was lost. A reader that left, as `head` does, wanted no more."""
    error = stdout_error()
    return None if error is None or error.errno in _READER_LEFT else error
