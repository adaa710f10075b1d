"""`openpi://`: openpi's websocket server with its LIBERO keys and, on request, keys for reset and history."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode, Observation
from memobench.errors import UsageError
from memobench.policies.clients.base import ArmOptions
from memobench.policies.clients.openpi_family import OpenpiFamilyPolicy
from memobench.policies.transport.codec import Message
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.frame_messages import as_message
from memobench.policies.transport.timeouts import ReplyTimeout
from memobench.policies.transport.websocket import ConnectionLost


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
        if options.choices:
            self.choose = self._choose  # type: ignore[method-assign]

    def act(self, observation: Observation) -> NDArray[np.float64]:
        if not self.is_memobench_server:
            self.warn_of_long_prompt(observation)
        request = self.request(observation) | self.extra_fields([*self.frames, observation])
        if self.stateful:
            request["reset"] = self.first_query
        if self.history:
            request |= self._history(request["observation/image"].shape)
        try:
            return self.read_actions(self.socket.exchange(request))
        except ConnectionLost:
            if self.stateful:
                raise
        # A server that was blocked for long may disconnect when its own ping times out. This one is
        # stateless, so reconnecting loses nothing.
        self.connect()
        return self.read_actions(self.socket.exchange(request))

    def _choose(self, observation: Observation) -> int:
        if not self.is_memobench_server:
            raise UsageError(
                f"{self.endpoint} is not `memobench serve`, so it cannot choose. Drop choices=true."
            )
        request = {"choose": as_message(observation), "frames": list(map(as_message, self.frames))}
        reply = self.accept_reply(
            self.socket.exchange(request | {"reset": self.stateful and self.first_query})
        )
        return self.reply_field(reply, "choice")  # type: ignore[return-value]

    def _history(self, size: tuple[int, ...]) -> Message:
        frames = self.frames
        images = [
            [self.prepare_image(frame.image), self.prepare_image(frame.wrist_image)] for frame in frames
        ]
        stack = np.array(images, np.uint8).reshape(-1, 2, *size)
        return {
            "history/image": stack[:, 0],
            "history/wrist_image": stack[:, 1],
            "history/state": np.array([self.state(frame) for frame in frames], np.float32).reshape(-1, 8),
            "history/watching": np.array([frame.watching for frame in frames], bool),
            "history/prompt": [frame.instruction for frame in frames],
        }
