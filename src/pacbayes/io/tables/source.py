"""From a path, a pattern or standard input to an unpacked file, and from that to text."""

import bz2
import glob
import gzip
import io
import lzma
import math
import os
import re
import sys
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from pacbayes.io.tables.errors import MAX_LINE_LENGTH, TableError, check_size, reported_as_damage
from pacbayes.io.tables.options import Request

STDIN = "-"
_CHUNK = 2**20
_UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
# Where several fit the bytes, the lowest rank wins: a short file is too little to judge them by.
_ENCODINGS = {"utf_32": 0, "utf_16": 1, "utf_8": 2, "cp1252": 3, "utf_16_le": 4, "utf_16_be": 4}


def expand(path: str) -> list[str]:
    """Return a path, a pattern's matches or a folder's parts, with part-2 before part-10."""
    if os.path.isdir(path):
        patterns = (f"{glob.escape(path)}/{'*=*/' * depth}*.parquet" for depth in range(10))
        found: list[str] = next(filter(None, map(glob.glob, patterns)), [])  # year=2024/month=1/
        problem = "this is a folder with no Parquet parts. Name a file in it"
    elif path == STDIN or os.path.exists(path) or not re.search(r"[*?\[]", path):
        return [path]
    else:
        found = glob.glob(path, recursive=True)
        problem = "no file matches this pattern. Check the path"
    if not found:
        raise TableError(f"{path}: {problem}.")
    return sorted(found, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


@dataclass
class Source:
    """An open file that can be read again from its start."""

    name: str
    file: IO[bytes]  # unpacked
    packed_size: int
    streamed: bool  # never held whole, so that its size is not limited

    def head(self) -> bytes:
        """Return the first bytes, which tell the format."""
        with reported_as_damage(self.name, "file"):
            self.file.seek(0)
            head = self.file.read(10)
            self.file.seek(0)
        return head

    def text_blocks(self, request: Request) -> Generator[str, None, None]:
        """Yield the text in blocks of whole lines. NULs, which pad some exports, become spaces."""
        with reported_as_damage(self.name, "file"), ExitStack() as stack:
            try:
                encoding = request.options.encoding or self._encoding(request)
                self.file.seek(0)
                text = io.TextIOWrapper(self.file, encoding)
                stack.callback(text.detach)  # the file stays open
                while block := text.read(_CHUNK):
                    rest = text.readline(MAX_LINE_LENGTH)
                    self._check_size(len(rest))
                    # DOS programs end a file with \x1a.
                    block = (block + rest).lstrip("\ufeff").rstrip("\x1a").replace("\0", " ")
                    yield block if block.endswith("\n") else block + "\n"
            except LookupError as error:
                raise TableError(f"{encoding!r} is not a known text encoding.") from error
            except UnicodeError as error:
                raise TableError(
                    f"{self.name}: this is not {encoding} text ({error}). Name its encoding with "
                    "--encoding (cp1252, shift_jis, ...), or save the table as CSV in UTF-8."
                ) from error

    def _encoding(self, request: Request) -> str:
        import charset_normalizer

        self.file.seek(0)
        sample = chunk = self.file.read(_CHUNK)
        while chunk.isascii() and (chunk := self.file.read(_CHUNK)):
            self._check_size()
        if chunk and chunk is not sample:
            sample = sample[:4] + chunk  # the first bytes beyond ASCII decide
        while sample[-1:] > b"\x7f" and len(sample) < 2 * _CHUNK and (more := self.file.read(4)):
            sample += more  # so as not to end inside a character
        matches = charset_normalizer.from_bytes(
            sample, threshold=math.inf, cp_isolation=list(_ENCODINGS), preemptive_behaviour=False
        )
        ranked = sorted(
            matches, key=lambda m: ("\0" in str(m)[:2], _ENCODINGS[m.encoding], "\n" not in str(m))
        )
        encoding = ranked[0].encoding if ranked else "utf-8"
        if encoding == "cp1252":
            request.notice(
                f"{self.name} is not UTF-8, so it was read as cp1252 (Western European Windows). "
                "If letters look wrong, name its encoding with --encoding."
            )
        return encoding

    def _check_size(self, line_length: int = 0) -> None:
        check_size(self.name, self.file.tell(), self.packed_size, streamed=self.streamed)
        if line_length >= MAX_LINE_LENGTH:
            raise TableError(
                f"{self.name}: a line is longer than the limit of {MAX_LINE_LENGTH:,} characters. "
                "A table has one row to a line."
            )


@contextmanager
def open_source(path: str, *, streamed: bool = False) -> Iterator[Source]:
    """Open a file or standard input. A pipe is first copied to a temporary file."""
    name = "standard input" if path == STDIN else path
    if path == STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise TableError(f"{name}: nothing is piped in. Pipe a table in, or name a file.")
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb"))
            if path == STDIN or not os.path.isfile(path):
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                while file.write(pipe.read(_CHUNK)):
                    check_size(name, file.tell(), file.tell())
        except FileNotFoundError as error:
            raise TableError(f"{name}: there is no such file. Check the path.") from error
        except OSError as error:
            raise TableError(f"{name}: it cannot be read ({error.strerror}).") from error
        source = Source(name, file, file.seek(0, os.SEEK_END), streamed)
        check_size(name, source.packed_size, source.packed_size, streamed=streamed)
        for signature, unpack in _UNPACKERS.items():
            if re.match(signature, source.head()):
                source.file = stack.enter_context(unpack(source.file))
        yield source
