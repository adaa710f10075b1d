"""Fills the time between a cue and its use with chores and the helper's work, to an exact number of steps."""

import random
from collections.abc import Iterator, Sequence
from typing import Literal

from memobench.sim.entities import Place
from memobench.tasks.episode_spec import AFTER_ACT_STEPS, LIMIT_RATIO
from memobench.tasks.helper_hand import MOVE_AND_LEAVE_STEPS
from memobench.tasks.subtasks import Put

Worker = Literal["robot", "helper"]

_MOVE_STEPS: dict[Worker, int] = {
    "robot": LIMIT_RATIO * Put.steps + AFTER_ACT_STEPS,
    "helper": MOVE_AND_LEAVE_STEPS,
}
_WIPE_STEPS = (30, 80)


def plan_busy_time(
    steps: int, home: Place | None, places: Sequence[Place], rng: random.Random
) -> Iterator[tuple[Worker, Place] | int]:
    """Yields moves of the item, as who takes it where, and lengths of wiping. They take exactly `steps`.

    Args:
        home: Where the item starts and ends. None if there is no item to move.
        places: Where it may go meanwhile.
    """
    here, way_home = home, _MOVE_STEPS["helper"]
    while home is not None and steps >= 2 * way_home + _WIPE_STEPS[0]:
        goal = rng.choice([place for place in places if place != here])
        spare = steps - way_home * (goal != home)
        draw = rng.random()
        if draw < 0.15:
            wiped = min(rng.randint(*_WIPE_STEPS), steps - way_home)
            steps -= wiped
            yield wiped
            continue
        worker: Worker = "robot" if draw < 0.5 and _MOVE_STEPS["robot"] <= spare else "helper"
        steps, here = steps - _MOVE_STEPS[worker], goal
        yield worker, goal
    if home is not None and here != home:
        steps -= way_home
        yield "helper", home
    if steps:
        yield steps
