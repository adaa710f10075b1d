"""Encodes messages with NumPy arrays as msgpack, and images as PNG or JPEG."""

import io
from typing import Any

import msgpack
import numpy as np
import PIL.Image
from numpy.typing import NDArray

Message = dict[Any, Any]


def pack(message: Message, *, text_keys: bool = False) -> bytes:
    """Encodes a message. An array's fields get bytes keys as in openpi, or text keys as in vla-eval."""

    def encode(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A {type(value).__name__} cannot be sent.")
        fields = {
            "__ndarray__": True,
            "data": value.tobytes(),
            "dtype": value.dtype.str,
            "shape": value.shape,
        }
        return fields if text_keys else {name.encode(): field for name, field in fields.items()}

    return bytes(msgpack.packb(message, default=encode))


def unpack(data: bytes) -> Message:
    """Decodes a map, whose arrays may have either kind of key. Raises `ValueError` if it is malformed."""
    try:
        message = msgpack.unpackb(data, object_hook=_decode, strict_map_key=False)
    except (ValueError, TypeError, KeyError, OverflowError, msgpack.UnpackException) as error:
        raise ValueError(f"it is not well-formed msgpack: {error or type(error).__name__}") from error
    if not isinstance(message, dict):
        raise ValueError(f"it holds a {type(message).__name__} and not a map")
    return message


def encode_png(image: NDArray[np.uint8]) -> bytes:
    return _encode_image(image, "PNG", compress_level=1)


def encode_jpeg(image: NDArray[np.uint8]) -> bytes:
    return _encode_image(image, "JPEG", quality=95, subsampling="4:4:4")


def _encode_image(image: NDArray[np.uint8], format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    PIL.Image.fromarray(image).save(buffer, format, **options)
    return buffer.getvalue()


def array_from(data: bytes, dtype: object, shape: object) -> np.ndarray[Any, Any]:
    """Returns a writable array. Object arrays are refused, since their bytes would be read as pointers."""
    if not isinstance(shape, list):
        raise ValueError("an array's shape is not a list")
    return np.frombuffer(data, _plain_dtype(dtype)).reshape(shape).copy()


def _plain_dtype(name: object) -> np.dtype[Any]:
    if not (isinstance(name, str) and name.lstrip("<>|=").isalnum()) or np.dtype(name).kind not in "biufUS":
        raise ValueError(f"arrays of type {name!r:.40} are not accepted")
    return np.dtype(name)


def _decode(value: Message) -> object:
    if not {b"__ndarray__", "__ndarray__", b"__npgeneric__", "__npgeneric__"} & value.keys():
        return value
    fields = {name.decode() if isinstance(name, bytes) else name: field for name, field in value.items()}
    if "__npgeneric__" in fields:
        return fields["data"]
    return array_from(fields["data"], fields["dtype"], fields["shape"])
