"""The frames of long demonstrations, which stay in a temporary file and are read when they are needed."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.learn.feature_rows import FeatureRows
from memobench.learn.frame_batch import FrameBatch
from memobench.policies.transport.codec import pack, unpack
from memobench.spill import SpilledBytes

BLOCK_FRAMES = 32


@dataclass(frozen=True)
class FramesOnDisk:
    """Stands for a `FrameBatch`. Indexing it reads those frames, as a `FrameBatch`."""

    store: SpilledBytes
    rows: range
    """Each frame's place in `store`, where an entry is a compressed block of `BLOCK_FRAMES` places."""
    names: NDArray[np.str_]
    features: FeatureRows | None = None

    @classmethod
    def of(cls, batches: Iterable[FrameBatch], store: SpilledBytes) -> "FramesOnDisk":
        """Adds the frames to `store`. Every batch but the last must be a whole number of blocks."""
        first, count, names = len(store) * BLOCK_FRAMES, 0, dict[str, int]()
        parts = list[FeatureRows]()
        for batch in batches:
            parts += [batch.features] if batch.features else []
            ids = np.array([*(names.setdefault(n, len(names)) for n in batch.names.tolist()), -1], np.int32)
            batch = replace(batch, objects=np.take(ids, batch.objects))
            for start in range(0, len(batch), BLOCK_FRAMES):
                arrays = batch[start : start + BLOCK_FRAMES].arrays | {"names": None}
                store.append(zlib.compress(pack(arrays), 1))
            count += len(batch)
        features = replace(parts[0], rows=np.concatenate([part.rows for part in parts])) if parts else None
        return cls(store, range(first, first + count), np.array(list(names), np.str_), features)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: slice | NDArray[Any]) -> FrameBatch:
        return replace(self._read(at), features=self.features[at] if self.features else None)

    def _read(self, at: slice | NDArray[Any]) -> FrameBatch:
        blocks, places = np.divmod(np.arange(self.rows.start, self.rows.stop)[at], BLOCK_FRAMES)
        if not len(blocks):
            return self._block(self.rows.start // BLOCK_FRAMES)[:0]
        edges = np.flatnonzero(np.diff(blocks)) + 1
        runs = zip(blocks[np.append(0, edges)], np.split(places, edges), strict=True)
        return _joined([self._block(block)[rows] for block, rows in runs])

    def part(self, at: slice) -> "FramesOnDisk":
        """Returns some of the frames without reading them."""
        return replace(self, rows=self.rows[at], features=self.features[at] if self.features else None)

    @cached_property
    def arm(self) -> NDArray[np.float32]:
        return np.concatenate([self[n : n + BLOCK_FRAMES].arm for n in range(0, len(self), BLOCK_FRAMES)])

    def _block(self, number: int) -> FrameBatch:
        arrays = unpack(zlib.decompress(self.store[number]))
        return replace(FrameBatch(**arrays), names=self.names)


def _joined(batches: Sequence[FrameBatch]) -> FrameBatch:
    """Joins batches that have the same names, and pads their frames to the most objects."""
    most = max(batch.objects.shape[1] for batch in batches)
    pads = [((0, 0), (0, most - batch.objects.shape[1])) for batch in batches]
    return FrameBatch(
        np.concatenate([batch.arm for batch in batches]),
        np.concatenate([batch.images for batch in batches]),
        batches[0].names,
        np.concatenate(
            [np.pad(b.objects, pad, constant_values=-1) for b, pad in zip(batches, pads, strict=True)]
        ),
        np.concatenate([np.pad(b.positions, (*pad, (0, 0))) for b, pad in zip(batches, pads, strict=True)]),
    )
