"""Reading and writing the parts of a model file without synoro, following docs/files.md."""

import hashlib
import json
import math
import struct

import numpy as np

HEADER = struct.Struct("<8sIQQ")


def read_parts(path):
    """Return the index and the arrays' bytes."""
    content = path.read_bytes()
    index_end = HEADER.size + HEADER.unpack_from(content)[2]
    return json.loads(content[HEADER.size : index_end]), content[index_end:-32]


def write_parts(path, index, array_bytes=b"", version=2):
    index = index if isinstance(index, bytes) else json.dumps(index).encode()
    content = HEADER.pack(b"\x89synoro\n", version, len(index), len(array_bytes)) + index + array_bytes
    path.write_bytes(content + hashlib.sha256(content).digest())


class EditableFile:
    """A version 2 file as its `entries` and, by entry index, its `arrays`. `write` recomputes the checksum."""

    def __init__(self, path):
        self.index, array_bytes = read_parts(path)
        self.entries = self.index["objects"]
        self.arrays = {}
        offset = 0
        for entry_index, (tag, content) in enumerate(self.entries):
            if tag == "array":
                dtype, shape, order, _ = content
                array = np.frombuffer(array_bytes, dtype, math.prod(shape), offset)
                self.arrays[entry_index] = array.reshape(shape, order=order).copy(order)
                offset += array.nbytes

    def get_content(self, tag):
        """Return the content of the last entry with this tag."""
        return next(content for entry_tag, content in reversed(self.entries) if entry_tag == tag)

    def get_array_index(self, tag, field):
        return self.get_content(tag)["state"][field]["object"]

    def write(self, path):
        buffers = []
        for entry_index, array in self.arrays.items():
            order = "F" if np.isfortran(array) else "C"
            self.entries[entry_index] = ["array", [array.dtype.str, array.shape, order, True]]
            buffers.append(array.tobytes(order))
        write_parts(path, self.index, b"".join(buffers))
