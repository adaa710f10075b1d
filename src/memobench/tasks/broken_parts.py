"""What becomes of the robot's subtasks where a drawer is stuck or a button is dead."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from memobench.sim.entities import State
from memobench.sim.world import STUCK_PLAY, World
from memobench.tasks.nominal_state import NominalState
from memobench.tasks.skills import ActionSequence, SkillController
from memobench.tasks.subtasks import Open, Press, Shut, Subtask

_HOLD_STEPS = 30
_GRIP_REACH = 0.05
"""In metres. From further away, the hand has only brushed a stuck control on its way to another."""


@dataclass(frozen=True)
class Tug(Open):
    """Pull at a control that is stuck. The commit is to take up half of its play, at its handle.

    It has the words of `Open`, and the steps of all that it replaces, so that neither gives it away.
    """

    steps: int = Open.steps
    hold = _HOLD_STEPS

    def committed(self, world: World, before: State) -> bool:
        at_handle = math.dist(world.hand, self.target(world)) < _GRIP_REACH
        return at_handle and self.done(world, before)

    def done(self, world: World, before: State) -> bool:
        part = self.control.part
        return bool(world[part.name][0] > STUCK_PLAY / 2 * part.joint.limits[1])

    def settle(self, stage: NominalState) -> None:
        return


@dataclass(frozen=True)
class Hold(Press):
    """A `Press` that the expert holds for 1.5 seconds, so that its lamp, lit or dead, can serve as a cue.

    Args:
        button: The button, or the `button` of a `TouchPad`.
    """

    @property
    def steps(self) -> int:
        return super().steps + _HOLD_STEPS

    def perform(self, hands: SkillController) -> ActionSequence:
        return hands.press(self.button, _HOLD_STEPS)


def with_broken_parts(subtasks: Sequence[Subtask], broken: Collection[str]) -> tuple[Subtask, ...]:
    """Returns the subtasks, cut short by a `Tug` at the first that opens a stuck control."""
    for number, subtask in enumerate(subtasks):
        if (
            isinstance(subtask, Open)
            and not isinstance(subtask, Shut)
            and subtask.control.part.name in broken
        ):
            return (*subtasks[:number], Tug(subtask.control, sum(rest.steps for rest in subtasks[number:])))
    return tuple(subtasks)
