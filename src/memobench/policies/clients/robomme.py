"""`robomme://`: RoboMME's server, with its reset, its buffer of every frame, subgoals and joint actions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode, Frame, Observation
from memobench.policies.clients.base import ArmOptions
from memobench.policies.clients.failures import describe_reply
from memobench.policies.clients.openpi_family import OpenpiFamilyPolicy
from memobench.policies.transport.codec import Message
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout

TOKEN_LIMIT, SYMBOLIC_TOKEN_LIMIT = 64, 128
"""The tokens of a prompt that RoboMME's models read."""


class RobommeOptions(ArmOptions, frozen=True, kw_only=True):
    actions: ActionMode = "joint"
    subgoals: bool = False
    """For RoboMME's symbolic models. The subgoal keys are always sent, and only they hold the memory text."""

    @property
    def stateful(self) -> bool:
        return True


class RobommePolicy(OpenpiFamilyPolicy):
    options_type = RobommeOptions
    history = 1
    history_cameras = ("agentview",)

    def __init__(self, endpoint: Endpoint, options: RobommeOptions, timeout: ReplyTimeout) -> None:
        super().__init__(endpoint, options, timeout)
        self.action_mode = options.actions
        self._symbolic = options.subgoals
        self._frames_sent = 0
        self._last_prompt: str | None = None

    def reset(self) -> None:
        super().reset()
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
        self._add_buffer(self.frames or [observation], texts["prompt"])
        request = self.request(observation) | self.extra_fields([observation]) | texts
        chunk = self.read_actions(self.socket.exchange(request))
        chunk[:, -1] *= -1  # +1 opens RoboMME's gripper.
        return chunk

    def _add_buffer(self, frames: Sequence[Frame], prompt: str) -> None:
        """Sends the frames since the last query. The server treats the last of them as the current one."""
        self._frames_sent += len(frames)
        buffer = {
            "add_buffer": True,
            "images": np.stack([self.prepare_image(frame.image) for frame in frames])[:, None],
            "state": np.array([self.state(frame) for frame in frames], np.float32),
            # As in an export, all that came before a new prompt is its video. The index counts from the
            # reset, and 0 keeps the previous one.
            "exec_start_idx": self._frames_sent - 1 if prompt != self._last_prompt else 0,
        }
        self._last_prompt = prompt
        self._send(buffer | self.extra_fields(frames), "add_buffer_finished")

    def _send(self, message: Message, confirmation: str) -> None:
        reply = self.socket.exchange(message)
        if self.reply_field(reply, confirmation) is False:
            raise self.endpoint.reported(describe_reply(reply))
