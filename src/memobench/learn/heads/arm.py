"""The heads that move the arm. Each predicts an action chunk from the cameras, the arm and the memory."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.frame_encoders import GRID
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.layers import mlp, proximity, sinusoids, take_rows, time_decays
from memobench.learn.token_batch import NO_PLACE, Tokens

CHUNK_STEPS, ACTION_SIZE = 50, 7
_HIDDEN = 384
_PROBES, _KEYPOINTS = 4, 16
"""The number of keypoints that are found in each recalled frame, and in each current camera image."""
_CELL_FEATURES = 4
_AIM_SIGMA = 0.06
_PERIODS = (4.0, 1.5)
FLOW_STEPS = 10
_NOISE_DRAWS = 2
_MIN_TIME = 0.3


class ArmHead(nn.Module):
    """The part that both arm heads share: the layers up to one vector per decision, and the normalisation.

    The layers' names are keys of stored weights. `named` projects the tokens' names, `asked` the instruction,
    `row` a recalled frame, `hand` the wrist image, and `senses` the whole current observation.
    """

    arm_mean: Tensor
    arm_scale: Tensor
    action_scale: Tensor

    def __init__(self, width: int, wrist: bool) -> None:
        super().__init__()
        for name, size in (("arm_mean", 8), ("arm_scale", 8), ("action_scale", ACTION_SIZE)):
            self.register_buffer(name, torch.ones(size))
        self.named, self.asked = nn.Linear(width, width), nn.Linear(width, width)
        self.probes = _SpatialSoftmax(width, _PROBES)
        self.row = nn.Linear(3 * _PROBES + width + 4, 2 * width)
        self.aim = nn.Linear(3 * width, 2)
        self.reader = nn.LSTM(2 * width, 2 * width, batch_first=True)
        self.skip = nn.Linear(2 * width, 2 * width)
        self.scene = _SpatialSoftmax(width, _KEYPOINTS)
        self.hand = _SpatialSoftmax(width, _KEYPOINTS) if wrist else None
        self.cells = nn.Linear(width, _CELL_FEATURES) if wrist else None
        visual_size = 3 * _KEYPOINTS + (3 * _KEYPOINTS + _CELL_FEATURES * GRID**2) * wrist
        self.senses = nn.Linear(visual_size + 8 * (1 + 2 * len(_PERIODS)), _HIDDEN)
        self.modulator = nn.Linear(3 * width, 2 * _HIDDEN)
        self.blocks = nn.ModuleList(mlp(_HIDDEN, _HIDDEN // 2, _HIDDEN) for _ in range(2))

    def summarise(self, inputs: HeadInput) -> Tensor:
        """Summarises what was read from the memory, and appends the instruction. Returns [B, 3 × width].

        Learned keypoints, the probes, pick where to look in each recalled frame. An LSTM runs over them.
        """
        recalled, instruction = inputs.recalled, inputs.instruction
        read = instruction.new_zeros(len(instruction), self.reader.hidden_size)
        if recalled.mask.shape[1]:
            features = self._features(inputs)
            strongest = (features * recalled.mask[..., None]).max(2).values
            points = self.probes(features, recalled.anchors, recalled.mask)
            ages = time_decays(inputs.now.times - recalled.times)
            rows = self.row(torch.cat([3 * points, strongest, ages], -1))
            last = torch.arange(len(rows), device=rows.device), recalled.lengths - 1
            read = self.reader(rows.relu())[0][last] + self.skip(rows[last])
        return torch.cat([read * (recalled.lengths > 0)[:, None], instruction], -1)

    def aiming_losses(self, inputs: HeadInput, summary: Tensor, aims: Tensor) -> Tensor:
        """Returns the error, [B], with which the first probe and the summary predict the gripper's target.

        `aims`, [B, 2], are the targets' image coordinates from 0 to 1.
        """
        recalled = inputs.recalled
        losses: Tensor = (self.aim(summary) - _centred(aims)).square().sum(-1)
        if recalled.mask.shape[1]:
            logits = self.probes.maps(self._features(inputs))[..., 0].flatten(1)
            weights = _attention(logits, _has_place(recalled.anchors, recalled.mask).flatten(1))
            near = proximity(aims[:, None], recalled.anchors.flatten(1, 2), _AIM_SIGMA)[:, 0]
            losses = losses - ((weights * near).sum(1) + 1e-3).log()
        return losses

    def _features(self, inputs: HeadInput) -> Tensor:
        """Returns the recalled tokens' features, combined with their names and the instruction."""
        recalled = inputs.recalled
        features = recalled.features + take_rows(self.named(inputs.phrases), recalled.phrases)
        return functional.relu(features + self.asked(inputs.instruction)[:, None, None])

    def fuse(self, summary: Tensor, arm: Tensor, now: Tokens, wrist: Tokens | None) -> Tensor:
        """Fuses the arm's state, [B, 8], the current frames and the memory's summary into [B, _HIDDEN].

        As in RoboMME, the memory scales and shifts the features of the current observation.
        """
        arm = (arm - self.arm_mean) / self.arm_scale
        parts = [arm, sinusoids(arm, _PERIODS), self.scene(now.features.relu(), now.places, now.mask)[:, 0]]
        if wrist is not None and self.hand is not None and self.cells is not None:
            features = wrist.features.relu()
            parts.append(self.hand(features, wrist.places, wrist.mask)[:, 0])
            parts.append(self.cells(features[:, 0, 1:]).flatten(1))
        scale, shift = self.modulator(summary).chunk(2, -1)
        hidden: Tensor = (self.senses(torch.cat(parts, -1)) * (1 + scale) + shift).relu()
        for block in self.blocks:
            hidden = hidden + block(functional.rms_norm(hidden, hidden.shape[-1:]))
        return functional.rms_norm(hidden, hidden.shape[-1:])

    def losses(self, fused: Tensor, chunks: Tensor) -> Tensor:
        """Returns the loss, [B], against the expert's chunks, [B, 50, 7]. Early actions weigh the most."""
        weights = 0.15 + torch.exp(-torch.arange(CHUNK_STEPS, device=chunks.device) / 8)
        return self.errors(fused, chunks / self.action_scale).mean(-1) @ (weights / weights.sum())

    def actions(self, fused: Tensor, generator: torch.Generator) -> Tensor:
        """Returns chunks of delta actions from -1 to 1, [B, 50, 7]."""
        return (self.predict(fused, generator) * self.action_scale).clamp(-1, 1)

    def errors(self, fused: Tensor, chunks: Tensor) -> Tensor:
        """Returns the training error of each value of the normalised chunks, [B, 50, 7]."""
        raise NotImplementedError

    def predict(self, fused: Tensor, generator: torch.Generator) -> Tensor:
        """Returns normalised chunks, [B, 50, 7]."""
        raise NotImplementedError


class L1Head(ArmHead):
    """OpenVLA-OFT's head. It regresses the whole chunk by mean absolute error, so it learns medians."""

    def __init__(self, width: int, wrist: bool) -> None:
        super().__init__(width, wrist)
        self.out = nn.Linear(_HIDDEN, CHUNK_STEPS * ACTION_SIZE)

    def errors(self, fused: Tensor, chunks: Tensor) -> Tensor:
        return (self.predict(fused, None) - chunks).abs()

    def predict(self, fused: Tensor, generator: torch.Generator | None) -> Tensor:
        chunks: Tensor = self.out(fused).view(-1, CHUNK_STEPS, ACTION_SIZE)
        return chunks


class FlowHead(ArmHead):
    """π0's flow matching, in which time 1 is pure noise and time 0 the clean chunk.

    The network predicts the clean chunk, and the velocity is derived from that, because so small a network
    could not pass the noise through to its output. Near time 0, the weight of the error is capped.
    """

    def __init__(self, width: int, wrist: bool) -> None:
        super().__init__(width, wrist)
        self.noisy, self.time = nn.Linear(CHUNK_STEPS * ACTION_SIZE, 64), nn.Linear(5, 64)
        self.denoiser = mlp(_HIDDEN + 64, _HIDDEN // 2, _HIDDEN)
        self.out = nn.Linear(_HIDDEN, CHUNK_STEPS * ACTION_SIZE)

    def errors(self, fused: Tensor, chunks: Tensor) -> Tensor:
        fused, chunks = fused.repeat(_NOISE_DRAWS, 1), chunks.repeat(_NOISE_DRAWS, 1, 1)
        times = 0.001 + 0.999 * torch.rand_like(chunks[:, :1, :1]) ** (1 / 1.5)  # Drawn from Beta(1.5, 1).
        clean = self._denoise(fused, times * torch.randn_like(chunks) + (1 - times) * chunks, times)
        velocity_errors = (clean - chunks) / times.clamp(min=_MIN_TIME)
        return velocity_errors.square().view(_NOISE_DRAWS, -1, CHUNK_STEPS, ACTION_SIZE).mean(0)

    def predict(self, fused: Tensor, generator: torch.Generator) -> Tensor:
        chunks = torch.randn(len(fused), CHUNK_STEPS, ACTION_SIZE, generator=generator).to(fused.device)
        for step in range(FLOW_STEPS):
            times = torch.full_like(chunks[:, :1, :1], 1 - step / FLOW_STEPS)
            chunks = chunks - (chunks - self._denoise(fused, chunks, times)) / times / FLOW_STEPS
        return chunks

    def _denoise(self, fused: Tensor, noisy: Tensor, times: Tensor) -> Tensor:
        times = times[:, 0]
        conditioning = self.noisy(noisy.flatten(1)) * (1 - times)
        conditioning = conditioning + self.time(torch.cat([times, sinusoids(times, _PERIODS)], -1))
        clean: Tensor = self.out(fused + self.denoiser(torch.cat([fused, conditioning], -1)))
        return clean.view(-1, CHUNK_STEPS, ACTION_SIZE)


class _SpatialSoftmax(nn.Module):
    """Finds where in each frame each of `count` learned features is, and how strong it is."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.maps = nn.Linear(width, 3 * count)

    def forward(self, features: Tensor, places: Tensor, mask: Tensor) -> Tensor:
        """Returns [B, F, 3 × count]. Each token also predicts an offset of the feature within its cell."""
        logits, down, across = self.maps(features).transpose(2, 3).contiguous().chunk(3, 2)
        weights = _attention(logits, _has_place(places, mask)[:, :, None])
        points = weights @ _centred(places)
        offsets = torch.stack([(weights * values).sum(-1) for values in (down, across, logits)], -1)
        return (functional.pad(points, (0, 1)) + 0.5 * offsets).flatten(2)


def _has_place(places: Tensor, mask: Tensor) -> Tensor:
    return mask & (places[..., 0] != NO_PLACE)


def _attention(logits: Tensor, mask: Tensor) -> Tensor:
    return (3 * logits).masked_fill(~mask, -1e4).softmax(-1) * mask


def _centred(places: Tensor) -> Tensor:
    """Maps image coordinates from [0, 1] to [-3, 3]."""
    return 6 * places.clamp(0, 1) - 3
