"""The head for scripted hands. It reads the memory once for each option, as that option sees it.

What a token has to do with an option is worked out and not learned: how near they are in the picture, and
which words they share. So what is learned of one option holds for all, and a few dozen scenes are enough.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.frame_encoders import take_rows
from memobench.learn.heads.head_input import HeadInput
from memobench.learn.layers import mlp, proximity, time_decays
from memobench.learn.tokens import Tokens

_RELATIONS = 8
_VALUE = 24
_NEAR, _ABOUT = 0.04, 0.1
"""Shares of the picture's side. Neighbouring options are about 0.14 apart."""
_RANKS = 5


class ChoiceHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.option = nn.Linear(width + 2 + 2 * _RANKS, width)
        self.past, self.present = _OptionPooling(width), _OptionPooling(width)
        self.age, self.asked = nn.Linear(4, width), nn.Linear(width, width)
        self.tuning = nn.Linear(width, width)
        self.reader = nn.LSTM(width, width, batch_first=True)
        with torch.no_grad():  # Forget gates start open, over a range of spans.
            biases = self.reader.get_parameter("bias_ih_l0")
            biases[width : 2 * width] = torch.linspace(1, 5, width)
            biases[:width] = -torch.linspace(0, 2, width)
        self.modulator = nn.Linear(2 * width, 2 * width)
        self.forward_block, self.score = mlp(width, 2 * width, width), nn.Linear(width, 1)

    def forward(self, context: HeadInput) -> Tensor:
        """[B, K]: a logit for each option."""
        offered, matches = context.offered, _WordMatches.of(context)
        options = self.option(torch.cat([context.options, 8 * context.places - 4, 4 * _ranks(context)], -1))
        options = options + self.asked(context.instruction)[:, None]
        trunk = options + self.present(context.now, context, matches)[:, :, 0]
        read = torch.zeros_like(trunk)
        for group in _by_length(context.recalled.lengths):
            part = context.episodes(group)
            count = part.offered.shape[1]
            own = _WordMatches(matches.general[group], matches.particular[group, :count])
            read[group, :count] = self._read(part, own, options[group, :count])
        typical = read.sum(1, keepdim=True) / offered.sum(1)[:, None, None]
        # RoboMME's modulator: what was read scales and shifts the input of the feed-forward block.
        scale, shift = self.modulator(torch.cat([read, read - typical], -1)).chunk(2, -1)
        normed = functional.rms_norm(trunk, trunk.shape[-1:])
        logits: Tensor = self.score(self.forward_block(normed * (1 + scale) + 4 * shift))[..., 0]
        return logits.masked_fill(~offered, -torch.inf)

    def _read(self, context: HeadInput, matches: "_Matches", options: Tensor) -> Tensor:
        """[B, K, width]: the reader's output after the last frame, or 0 for padding."""
        recalled, offered = context.recalled, context.offered
        ages = self.age(time_decays(context.now.times - recalled.times))
        rows = self.past(recalled, context, matches) * (1 + 3 * self.tuning(options)[:, :, None])
        rows = (rows + ages[:, None] + options[:, :, None]).relu_()
        outputs = self.reader(rows.flatten(0, 1))[0].unflatten(0, offered.shape)
        last: Tensor = outputs[torch.arange(len(rows), device=rows.device), :, recalled.lengths - 1]
        return last * offered[..., None]


def _by_length(lengths: Tensor) -> Iterator[Tensor]:
    """Groups of episodes of about one length, so that little is spent on padding. Empty ones are in none."""
    while (longest := int(lengths.max())) > 0:
        group = (lengths > max(0.6 * longest - 8, 0)).nonzero()[:, 0]
        lengths = lengths.index_fill(0, group, 0)
        yield group


class _WordMatches(NamedTuple):
    """How the words of each phrase match those of the instruction and the options."""

    general: Tensor
    """[B, phrases, 4]: the share of its words in the instruction, and in every option; whether all are."""
    particular: Tensor
    """[B, K, phrases]: whether no option has more of its words, of those that not all options have."""

    @classmethod
    def of(cls, context: HeadInput) -> "_Matches":
        table, offered = context.phrase_words, context.offered
        size = 1 + int(max(table.max(), context.instruction_words.max(), context.option_words.max()))

        def bag(words: Tensor) -> Tensor:
            return words.new_zeros(*words.shape[:-1], size, dtype=torch.float).scatter_(-1, words, 1.0)

        spread = bag(table)
        spread[:, 0] = 0
        counts = spread.sum(1).clamp(min=1)
        own = bag(context.option_words)
        shared = (own + ~offered[..., None]).amin(1).clamp(max=1)
        shares = torch.stack([bag(context.instruction_words), shared], 1) @ spread.T / counts
        general = torch.cat([shares, (shares > 0.999).float()], 1).transpose(1, 2)
        telling = (own - shared[:, None]).clamp(min=0) @ spread.T
        best = telling.amax(1, keepdim=True)
        return cls(general, ((telling == best) & (best > 0)).float())


class _OptionPooling(nn.Module):
    """For each option and frame, sums the frame's tokens once for each way of relating to the option."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.named, self.matched = nn.Linear(width, width), nn.Linear(4, width)
        self.value, self.out = nn.Linear(width, _VALUE), nn.Linear(_RELATIONS * _VALUE, width)

    def forward(self, tokens: Tokens, context: HeadInput, matches: _WordMatches) -> Tensor:
        """[B, K, F, width]."""
        batch, frames, _ = tokens.mask.shape
        names = self.named(context.phrases) + 2 * self.matched(matches.general)
        offsets = torch.arange(batch, device=names.device)[:, None, None] * names.shape[1]
        features = tokens.features + take_rows(names.flatten(0, 1), tokens.phrases + offsets)
        values = self.value(features.relu_())
        with torch.no_grad():
            relations = _relations(tokens, context, matches)
        sums = relations.flatten(2, 3) @ values
        gathered: Tensor = self.out(sums.view(batch, frames, -1, _RELATIONS * _VALUE))
        return gathered.transpose(1, 2)


def _relations(tokens: Tokens, context: HeadInput, matches: _WordMatches) -> Tensor:
    """[B, F, K, _RELATIONS, T]."""
    options, mask = context.places[:, None], tokens.mask[:, :, None].float()
    frames, count = tokens.mask.shape[1:]
    down, across = (tokens.places[:, :, None, :, axis] - options[..., axis, None] for axis in range(2))
    about = proximity(options, tokens.places, _ABOUT)

    def claimed(places: Tensor) -> Tensor:
        """A token goes to the option that is nearest, if that is near at all."""
        closeness = proximity(options, places, 2 * _ABOUT)
        rivalry = closeness.log().mul(25).masked_fill(~context.offered[:, None, :, None], -1e4).softmax(2)
        return closeness * rivalry

    phrases = tokens.phrases.flatten(1)[:, None].expand(-1, options.shape[2], -1)
    worded = matches.particular.gather(2, phrases).view(len(mask), -1, frames, count).transpose(1, 2)
    relations = [
        mask.sum(-1, keepdim=True).clamp(min=1).rsqrt().expand_as(about),
        proximity(options, tokens.places, _NEAR),
        claimed(tokens.places),
        about * down / _ABOUT,
        about * across / _ABOUT,
        proximity(options, tokens.anchors, _NEAR),
        claimed(tokens.anchors),
        worded,
    ]
    return torch.stack(relations, 3) * mask[:, :, :, None]


def _ranks(context: HeadInput) -> Tensor:
    """[B, K, 2 × _RANKS]: each option's place in the row, from the left and from the right."""
    across = context.places[..., 1]
    gaps, offered = across[:, :, None] - across[:, None], context.offered[:, None]
    counts = torch.stack([((gaps * side > 0.02) & offered).sum(-1) for side in (1, -1)], -1)
    return functional.one_hot(counts.clamp(max=_RANKS - 1), _RANKS).flatten(-2).float()
