"""Recurrent memories with a state for each cell of a grid over the image. All cells share the weights."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from memobench.learn.layers import take_rows, time_decays
from memobench.learn.memories.base import Memory, Query
from memobench.learn.memories.image_cells import cell_numbers, cell_tokens
from memobench.learn.memories.object_tracking import MIN_CHANGE, as_array
from memobench.learn.token_batch import Tokens
from memobench.sim.compiled import compiled

SIDE = 16
_CELLS = 1 + SIDE**2
_TIME_CONSTANTS = (3.0, 1000.0)
"""The shortest and longest time, in seconds, for which a unit holds a value at the start of training."""


class _CellState(NamedTuple):
    hidden: Tensor
    """Each cell's recurrent state just after its last change, [B × cells, size]."""
    contents: Tensor
    """The summed features of each cell's tokens at that change, [B × cells, width]."""
    summaries: NDArray[np.float32]
    """The number of those tokens, and the sums of their phrase ids and readings, [B, cells, 5]."""
    changed_at: NDArray[np.float32]
    """The time of each cell's last change, [B, cells], or -1 if it has held nothing yet."""


class _CellRecurrentMemory(Memory):
    """Updates a cell's state, by `update`, whenever the cell's content changes. In between, the state decays.

    It tracks no object, and nothing passes between cells. So it holds what happened where, and when.
    """

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.size = 2 * width
        self.input = nn.Linear(2 * width + 5, width)
        shortest, longest = np.log(_TIME_CONSTANTS).tolist()
        self.log_rates = nn.Parameter(-torch.linspace(shortest, longest, self.size))
        self.out = nn.Linear(self.size, width)

    def update(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        """Returns the states, [N, size], after one change each, from inputs [N, width]."""
        raise NotImplementedError

    def reset(self, batch: int, device: torch.device) -> _CellState:
        hidden, contents = (torch.zeros(batch * _CELLS, n, device=device) for n in (self.size, self.width))
        summaries = np.zeros((batch, _CELLS, 5), np.float32)
        return _CellState(hidden, contents, summaries, np.full((batch, _CELLS), -1, np.float32))

    def write(self, state: _CellState, frames: Tokens) -> _CellState:
        given = cell_numbers(frames, SIDE), frames.mask, frames.phrases, frames.readings, frames.times
        changes, owners = _find_changes(state.summaries, state.changed_at, *map(as_array, given))
        if not len(changes):
            return state
        # The n-th changes of all cells are computed together. The cells that change most often come first.
        cells, ranks = changes[:, :2].T.astype(np.int64)
        order = np.lexsort((cells, -np.bincount(cells)[cells], ranks))
        counts, placed = np.bincount(ranks).tolist(), partial(torch.as_tensor, device=frames.features.device)
        active, tokens = placed(cells[order[: counts[0]]]), np.flatnonzero(owners >= 0)
        elapsed, gained, counted = torch.split(placed(changes[order, 2:]).float(), 1, 1)
        features = take_rows(frames.features.flatten(0, 2), placed(tokens))
        rows = placed(np.argsort(order)[owners[tokens]])
        new = features.new_zeros(len(order), self.width).index_add(0, rows, features)
        contents = torch.split(new, counts)
        before = take_rows(state.contents, active), *contents
        old = torch.cat([part[:count] for part, count in zip(before, counts, strict=False)])
        inputs = self.input(torch.cat([new, 4 * (new - old), time_decays(elapsed[:, 0]), gained], -1))
        inputs = functional.rms_norm(inputs, inputs.shape[-1:]).relu()
        hiddens = [take_rows(state.hidden, active)]
        by_rank = (torch.split(values, counts) for values in (inputs, self._kept(elapsed), counted))
        for taken, kept, is_change in zip(*by_rank, strict=True):
            # What is there in an episode's first frame has not changed, and leaves the state at zero.
            hiddens.append(self.update(taken, hiddens[-1][: len(taken)] * kept) * is_change)

        def latest(parts: Sequence[Tensor]) -> Tensor:
            """Returns each active cell's row of the last part that has one."""
            return torch.cat([part[n:] for part, n in zip(parts, [*counts[1:], 0], strict=True)][::-1])

        return state._replace(
            hidden=state.hidden.index_copy(0, active, latest(hiddens[1:])),
            contents=state.contents.index_copy(0, active, latest(contents)),
        )

    def read(self, state: _CellState, query: Query) -> Tokens:
        changed_at = torch.from_numpy(state.changed_at).to(state.hidden.device)
        used = changed_at > 0
        order = torch.argsort(~used, dim=1, stable=True)[:, : max(int(used.sum(1).max()), 1)]
        rows = order + _CELLS * torch.arange(len(order), device=order.device)[:, None]
        ages = query.now.times - changed_at.gather(1, order)
        features = 4 * self.out(take_rows(state.hidden, rows) * self._kept(ages[..., None]))
        return cell_tokens(features[:, None], used.gather(1, order)[:, None], query.now.times, SIDE, order)

    def _kept(self, seconds: Tensor) -> Tensor:
        """Returns the share of each unit that is left after these times, [..., size], from [..., 1]."""
        return torch.exp(-(seconds * self.log_rates.exp()).clamp(max=30))


class CellGruMemory(_CellRecurrentMemory):
    """A GRU for each cell."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.cell = nn.GRUCell(width, self.size)
        with torch.no_grad():  # A change starts by replacing only a small part of the state.
            self.cell.get_parameter("bias_ih")[self.size : 2 * self.size] = 2.0

    def update(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        updated: Tensor = self.cell(2 * inputs, hidden)
        return updated


class CellStateSpaceMemory(_CellRecurrentMemory):
    """A diagonal state-space model for each cell, whose step size depends on the input, as Mamba's does."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.step, self.drive = nn.Linear(width, self.size), nn.Linear(width, self.size)
        with torch.no_grad():
            self.step.bias.fill_(-2.0)

    def update(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        keep = torch.exp(-functional.softplus(self.step(2 * inputs)))
        return torch.lerp(self.drive(2 * inputs), hidden, keep)


@compiled
def _find_changes(
    summaries: NDArray[np.float32], changed_at: NDArray[np.float32], cells: NDArray[np.int64],
    mask: NDArray[np.bool_], phrases: NDArray[np.int64], readings: NDArray[np.float32],
    times: NDArray[np.float32],
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:  # fmt: skip
    """Lists the changes of the cells' contents, and updates `summaries` and `changed_at` in place.

    Returns:
        A row for each change: the cell's number in the batch, the cell's earlier changes in these frames, the
        seconds since its last change, the tokens that it gained, and 0 in an episode's first frame or else 1.
        And for each token, [B × F × T], the change that it is the new content of, or -1.
    """
    batch, length, count = mask.shape
    # In each frame, only the cells that hold a token, or held one before, can change.
    changes, total = np.empty((batch * (2 * length * count + _CELLS), 5)), 0
    owners, present = np.full(mask.size, -1), np.zeros((_CELLS, 5), np.float32)
    for b in range(batch):
        ranks, numbers = np.zeros(_CELLS), np.full(_CELLS, -1)
        for f in range(length):
            if not mask[b, f, 0]:
                break
            for t in range(count):
                if mask[b, f, t]:
                    present[cells[b, f, t], 0] += 1
                    present[cells[b, f, t], 1] += phrases[b, f, t]
                    for axis in range(3):
                        present[cells[b, f, t], 2 + axis] += readings[b, f, t, axis]
            for c in range(_CELLS):
                numbers[c], gap = -1, 0.0
                if present[c, 0] + summaries[b, c, 0] == 0:
                    continue
                gained = present[c, 0] - summaries[b, c, 0]
                for n in range(5):
                    gap = max(gap, abs(present[c, n] - summaries[b, c, n]))
                for n in range(5):
                    if gap > MIN_CHANGE:
                        summaries[b, c, n] = present[c, n]
                    present[c, n] = 0
                if gap > MIN_CHANGE:
                    row = changes[total]
                    row[0], row[1], row[2] = b * _CELLS + c, ranks[c], times[b, f] - max(changed_at[b, c], 0)
                    row[3], row[4] = gained, times[b, f] > 0
                    numbers[c], changed_at[b, c], total = total, times[b, f], total + 1
                    ranks[c] += 1
            for t in range(count):
                if mask[b, f, t]:
                    owners[(b * length + f) * count + t] = numbers[cells[b, f, t]]
    return changes[:total], owners
