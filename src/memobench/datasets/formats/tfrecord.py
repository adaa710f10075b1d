"""`tf.train.Example` in a TFRecord file, written without TensorFlow."""

import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
from numpy.typing import NDArray

from memobench.spill import PIECE_BYTES

MAX_EXAMPLE_BYTES = 2**31 - 1
"""The largest protocol buffer that can be parsed."""
_BYTES, _FLOATS, _INTEGERS = 1, 2, 3
"""The numbers of the fields of `tf.train.Feature`."""


class Feature(NamedTuple):
    fields: tuple[int, ...]
    """The numbers of the nested fields of `tf.train.Feature` that hold the values, from the outside in."""
    pieces: Iterable[bytes]
    """The encoded values."""


def bytes_feature(values: Iterable[bytes]) -> Feature:
    return Feature((_BYTES,), (_header((1,), len(value)) + value for value in values))


def feature(values: NDArray[Any]) -> Feature:
    """Encodes an array of text, floats or non-negative integers as one flat `tf.train.Feature`."""
    if values.dtype == object:
        return bytes_feature(text.encode() for text in values.ravel())
    if values.dtype.kind == "f":
        return Feature((_FLOATS, 1), [values.astype("<f4").tobytes()])
    return Feature((_INTEGERS, 1), (_varint(int(value)) for value in values.ravel()))


def write_example(
    features: Mapping[str, Feature], path: Path, check_size: Callable[[int], None] = lambda _: None
) -> None:
    """Writes a TFRecord file that holds one example.

    Lengths come before the values, so the values first go to a temporary file beside `path`.
    """
    with tempfile.TemporaryFile(dir=path.parent) as values:
        entries = []
        for name, (fields, pieces) in features.items():
            size, key = sum(map(values.write, pieces)), name.encode()
            entry = _header((1,), len(key)) + key + _header((2, *fields), size)
            entries.append((_header((1,), len(entry) + size) + entry, size))
        total = sum(len(head) + size for head, size in entries)
        start = _header((1,), total)
        check_size(len(start) + total)

        def record() -> Iterator[bytes]:
            yield start
            for head, size in entries:
                yield head
                yield from (values.read(min(left, PIECE_BYTES)) for left in range(size, 0, -PIECE_BYTES))

        values.seek(0)
        length, crc = struct.pack("<Q", len(start) + total), 0
        with path.open("wb") as file:
            file.write(length + _masked(google_crc32c.value(length)))
            for piece in record():
                file.write(piece)
                crc = google_crc32c.extend(crc, piece)
            file.write(_masked(crc))


def _header(fields: tuple[int, ...], size: int) -> bytes:
    """Returns what comes before `size` bytes in these nested, length-delimited fields."""
    header = b""
    for number in reversed(fields):
        header = _varint(number << 3 | 2) + _varint(len(header) + size) + header
    return header


def _varint(value: int) -> bytes:
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _masked(crc: int) -> bytes:
    """Masks a CRC-32C as the format demands."""
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
