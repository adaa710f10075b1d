"""Backpropagates through a long recurrence while holding the activations of only one stage of it."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

MAX_SAVED_BYTES = 64 << 20
"""How much the saved states may take. Past this, gradients stop between one stage and the next."""

Stage = Callable[[Any], tuple[Any, Tensor]]
"""Maps a state, which it may change in place, to the next state and a loss. It must be repeatable."""


class _Saved(NamedTuple):
    stage: Stage
    state: Any
    """The stage's input, cut off from the stages before."""


def backward_in_stages(stages: Sequence[Stage], state: Any) -> None:
    """Runs the stages in turn, and adds the gradients of the sum of their losses to the parameters'.

    Only each stage's input state is saved. On the way back each stage is run again, which gives the same
    gradients as one pass through all of them.
    """
    start, waiting, saved_bytes = _tensors(state), list[_Saved](), 0
    for number, stage in enumerate(stages):
        waiting.append(_Saved(stage, _map_tensors(state, _cut)))
        saved_bytes += sum(tensor.nbytes for tensor in _tensors(state))
        state, loss, inputs = _run(waiting[-1])
        carries_gradients = any(tensor.requires_grad for tensor in _tensors(state))
        if not carries_gradients or saved_bytes > MAX_SAVED_BYTES or number == len(stages) - 1:
            _backward([loss], [torch.ones_like(loss)])
            gradients = _backward_through(waiting[:-1], [tensor.grad for tensor in inputs])
            if len(waiting) == number + 1:  # The first state may have been learned.
                _backward(start, gradients)
            waiting, saved_bytes = [], 0
        state = _map_tensors(state, _cut)
        del loss, inputs  # They would keep this stage's activations during the next.


def _backward_through(waiting: list[_Saved], gradients: list[Tensor | None]) -> list[Tensor | None]:
    """Takes the gradients of the last stage's output state, and returns those of the first one's input."""
    for saved in reversed(waiting):
        state, loss, inputs = _run(saved)
        _backward([loss, *_tensors(state)], [torch.ones_like(loss), *gradients])
        gradients = [tensor.grad for tensor in inputs]
        del state, loss
    return gradients


def _run(saved: _Saved) -> tuple[Any, Tensor, list[Tensor]]:
    """Runs a stage on a copy of its input. Also returns the tensors that get that input's gradients."""
    inputs: list[Tensor] = []

    def fresh(tensor: Tensor) -> Tensor:
        inputs.append(_cut(tensor))
        return inputs[-1].clone()

    return *saved.stage(_map_tensors(saved.state, fresh)), inputs


def _backward(tensors: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> None:
    pairs = [(t, g) for t, g in zip(tensors, gradients, strict=True) if t.requires_grad and g is not None]
    if pairs:
        torch.autograd.backward([t for t, _ in pairs], [g for _, g in pairs])


def _cut(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_(tensor.requires_grad)


class _ChangeOnCopy(TorchFunctionMode):
    def __init__(self, change: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._change = change

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self._change(args[0]) if func is Tensor.__deepcopy__ else func(*args, **(kwargs or {}))


def _map_tensors(state: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """Returns a deep copy of a state of any type, in which `change` has replaced each tensor."""
    with _ChangeOnCopy(change):
        return copy.deepcopy(state)


def _tensors(state: Any) -> list[Tensor]:
    """Returns a state's tensors, in the order in which `_map_tensors` meets them."""
    found: list[Tensor] = []

    def note(tensor: Tensor) -> Tensor:
        found.append(tensor)
        return tensor.detach()  # A new object, so that a tensor which the state holds twice is met once.

    _map_tensors(state, note)
    return found
