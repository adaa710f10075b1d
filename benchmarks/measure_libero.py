"""Measures real LIBERO, with its default settings. `speed.py` runs this with LIBERO on its path."""

import dataclasses
import json
import resource
import sys
import warnings
from collections import deque
from importlib.metadata import version
from pathlib import Path

import mujoco
import numpy as np
from libero.libero import get_libero_path
from libero.libero.envs import OffScreenRenderEnv
from measuring import (
    LIBERO_TASK,
    MODEL_PIXELS,
    PIXELS,
    REPLAN,
    Cost,
    SimulatorCosts,
    TaskCosts,
    counting_triangles,
    peak_megabytes,
)
from OpenGL import GL
from openpi_client import image_tools
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from replay_server import HOST, in_turn, replaying
from robosuite.utils.transform_utils import quat2axisangle

CAMERAS = {"observation/image": "agentview_image", "observation/wrist_image": "robot0_eye_in_hand_image"}
WAIT = [0, 0, 0, 0, 0, 0, -1]
GRASP = ((25, 0.13, -1), (10, 0.07, -1), (10, 0.07, 1), (15, 0.2, 1))
"""Reach the moka pot and pull at its lid: steps, height above its middle, and gripper."""
RESETS = 2
LAPS = 3
"""How often the grasp is played without cameras."""


def use_cameras(env: OffScreenRenderEnv, on: bool) -> None:
    for name in CAMERAS.values():
        env.env.modify_observable(name, "enabled", on)


def restart(env: OffScreenRenderEnv, state: np.ndarray) -> dict:
    """Back to `state` without rebuilding the model, which would take seconds."""
    env.env.hard_reset = False
    env.reset()
    env.env.hard_reset = True
    env.robots[0].gripper.current_action = np.zeros(1)
    return env.set_init_state(state)


def grasp(env: OffScreenRenderEnv, observation: dict) -> tuple[np.ndarray, float]:
    """The actions, and the share of them with a finger on something."""
    pot, actions, touches = observation["moka_pot_1_pos"].copy(), [], []
    for steps, height, gripper in GRASP:
        for _ in range(steps):
            offset = np.add(pot, (0, 0, height)) - observation["robot0_eef_pos"]
            actions.append([*np.clip(30 * offset, -1, 1), 0, 0, 0, gripper])
            observation = env.step(actions[-1])[0]
            touches.append(bool(env.env.get_contacts(env.robots[0].gripper)))
    return np.array(actions), float(np.mean(touches))


def drive(env: OffScreenRenderEnv, observation: dict, actions: np.ndarray) -> tuple[Cost, Cost]:
    """The cost of openpi's LIBERO example, less its waiting and its video, and of `step` within it."""
    loop, stepping, pending = Cost(), Cost(), deque()
    with replaying(in_turn([actions])) as port:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            client = WebsocketClientPolicy(HOST, port)
        with loop.timing(len(actions)):
            for _ in actions:
                request = {key: for_model(observation[name]) for key, name in CAMERAS.items()}
                if not pending:
                    turn = quat2axisangle(observation["robot0_eef_quat"])
                    state = [*observation["robot0_eef_pos"], *turn, *observation["robot0_gripper_qpos"]]
                    request |= {"observation/state": np.array(state), "prompt": env.language_instruction}
                    pending.extend(client.infer(request)["actions"][:REPLAN])
                with stepping.timing():
                    observation = env.step(pending.popleft().tolist())[0]
    return loop, stepping


def for_model(image: np.ndarray) -> np.ndarray:
    turned = np.ascontiguousarray(image[::-1, ::-1])
    return image_tools.convert_to_uint8(image_tools.resize_with_pad(turned, MODEL_PIXELS, MODEL_PIXELS))


def scene_triangles(env: OffScreenRenderEnv) -> int:
    """This turns reflections off for good: for those, LIBERO draws its scene a second time."""
    env.sim._render_context_offscreen.scn.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
    with counting_triangles() as triangles:
        env.sim.render(width=PIXELS, height=PIXELS, camera_name="agentview")
    return triangles[0]


def measure() -> SimulatorCosts:
    path = Path(get_libero_path("bddl_files"), "libero_10", f"{LIBERO_TASK}.bddl")
    env = OffScreenRenderEnv(bddl_file_name=str(path), camera_heights=PIXELS, camera_widths=PIXELS)
    env.seed(7)
    env.reset()
    # LIBERO's own start states are torch pickles, so one is made here. Waiting also warms numba up.
    use_cameras(env, False)
    for _ in range(10):
        env.step(WAIT)
    start = env.get_sim_state()
    actions, contact = grasp(env, restart(env, start))

    step, reset = Cost(), Cost()
    for _ in range(LAPS):
        restart(env, start)
        with step.timing(len(actions)):
            for action in actions:
                env.step(action)

    use_cameras(env, True)
    for _ in range(RESETS):
        with reset.timing():
            env.reset()
            observation = env.set_init_state(start)
    loop, camera_step = drive(env, observation, actions)
    side = SimulatorCosts(
        tasks={LIBERO_TASK: TaskCosts(step, camera_step, reset, scene_triangles(env), contact)},
        loop=loop,
        peak_megabytes=peak_megabytes(resource.RUSAGE_SELF),
        renderer=GL.glGetString(GL.GL_RENDERER).decode(),
        versions={name: version(name) for name in ("hf-libero", "mujoco", "robosuite")},
    )
    env.close()
    return side


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(dataclasses.asdict(measure())))
