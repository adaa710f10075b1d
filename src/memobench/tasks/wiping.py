"""The helper wipes the front of the table. This fills any number of steps, and touches nothing."""

import math

import numpy as np

from memobench.core.scene import TABLE_HEIGHT
from memobench.sim.watch_props import AWAY, CLOTH, HANDS
from memobench.tasks.nominal_state import Animation, Values

_EDGE_Y, _ENTRY_SPEED = 0.48, 0.03
"""The cloth enters and leaves the image at this y, in metres, and by this many metres in a step."""
_SWEEP_STEPS, _RUB_STEPS = 73, 17
"""The periods of the motion along y and along x. They are primes, so frames at a fixed rate differ."""


def wiping(steps: int, start: int) -> Animation:
    """Returns `steps` steps of wiping. `start`, the episode's step, shifts the pattern."""
    hand, cloth = HANDS[0].name, CLOTH.name

    def at(t: float) -> Values:
        if t >= 1:
            return {hand: AWAY, cloth: AWAY}
        step = t * steps
        turns = math.tau * (start + step)
        y = max(0.2 * math.sin(turns / _SWEEP_STEPS), _EDGE_Y - _ENTRY_SPEED * min(step, steps - step))
        pose = np.array((0.2 + 0.02 * math.sin(turns / _RUB_STEPS), y, TABLE_HEIGHT, 1.0, 0.0, 0.0, 0.0))
        return {hand: pose, cloth: pose}

    return Animation(steps, at)
