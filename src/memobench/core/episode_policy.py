"""One episode of a `BatchPolicy`, in the form of a plain `Policy` for a rollout or a server's connection."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from memobench.core.policy import ActionMode, Camera, Frame, Observation, Policy
from memobench.core.record import EpisodeRecord

PIECE_FRAMES = 32
"""The most frames of one episode in a call of `observe_batch`. It is fixed, so that an episode's history is
split at the same frames whatever the batch."""

QueryMethod = Literal["act", "choose"]


class BatchInterface(msgspec.Struct, frozen=True):
    """What a `BatchPolicy` asks for and offers. It is plain data, so another process can be sent it."""

    history: int
    cameras: tuple[Camera, ...]
    history_cameras: tuple[Camera, ...]
    action_mode: ActionMode
    stepwise: bool
    methods: tuple[QueryMethod, ...]
    wants_record: bool


@dataclass(eq=False)
class EpisodeCall:
    """What one episode asks of the policy, in the order of these fields."""

    restart: bool = False
    """Whether the episode starts again from an empty memory."""
    frames: list[Frame] = field(default_factory=list)
    method: QueryMethod | None = None
    observation: Observation | None = None
    record: EpisodeRecord | None = None


class EpisodePolicy(Policy):
    """Holds back resets and history until the next query, and passes them to `send` as one call.

    Args:
        send: Returns the checked chunk or choice of a call, or raises that episode's error.
    """

    def __init__(self, interface: BatchInterface, send: Callable[[EpisodeCall], Any]) -> None:
        for name in ("history", "cameras", "history_cameras", "action_mode", "stepwise"):
            setattr(self, name, getattr(interface, name))
        for method in interface.methods:
            setattr(self, method, getattr(self, f"_{method}"))
        self._send, self._wants_record = send, interface.wants_record
        self._call = EpisodeCall(restart=True)

    def reset(self) -> None:
        self._call = EpisodeCall(restart=True)

    def observe(self, frame: Frame) -> None:
        self._call.frames.append(frame)
        if len(self._call.frames) == PIECE_FRAMES:
            self._flush()

    def episode_ended(self, record: EpisodeRecord) -> None:
        self._call.record = record
        self._flush()

    def _memobench_wants_record(self) -> bool:
        return self._wants_record

    def _act(self, observation: Observation) -> Any:
        self._call.method, self._call.observation = "act", observation
        return self._flush()

    def _choose(self, observation: Observation) -> Any:
        self._call.method, self._call.observation = "choose", observation
        return self._flush()

    def _flush(self) -> Any:
        call, self._call = self._call, EpisodeCall()
        return self._send(call)
