"""The container: a zip whose members are checked for size before they are unpacked."""

from __future__ import annotations

import io
import json
import math
import re
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from pacbayes._core.json_values import without_repeats

# A file may unpack to the larger of these. Bigger models are written without compression.
FREE_UNPACKED_BYTES = 2**28
MAX_COMPRESSION_RATIO = 20
MAX_JSON_BYTES = 2**26
ARRAY_KINDS = "biufUSMm"

_PIECE_BYTES = 2**20
_NPY_MAGIC = b"\x93NUMPY\x01\x00"
_NPY_HEADER = re.compile(
    rb"\{'descr': '(?P<type>[<>|][%b]\d{1,9}(\[\w{1,9}\])?)', "
    rb"'fortran_order': (?P<fortran>True|False), "
    rb"'shape': \((?P<shape>(\d{1,18},? ?){0,8})\), \} *\n" % ARRAY_KINDS.encode()
)


def json_bytes(value: Any) -> bytes:
    return f"{json.dumps(value, indent=1, allow_nan=False)}\n".encode()


def npy_bytes(array: np.ndarray) -> bytes:
    stream = io.BytesIO()
    portable = array.astype(array.dtype.newbyteorder("<"), copy=False)
    np.lib.format.write_array(stream, portable, version=(1, 0), allow_pickle=False)
    return stream.getvalue()


def write_archive(stream: BinaryIO, members: Mapping[str, bytes]) -> None:
    """Write a zip that records no time, owner or system, so that equal models give equal bytes."""
    small = sum(map(len, members.values())) <= FREE_UNPACKED_BYTES
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED if small else zipfile.ZIP_STORED)


class Archive:
    """Reads each member at most once, so that memory and time stay in proportion to the file."""

    def __init__(self, stream: BinaryIO) -> None:
        file_size = stream.seek(0, io.SEEK_END)
        self._zip = zipfile.ZipFile(stream)
        self._entries = self._zip.infolist()
        self._allowed_bytes = max(FREE_UNPACKED_BYTES, MAX_COMPRESSION_RATIO * file_size)
        self.unread = {entry.filename: entry for entry in self._entries}

    def check_members(self) -> None:
        """Raise ValueError for a zip that is unsafe to unpack, or that can be read two ways."""
        if len(self.unread) < len(self._entries):
            raise ValueError("two members have the same name")
        unpacked = sum(entry.file_size for entry in self._entries)
        if unpacked > self._allowed_bytes:
            raise ValueError(
                f"it would unpack to {unpacked:,} bytes, and the limit for a file of its size is "
                f"{self._allowed_bytes:,}"
            )
        for entry in self._entries:
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{entry.filename!r:.80} is compressed by an unsupported method")

    def _take(self, name: str) -> zipfile.ZipInfo:
        if name not in self.unread:
            raise ValueError(f"the member {name!r:.80} is missing, or is used twice")
        return self.unread.pop(name)

    def json(self, name: str) -> Any:
        entry = self._take(name)
        if entry.file_size > MAX_JSON_BYTES:
            raise ValueError(f"{name} has more than {MAX_JSON_BYTES:,} bytes")
        with self._zip.open(entry) as member:
            text = member.read(entry.file_size + 1)  # an unbounded read would trust the stream
        try:
            return json.loads(text, object_pairs_hook=without_repeats)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{name} is not valid JSON: {error}") from None

    def array(self, name: str) -> np.ndarray:
        entry = self._take(name)
        with self._zip.open(entry) as member:
            start = member.read(len(_NPY_MAGIC) + 2)
            header = _NPY_HEADER.fullmatch(member.read(int.from_bytes(start[-2:], "little")))
            if not start.startswith(_NPY_MAGIC) or header is None:
                raise ValueError(f"{name!r:.80} is not a plain array in .npy format 1.0")
            dtype = np.dtype(header["type"].decode())
            shape = tuple(map(int, re.findall(rb"\d+", header["shape"])))
            size = entry.file_size - len(start) - header.end()
            # An empty array takes no room whatever its other lengths are, so limit those too.
            extent = math.prod(length or 1 for length in shape)
            fits = dtype.itemsize and math.prod(shape) * dtype.itemsize == size
            if not fits or extent > self._allowed_bytes:
                raise ValueError(f"{name!r:.80} declares the shape {shape} but has {size:,} bytes")
            content = np.empty(size, dtype=np.uint8)
            for offset in range(0, size, _PIECE_BYTES):
                content.data[offset : offset + _PIECE_BYTES] = member.read(_PIECE_BYTES)
        array = content.view(dtype).astype(dtype.newbyteorder("="), copy=False)
        if dtype.kind in "bU" and size:
            codes, largest = (np.uint8, 1) if dtype.kind == "b" else (np.uint32, 0x10FFFF)
            if array.view(codes).max() > largest:
                raise ValueError(f"{name!r:.80} holds values that its type does not have")
        return array.reshape(shape, order="F" if header["fortran"] == b"True" else "C")
