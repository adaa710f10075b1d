"""`robomme://`: RoboMME's server, with its reset, its buffer of every frame, subgoals and joint actions."""

import numpy as np
from numpy.typing import NDArray

from memobench.core.policy import ActionMode, Observation
from memobench.policies.clients.base import ArmOptions
from memobench.policies.clients.openpi_family import OpenpiFamilyPolicy
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout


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

    def reset(self) -> None:
        super().reset()
        self.reply_field(self.socket.exchange({"reset": True}), "reset_finished")

    def act(self, observation: Observation) -> NDArray[np.float64]:
        request = self.request(observation) | self.extra_fields([observation])
        if self._symbolic:
            request["prompt"] = observation.instruction
        if self._symbolic or observation.memory:
            request["simple_subgoal"] = request["grounded_subgoal"] = (
                observation.memory or observation.instruction
            )

        frames = self.frames or [observation]  # The server treats the buffer's last frame as the current one.
        buffer = {
            "add_buffer": True,
            "images": np.stack([self.prepare_image(frame.image) for frame in frames])[:, None],
            "state": np.array([self.state(frame) for frame in frames], np.float32),
            "exec_start_idx": len(frames) - 1 if self.first_query else 0,
        }
        self.reply_field(self.socket.exchange(buffer | self.extra_fields(frames)), "add_buffer_finished")

        chunk = self.read_actions(self.socket.exchange(request))
        chunk[:, -1] *= -1  # +1 opens RoboMME's gripper.
        return chunk
