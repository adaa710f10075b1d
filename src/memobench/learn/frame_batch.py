"""Stacks frames into NumPy arrays. Training and evaluation both use this, so their inputs are the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from memobench.core.policy import Camera, Frame, Image
from memobench.errors import UsageError, option
from memobench.learn.feature_rows import FeatureRows
from memobench.learn.train_config import EncoderConfig, InputConfig


@dataclass(frozen=True)
class FrameBatch:
    """L frames of one episode, each with up to N objects. State has no images, and pixels have no objects."""

    arm: NDArray[np.float32]
    """`Frame.state`, [L, 8]."""
    images: Image
    """[L, size, size, 3]."""
    names: NDArray[np.str_]
    """The distinct object names. A name is the object's kind, followed by any text that is written on it."""
    objects: NDArray[np.int32]
    """Each object's index into `names`, [L, N], padded with -1."""
    positions: NDArray[np.float32]
    """The objects' positions in metres, [L, N, 3]."""
    features: FeatureRows | None = None
    """A pretrained encoder's features. With them, `images` has one pixel for each of their cells."""

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields that are arrays, by name."""
        return {name: value for name, value in vars(self).items() if name != "features"}

    def __len__(self) -> int:
        return len(self.arm)

    def __getitem__(self, at: slice | NDArray[Any]) -> "FrameBatch":
        arrays = self.arm[at], self.images[at], self.names, self.objects[at], self.positions[at]
        return FrameBatch(*arrays, self.features[at] if self.features else None)


def batch_frames(
    frames: Sequence[Frame],
    inputs: InputConfig,
    camera: Camera = "agentview",
    encoder: EncoderConfig | None = None,
) -> FrameBatch:
    """Stacks the frames' objects, or one camera's images resized for the network or for its `encoder`."""
    by_state = inputs.observe == "state"
    pictures = [frame.image if camera == "agentview" else frame.wrist_image for frame in frames]
    if any(one is None for one in ([frame.objects for frame in frames] if by_state else pictures)):
        remedy = f"{'Give' if by_state else 'Leave out'} {option('observe', 'state')}"
        raise UsageError(f"This policy was trained on {inputs.observe}, and was sent none. {remedy}.")
    size = 0 if by_state else encoder.size if encoder else inputs.resolution
    visible = [frame.objects or () if by_state else () for frame in frames]
    images = np.zeros((len(frames), size, size, 3), np.uint8)
    objects = np.full((len(frames), max(map(len, visible), default=0)), -1, np.int32)
    positions, names = np.zeros((*objects.shape, 3), np.float32), dict[str, int]()
    for row, picture in enumerate(pictures):
        if not by_state and picture is not None:
            images[row] = (resize_smoothly if encoder else _resize)(picture, size)
        for column, seen in enumerate(visible[row]):
            objects[row, column] = names.setdefault(f"{seen.kind} {seen.text}".strip(), len(names))
            positions[row, column] = seen.position
    arm = np.array([frame.state for frame in frames], np.float32).reshape(-1, 8)
    return FrameBatch(arm, images, np.array(list(names), np.str_), objects, positions)


def resize_smoothly(image: Image, size: int) -> Image:
    """Resizes with anti-aliasing, as the photographs were on which an encoder was pretrained."""
    return np.asarray(PIL.Image.fromarray(image).resize((size, size), PIL.Image.Resampling.BILINEAR))


def _resize(image: Image, size: int) -> Image:
    """Resizes by nearest neighbour. Without anti-aliasing, that is the closest to a render at `size`."""
    rows, columns = (((np.arange(size) + 0.5) * side / size).astype(int) for side in image.shape[:2])
    return image if image.shape[:2] == (size, size) else image[rows[:, None], columns]
