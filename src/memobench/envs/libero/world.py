"""One scene in LIBERO's own environment: its physics, its predicates and its proprioception."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from memobench.core.scene import RATE, Array
from memobench.envs.libero.goals import Goal
from memobench.envs.libero.installation import import_libero
from memobench.errors import PolicyError

FIRST_SEED = 7
"""As in the paper's protocol, episode i is seeded with this number plus i."""
SETTLING_STEPS = 10
"""The steps that pass, with the gripper open, before the policy is first queried."""
PLACEMENT_TRIES = 20
_HOLD_STILL = np.array([0, 0, 0, 0, 0, 0, -1.0])
_POSE = "memobench_pose"


@dataclass(frozen=True)
class LiberoObservation:
    """LIBERO's observation, with the pose from which its images can be rendered in place of the images."""

    pose: Array
    """MuJoCo's `qpos`, followed by the opacity of each site, such as a stove's flame."""
    state: Array
    joints: Array


class LiberoWorld:
    """A LIBERO environment. As in the paper, each episode builds one, since reuse changes placements."""

    def __init__(self, scene: str, seed: int) -> None:
        """`scene` is a `BddlProblem.scene`. Nothing is rendered, and no step is taken."""
        libero = import_libero()
        self._truths: dict[Goal, bool] = {}
        self._seed = seed
        with tempfile.TemporaryDirectory() as folder, _seeded(seed), redirect_stdout(sys.stderr):
            path = Path(folder, "scene.bddl")
            path.write_text(scene, "locale", "backslashreplace")  # As LIBERO will read it.
            options = {"use_camera_obs": False, "has_offscreen_renderer": False, "ignore_done": True}
            self._env = _retry_placement(lambda: libero.env_wrapper.ControlEnv(str(path), **options).env)

    def reset(self) -> None:
        """Places the objects according to the seed. Call it once."""
        self._add_pose_sensor()
        with _seeded(self._seed), redirect_stdout(sys.stderr):
            self._store_observation(_retry_placement(self._env.reset))

    def settle(self) -> None:
        for _ in range(SETTLING_STEPS):
            self.step(_HOLD_STILL)

    def step(self, action: Array) -> None:
        self._store_observation(self._env.step(action)[0])
        if self._env.sim.data._data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
            raise PolicyError("The physics blew up under the policy's actions. Check their scale and units.")

    def holds(self, atom: Goal) -> bool:
        """Returns whether LIBERO finds a simple atom true."""
        if atom not in self._truths:
            self._truths[atom] = bool(self._env._eval_predicate([atom.word, *atom.names]))
        return self._truths[atom]

    def positions(self) -> dict[str, Array]:
        """Returns the world position, in metres, of each object and fixture except the table."""
        positions = self._env.sim.data.body_xpos
        return {name: np.array(positions[body]) for name, body in self._env.obj_body_id.items()}

    @property
    def model(self) -> Any:
        """The `mujoco.MjModel`. A reset replaces it."""
        return self._env.sim.model._model

    def close(self) -> None:
        self._env.close()

    def _store_observation(self, observation: dict[str, Array]) -> None:
        from robosuite.utils.transform_utils import quat2axisangle

        self._truths.clear()
        fingers, turn = observation["robot0_gripper_qpos"], observation["robot0_eef_quat"].copy()
        self.observation = LiberoObservation(
            pose=observation[_POSE],
            state=np.concatenate([observation["robot0_eef_pos"], quat2axisangle(turn), fingers]),
            joints=np.append(observation["robot0_joint_pos"], fingers[0]),
        )

    def _add_pose_sensor(self) -> None:
        """Adds a sensor that is sampled exactly when LIBERO's cameras are, and records the pose they show.

        That is the pose before the last physics substep, since MuJoCo places bodies before it integrates.
        """
        from robosuite.utils.observables import Observable, sensor

        env, act = self._env, self._env._pre_action
        placed: list[Array] = []

        def note_and_act(*arguments: object, **options: object) -> None:
            placed[:] = [env.sim.data.qpos.copy()]
            act(*arguments, **options)

        def pose(_: object) -> Array:
            return np.concatenate([placed[0] if placed else env.sim.data.qpos, env.sim.model.site_rgba[:, 3]])

        env._pre_action = note_and_act
        env.add_observable(Observable(_POSE, sensor(_POSE)(pose), sampling_rate=RATE))


def _retry_placement(attempt: Callable[[], Any]) -> Any:
    """Retries a failed placement a limited number of times. LIBERO retries forever, and hides all errors."""
    from robosuite.utils.errors import RandomizationError

    for _ in range(PLACEMENT_TRIES - 1):
        with suppress(RandomizationError):
            return attempt()
    return attempt()


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds NumPy's global generator, which LIBERO uses, and then restores it, since a policy may use it."""
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)
