"""`openpi://`: openpi's websocket server with its LIBERO keys and, on request, keys for reset and history."""

from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.policies.dialects.base import ArmOptions, ServerPolicy
from memobench.policies.wire.codec import Message
from memobench.policies.wire.endpoint import Endpoint
from memobench.policies.wire.websocket import ConnectionLost, WebSocket
from memobench.rollout.policy import ActionMode, Frame, Observation


class OpenpiOptions(ArmOptions, frozen=True, kw_only=True):
    history: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 0
    """n adds the key `reset`, and every n-th frame under the keys `history/...`."""
    actions: ActionMode = "delta"

    @property
    def stateful(self) -> bool:
        return self.history > 0


class OpenpiPolicy(ServerPolicy):
    default_port = 8000
    options_type = OpenpiOptions

    def __init__(self, endpoint: Endpoint, options: OpenpiOptions, timeout: float) -> None:
        super().__init__(endpoint, options, timeout)
        self.history = options.history
        self.action_mode = options.actions
        self._socket = WebSocket(endpoint, timeout)
        self._frames: list[Frame] = []
        self._fresh = True

    def reset(self) -> None:
        self._frames = []
        self._fresh = True
        if self.stateful or not self._socket.is_open:
            self._connect()

    def observe(self, frame: Frame) -> None:
        self._frames.append(frame)

    def act(self, observation: Observation) -> NDArray[np.float64]:
        request: Message = {
            "observation/image": self.picture(observation.image),
            "observation/wrist_image": self.picture(observation.wrist_image),
            "observation/state": observation.joints if self.action_mode == "joint" else observation.state,
            "prompt": observation.prompt,
        }
        if self.history:
            request |= self._history(observation)
        try:
            reply = self._socket.exchange(request)
        except ConnectionLost:
            if self.stateful:
                raise
            # A server that was blocked for long may drop us over its own ping. It has no memory to lose.
            self._connect()
            reply = self._socket.exchange(request)
        self._socket.warmed_up()
        self._frames, self._fresh = [], False
        return self.chunk(self.field(reply, "actions"))

    def close(self) -> None:
        self._socket.close()

    def _connect(self) -> None:
        self._socket.open()
        self.check_greeting(self._socket.receive())

    def _history(self, observation: Observation) -> Message:
        frames, size = self._frames, (-1, *self.picture(observation.image).shape)
        states = [frame.joints if self.action_mode == "joint" else frame.state for frame in frames]
        return {
            "reset": self._fresh,
            "history/image": np.array([self.picture(f.image) for f in frames], np.uint8).reshape(size),
            "history/wrist_image": np.array([self.picture(f.wrist_image) for f in frames], np.uint8).reshape(
                size
            ),
            "history/state": np.array(states, np.float32).reshape(-1, 8),
            "history/watching": np.array([frame.watching for frame in frames], bool),
            "history/prompt": [frame.instruction for frame in frames],
        }
