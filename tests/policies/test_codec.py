"""Our codec against the real ones of openpi and vla-eval."""

import contextlib

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from openpi_client import msgpack_numpy
from vla_eval.protocol import numpy_codec

from memobench.policies.transport.codec import pack, unpack

DTYPES = st.sampled_from(["u1", "<i4", ">i8", "<f2", "<f4", ">f8", "?"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, max_dims=2, min_side=0)))
def test_arrays_survive_encoding_in_both_directions(array):
    message = {"a": array.T}
    for copy in (
        msgpack_numpy.unpackb(pack(message)),
        unpack(msgpack_numpy.packb(message)),
        msgpack.unpackb(pack(message, text_keys=True), object_hook=numpy_codec.decode_ndarray),
        unpack(msgpack.packb(message, default=numpy_codec.encode_ndarray)),
    ):
        np.testing.assert_array_equal(copy["a"], array.T, strict=True)


def test_a_numpy_scalar():
    assert unpack(msgpack_numpy.packb({"a": np.float32(0.5)})) == {"a": 0.5}


@pytest.mark.parametrize(
    "fields",
    [
        {"dtype": "|O"},
        {"dtype": "V8"},
        {"dtype": "f8,O"},
        {"dtype": 3},
        {"shape": [1 << 62, 4]},
        {"shape": None},
        {"data": "x"},
    ],
)
def test_a_malformed_array_is_refused(fields):
    array = {"__ndarray__": True, "data": bytes(8), "dtype": "<f8", "shape": [1]}
    assert unpack(msgpack.packb({"a": array}))["a"].tolist() == [0]
    with pytest.raises(ValueError, match="not well-formed"):
        unpack(msgpack.packb({"a": array | fields}))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.integers(0, 60), st.binary(max_size=3), st.integers(0, 3))
def test_a_damaged_message_is_a_map_or_a_value_error(place, inserted, removed):
    data = pack({"actions": np.zeros((1, 2), np.float32)})
    with contextlib.suppress(ValueError):
        assert isinstance(unpack(data[:place] + inserted + data[place + removed :]), dict)
