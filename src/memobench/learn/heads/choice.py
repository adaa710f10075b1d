"""The choice head, which picks an option for the scripted hands.

It pools the recalled tokens once for each option. How a token relates to an option is computed and not
learned: by their distance in the image, and by the words that they share. So what is learned about one option
applies to all, and a few dozen scenes are enough.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.heads.head_input import HeadInput
from memobench.learn.layers import mlp, proximity, take_rows, time_decays
from memobench.learn.token_batch import Tokens

_RELATIONS = 8
_VALUE_SIZE = 24
_NARROW, _WIDE = 0.04, 0.1
"""The widths of two Gaussians, as shares of the image's side. Neighbouring options are about 0.14 apart."""
_RANKS = 5


class ChoiceHead(nn.Module):
    """Scores each option from the current frame and from an LSTM's pass over the recalled frames.

    The layers' names are keys of stored weights. `asked` projects the instruction, and `tuning` scales the
    recalled frames by the option.

    Args:
        width: The size of a token's feature vector.
        cells: With a pretrained encoder, the number of cells in a frame.
    """

    def __init__(self, width: int, cells: int | None = None) -> None:
        super().__init__()
        self.option = nn.Linear(width + 2 + 2 * _RANKS, width)
        self.past, self.present = _OptionPooling(width, cells), _OptionPooling(width, cells)
        self.age, self.asked = nn.Linear(4, width), nn.Linear(width, width)
        self.tuning = nn.Linear(width, width)
        self.reader = nn.LSTM(width, width, batch_first=True)
        with torch.no_grad():  # The forget gates start open, with a range of time constants.
            biases = self.reader.get_parameter("bias_ih_l0")
            biases[width : 2 * width] = torch.linspace(1, 5, width)
            biases[:width] = -torch.linspace(0, 2, width)
        self.modulator = nn.Linear(2 * width, 2 * width)
        self.forward_block, self.score = mlp(width, 2 * width, width), nn.Linear(width, 1)

    def forward(self, inputs: HeadInput) -> Tensor:
        """Returns a logit for each option, [B, K], which is -inf for padding."""
        offered, matches = inputs.offered, _WordMatches.of(inputs)
        options = self.option(torch.cat([inputs.options, 8 * inputs.places - 4, 4 * _ranks(inputs)], -1))
        options = options + self.asked(inputs.instruction)[:, None]
        trunk = options + self.present(inputs.now, inputs, matches)[:, :, 0]
        read = torch.zeros_like(trunk)
        for group in _by_length(inputs.recalled.lengths):
            part = inputs.episodes(group)
            count = part.offered.shape[1]
            own = _WordMatches(matches.common[group], matches.by_option[group, :count])
            read[group, :count] = self._read(part, own, options[group, :count])
        mean_read = read.sum(1, keepdim=True) / offered.sum(1)[:, None, None]
        # RoboMME's modulator: what was read scales and shifts the input of the feed-forward block.
        scale, shift = self.modulator(torch.cat([read, read - mean_read], -1)).chunk(2, -1)
        normed = functional.rms_norm(trunk, trunk.shape[-1:])
        logits: Tensor = self.score(self.forward_block(normed * (1 + scale) + 4 * shift))[..., 0]
        return logits.masked_fill(~offered, -torch.inf)

    def _read(self, inputs: HeadInput, matches: "_WordMatches", options: Tensor) -> Tensor:
        """Returns the LSTM's output after the last recalled frame, [B, K, width], with 0 for padding."""
        recalled, offered = inputs.recalled, inputs.offered
        ages = self.age(time_decays(inputs.now.times - recalled.times))
        rows = self.past(recalled, inputs, matches) * (1 + 3 * self.tuning(options)[:, :, None])
        rows = (rows + ages[:, None] + options[:, :, None]).relu_()
        outputs = self.reader(rows.flatten(0, 1))[0].unflatten(0, offered.shape)
        last: Tensor = outputs[torch.arange(len(rows), device=rows.device), :, recalled.lengths - 1]
        return last * offered[..., None]


def _by_length(lengths: Tensor) -> Iterator[Tensor]:
    """Yields groups of episodes of similar length, to limit padding. Episodes with no frames are in none."""
    while (longest := int(lengths.max())) > 0:
        group = (lengths > max(0.6 * longest - 8, 0)).nonzero()[:, 0]
        lengths = lengths.index_fill(0, group, 0)
        yield group


class _WordMatches(NamedTuple):
    """How the words of each phrase match those of the instruction and the options."""

    common: Tensor
    """[B, phrases, 4]: the share of the phrase's words that are in the instruction, the share that are in
    every option, and for each of the two whether that is all its words."""
    by_option: Tensor
    """[B, K, phrases]: 1 if the option has some words of the phrase and no option has more. Words that all
    options have are not counted."""

    @classmethod
    def of(cls, inputs: HeadInput) -> "_WordMatches":
        table, offered = inputs.phrase_words, inputs.offered
        size = 1 + int(max(table.max(), inputs.instruction_words.max(), inputs.option_words.max()))

        def bag(words: Tensor) -> Tensor:
            return words.new_zeros(*words.shape[:-1], size, dtype=torch.float).scatter_(-1, words, 1.0)

        phrase_bags = bag(table)
        phrase_bags[:, 0] = 0
        counts = phrase_bags.sum(1).clamp(min=1)
        own = bag(inputs.option_words)
        shared = (own + ~offered[..., None]).amin(1).clamp(max=1)
        shares = torch.stack([bag(inputs.instruction_words), shared], 1) @ phrase_bags.T / counts
        common = torch.cat([shares, (shares > 0.999).float()], 1).transpose(1, 2)
        distinctive = (own - shared[:, None]).clamp(min=0) @ phrase_bags.T
        best = distinctive.amax(1, keepdim=True)
        return cls(common, ((distinctive == best) & (best > 0)).float())


class _OptionPooling(nn.Module):
    """Sums each frame's tokens for each option, once with each of the weightings from `_relations`."""

    def __init__(self, width: int, cells: int | None) -> None:
        super().__init__()
        self._cells = cells
        self.named, self.matched = nn.Linear(width, width), nn.Linear(4, width)
        self.value, self.out = nn.Linear(width, _VALUE_SIZE), nn.Linear(_RELATIONS * _VALUE_SIZE, width)

    def forward(self, tokens: Tokens, inputs: HeadInput, matches: _WordMatches) -> Tensor:
        """Returns a vector for each option and frame, [B, K, F, width]."""
        batch, frames, _ = tokens.mask.shape
        names = self.named(inputs.phrases) + 2 * self.matched(matches.common)
        offsets = torch.arange(batch, device=names.device)[:, None, None] * names.shape[1]
        features = tokens.features + take_rows(names.flatten(0, 1), tokens.phrases + offsets)
        values = self.value(features.relu_())
        with torch.no_grad():
            relations = _relations(tokens, inputs, matches)
            if self._cells and relations.shape[-1] == 1 + self._cells:
                _centre(relations)
        sums = relations.flatten(2, 3) @ values
        pooled: Tensor = self.out(sums.view(batch, frames, -1, _RELATIONS * _VALUE_SIZE))
        return pooled.transpose(1, 2)


def _relations(tokens: Tokens, inputs: HeadInput, matches: _WordMatches) -> Tensor:
    """Returns the fixed weights that relate each token to each option, [B, F, K, _RELATIONS, T]."""
    options, mask = inputs.places[:, None], tokens.mask[:, :, None].float()
    frames, count = tokens.mask.shape[1:]
    down, across = (tokens.places[:, :, None, :, axis] - options[..., axis, None] for axis in range(2))
    wide = proximity(options, tokens.places, _WIDE)

    def assignment(places: Tensor) -> Tensor:
        """Assigns each token softly to the nearest option, with less weight the farther that is."""
        closeness = proximity(options, places, 2 * _WIDE)
        share = closeness.log().mul(25).masked_fill(~inputs.offered[:, None, :, None], -1e4).softmax(2)
        return closeness * share

    phrases = tokens.phrases.flatten(1)[:, None].expand(-1, options.shape[2], -1)
    word_match = matches.by_option.gather(2, phrases).view(len(mask), -1, frames, count).transpose(1, 2)
    relations = [
        mask.sum(-1, keepdim=True).clamp(min=1).rsqrt().expand_as(wide),
        proximity(options, tokens.places, _NARROW),
        assignment(tokens.places),
        wide * down / _WIDE,
        wide * across / _WIDE,
        proximity(options, tokens.anchors, _NARROW),
        assignment(tokens.anchors),
        word_match,
    ]
    return torch.stack(relations, 3) * mask[:, :, :, None]


def _centre(relations: Tensor) -> None:
    """Changes the relations to a frame of an arm and cells, so that a fine grid's sums do not drown a cue.

    The weights of the cells are made to add up to 0, so what all cells share drops out. The first relation,
    which is the same for every option, keeps that: it becomes a mean.
    """
    cells = relations[..., 1:, 1:]
    cells -= cells.mean(-1, keepdim=True)
    counted = relations[..., 0, :] > 0
    relations[..., 0, :1], relations[..., 0, 1:] = (
        0.5 * counted[..., :1],
        counted[..., 1:] * 2 / cells.shape[-1],
    )


def _ranks(inputs: HeadInput) -> Tensor:
    """Returns each option's one-hot rank from the left and from the right, [B, K, 2 × _RANKS]."""
    across = inputs.places[..., 1]
    gaps, offered = across[:, :, None] - across[:, None], inputs.offered[:, None]
    counts = torch.stack([((gaps * side > 0.02) & offered).sum(-1) for side in (1, -1)], -1)
    return functional.one_hot(counts.clamp(max=_RANKS - 1), _RANKS).flatten(-2).float()
