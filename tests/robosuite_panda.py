"""robosuite's own Panda and `OSC_POSE`, on LIBERO's spot in an empty room: the truth for our controller.

It runs in a process of its own, since importing robosuite changes the environment, and it takes no number
from memobench.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

LIBERO_BASE = (-0.66, 0, 0)  # The mount adds the height.
LIBERO_RESET = (0, -0.161037389, 0, -2.44459747, 0, 2.2267522, np.pi / 4)


def ask_robosuite(folder, actions=(), joints=()):
    """Play each of `actions`, (sequences, steps, 7), from the reset pose. Then stand in `joints`, (n, 9).

    position, quaternion, fingers   (sequences, steps, 3, 4 and 2): the truth after each step, wxyz
    observed                        (sequences, steps, 8): the state that openpi's example would send then
    touching                        (sequences, steps): whether anything touched, the two fingers apart
    standing                        (n, 8): the state that openpi's example would send for each of `joints`
    """
    np.savez(folder / "question.npz", actions=actions, joints=joints)
    environment = os.environ | {"MUJOCO_GL": "disable", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, __file__], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    with np.load(folder / "answer.npz") as answer:
        return dict(answer)


def _import_quietly():
    """robosuite reads its settings while it is imported: here, no GL, and no ten seconds of compiling."""
    package = Path(importlib.util.find_spec("robosuite").origin).parent
    spec = importlib.util.spec_from_file_location("robosuite.macros", package / "macros.py")
    macros = importlib.util.module_from_spec(spec)
    # Where it finds private settings, it does not start its logger.
    sys.modules[spec.name] = sys.modules["robosuite.macros_private"] = macros
    spec.loader.exec_module(macros)
    macros.MUJOCO_GPU_RENDERING = macros.ENABLE_NUMBA = False
    return importlib.import_module("robosuite")


def _room():
    robosuite = _import_quietly()
    from robosuite.environments.manipulation.single_arm_env import SingleArmEnv
    from robosuite.models.arenas import EmptyArena
    from robosuite.models.tasks import ManipulationTask

    class Room(SingleArmEnv):
        def _load_model(self):
            super()._load_model()
            robot = self.robots[0]
            robot.init_qpos = np.array(LIBERO_RESET)
            robot.robot_model.set_base_xpos(LIBERO_BASE)
            self.model = ManipulationTask(EmptyArena(), [robot.robot_model])

        def reward(self, action):
            return 0.0

    return Room(
        robots="Panda", controller_configs=robosuite.load_controller_config(default_controller="OSC_POSE"),
        initialization_noise=None, control_freq=20, ignore_done=True, hard_reset=False, use_camera_obs=False,
        has_offscreen_renderer=False,
    )  # fmt: skip


def _openpi_state(observation):
    from robosuite.utils.transform_utils import quat2axisangle  # The example carries a copy of this.

    turn = quat2axisangle(observation["robot0_eef_quat"].copy())
    return np.concatenate([observation["robot0_eef_pos"], turn, observation["robot0_gripper_qpos"]])


def _play(room, actions):
    import mujoco

    room.reset()
    # Our episodes start with the gripper open. openpi's example opens LIBERO's before its first query.
    room.sim.data.qpos[7:9] = 0.04, -0.04
    room.robots[0].gripper.current_action = np.array([1.0, -1.0])
    # The truth is worked out on a copy, since robosuite's own poses lag by a substep.
    model, data = room.sim.model._model, room.sim.data._data
    copy = mujoco.MjData(model)
    for action in actions:
        observation = room.step(action)[0]
        copy.qpos[:] = data.qpos
        mujoco.mj_kinematics(model, copy)
        yield {
            "position": copy.site("gripper0_grip_site").xpos.copy(),
            "quaternion": copy.body("robot0_right_hand").xquat.copy(),
            "fingers": copy.qpos[7:9].copy(),
            "observed": _openpi_state(observation),
            "touching": any("finger" not in model.geom(geom).name for geom in data.contact.geom.ravel()),
        }


def _stand(room, joints):
    room.sim.data.qpos[:] = joints
    room.sim.forward()
    return _openpi_state(room._get_observations(force_update=True))


if __name__ == "__main__":
    room = _room()
    with np.load("question.npz") as question:
        played = [list(_play(room, actions)) for actions in question["actions"]]
        standing = [_stand(room, joints) for joints in question["joints"]]
    names = played[0][0] if played else ()
    fields = {name: [[step[name] for step in steps] for steps in played] for name in names}
    np.savez("answer.npz", standing=standing, **fields)
