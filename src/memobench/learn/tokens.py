"""What a memory is given, and what it gives back."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

NO_PLACE = -9.0
"""The place of a token that has none. It is far outside the picture, so it is near nothing."""


@dataclass(frozen=True)
class Tokens:
    """For each of B episodes, up to F frames in the order of time, each of up to T tokens.

    An episode's frames come first, and its padding after them. The first token of a frame from the encoder is
    the arm. The others are the things in view, in no telling order, or the cells of a grid over the picture.
    """

    features: Tensor
    """[B, F, T, width]."""
    mask: Tensor
    """[B, F, T]: false for padding."""
    times: Tensor
    """[B, F]: seconds since the first frame of history."""
    places: Tensor
    """[B, F, T, 2]: where in `agentview`, down and across from 0 to 1."""
    anchors: Tensor
    """[B, F, T, 2]: where the same thing is now. It is the token's place, unless a memory knows better."""
    phrases: Tensor
    """[B, F, T]: a number for what it is called, or 0. Look-alikes have the same."""
    readings: Tensor
    """[B, F, T, 3]: a thing's position in metres, or a cell's mean colour from 0 to 1."""
    grid: bool = False
    """Whether token t is the same cell in every frame."""

    @classmethod
    def of(cls, features: Tensor, mask: Tensor, times: Tensor) -> "Tokens":
        """Tokens that are of nothing in particular, such as a recurrent state."""
        places = features.new_full((*mask.shape, 2), NO_PLACE)
        phrases = torch.zeros_like(mask, dtype=torch.long)
        return cls(features, mask, times, places, places, phrases, features.new_zeros(*mask.shape, 3))

    @property
    def valid(self) -> Tensor:
        """[B, F]: which frames are not padding."""
        return self.mask.any(-1)

    @property
    def lengths(self) -> Tensor:
        """[B]: how many frames each episode has."""
        return self.valid.sum(-1)

    def with_features(self, features: Tensor) -> "Tokens":
        return dataclasses.replace(self, features=features)

    def then(self, later: "Tokens") -> "Tokens":
        """Each episode's frames, followed by its frames in `later`."""
        if not self.mask.shape[1]:
            return later
        count = max(self.mask.shape[2], later.mask.shape[2])
        first, second = self._widened(count), later._widened(count)
        both = first._mapped(lambda name, value: torch.cat([value, getattr(second, name)], 1))
        return both.keep(both.valid)

    def keep(self, wanted: Tensor) -> "Tokens":
        """The frames for which `wanted`, [B, F], is true."""
        wanted = wanted & self.valid
        order = torch.argsort(~wanted, dim=1, stable=True)[:, : int(wanted.sum(1).max())]
        episodes = torch.arange(len(order), device=order.device)[:, None]
        kept = self._mapped(lambda _, value: value[episodes, order])
        return dataclasses.replace(kept, mask=kept.mask & wanted[episodes, order, None])

    def last(self, count: int) -> "Tokens":
        """Each episode's latest `count` frames."""
        return self.keep(self.valid.cumsum(1) > self.lengths[:, None] - count)

    def episodes(self, numbers: Tensor) -> "Tokens":
        """Those episodes, with no more frames of padding than they need."""
        count = int(self.lengths[numbers].max())
        return self._mapped(lambda _, value: value[:, :count].index_select(0, numbers))

    def _widened(self, count: int) -> "Tokens":
        more = count - self.mask.shape[2]

        def pad(_: str, value: Tensor) -> Tensor:
            return value if value.ndim < 3 else functional.pad(value, (0, 0) * (value.ndim - 3) + (0, more))

        return self._mapped(pad) if more else self

    def _mapped(self, change: Callable[[str, Tensor], Tensor]) -> "Tokens":
        changed = {name: change(name, value) for name, value in vars(self).items() if name != "grid"}
        return Tokens(**changed, grid=self.grid)


def empty_tokens(batch: int, width: int, device: torch.device) -> Tokens:
    features = torch.zeros(batch, 0, 1, width, device=device)
    return Tokens.of(features, features[..., 0] > 0, features[..., 0, 0])
