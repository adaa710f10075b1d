"""`openpi://`: openpi's websocket server with its LIBERO keys and, on request, keys for reset and history."""

from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode, Frame, Observation
from memobench.errors import UsageError, option
from memobench.policies.clients.base import ArmOptions
from memobench.policies.clients.failures import reported_failure
from memobench.policies.clients.openpi_family import PIECES_KEY, OpenpiFamilyPolicy
from memobench.policies.transport.codec import Message
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.frame_messages import as_message
from memobench.policies.transport.timeouts import ReplyTimeout
from memobench.policies.transport.websocket import ConnectionLost

_OLDER_SERVER_BYTES = 1 << 30
"""The largest request that a `memobench serve` of the first release takes."""


class OpenpiOptions(ArmOptions, frozen=True, kw_only=True):
    reset: bool = False
    """Adds the key `reset`, which is true in an episode's first request."""
    history: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    """A value n above 0 adds the key `reset`, and every n-th frame under the keys `history/...`."""
    actions: ActionMode = "delta"
    choices: bool = False
    """Asks for choices under `--hands scripted`, which only `memobench serve` can give."""

    @property
    def stateful(self) -> bool:
        return self.reset or self.history > 0


class OpenpiPolicy(OpenpiFamilyPolicy):
    options_type = OpenpiOptions

    def __init__(self, endpoint: Endpoint, options: OpenpiOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self.history = options.history
        self.action_mode = options.actions
        self._chooses, self._sent_unmirrored = options.choices, False
        if options.choices:
            self.choose = self._choose  # type: ignore[method-assign]

    def act(self, observation: Observation) -> NDArray[np.float64]:
        if not self.is_memobench_server:
            self.warn_of_long_prompt(observation)
        if self._sent_unmirrored:
            raise UsageError("With choices=true, history is not mirrored. Drop that option to move the arm.")
        request = self.request(observation) | self.extra_fields([*self.frames, observation])
        if self.stateful:
            request |= {"reset": self.first_query} | _visit_field(observation)
        if self.history:
            request |= self._history(request["observation/image"].shape)
        try:
            return self.read_actions(self.socket.exchange(request, len(self.frames)), observation)
        except ConnectionLost:
            if self.stateful:
                raise
        # A server that was blocked for long may disconnect when its own ping times out. This one is
        # stateless, so reconnecting loses nothing.
        self.connect()
        return self.read_actions(self.socket.exchange(request), observation)

    def send_piece(self) -> None:
        if self._chooses:
            self._require_memobench_server()
        if not self.is_memobench_server:
            self._send_as_query()
        elif self._greeting.get(PIECES_KEY):
            frames = [as_message(frame if self._chooses else self._prepared(frame)) for frame in self.frames]
            self._sent_unmirrored = self._chooses and self.profile == "libero"
            request = {"frames": frames, "reset": self.first_query}
            self.reply_field(self.accept_history(self.socket.exchange(request, len(frames))), "observed")
        elif self.held_bytes > _OLDER_SERVER_BYTES:
            raise UsageError(
                f"The `memobench serve` at {self.endpoint} takes all history in one request, and this "
                f"episode has too much for that. Upgrade memobench there, or lower {option('resolution')}."
            )

    def _send_as_query(self) -> None:
        """openpi has only one kind of request, so a piece goes as a query whose actions are dropped."""
        last = self.frames[-1]
        request = self.request(Observation(**vars(last), prompt=last.instruction))
        request |= self._history(request["observation/image"].shape)
        request |= {"reset": self.first_query, "history/more": True} | _visit_field(last)
        reply = self.accept_history(self.socket.exchange(request, len(self.frames)))
        if failure := reported_failure(reply):
            raise self.endpoint.reported(failure)

    def _prepared(self, frame: Frame) -> Frame:
        images = self.prepare_image(frame.image), self.prepare_image(frame.wrist_image)
        return replace(frame, image=images[0], wrist_image=images[1])

    def _require_memobench_server(self) -> None:
        if not self.is_memobench_server:
            raise UsageError(
                f"{self.endpoint} is not `memobench serve`, so it cannot choose. Drop choices=true."
            )

    def _choose(self, observation: Observation) -> int:
        self._require_memobench_server()
        request = {"choose": as_message(observation), "frames": list(map(as_message, self.frames))}
        reply = self.accept_reply(
            self.socket.exchange(request | {"reset": self.stateful and self.first_query}, len(self.frames)),
            observation,
        )
        return self.reply_field(reply, "choice")  # type: ignore[return-value]

    def _history(self, size: tuple[int, ...]) -> Message:
        frames = self.frames
        stack = np.empty((2, len(frames), *size), np.uint8)
        for row, frame in enumerate(frames):
            stack[0, row], stack[1, row] = (
                self.prepare_image(frame.image),
                self.prepare_image(frame.wrist_image),
            )
        visits = np.array([frame.visit for frame in frames], np.int32)
        return ({"history/visit": visits} if visits.any() else {}) | {
            "history/image": stack[0],
            "history/wrist_image": stack[1],
            "history/state": np.array([self.state(frame) for frame in frames], np.float32).reshape(-1, 8),
            "history/watching": np.array([frame.watching for frame in frames], bool),
            "history/prompt": [frame.instruction for frame in frames],
        }


def _visit_field(frame: Frame) -> Message:
    return {"visit": frame.visit} if frame.visit else {}
