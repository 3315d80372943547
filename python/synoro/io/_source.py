"""The bytes of a table's file: decompressed, converted to UTF-8, and readable from several threads."""

import bz2
import codecs
import gzip
import io
import re
import threading
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import chardet
import numpy as np

from synoro.io._limits import MAX_TABLE_BYTES, check_limit
from synoro.reporting import listed, warn

HEAD_BYTES = 2**16
_CHUNK_BYTES = 2**18
_SAMPLE_CHUNKS = 4
_UTF8 = ("ascii", "utf-8", "utf-8-sig")
_CODE_PAGES = (*(f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949)), "gb18030", "big5hkscs")
_ENCODINGS = (*_UTF8, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", *_CODE_PAGES)


class Source:
    """A file is read in parts, so that it is never in memory beside the table."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream if stream.seekable() else io.BytesIO(stream.read(MAX_TABLE_BYTES + 1))
        self._lock = threading.Lock()
        self.size = self._stream.seek(0, io.SEEK_END)
        check_limit(self.size, MAX_TABLE_BYTES, "bytes")
        self.head = self.read(0, HEAD_BYTES)
        if not self.head:
            raise ValueError("It is empty.")

    def read(self, offset: int = 0, byte_count: int | None = None, completes_line: bool = False) -> bytes:
        with self._lock:
            self._stream.seek(offset)
            content = self._stream.read(self.size if byte_count is None else byte_count)
            return content + self._stream.readline() if completes_line else content

    def iter_chunks(self) -> Iterator[bytes]:
        return (self.read(offset, _CHUNK_BYTES) for offset in range(0, self.size, _CHUNK_BYTES))

    def iter_lines(self, offset: int) -> Iterator[bytes]:
        while chunk := self.read(offset, HEAD_BYTES, completes_line=True):
            offset += len(chunk)
            yield from chunk.splitlines(keepends=True)

    def decompress(self) -> "Source":
        stream: Any
        self._stream.seek(0)
        try:
            if self.head.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=self._stream, mode="rb")
            elif re.match(rb"BZh\d1AY&SY", self.head):
                stream = bz2.BZ2File(self._stream)
            elif self.head.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(self._stream)
                names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX", name)]
                if {"[Content_Types].xml", "mimetype"} & set(names):
                    return self  # a workbook
                if len(names) != 1:
                    raise ValueError(f"It is a zip archive of {len(names):,} files: {listed(names)}. Extract one.")
                check_limit(archive.getinfo(names[0]).file_size, MAX_TABLE_BYTES, "bytes when decompressed")
                stream = archive.open(names[0])
            elif self.head.startswith((b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
                raise ValueError("It is compressed with xz or zstd. Decompress it, or use gzip, bzip2 or zip.")
            else:
                return self
            content = stream.read(MAX_TABLE_BYTES + 1)
        except (EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"It is not a complete workbook or compressed file: {str(error)[:200]!r}") from None
        check_limit(len(content), MAX_TABLE_BYTES, "bytes or more when decompressed")
        return Source(io.BytesIO(content))

    def convert_to_utf8(self, encoding: str | None) -> "Source":
        if encoding is None:
            # ASCII reads alike in every encoding, so the sample comes from the other chunks.
            chunks = (chunk for chunk in self.iter_chunks() if np.frombuffer(chunk, np.uint8).max() > 127)
            sample = b"".join(islice(chunks, _SAMPLE_CHUNKS)) or self.head
            guess = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS, compat_names=False)
            encoding = guess["encoding"]
            if encoding is None:
                raise ValueError("It is neither text, a workbook nor Parquet. If it is text, give its encoding=.")
            if encoding in _UTF8:
                return self
            if encoding in _CODE_PAGES:
                warn(f"The file is not Unicode, and was read as {encoding}. If its text is wrong, give encoding=.")
        stream = io.BytesIO()
        try:
            stream.writelines(text.encode() for text in codecs.iterdecode(self.iter_chunks(), encoding))
        except (AttributeError, LookupError, TypeError, UnicodeError) as error:
            raise ValueError(f"It cannot be decoded ({error}). Give the right encoding=.") from None
        return Source(stream)
