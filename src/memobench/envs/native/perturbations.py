"""Realism. Everything here is seeded by the scene, so twins get the same."""

import math
import random
from collections.abc import Collection

import numpy as np

from memobench.core.scene import RATE, Array, CameraPerturbation, Vec3
from memobench.core.settings import Perturbation
from memobench.sim.world import World

NOISE = 10.0
"""Grey levels."""
BRIGHTNESS, TINT = (0.55, 1.25), 0.15
CAMERA_SHIFT, CAMERA_TURN = 0.025, 2.0
"""The most in each axis, in metres and degrees."""
STATE_DRIFT, ACTION_DRIFT, JOINT_DRIFT = 0.01, 0.05, 0.002
"""The most in each axis: metres of reported position, units of a delta action, radians of a joint target."""
SLIP_CHANCE, SLIP_STEPS = 0.5, 8
"""In that share of acts, the fingers go slack for so long as the first object leaves the table. The arm
waits meanwhile: fingers are slow to open, and a carton that is lifted further topples for good."""
JOLT_CHANCE, JOLT_STEPS = 0.05, 4
JOLT = (1.0, 1.0, 0.6, 0.15, 0.15, 0.3)
JOINT_JOLT = 0.01
"""At that share of steps, a push begins that lasts so long. These are the most that it adds to each delta,
and to each joint target in radians."""


def camera_perturbation(kinds: Collection[Perturbation], seed: str) -> CameraPerturbation:
    def draw(kind: Perturbation, part: str, limit: float) -> Vec3:
        rng = random.Random(f"{seed}/{kind}/{part}")
        x, y, z = (rng.uniform(-limit, limit) if kind in kinds else 0.0 for _ in range(3))
        return x, y, z

    level = random.Random(f"{seed}/brightness").uniform(*BRIGHTNESS) if "lighting" in kinds else 1.0
    red, green, blue = (level * (1 + tint) for tint in draw("lighting", "tint", TINT))
    return CameraPerturbation(
        light=(red, green, blue),
        shift=draw("camera", "shift", CAMERA_SHIFT),
        turn=draw("camera", "turn", CAMERA_TURN),
        noise=NOISE if "noise" in kinds else 0.0,
        occlusion="occlusion" in kinds,
        seed=random.Random(f"{seed}/sensor").getrandbits(32) if {"noise", "occlusion"} & set(kinds) else 0,
    )


class ActuatorNoise:
    """Drift, slips and jolts: what stands between the policy and a perfect arm."""

    def __init__(self, kinds: Collection[Perturbation], seed: str) -> None:
        rng = random.Random(f"{seed}/drift")
        self._drifts, self._slips = "drift" in kinds, "slip" in kinds
        self._rates = np.array(
            [math.tau / (RATE * rng.uniform(20, 60)) * rng.choice((-1, 1)) for _ in range(7)]
        )
        self._lots = random.Random(f"{seed}/slip")
        self._will_slip, self._slack = False, 0
        self._heights: dict[str, float] = {}
        self._jolts = random.Random(f"{seed}/jolt") if "jolt" in kinds else None
        self._push, self._pushing = np.zeros(7), 0

    def begin_act(self, world: World) -> None:
        self._will_slip, self._slack = self._slips and self._lots.random() < SLIP_CHANCE, 0
        self._pushing = 0
        self._heights = {body.name: world[body.name][2] for body in world.scene.bodies if body.mass}

    def sensed(self, state: Array, time: int) -> Array:
        if self._drifts:
            state[:3] += STATE_DRIFT * np.sin(self._rates[:3] * time)
        return state

    def executed(self, action: Array, world: World, time: int) -> Array:
        if self._drifts and len(action) == 8:
            action[:7] += JOINT_DRIFT * np.sin(self._rates * time)
        elif self._drifts:
            action[:3] += ACTION_DRIFT * np.sin(self._rates[3:6] * time)
        if self._jolts and not self._pushing and self._jolts.random() < JOLT_CHANCE:
            self._push, self._pushing = np.array([self._jolts.uniform(-1, 1) for _ in range(7)]), JOLT_STEPS
        if self._pushing:
            action[:-1] += JOINT_JOLT * self._push if len(action) == 8 else self._push[:6] * JOLT
            self._pushing -= 1
        if self._will_slip and any(
            world[name][2] > height + 0.004 and world.fingers_on(name) == 2
            for name, height in self._heights.items()
        ):
            self._will_slip, self._slack = False, SLIP_STEPS
        if self._slack:
            action[:-1] = world.pose[:7] if len(action) == 8 else 0.0
            action[-1], self._slack = -1.0, self._slack - 1
        return action
