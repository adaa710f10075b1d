"""Encoders from frames to tokens, for state and for pixels, and the word embedding."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.core.scene import TABLE_HEIGHT
from memobench.learn.collate import FrameTensors
from memobench.learn.layers import mlp, sinusoids, take_rows
from memobench.learn.token_batch import NO_PLACE, Tokens
from memobench.learn.train_config import EncoderConfig

GRID = 8
"""The number of cells along each side of an image, for the small encoder and for the wrist camera."""
_PERIODS = (1.2, 0.3)


class WordEmbedding(nn.Module):
    """Embeds word ids, [..., words], as a bag of words, [..., width].

    Each of the `common` words has its own embedding, and all other words share one.
    """

    def __init__(self, common: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(common + 2, width, padding_idx=0)

    def forward(self, words: Tensor) -> Tensor:
        total: Tensor = self.table(words.clamp(max=self.table.num_embeddings - 1)).sum(-2)
        return total * (words > 0).sum(-1, keepdim=True).clamp(min=1).rsqrt()


class FrameEncoder(nn.Module):
    """Encodes each frame as one token for the arm, followed by a subclass's tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.arm = mlp(8, width, width)

    def forward(self, frames: FrameTensors, phrases: Tensor, encode: bool = True) -> Tokens:
        """Returns the frames' tokens, with features [B, L, T, width].

        Args:
            frames: L frames of each of B episodes.
            phrases: The embedding of each phrase, [phrases, width].
            encode: If false, the features are not computed and have width 0.
        """
        layout = self.layout(frames)
        if not encode:
            return layout
        arm = frames.arm[frames.valid]
        scale = arm.new_tensor([5, 5, 5, 0.5, 1, 1, 25, 25])
        arm = self.arm((arm - arm.new_tensor([0, 0, TABLE_HEIGHT, 3, 0, 0, 0, 0])) * scale)
        encoded = torch.cat([arm[:, None], self.features(frames, phrases)], 1)
        features = encoded.new_zeros(*layout.mask.shape, encoded.shape[-1])
        features[frames.valid] = encoded
        return layout.with_features(features)

    def layout(self, frames: FrameTensors) -> Tokens:
        """Returns the tokens with their mask, times and places, and features of width 0."""
        raise NotImplementedError

    def features(self, frames: FrameTensors, phrases: Tensor) -> Tensor:
        """Returns the features of all tokens but the arm's, [valid frames, T - 1, width]."""
        raise NotImplementedError


class StateEncoder(FrameEncoder):
    """Makes a token for each visible object, from its name and its position."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.where, self.out = nn.Linear(3 + 6 * len(_PERIODS), width), nn.Linear(width, width)

    def layout(self, frames: FrameTensors) -> Tokens:
        mask = torch.cat([frames.valid[..., None], frames.phrases > 0], 2)
        features = frames.arm.new_zeros(*mask.shape, 0)
        phrases = functional.pad(frames.phrases, (1, 0))
        return Tokens(features, mask, frames.times, frames.places, frames.places, phrases, frames.positions)

    def features(self, frames: FrameTensors, phrases: Tensor) -> Tensor:
        positions = frames.positions[frames.valid][:, 1:] - phrases.new_tensor([0, 0, TABLE_HEIGHT])
        where = self.where(torch.cat([5 * positions, sinusoids(positions, _PERIODS)], -1))
        features: Tensor = self.out((where + take_rows(phrases, frames.phrases[frames.valid])).relu_())
        return features


class GridEncoder(FrameEncoder):
    """Makes a token for each cell of a grid over the image, which has `grid` cells along each side."""

    centres: Tensor

    def __init__(self, width: int, grid: int) -> None:
        super().__init__(width)
        self.grid, middles = grid, (torch.arange(grid) + 0.5) / grid
        self.register_buffer("centres", torch.cartesian_prod(middles, middles), persistent=False)

    def layout(self, frames: FrameTensors) -> Tokens:
        mask = frames.valid[..., None].expand(-1, -1, 1 + self.grid**2)
        places = functional.pad(self.centres, (0, 0, 1, 0), value=NO_PLACE).expand(*mask.shape, 2)
        readings = functional.pad(frames.positions, (0, 0, 0, self.grid**2))
        readings[frames.valid, 1:] = self.colours(frames.images)
        phrases = torch.zeros_like(mask, dtype=torch.long)
        return Tokens(readings[..., :0], mask, frames.times, places, places, phrases, readings, grid=True)

    def colours(self, images: Tensor) -> Tensor:
        """Returns each cell's mean colour from 0 to 1, [frames, cells, 3]."""
        raise NotImplementedError


class PixelEncoder(GridEncoder):
    """The small encoder. It makes each cell's token from the cell's difference to the median image."""

    background: Tensor

    def __init__(self, width: int, size: int) -> None:
        super().__init__(width, GRID)
        self.register_buffer("background", torch.zeros(size, size, 3))
        self.patch, self.cell = nn.Linear(48, 24), nn.Linear(24 * (size // GRID // 4) ** 2, width)
        self.where, self.out = nn.Linear(4 * len(_PERIODS), width), nn.Linear(width, width)

    def colours(self, images: Tensor) -> Tensor:
        side = len(self.background) // GRID
        rows = images.view(len(images), GRID, side, GRID * side * 3).sum(2, dtype=torch.int16)
        return rows.view(len(rows), GRID**2, side, 3).sum(2) / (255 * side**2)

    def features(self, frames: FrameTensors, phrases: Tensor) -> Tensor:
        count, across = len(frames.images), len(self.background) // GRID // 4

        def patches(images: Tensor) -> Tensor:
            """Cuts each cell into 4 × 4 patches. A linear layer on them is a faster strided convolution."""
            parts = images.view(-1, GRID, across, 4, GRID, across, 12).permute(0, 1, 4, 2, 5, 3, 6)
            return parts.reshape(-1, GRID**2, across**2, 48)

        pixels = patches(frames.images).float().sub_(patches(self.background)).mul_(1 / 32)
        cells = self.cell(self.patch(pixels).relu_().view(count, GRID**2, self.cell.in_features))
        features: Tensor = self.out((cells + 0.3 * self.where(sinusoids(self.centres, _PERIODS))).relu_())
        return features


class FeatureEncoder(GridEncoder):
    """Makes each cell's token from how its pretrained features differ from their mean over the same frame.

    That takes out much of what a room's light and table add to every cell. A token does not say where it is,
    so that what is learned of one place holds for all. Memories and heads have `Tokens.places` for that.
    """

    scale: Tensor

    def __init__(self, width: int, encoder: EncoderConfig, grid: int) -> None:
        super().__init__(width, grid)
        self._shape = encoder.cells, encoder.cells, encoder.channels
        self.register_buffer("scale", torch.ones(encoder.channels))
        self.cell, self.out = nn.Linear(encoder.channels, width), nn.Linear(width, width)

    def standardise(self, samples: Iterable[Tensor]) -> None:
        """Sets each channel's scale from the features of some frames."""
        deviation = torch.cat([self._centred(sample).square().mean(1) for sample in samples]).mean(0).sqrt()
        # A channel that hardly varies in training must not be amplified when it does in another room.
        self.scale.copy_(deviation.clamp(min=0.3 * deviation.mean() + 1e-6))

    def colours(self, images: Tensor) -> Tensor:
        return self._by_cell(images / 255)

    def features(self, frames: FrameTensors, phrases: Tensor) -> Tensor:
        distinct, numbers = frames.features
        cells = functional.linear(self._centred(distinct), self.cell.weight / self.scale, self.cell.bias)
        tokens = self.out(cells.relu_())
        return take_rows(tokens.flatten(1), numbers).view(len(numbers), *tokens.shape[1:])

    def _centred(self, features: Tensor) -> Tensor:
        """Turns stored features, [frames, values], into [frames, cells, channels] with a mean of 0."""
        cells = self._by_cell(features.view(-1, *self._shape).float())
        return cells.sub_(cells.mean(1, keepdim=True))

    def _by_cell(self, maps: Tensor) -> Tensor:
        """Averages [frames, side, side, n] over each cell of the grid, as [frames, cells, n]."""
        if maps.shape[1] != self.grid:
            maps = functional.adaptive_avg_pool2d(maps.permute(0, 3, 1, 2), self.grid).permute(0, 2, 3, 1)
        return maps.flatten(1, 2)
