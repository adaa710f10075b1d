"""The perturbations of `Settings.perturb`. All are seeded by the scene, so twins get the same ones."""

import math
import random
from collections.abc import Collection

import numpy as np

from memobench.core.scene import RATE, Array, CameraPerturbation, Vec3
from memobench.core.settings import Perturbation
from memobench.sim.world import World

NOISE = 10.0
"""The standard deviation of the pixel noise, in grey levels."""
BRIGHTNESS, TINT = (0.55, 1.25), 0.15
"""The range of the factor on all lights, and the largest relative change of one colour channel."""
CAMERA_SHIFT, CAMERA_TURN = 0.025, 2.0
"""The largest offset along and about each axis, in metres and in degrees."""
STATE_DRIFT, ACTION_DRIFT, JOINT_DRIFT = 0.01, 0.05, 0.002
"""The amplitudes: metres of reported position, units of a delta action, and radians of a joint target."""
SLIP_CHANCE, SLIP_STEPS = 0.5, 8
"""The probability of a slip in an act, and its length. The fingers open as the first object leaves the table.
The arm waits meanwhile, because the fingers open slowly, and a carton that is lifted further falls over and
cannot be recovered."""
JOLT_CHANCE, JOLT_STEPS = 0.05, 4
"""The probability that a push begins at a step, and its length."""
JOLT = (1.0, 1.0, 0.6, 0.15, 0.15, 0.3)
JOINT_JOLT = 0.01
"""The most that a push adds to each value of a delta action, and to each joint target in radians."""


def camera_perturbation(kinds: Collection[Perturbation], seed: str) -> CameraPerturbation:
    """Returns a scene's random changes to the lighting, the camera and the images."""

    def sample(kind: Perturbation, part: str, limit: float) -> Vec3:
        rng = random.Random(f"{seed}/{kind}/{part}")
        x, y, z = (rng.uniform(-limit, limit) if kind in kinds else 0.0 for _ in range(3))
        return x, y, z

    level = random.Random(f"{seed}/brightness").uniform(*BRIGHTNESS) if "lighting" in kinds else 1.0
    red, green, blue = (level * (1 + tint) for tint in sample("lighting", "tint", TINT))
    return CameraPerturbation(
        light=(red, green, blue),
        shift=sample("camera", "shift", CAMERA_SHIFT),
        turn=sample("camera", "turn", CAMERA_TURN),
        noise=NOISE if "noise" in kinds else 0.0,
        occlusion="occlusion" in kinds,
        seed=random.Random(f"{seed}/sensor").getrandbits(32) if {"noise", "occlusion"} & set(kinds) else 0,
    )


class ActuatorNoise:
    """Adds drift, slips and jolts to the actions, and drift to the reported state. It edits them in place."""

    def __init__(self, kinds: Collection[Perturbation], seed: str) -> None:
        rng = random.Random(f"{seed}/drift")
        self._drifts, self._slips = "drift" in kinds, "slip" in kinds
        periods = [RATE * rng.uniform(20, 60) * rng.choice((-1, 1)) for _ in range(7)]
        self._rates = math.tau / np.array(periods)
        self._slip_rng = random.Random(f"{seed}/slip")
        self._will_slip, self._slip_steps_left = False, 0
        self._heights: dict[str, float] = {}
        self._jolt_rng = random.Random(f"{seed}/jolt") if "jolt" in kinds else None
        self._push, self._push_steps_left = np.zeros(7), 0

    def begin_act(self, world: World) -> None:
        self._will_slip, self._slip_steps_left = self._slips and self._slip_rng.random() < SLIP_CHANCE, 0
        self._push_steps_left = 0
        self._heights = {body.name: world[body.name][2] for body in world.scene.bodies if body.mass}

    def perturb_state(self, state: Array, time: int) -> Array:
        if self._drifts:
            state[:3] += STATE_DRIFT * np.sin(self._rates[:3] * time)
        return state

    def perturb_action(self, action: Array, world: World, time: int) -> Array:
        if self._drifts and len(action) == 8:
            action[:7] += JOINT_DRIFT * np.sin(self._rates * time)
        elif self._drifts:
            action[:3] += ACTION_DRIFT * np.sin(self._rates[3:6] * time)
        if self._jolt_rng and not self._push_steps_left and self._jolt_rng.random() < JOLT_CHANCE:
            self._push, self._push_steps_left = (
                np.array([self._jolt_rng.uniform(-1, 1) for _ in range(7)]),
                JOLT_STEPS,
            )
        if self._push_steps_left:
            action[:-1] += JOINT_JOLT * self._push if len(action) == 8 else self._push[:6] * JOLT
            self._push_steps_left -= 1
        if self._will_slip and any(
            world[name][2] > height + 0.004 and world.fingers_on(name) == 2
            for name, height in self._heights.items()
        ):
            self._will_slip, self._slip_steps_left = False, SLIP_STEPS
        if self._slip_steps_left:
            action[:-1] = world.pose[:7] if len(action) == 8 else 0.0
            action[-1], self._slip_steps_left = -1.0, self._slip_steps_left - 1
        return action
