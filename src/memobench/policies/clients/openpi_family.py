"""The base class of the clients for openpi's protocol and for RoboMME's, which extends it."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.batch_policy import MAX_BATCH_SIZE
from memobench.core.policy import Frame, Observation
from memobench.core.record import EpisodeRecord
from memobench.errors import PolicyError, UsageError
from memobench.policies.clients.base import ArmOptions, ServerPolicy
from memobench.policies.clients.failures import reported_failure
from memobench.policies.transport.codec import Message
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout
from memobench.policies.transport.websocket import WebSocketClient

MEMOBENCH_KEY = "memobench"
"""The message key that only `memobench serve` and its client use.

In the server's first message it holds the options that the policy needs. In a request it holds the fields of
each frame that the protocol does not carry. No other server is sent this key.
"""
PIECES_KEY = "history_pieces"
"""In the first message of `memobench serve`, it says that history may be sent ahead of a query."""
RECORD_KEY = "episode_ended"
"""A server whose first message has this key, set to true, is sent each episode's record under it."""
BATCH_KEY = "episodes_per_batch"
"""In a server's first message, a count above 0 says that each connection has an episode of its own."""
PIECE_BYTES = 24 << 20
"""The most history that a client holds, and sends in one message."""
_FRAME_BYTES, _OBJECT_BYTES = 2048, 512
"""About how much memory a frame takes without its images, and a visible object."""


class OpenpiFamilyPolicy(ServerPolicy):
    default_port = 8000

    def __init__(self, endpoint: Endpoint, options: ArmOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self.socket = WebSocketClient(endpoint, timeout)
        self.frames: list[Frame] = []
        """History that has not been sent yet."""
        self.held_bytes = 0
        self.first_query = True
        """Whether the server has had no query, and no piece of history, in this episode."""
        self.is_memobench_server = False
        self._greeting: Message = {}

    def _memobench_metadata(self) -> Message:
        if not self.socket.is_open:
            self.connect()
        abilities = (PIECES_KEY, RECORD_KEY, BATCH_KEY)
        return {key: value for key, value in self._greeting.items() if key not in abilities}

    @property
    def server_batch_size(self) -> int:
        """How many episodes the server answered at once when it was last reached, or 0 if it holds one."""
        size = self._greeting.get(BATCH_KEY)
        return min(size, MAX_BATCH_SIZE) if type(size) is int and size > 0 else 0

    def reset(self) -> None:
        self.frames, self.held_bytes, self.first_query = [], 0, True
        if self.stateful or not self.socket.is_open:
            self.connect()

    def observe(self, frame: Frame) -> None:
        images = (image.nbytes for image in (frame.image, frame.wrist_image) if image is not None)
        size = _FRAME_BYTES + sum(images) + _OBJECT_BYTES * len(frame.objects or ())
        # The newest frame stays, since a query's history must end at the present.
        if self.frames and self.held_bytes + size > PIECE_BYTES:
            self.send_piece()
        self.frames.append(frame)
        self.held_bytes += size

    def send_piece(self) -> None:
        """Sends the history that is held, ahead of the next query."""
        raise NotImplementedError

    def _memobench_wants_record(self) -> bool:
        return self._greeting.get(RECORD_KEY) is True

    def episode_ended(self, record: EpisodeRecord) -> None:
        if self._memobench_wants_record():
            reply = self.socket.exchange({RECORD_KEY: msgspec.to_builtins(record)})
            if failure := reported_failure(reply):
                raise self.endpoint.reported(failure)

    def close(self) -> None:
        self.socket.close()

    def connect(self) -> None:
        """Opens the connection. If the server is `memobench serve`, checks that the SPEC suits its policy."""
        self.socket.open()
        self._greeting = self.socket.receive()
        needs = self._greeting.get(MEMOBENCH_KEY)
        self.is_memobench_server = isinstance(needs, dict)
        if not isinstance(needs, dict):
            return
        given = {
            "dialect": self.endpoint.dialect,
            "actions": self.action_mode,
            "history": self.history,
            "reset": self.stateful,
        }
        for name, value in given.items():
            if needs.get(name, value) != value:
                self.socket.close()
                needed = self.endpoint.quote(needs[name]).lower()
                raise UsageError(
                    f"The policy served at {self.endpoint} needs {name}={needed}. "
                    "Use the SPEC that `memobench serve` printed."
                )

    def state(self, frame: Frame) -> NDArray[np.float32]:
        return frame.joints if self.action_mode == "joint" else frame.state

    def request(self, observation: Observation) -> Message:
        return {
            "observation/image": self.prepare_image(observation.image),
            "observation/wrist_image": self.prepare_image(observation.wrist_image),
            "observation/state": self.state(observation),
            "prompt": observation.prompt,
        }

    def extra_fields(self, frames: Sequence[Frame]) -> Message:
        """Returns the frames' fields that the protocol lacks, if the server is `memobench serve`."""
        if not self.is_memobench_server:
            return {}
        names = ("state", "joints", "instruction", "watching", "memory", "visit")
        return {MEMOBENCH_KEY: [{name: getattr(frame, name, None) for name in names} for frame in frames]}

    def read_actions(self, reply: Message, observation: Observation) -> NDArray[np.float64]:
        return self.reply_chunk(self.accept_reply(reply, observation), "actions")

    def accept_reply(self, reply: Message, observation: Observation) -> Message:
        """Takes a query's reply with its notes, and raises the `PolicyError` that it reports, if any."""
        self.read_notes(reply, observation.notes)
        self.socket.end_first_timeout()
        return self.accept_history(reply)

    def accept_history(self, reply: Message) -> Message:
        """Notes that the server has the history, and raises the `PolicyError` that it reports, if any."""
        self.frames, self.held_bytes, self.first_query = [], 0, False
        if self.is_memobench_server and "policy_error" in reply:
            raise PolicyError(self.endpoint.quote(reply["policy_error"]))
        return reply
