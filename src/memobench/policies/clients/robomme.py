"""`robomme://`: RoboMME's server, with its reset, its buffer of every frame, subgoals and joint actions."""

import logging
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode, Frame, Observation
from memobench.errors import UsageError
from memobench.policies.clients.base import ArmOptions
from memobench.policies.clients.failures import describe_reply
from memobench.policies.clients.openpi_family import OpenpiFamilyPolicy
from memobench.policies.transport.codec import Message
from memobench.policies.transport.endpoint import Endpoint, ReportedError
from memobench.policies.transport.timeouts import ReplyTimeout

TOKEN_LIMIT, SYMBOLIC_TOKEN_LIMIT = 64, 128
"""The tokens of a prompt that RoboMME's models read."""
FRAME_LIMIT = 4096
"""The frames for which RoboMME's perceptual and recurrent models have positions. Its others have no limit."""


class RobommeOptions(ArmOptions, frozen=True, kw_only=True):
    actions: ActionMode = "joint"
    subgoals: bool = False
    """For RoboMME's symbolic models. The subgoal keys are always sent, and only they hold the memory text."""
    history: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 1
    """The steps between the frames that go into the buffer. Each query's frame goes there too."""

    @property
    def stateful(self) -> bool:
        return True


class RobommePolicy(OpenpiFamilyPolicy):
    options_type = RobommeOptions
    history_cameras = ("agentview",)

    def __init__(self, endpoint: Endpoint, options: RobommeOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self.action_mode, self.history = options.actions, options.history
        self._takes_more = self._warned_of_limit = False
        self._symbolic = options.subgoals
        self._frames_sent = 0
        self._last_prompt: str | None = None

    def reset(self) -> None:
        super().reset()
        if self.is_memobench_server and self.history > 1:
            raise UsageError(
                f"The policy served at {self.endpoint} picks its own frames. Drop history={self.history}."
            )
        self._frames_sent, self._last_prompt = 0, None
        self._send({"reset": True}, "reset_finished")

    def act(self, observation: Observation) -> NDArray[np.float64]:
        texts = {"prompt": observation.instruction if self._symbolic else observation.prompt}
        if self._symbolic or observation.memory:
            texts["simple_subgoal"] = texts["grounded_subgoal"] = (
                observation.memory or observation.instruction
            )
        if not self.is_memobench_server:
            # RoboMME's dataset builder lowercases every text for training, and its server does not.
            texts = {key: text.lower() for key, text in texts.items()}
            self.warn_of_long_prompt(observation, SYMBOLIC_TOKEN_LIMIT if self._symbolic else TOKEN_LIMIT)
        frames = self.frames or [observation]
        if self.history > 1 and not np.array_equal(frames[-1].image, observation.image):  # type: ignore[arg-type]
            frames = [*frames, observation]
        # As in an export, all that came before a new prompt is its video.
        self._add_buffer(frames, ends_video=texts["prompt"] != self._last_prompt)
        self._last_prompt = texts["prompt"]
        request = self.request(observation) | self.extra_fields([observation]) | texts
        chunk = self.read_actions(self._query(request, len(frames)), observation)
        chunk[:, -1] *= -1  # +1 opens RoboMME's gripper.
        return chunk

    def send_piece(self) -> None:
        self.accept_history(self._add_buffer(self.frames, ends_video=self._last_prompt is None))

    def _query(self, request: Message, frames: int) -> Message:
        """Returns the reply. A server does not declare its limit, and fails here once it is past it."""
        try:
            reply = self.socket.exchange(request, frames if self.is_memobench_server else 0)
        except ReportedError as error:
            if self._may_overflow():
                raise UsageError(f"{self._over_limit()} {error}") from error
            raise
        self._takes_more |= self._frames_sent > FRAME_LIMIT
        return reply

    def _may_overflow(self) -> bool:
        unlimited = self.is_memobench_server or self._symbolic or self._takes_more
        return self._frames_sent > FRAME_LIMIT and not unlimited

    def _over_limit(self) -> str:
        return (
            f"This episode has more than the {FRAME_LIMIT:,} frames that RoboMME's perceptual and recurrent "
            "models can hold. Add ?history=N to the SPEC to send every N-th frame; with 20, an hour fits."
        )

    def _add_buffer(self, frames: Sequence[Frame], ends_video: bool) -> Message:
        """Sends frames to the server's memory. It treats the last of them as the current one."""
        self._frames_sent += len(frames)
        if self._may_overflow() and not self._warned_of_limit:
            self._warned_of_limit = True
            logging.getLogger(__name__).warning(self._over_limit())
        buffer = {
            "add_buffer": True,
            "images": np.stack([self.prepare_image(frame.image) for frame in frames])[:, None],
            "state": np.array([self.state(frame) for frame in frames], np.float32),
            # The index counts from the reset, and 0 keeps the previous one.
            "exec_start_idx": self._frames_sent - 1 if ends_video else 0,
        }
        return self._send(buffer | self.extra_fields(frames), "add_buffer_finished", len(frames))

    def _send(self, message: Message, confirmation: str, frames: int = 0) -> Message:
        reply = self.socket.exchange(message, frames)
        if self.reply_field(reply, confirmation) is False:
            raise self.endpoint.reported(describe_reply(reply))
        return reply
