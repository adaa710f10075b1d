"""The padded batch of token sequences that a memory is given and returns."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

NO_PLACE = -9.0
"""The image coordinate of a token that has none. It is far outside the image, so nothing is near it."""


@dataclass(frozen=True)
class Tokens:
    """A batch of B episodes, each with up to F frames in time order, each frame with up to T tokens.

    An episode's frames come first and its padding after them. In a frame from the encoder, the first token is
    the arm. The others are the visible objects, in an order that carries no information, or the cells of a
    grid over the image. The methods return new `Tokens`.

    Args:
        features: The tokens' feature vectors, [B, F, T, width].
        mask: [B, F, T], false for padding.
        times: Seconds since the first frame of history, [B, F].
        places: Each token's image coordinates in `agentview`, down and across from 0 to 1, [B, F, T, 2].
        anchors: The image coordinates at which the same object is now, [B, F, T, 2]. They equal `places`
            unless a memory tracks the objects.
        phrases: An id for each token's name, [B, F, T], or 0 if it has none. Look-alikes have the same id.
        readings: An object's position in metres, or a cell's mean colour from 0 to 1, [B, F, T, 3].
        grid: Whether the tokens are grid cells, so that token t is the same cell in every frame.

    Example:
        >>> mask = torch.ones(1, 3, 1, dtype=torch.bool)
        >>> frames = Tokens.of(torch.zeros(1, 3, 1, 8), mask, torch.tensor([[0.0, 0.5, 1.0]]))
        >>> frames.last(2).times
        tensor([[0.5000, 1.0000]])
    """

    features: Tensor
    mask: Tensor
    times: Tensor
    places: Tensor
    anchors: Tensor
    phrases: Tensor
    readings: Tensor
    grid: bool = False

    @classmethod
    def of(cls, features: Tensor, mask: Tensor, times: Tensor) -> "Tokens":
        """Makes tokens that have no name or place in the image, such as those of a recurrent state.

        Args:
            features: [B, F, T, width].
            mask: [B, F, T], false for padding.
            times: Seconds since the first frame of history, [B, F].

        Returns:
            Tokens whose `phrases` and `readings` are zero, and whose places are far outside the image.
        """
        places = features.new_full((*mask.shape, 2), NO_PLACE)
        phrases = torch.zeros_like(mask, dtype=torch.long)
        return cls(features, mask, times, places, places, phrases, features.new_zeros(*mask.shape, 3))

    @property
    def valid(self) -> Tensor:
        """Which frames are not padding, [B, F]."""
        return self.mask.any(-1)

    @property
    def lengths(self) -> Tensor:
        """The number of frames in each episode, [B]."""
        return self.valid.sum(-1)

    def with_features(self, features: Tensor) -> "Tokens":
        """Replaces the features.

        Args:
            features: [B, F, T, any width].

        Returns:
            The same tokens with those features.
        """
        return dataclasses.replace(self, features=features)

    def then(self, later: "Tokens") -> "Tokens":
        """Concatenates frames in time, episode by episode.

        Args:
            later: More frames of the same B episodes. Its F and T may differ from these.

        Returns:
            Each episode's frames, followed by its frames in `later`.
        """
        if not self.mask.shape[1]:
            return later
        count = max(self.mask.shape[2], later.mask.shape[2])
        first, second = self._pad_tokens(count), later._pad_tokens(count)
        both = first._map(lambda name, value: torch.cat([value, getattr(second, name)], 1))
        return both.keep(both.valid)

    def keep(self, wanted: Tensor) -> "Tokens":
        """Selects frames.

        Args:
            wanted: [B, F], true for the frames to keep.

        Returns:
            Those frames in their order, with F reduced to the most that any episode keeps.
        """
        wanted = wanted & self.valid
        order = torch.argsort(~wanted, dim=1, stable=True)[:, : int(wanted.sum(1).max())]
        episodes = torch.arange(len(order), device=order.device)[:, None]
        kept = self._map(lambda _, value: value[episodes, order])
        return dataclasses.replace(kept, mask=kept.mask & wanted[episodes, order, None])

    def last(self, count: int) -> "Tokens":
        """Selects the latest frames.

        Args:
            count: The most frames to keep of each episode.

        Returns:
            Each episode's last `count` frames, or all of them if it has fewer.
        """
        return self.keep(self.valid.cumsum(1) > self.lengths[:, None] - count)

    def episodes(self, numbers: Tensor) -> "Tokens":
        """Selects episodes.

        Args:
            numbers: Indices into the batch, [B'].

        Returns:
            A batch of those B' episodes, with F reduced to the length of the longest.
        """
        count = int(self.lengths[numbers].max())
        return self._map(lambda _, value: value[:, :count].index_select(0, numbers))

    def _pad_tokens(self, count: int) -> "Tokens":
        """Pads every frame to `count` tokens."""
        more = count - self.mask.shape[2]

        def pad(_: str, value: Tensor) -> Tensor:
            return value if value.ndim < 3 else functional.pad(value, (0, 0) * (value.ndim - 3) + (0, more))

        return self._map(pad) if more else self

    def _map(self, change: Callable[[str, Tensor], Tensor]) -> "Tokens":
        """Applies `change(field name, tensor)` to every tensor."""
        changed = {name: change(name, value) for name, value in vars(self).items() if name != "grid"}
        return Tokens(**changed, grid=self.grid)


def empty_tokens(batch: int, width: int, device: torch.device) -> Tokens:
    """Returns a batch of episodes with no frames."""
    features = torch.zeros(batch, 0, 1, width, device=device)
    return Tokens.of(features, features[..., 0] > 0, features[..., 0, 0])
