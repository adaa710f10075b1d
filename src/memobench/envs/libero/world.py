"""One scene in LIBERO's own environment: its physics, its predicates and its proprioception."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from memobench.core.scene import RATE, Array
from memobench.envs.libero.goals import Goal
from memobench.envs.libero.installation import environments
from memobench.envs.libero.protocol import SETTLING_STEPS
from memobench.errors import PolicyError

PLACEMENT_TRIES = 20
_WAIT = np.array([0, 0, 0, 0, 0, 0, -1.0])
_POSE = "memobench_pose"


@dataclass(frozen=True)
class LiberoObservation:
    """LIBERO's observation, with what is needed to draw its pictures in place of them."""

    pose: Array
    """The joint positions, then the opacity of each site: a stove's flame is one."""
    state: Array
    joints: Array


class LiberoWorld:
    """Newly built for each episode, as in the paper. A used environment would place things differently."""

    def __init__(self, scene: str, seed: int) -> None:
        """`scene` is the text that `parse_problem` made. Nothing is drawn, and no time passes."""
        libero = environments()
        self._truths: dict[Goal, bool] = {}
        self._seed = seed
        with tempfile.TemporaryDirectory() as folder, _seeded(seed), redirect_stdout(sys.stderr):
            path = Path(folder, "scene.bddl")
            path.write_text(scene, "locale", "backslashreplace")  # As LIBERO will read it.
            self._env = _placed(
                lambda: (
                    libero.env_wrapper.ControlEnv(
                        str(path), use_camera_obs=False, has_offscreen_renderer=False, ignore_done=True
                    ).env
                )
            )

    def reset(self) -> None:
        """Place things by the seed. Call it once."""
        self._watch_poses()
        with _seeded(self._seed), redirect_stdout(sys.stderr):
            self._read(_placed(self._env.reset))

    def settle(self) -> None:
        for _ in range(SETTLING_STEPS):
            self.step(_WAIT)

    def step(self, action: Array) -> None:
        self._read(self._env.step(action)[0])
        if self._env.sim.data._data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
            raise PolicyError("The physics blew up under the policy's actions. Check their scale and units.")

    def holds(self, atom: Goal) -> bool:
        """LIBERO's verdict on a simple atom."""
        if atom not in self._truths:
            self._truths[atom] = bool(self._env._eval_predicate([atom.word, *atom.names]))
        return self._truths[atom]

    def positions(self) -> dict[str, Array]:
        """Of each object and fixture, but for the table."""
        return {
            name: np.array(self._env.sim.data.body_xpos[body]) for name, body in self._env.obj_body_id.items()
        }

    @property
    def model(self) -> Any:
        """MuJoCo's. A reset makes another."""
        return self._env.sim.model._model

    def close(self) -> None:
        self._env.close()

    def _read(self, observation: dict[str, Array]) -> None:
        from robosuite.utils.transform_utils import quat2axisangle

        self._truths.clear()
        fingers, turn = observation["robot0_gripper_qpos"], observation["robot0_eef_quat"].copy()
        self.reading = LiberoObservation(
            pose=observation[_POSE],
            state=np.concatenate([observation["robot0_eef_pos"], quat2axisangle(turn), fingers]),
            joints=np.append(observation["robot0_joint_pos"], fingers[0]),
        )

    def _watch_poses(self) -> None:
        """Add a sensor that fires exactly when LIBERO's cameras would, and notes what they would show.

        That is the world before the last physics substep, since MuJoCo places bodies before it integrates.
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


def _placed(attempt: Callable[[], Any]) -> Any:
    """LIBERO's own reset tries for ever, and swallows every exception."""
    from robosuite.utils.errors import RandomizationError

    for _ in range(PLACEMENT_TRIES - 1):
        try:
            return attempt()
        except RandomizationError:
            continue
    return attempt()


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """LIBERO draws from NumPy's global generator, which a policy in this process may be using too."""
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)
