"""What the robot can be asked to do. A deed is an option of a checkpoint, or a chore on the way to one.

It says, once, what counts as an attempt, as a commit and as done, how the expert does it, and what the world
looks like afterwards.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from memobench.core.scene import Array
from memobench.sim import predicates
from memobench.sim.entities import Button, Control, Item, Place, State
from memobench.sim.world import World
from memobench.tasks.nominal_state import NominalState
from memobench.tasks.skills import Motion, SkillController


@dataclass(frozen=True)
class Subtask(ABC):
    hold = 5
    """For how many steps `done` must hold."""

    @property
    def label(self) -> str:
        """The answer that picks this deed, unless the checkpoint names its options itself."""
        return self.subject.name

    @property
    @abstractmethod
    def subject(self) -> Item | Control | Button:
        """What the fingers touch."""

    @property
    @abstractmethod
    def words(self) -> str:
        """For a list of choices. They must not tell look-alikes apart."""

    @property
    @abstractmethod
    def steps(self) -> int:
        """About how long the expert takes."""

    @abstractmethod
    def target(self, state: State) -> Array:
        """The point that stands for this deed in a picture."""

    @abstractmethod
    def attempted(self, world: World) -> bool: ...

    def missed(self, world: World) -> bool:
        """Whether the fingers are closing near enough to have been meant for this."""
        return False

    def hovered(self, world: World) -> bool:
        """Whether open fingers are near enough to have been meant for this."""
        return False

    @abstractmethod
    def committed(self, world: World, before: State) -> bool:
        """`before` is the world as it was when the choice came up."""

    def done(self, world: World, before: State) -> bool:
        return self.committed(world, before)

    def ready(self, world: World) -> bool:
        """Whether the part that comes before any choice, and needs no memory, has been managed."""
        return True

    @abstractmethod
    def perform(self, hands: SkillController) -> Motion: ...

    def settle(self, stage: NominalState) -> None:
        """Bring the script's resting state up to date."""
        return


@dataclass(frozen=True)
class Put(Subtask):
    """The choice of a place. The commit is to release the item there."""

    item: Item
    place: Place
    steps = 110

    @property
    def label(self) -> str:
        return self.place.name

    @property
    def subject(self) -> Item | Control | Button:
        return self.item

    @property
    def words(self) -> str:
        return f"put the {self.item.kind} {self.place.preposition} the {self.place.name}"

    def target(self, state: State) -> Array:
        return self.place.anchor.point(state)

    def ready(self, world: World) -> bool:
        return predicates.held(world, self.item)

    def attempted(self, world: World) -> bool:
        return predicates.held_over(world, self.item, self.place)

    def committed(self, world: World, before: State) -> bool:
        return predicates.released_on(world, self.item, self.place)

    def perform(self, hands: SkillController) -> Motion:
        return hands.put(self.item, self.place)

    def settle(self, stage: NominalState) -> None:
        stage.put(self.item, self.place)


@dataclass(frozen=True)
class Fetch(Put):
    """The choice of an item. The commit is to lift it, or to slide it to where it must end."""

    @property
    def label(self) -> str:
        return self.item.name

    @property
    def words(self) -> str:
        return f"take the {self.item.kind}"

    def target(self, state: State) -> Array:
        return self.item.grip.point(state)

    def ready(self, world: World) -> bool:
        return True

    def attempted(self, world: World) -> bool:
        return predicates.closing_at(world, self.item.grip)

    def missed(self, world: World) -> bool:
        return predicates.closing_at(world, self.item.grip, predicates.MISS_REACH)

    def hovered(self, world: World) -> bool:
        return predicates.hovering_at(world, self.item.grip)

    def committed(self, world: World, before: State) -> bool:
        return predicates.lifted(world, self.item, before) or self.done(world, before)

    def done(self, world: World, before: State) -> bool:
        return predicates.released_on(world, self.item, self.place)

    def perform(self, hands: SkillController) -> Motion:
        return hands.pick(self.item, self.place) if hands.slipping else super().perform(hands)


@dataclass(frozen=True)
class Open(Subtask):
    """Pull a drawer, swing a door or turn a knob on."""

    control: Control
    steps = 70

    @property
    def subject(self) -> Item | Control | Button:
        return self.control

    @property
    def words(self) -> str:
        return f"{self.control.verbs[0]} the {self.control.name}"

    def target(self, state: State) -> Array:
        return self.control.handle.point(state)

    def attempted(self, world: World) -> bool:
        return predicates.closing_at(world, self.control.handle)

    def missed(self, world: World) -> bool:
        return predicates.closing_at(world, self.control.handle, predicates.MISS_REACH)

    def hovered(self, world: World) -> bool:
        return predicates.hovering_at(world, self.control.handle)

    def committed(self, world: World, before: State) -> bool:
        return predicates.is_open(world, self.control)

    def perform(self, hands: SkillController) -> Motion:
        return hands.operate(self.control, self.control.travel)

    def settle(self, stage: NominalState) -> None:
        stage.set(self.control, self.control.travel)


@dataclass(frozen=True)
class Shut(Open):
    """Push a drawer or a door shut, or turn a knob off."""

    steps = 55

    @property
    def words(self) -> str:
        return f"{self.control.verbs[1]} the {self.control.name}"

    def committed(self, world: World, before: State) -> bool:
        return predicates.is_shut(world, self.control)

    def perform(self, hands: SkillController) -> Motion:
        return hands.operate(self.control, 0.0)

    def settle(self, stage: NominalState) -> None:
        stage.set(self.control, 0.0)


@dataclass(frozen=True)
class Press(Subtask):
    """Press a button, touch a pad or ring the bell. It is done once the button has come up again."""

    button: Button
    hold = 2

    @property
    def subject(self) -> Item | Control | Button:
        return self.button

    @property
    def words(self) -> str:
        return f"{self.button.verb} the {self.button.name}"

    @property
    def steps(self) -> int:
        return 50

    def target(self, state: State) -> Array:
        return self.button.top.locate(state, 0.0)[0]

    def attempted(self, world: World) -> bool:
        return predicates.fingertips_at(world, self.button)

    def committed(self, world: World, before: State) -> bool:
        return predicates.pressed(world, self.button)

    def done(self, world: World, before: State) -> bool:
        return not predicates.pressed(world, self.button)

    def perform(self, hands: SkillController) -> Motion:
        return hands.press(self.button)


@dataclass(frozen=True)
class Repeat(Press):
    """A count: work `counted` so many times, then ring the bell, which is the commit.

    One time is a press of a button, or an opening and a shutting of a door.
    """

    counted: Button | Control
    times: int

    @property
    def label(self) -> str:
        return str(self.times)

    @property
    def steps(self) -> int:
        return 85 + self.times * (20 if isinstance(self.counted, Button) else 40)

    @property
    def words(self) -> str:
        verb = self.counted.verb if isinstance(self.counted, Button) else " and ".join(self.counted.verbs)
        return (
            f"{verb} the {self.counted.name} {self.times} time{'s' * (self.times != 1)}, then ring the bell"
        )

    def perform(self, hands: SkillController) -> Motion:
        slipping, hands.slipping = hands.slipping, False
        for left in reversed(range(self.times)):
            if isinstance(self.counted, Button):
                yield from hands.press(self.counted)
            else:
                yield from hands.operate(self.counted, self.counted.travel, release=False)
                yield from hands.operate(self.counted, 0.0, release=not left)
        hands.slipping = slipping
        yield from hands.press(self.button)


def counts(counted: Button | Control, times: Sequence[int], bell: Button) -> list[Subtask]:
    """The options of a counting checkpoint. Any other count at the bell is simply wrong."""
    return [Repeat(bell, counted, n) for n in times]
