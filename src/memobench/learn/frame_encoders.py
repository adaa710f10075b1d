"""From what is sensed to tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.core.scene import TABLE_HEIGHT
from memobench.learn.collate import FrameTensors
from memobench.learn.layers import mlp, sinusoids
from memobench.learn.tokens import NO_PLACE, Tokens

GRID = 8
_PERIODS = (1.2, 0.3)


class WordEmbedding(nn.Module):
    """[..., words] to [..., width], in any order. All words that are not common share one embedding."""

    def __init__(self, common: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(common + 2, width, padding_idx=0)

    def forward(self, words: Tensor) -> Tensor:
        total: Tensor = self.table(words.clamp(max=self.table.num_embeddings - 1)).sum(-2)
        return total * (words > 0).sum(-1, keepdim=True).clamp(min=1).rsqrt()


class FrameEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.arm = mlp(8, width, width)

    def forward(self, sensed: FrameTensors, phrases: Tensor, encode: bool = True) -> Tokens:
        """`phrases`, [phrases, width], are their embeddings. Without `encode`, features have no width."""
        blank = self.blank(sensed)
        if not encode:
            return blank
        arm = sensed.arm[sensed.valid]
        scale = arm.new_tensor([5, 5, 5, 0.5, 1, 1, 25, 25])
        arm = self.arm((arm - arm.new_tensor([0, 0, TABLE_HEIGHT, 3, 0, 0, 0, 0])) * scale)
        real = torch.cat([arm[:, None], self.features(sensed, phrases)], 1)
        features = real.new_zeros(*blank.mask.shape, real.shape[-1])
        features[sensed.valid] = real
        return blank.with_features(features)

    def blank(self, sensed: FrameTensors) -> Tokens:
        raise NotImplementedError

    def features(self, sensed: FrameTensors, phrases: Tensor) -> Tensor:
        """[valid frames, T - 1, width]."""
        raise NotImplementedError


class StateEncoder(FrameEncoder):
    """A token for each thing in view, from its name and its position."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.where, self.out = nn.Linear(3 + 6 * len(_PERIODS), width), nn.Linear(width, width)

    def blank(self, sensed: FrameTensors) -> Tokens:
        mask = torch.cat([sensed.valid[..., None], sensed.phrases > 0], 2)
        nothing = sensed.arm.new_zeros(*mask.shape, 0)
        phrases = functional.pad(sensed.phrases, (1, 0))
        return Tokens(nothing, mask, sensed.times, sensed.places, sensed.places, phrases, sensed.positions)

    def features(self, sensed: FrameTensors, phrases: Tensor) -> Tensor:
        positions = sensed.positions[sensed.valid][:, 1:] - phrases.new_tensor([0, 0, TABLE_HEIGHT])
        where = self.where(torch.cat([5 * positions, sinusoids(positions, _PERIODS)], -1))
        features: Tensor = self.out((where + take_rows(phrases, sensed.phrases[sensed.valid])).relu_())
        return features


class PixelEncoder(FrameEncoder):
    """A token for each cell of a grid over `agentview`, from how it differs from the usual picture."""

    background: Tensor
    centres: Tensor

    def __init__(self, width: int, size: int) -> None:
        super().__init__(width)
        self.register_buffer("background", torch.zeros(size, size, 3))
        middles = (torch.arange(GRID) + 0.5) / GRID
        self.register_buffer("centres", torch.cartesian_prod(middles, middles), persistent=False)
        self.patch, self.cell = nn.Linear(48, 24), nn.Linear(24 * (size // GRID // 4) ** 2, width)
        self.where, self.out = nn.Linear(4 * len(_PERIODS), width), nn.Linear(width, width)

    def blank(self, sensed: FrameTensors) -> Tokens:
        mask = sensed.valid[..., None].expand(-1, -1, 1 + GRID**2)
        places = functional.pad(self.centres, (0, 0, 1, 0), value=NO_PLACE).expand(*mask.shape, 2)
        side = len(self.background) // GRID
        rows = sensed.images.view(len(sensed.images), GRID, side, GRID * side * 3).sum(2, dtype=torch.int16)
        readings = functional.pad(sensed.positions, (0, 0, 0, GRID**2))
        readings[sensed.valid, 1:] = rows.view(len(rows), GRID**2, side, 3).sum(2) / (255 * side**2)
        phrases = torch.zeros_like(mask, dtype=torch.long)
        return Tokens(readings[..., :0], mask, sensed.times, places, places, phrases, readings, grid=True)

    def features(self, sensed: FrameTensors, phrases: Tensor) -> Tensor:
        count, across = len(sensed.images), len(self.background) // GRID // 4

        def patches(images: Tensor) -> Tensor:
            """Convolutions whose stride is their size are plain products, which is quicker."""
            parts = images.view(-1, GRID, across, 4, GRID, across, 12).permute(0, 1, 4, 2, 5, 3, 6)
            return parts.reshape(-1, GRID**2, across**2, 48)

        pixels = patches(sensed.images).float().sub_(patches(self.background)).mul_(1 / 32)
        cells = self.cell(self.patch(pixels).relu_().view(count, GRID**2, self.cell.in_features))
        features: Tensor = self.out((cells + 0.3 * self.where(sinusoids(self.centres, _PERIODS))).relu_())
        return features


def take_rows(table: Tensor, numbers: Tensor) -> Tensor:
    """`table[numbers]`, with a much quicker gradient."""
    return table.index_select(0, numbers.flatten()).view(*numbers.shape, table.shape[-1])
