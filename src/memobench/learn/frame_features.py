"""Replaces frames' images by a pretrained encoder's features. Training and evaluation both use this."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memobench.cache import read_cached_arrays, write_cached_arrays
from memobench.learn.feature_rows import FeatureRows
from memobench.learn.frame_batch import FrameBatch, resize_smoothly
from memobench.learn.pretrained_encoder import PretrainedEncoder
from memobench.spill import SpilledBytes


class FeatureStore:
    """Holds the features of each distinct image once, in a temporary file when there are many."""

    def __init__(self, encoder: PretrainedEncoder) -> None:
        self.encoder, self._store, self._rows = encoder, SpilledBytes(), dict[str, int]()

    @property
    def count(self) -> int:
        return len(self._rows)

    def add(self, frames: FrameBatch, cache: Path | None = None) -> FrameBatch:
        """Returns the frames with their features, and with images of one pixel for each cell.

        Args:
            frames: Frames whose images have the encoder's size.
            cache: A file for the features of these frames by this encoder. What it holds is not computed.
        """
        keys = [hashlib.sha256(image.tobytes()).hexdigest()[:32] for image in frames.images]
        images, config = dict(zip(keys, frames.images, strict=True)), self.encoder.config
        cached: dict[str, NDArray[np.float16]] = (read_cached_arrays(cache) if cache else None) or {}
        for key in images:
            if key not in self._rows:
                self._store.append(
                    (cached[key] if key in cached else self.encoder.encode(images[key])).tobytes()
                )
                self._rows[key] = len(self._rows)
        if cache and cached.keys() != images.keys():
            write_cached_arrays(
                cache, {key: np.frombuffer(self._store[self._rows[key]], np.float16) for key in images}
            )
        colours = {key: resize_smoothly(image, config.cells) for key, image in images.items()}
        features = FeatureRows(self._store, np.array([self._rows[key] for key in keys]))
        return replace(frames, images=np.stack([colours[key] for key in keys]), features=features)
