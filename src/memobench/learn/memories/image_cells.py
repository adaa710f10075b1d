"""Assigns tokens to the cells of a grid over the image, for memories that keep something for each cell."""

import dataclasses

import torch
from torch import Tensor
from torch.nn import functional

from memobench.learn.token_batch import NO_PLACE, Tokens


def cell_numbers(frames: Tokens, side: int) -> Tensor:
    """Returns each token's cell in a grid of `side` × `side`, [B, F, T].

    Cell 0 is the arm's, and the grid's cells follow row by row. A token outside the image is in the nearest.
    """
    down, across = (frames.places * side).long().clamp(0, side - 1).unbind(-1)
    return functional.pad((1 + down * side + across)[..., 1:], (1, 0))


def cell_tokens(features: Tensor, mask: Tensor, times: Tensor, side: int, cells: Tensor) -> Tokens:
    """Makes tokens of features, [B, F, T, width], at the centres of `cells`, [B, T]."""
    middles = (torch.arange(side, device=cells.device) + 0.5) / side
    centres = functional.pad(torch.cartesian_prod(middles, middles), (0, 0, 1, 0), value=NO_PLACE)
    places = centres[cells][:, None].expand(*mask.shape, 2)
    return dataclasses.replace(Tokens.of(features, mask, times), places=places, anchors=places)
