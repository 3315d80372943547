"""The byte layout of a model file: a header, the index, the arrays, and a SHA-256 of all three."""

import hashlib
import struct
from collections.abc import Iterable
from typing import Any, BinaryIO

from synoro.io._limits import MAX_INDEX_BYTES, MAX_MODEL_BYTES, check_limit

VERSION = 2
_MAGIC = b"\x89synoro\n"
_HEADER = struct.Struct("<8sIQQ")  # magic, version, bytes of index, bytes of arrays
_DIGEST_BYTES = 32
_CHUNK_BYTES = 2**20


def check_size_limits(index_bytes: int, array_bytes: int) -> None:
    check_limit(index_bytes, MAX_INDEX_BYTES, "bytes of index")
    check_limit(_HEADER.size + index_bytes + array_bytes + _DIGEST_BYTES, MAX_MODEL_BYTES, "bytes")


def write_container(file: BinaryIO, index: bytes, buffers: Iterable[Any], array_bytes: int) -> None:
    digest = hashlib.sha256()
    for part in _HEADER.pack(_MAGIC, VERSION, len(index), array_bytes), index, *buffers:
        digest.update(part)
        file.write(part)
    file.write(digest.digest())


class ContainerReader:
    """Reads a file once, each array straight into its own memory, so the checksum is known only at the end."""

    def __init__(self, file: Any) -> None:
        header = file.read(_HEADER.size)
        if not header:
            raise ValueError("It is empty.")
        if not _MAGIC.startswith(header[: len(_MAGIC)]):
            raise ValueError("It is not a synoro model file.")
        if len(header) < _HEADER.size:
            raise ValueError(f"It is cut short: it has {len(header)} of the header's {_HEADER.size} bytes.")
        _, self.version, self._index_bytes, array_bytes = _HEADER.unpack(header)
        if self.version > VERSION:
            raise ValueError(
                f"Its format is version {self.version}, from a newer synoro; this one reads up to {VERSION}. "
                "Upgrade synoro."
            )
        if self.version == 0:
            raise ValueError("It is damaged: its format version is 0.")
        try:
            check_size_limits(self._index_bytes, array_bytes)
        except ValueError as error:
            raise ValueError(f"It is damaged or too large, according to its header. {error}") from None
        self._file = file
        self._digest = hashlib.sha256(header)
        self.remaining_bytes: int = self._index_bytes + array_bytes

    def read_index(self) -> bytes:
        return self._read(self._index_bytes)

    def read_into(self, buffer: Any) -> None:
        """Fill a one-dimensional array of bytes."""
        self._count_bytes(self._file.readinto(buffer), len(buffer))
        self._digest.update(buffer)

    def verify_checksum(self) -> None:
        """Read the rest of the file, and compare its checksum."""
        while self.remaining_bytes:
            self._read(min(self.remaining_bytes, _CHUNK_BYTES))
        if self._file.read(_DIGEST_BYTES + 1) != self._digest.digest():
            raise ValueError("It is cut short or damaged: its checksum does not match.")

    def _read(self, size: int) -> bytes:
        content: bytes = self._file.read(size)
        self._count_bytes(len(content), size)
        self._digest.update(content)
        return content

    def _count_bytes(self, actual: int, expected: int) -> None:
        self.remaining_bytes -= actual
        if actual < expected:
            missing_bytes = self.remaining_bytes + _DIGEST_BYTES
            raise ValueError(f"It is cut short or damaged: its last {missing_bytes:,} bytes are missing.")
