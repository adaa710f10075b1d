"""The heads that move the arm. Each gives a chunk of actions, from the cameras, the arm and the memory."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.frame_encoders import GRID, take_rows
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.layers import mlp, proximity, sinusoids, time_decays
from memobench.learn.tokens import NO_PLACE, Tokens

CHUNK, ACTION = 50, 7
_HIDDEN = 384
_PROBES, _POINTS = 4, 16
_CELL_FEATURES = 4
_AIM_REACH = 0.06
_PERIODS = (4.0, 1.5)
FLOW_STEPS = 10
_DRAWS = 2
_LEAST_NOISE = 0.3


class ArmHead(nn.Module):
    """What the two heads share: all up to one vector for each decision, and the scale of the actions."""

    arm_mean: Tensor
    arm_scale: Tensor
    action_scale: Tensor

    def __init__(self, width: int, wrist: bool) -> None:
        super().__init__()
        for name, size in (("arm_mean", 8), ("arm_scale", 8), ("action_scale", ACTION)):
            self.register_buffer(name, torch.ones(size))
        self.named, self.asked = nn.Linear(width, width), nn.Linear(width, width)
        self.probes = _SpatialSoftmax(width, _PROBES)
        self.row = nn.Linear(3 * _PROBES + width + 4, 2 * width)
        self.aim = nn.Linear(3 * width, 2)
        self.reader = nn.LSTM(2 * width, 2 * width, batch_first=True)
        self.skip = nn.Linear(2 * width, 2 * width)
        self.scene = _SpatialSoftmax(width, _POINTS)
        self.hand = _SpatialSoftmax(width, _POINTS) if wrist else None
        self.cells = nn.Linear(width, _CELL_FEATURES) if wrist else None
        seen = 3 * _POINTS + (3 * _POINTS + _CELL_FEATURES * GRID**2) * wrist
        self.senses = nn.Linear(seen + 8 * (1 + 2 * len(_PERIODS)), _HIDDEN)
        self.modulator = nn.Linear(3 * width, 2 * _HIDDEN)
        self.blocks = nn.ModuleList(mlp(_HIDDEN, _HIDDEN // 2, _HIDDEN) for _ in range(2))

    def intention(self, context: HeadInput) -> Tensor:
        """[B, 3 × width]: what was read, and the instruction. Probes find where in each frame to look."""
        recalled, instruction = context.recalled, context.instruction
        read = instruction.new_zeros(len(instruction), self.reader.hidden_size)
        if recalled.mask.shape[1]:
            features = self._features(context)
            strongest = (features * recalled.mask[..., None]).max(2).values
            points = self.probes(features, recalled.anchors, recalled.mask)
            rows = self.row(
                torch.cat([3 * points, strongest, time_decays(context.now.times - recalled.times)], -1)
            )
            last = torch.arange(len(rows), device=rows.device), recalled.lengths - 1
            read = self.reader(rows.relu())[0][last] + self.skip(rows[last])
        return torch.cat([read * (recalled.lengths > 0)[:, None], instruction], -1)

    def aiming_losses(self, context: HeadInput, intention: Tensor, aims: Tensor) -> Tensor:
        """[B]: how badly the first probe and the intention foretell `aims`, [B, 2], in the picture."""
        recalled = context.recalled
        losses: Tensor = (self.aim(intention) - _centred(aims)).square().sum(-1)
        if recalled.mask.shape[1]:
            weights = _attention(
                self.probes.maps(self._features(context))[..., 0].flatten(1),
                _placed(recalled.anchors, recalled.mask).flatten(1),
            )
            near = proximity(aims[:, None], recalled.anchors.flatten(1, 2), _AIM_REACH)[:, 0]
            losses = losses - ((weights * near).sum(1) + 1e-3).log()
        return losses

    def _features(self, context: HeadInput) -> Tensor:
        recalled = context.recalled
        features = recalled.features + take_rows(self.named(context.phrases), recalled.phrases)
        return functional.relu(features + self.asked(context.instruction)[:, None, None])

    def situation(self, intention: Tensor, arm: Tensor, now: Tokens, wrist: Tokens | None) -> Tensor:
        """[B, _HIDDEN]. As in RoboMME, the memory scales and shifts what is sensed."""
        arm = (arm - self.arm_mean) / self.arm_scale
        parts = [arm, sinusoids(arm, _PERIODS), self.scene(now.features.relu(), now.places, now.mask)[:, 0]]
        if wrist is not None and self.hand is not None and self.cells is not None:
            features = wrist.features.relu()
            parts += [
                self.hand(features, wrist.places, wrist.mask)[:, 0],
                self.cells(features[:, 0, 1:]).flatten(1),
            ]
        scale, shift = self.modulator(intention).chunk(2, -1)
        hidden: Tensor = (self.senses(torch.cat(parts, -1)) * (1 + scale) + shift).relu()
        for block in self.blocks:
            hidden = hidden + block(functional.rms_norm(hidden, hidden.shape[-1:]))
        return functional.rms_norm(hidden, hidden.shape[-1:])

    def losses(self, situation: Tensor, chunks: Tensor) -> Tensor:
        """[B], against the expert's chunks, [B, CHUNK, ACTION]. The first actions weigh the most."""
        weights = 0.15 + torch.exp(-torch.arange(CHUNK, device=chunks.device) / 8)
        return self.errors(situation, chunks / self.action_scale).mean(-1) @ (weights / weights.sum())

    def chunks(self, situation: Tensor, generator: torch.Generator) -> Tensor:
        return (self.predict(situation, generator) * self.action_scale).clamp(-1, 1)

    def errors(self, situation: Tensor, chunks: Tensor) -> Tensor:
        raise NotImplementedError

    def predict(self, situation: Tensor, generator: torch.Generator) -> Tensor:
        raise NotImplementedError


class L1Head(ArmHead):
    """OpenVLA-OFT's: the whole chunk at once, by its mean absolute error. It learns each value's median."""

    def __init__(self, width: int, wrist: bool) -> None:
        super().__init__(width, wrist)
        self.out = nn.Linear(_HIDDEN, CHUNK * ACTION)

    def errors(self, situation: Tensor, chunks: Tensor) -> Tensor:
        return (self.predict(situation, None) - chunks).abs()

    def predict(self, situation: Tensor, generator: torch.Generator | None) -> Tensor:
        chunks: Tensor = self.out(situation).view(-1, CHUNK, ACTION)
        return chunks


class FlowHead(ArmHead):
    """π0's flow matching, where time 1 is noise.

    The network gives the clean chunk, and the velocity follows from that: one so small could not pass the
    noise through. The velocity's error is capped near time 0.
    """

    def __init__(self, width: int, wrist: bool) -> None:
        super().__init__(width, wrist)
        self.noisy, self.time = nn.Linear(CHUNK * ACTION, 64), nn.Linear(5, 64)
        self.denoiser = mlp(_HIDDEN + 64, _HIDDEN // 2, _HIDDEN)
        self.out = nn.Linear(_HIDDEN, CHUNK * ACTION)

    def errors(self, situation: Tensor, chunks: Tensor) -> Tensor:
        situation, chunks = situation.repeat(_DRAWS, 1), chunks.repeat(_DRAWS, 1, 1)
        times = 0.001 + 0.999 * torch.rand_like(chunks[:, :1, :1]) ** (1 / 1.5)  # Beta(1.5, 1).
        clean = self._clean(situation, times * torch.randn_like(chunks) + (1 - times) * chunks, times)
        return (
            ((clean - chunks) / times.clamp(min=_LEAST_NOISE))
            .square()
            .view(_DRAWS, -1, CHUNK, ACTION)
            .mean(0)
        )

    def predict(self, situation: Tensor, generator: torch.Generator) -> Tensor:
        chunks = torch.randn(len(situation), CHUNK, ACTION, generator=generator).to(situation.device)
        for step in range(FLOW_STEPS):
            times = torch.full_like(chunks[:, :1, :1], 1 - step / FLOW_STEPS)
            chunks = chunks - (chunks - self._clean(situation, chunks, times)) / times / FLOW_STEPS
        return chunks

    def _clean(self, situation: Tensor, noisy: Tensor, times: Tensor) -> Tensor:
        times = times[:, 0]
        hint = self.noisy(noisy.flatten(1)) * (1 - times) + self.time(
            torch.cat([times, sinusoids(times, _PERIODS)], -1)
        )
        clean: Tensor = self.out(situation + self.denoiser(torch.cat([situation, hint], -1)))
        return clean.view(-1, CHUNK, ACTION)


class _SpatialSoftmax(nn.Module):
    """A spatial softmax: where in each frame each of some learned features is, and how strongly."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.maps = nn.Linear(width, 3 * count)

    def forward(self, features: Tensor, places: Tensor, mask: Tensor) -> Tensor:
        """[B, F, 3 × count]. A token also says where in its cell the feature lies."""
        logits, down, across = self.maps(features).transpose(2, 3).contiguous().chunk(3, 2)
        weights = _attention(logits, _placed(places, mask)[:, :, None])
        points = weights @ _centred(places)
        offsets = torch.stack([(weights * values).sum(-1) for values in (down, across, logits)], -1)
        return (functional.pad(points, (0, 1)) + 0.5 * offsets).flatten(2)


def _placed(places: Tensor, mask: Tensor) -> Tensor:
    return mask & (places[..., 0] != NO_PLACE)


def _attention(logits: Tensor, mask: Tensor) -> Tensor:
    return (3 * logits).masked_fill(~mask, -1e4).softmax(-1) * mask


def _centred(places: Tensor) -> Tensor:
    return 6 * places.clamp(0, 1) - 3
