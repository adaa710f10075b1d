"""GR00T's messages: msgpack, with arrays as .npy files or, in later N1.7, in msgpack-numpy's form."""

import io
import tokenize
from typing import Any

import msgpack
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from memobench.policies.transport.codec import Message, array_from

_NPY = "__ndarray_class__"


def pack_groot(message: Message, *, as_npy: bool) -> bytes:
    return bytes(msgpack.packb(message, default=_npy_fields if as_npy else _raw_fields))


def unpack_groot(data: bytes) -> object:
    """Decodes a message with arrays in either form. Raises `ValueError` if it is malformed."""
    try:
        return msgpack.unpackb(data, object_hook=_decode, strict_map_key=False)
    except (ValueError, TypeError, KeyError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise ValueError(f"it is not well-formed msgpack: {error or type(error).__name__}") from error


def _npy_fields(array: NDArray[Any]) -> Message:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return {_NPY: True, "as_npy": file.getvalue()}


def _raw_fields(array: NDArray[Any]) -> Message:
    return {
        b"nd": True,
        b"type": array.dtype.str,
        b"kind": b"",
        b"shape": array.shape,
        b"data": array.tobytes(),
    }


def _decode(fields: Message) -> object:
    if _NPY in fields:
        return _read_npy(fields["as_npy"])
    if b"nd" in fields:  # A scalar has no shape. An array of objects is a pickle, which `array_from` refuses.
        return array_from(fields[b"data"], fields[b"type"], fields.get(b"shape", []))
    return fields


def _read_npy(data: bytes) -> NDArray[Any]:
    """Unlike `np.load`, this does not allocate whatever size the header claims."""
    file = io.BytesIO(data)
    npy.read_magic(file)
    shape, transposed, dtype = npy.read_array_header_1_0(file)
    order = -1 if transposed else 1
    array = array_from(file.read(), dtype.str, list(shape[::order]))
    return array.T if transposed else array
