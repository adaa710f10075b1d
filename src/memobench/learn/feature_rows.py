"""The pretrained features of some frames, which stay in a store until the network needs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.spill import SpilledBytes


@dataclass(frozen=True)
class FeatureRows:
    store: SpilledBytes
    """Each entry is the float16 features of one image."""
    rows: NDArray[np.intp]
    """Each frame's entry. Frames that look the same can share one."""

    def __getitem__(self, at: slice | NDArray[Any]) -> "FeatureRows":
        return FeatureRows(self.store, self.rows[at])


def read_features(batches: Sequence[FeatureRows]) -> tuple[NDArray[np.float16], NDArray[np.int64]]:
    """Returns the distinct features, [distinct, values], and each frame's index into them, [frames]."""
    keys = [(batch.store, row) for batch in batches for row in batch.rows.tolist()]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    data = bytearray().join(store[row] for store, row in numbers)
    return np.frombuffer(data, np.float16).reshape(len(numbers), -1), np.array([numbers[key] for key in keys])
