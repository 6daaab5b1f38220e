"""TFRecord files of tf.train.Example, read without TensorFlow."""

import functools
import gzip
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from convoy.errors import InputError
from convoy.sources.splits import files_in
from convoy.sources.stream import Source
from convoy.sources.tables import read_parts

BYTES_LIST, FLOAT_LIST = 1, 2  # the fields of a Feature; the third is for whole numbers
LARGEST_RECORD = 1 << 31


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = shift = 0
    while data[at] > 127:
        value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
    value |= data[at] << shift
    return value - (value >> 63 << 64), at + 1


def fields_of(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Each one's number and bytes, so that a list reads alike whether it is packed or not."""
    at = 0
    while at < len(message):
        tag, start = read_varint(message, at)
        if tag & 7 == 2:
            size, start = read_varint(message, start)
            at = start + abs(size)
        else:
            at = read_varint(message, start)[1] if tag & 7 == 0 else start + {1: 8, 5: 4}[tag & 7]
        yield tag >> 3, message[start:at]


def value_of(feature: bytes) -> Any:
    kind, body = next(fields_of(feature), (BYTES_LIST, b""))
    values: list[Any] = [own for _, own in fields_of(body)]
    if kind != BYTES_LIST:
        packed, at, values = b"".join(values), 0, []
        while at < len(packed):
            is_float = kind == FLOAT_LIST
            value, at = (
                (*struct.unpack_from("<f", packed, at), at + 4)
                if is_float
                else read_varint(packed, at)
            )
            values.append(value)
    return values[0] if len(values) == 1 else values or None


def rows_of(path: Path) -> Iterator[dict[str, Any]]:
    """A record is its length, a checksum, the example, and another checksum."""
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(3).startswith(b"\x1f\x8b\x08") else raw
        try:
            while head := file.read(12):
                (size,) = struct.unpack("<Q4x", head)
                (example,) = struct.unpack(f"{size}s4x", file.read(min(size + 4, LARGEST_RECORD)))
                entries = (
                    dict(fields_of(entry)) for _, entry in fields_of(dict(fields_of(example))[1])
                )
                yield {entry[1].decode(): value_of(entry.get(2, b"")) for entry in entries}
        except (struct.error, LookupError, UnicodeError, EOFError, gzip.BadGzipFile):
            raise InputError(
                f"{path} is cut short, or holds no tf.train.Example; download or write it again"
            ) from None


def is_tfrecord(path: Path, head: bytes) -> bool:
    is_index = path.suffix in (".idx", ".index", ".tfindex", ".json")
    return not is_index and (
        ".tfrec" in path.name.lower() or (head[4:8] == bytes(4) and head[12:13] == b"\n")
    )


def read(path: Path, options: dict[str, Any]) -> Source:
    files = files_in(path, options, is_tfrecord)
    source = Source(f"{len(files)} TFRecord file(s)", files=list(files.values()))
    return read_parts(
        source,
        {name: functools.partial(rows_of, file) for name, file in files.items()},
        options,
        {},
    )
