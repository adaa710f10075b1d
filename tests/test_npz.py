import io

import numpy as np
import pytest

from memobench.cache import read_cached_arrays
from memobench.npz import READ_ERRORS, open_versioned_npz


def test_a_damaged_shape_does_not_pass_for_a_shorter_array(tmp_path):
    file = io.BytesIO()
    np.savez(file, header=np.frombuffer(b'{"format_version": 1}', np.uint8), rows=np.arange(9000))
    with open_versioned_npz(file.getvalue(), "header", dict, 1, "It") as (_, arrays):
        assert len(arrays["rows"]) == 9000
    damaged = file.getvalue().replace(b"(9000,)", b"(1000,)")
    with (
        pytest.raises(READ_ERRORS, match=r"checksum of rows"),
        open_versioned_npz(damaged, "header", dict, 1, "It") as (_, arrays),
    ):
        arrays["rows"]
    (tmp_path / "cached.npz").write_bytes(damaged)
    assert read_cached_arrays(tmp_path / "cached.npz") is None
