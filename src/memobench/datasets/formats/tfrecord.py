"""`tf.train.Example` in a TFRecord file, written without TensorFlow."""

import struct
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import google_crc32c
from numpy.typing import NDArray

_BYTES, _FLOATS, _INTEGERS = 1, 2, 3
"""The numbers of the fields of `tf.train.Feature`."""


def bytes_feature(values: Iterable[bytes]) -> bytes:
    return _field(_BYTES, b"".join(_field(1, value) for value in values))


def feature(values: NDArray[Any]) -> bytes:
    """Encodes an array of text, floats or non-negative integers as one flat `tf.train.Feature`."""
    if values.dtype == object:
        return bytes_feature(text.encode() for text in values.ravel())
    if values.dtype.kind == "f":
        return _field(_FLOATS, _field(1, values.astype("<f4").tobytes()))
    return _field(_INTEGERS, _field(1, b"".join(_varint(int(value)) for value in values.ravel())))


def write_example(features: Mapping[str, bytes], path: Path) -> None:
    """Writes a TFRecord file that holds one example."""
    entries = (_field(1, name.encode()) + _field(2, value) for name, value in features.items())
    record = _field(1, b"".join(_field(1, entry) for entry in entries))
    length = struct.pack("<Q", len(record))
    with path.open("wb") as file:
        file.writelines([length, _checksum(length), record, _checksum(record)])


def _field(number: int, payload: bytes) -> bytes:
    """Encodes a length-delimited field of a protocol buffer."""
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _varint(value: int) -> bytes:
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _checksum(data: bytes) -> bytes:
    """CRC-32C, masked as the format demands."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
