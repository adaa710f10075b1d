"""The things that the robot can be asked to do: `Put`, `Fetch`, `Open`, `Shut`, `Press` and `counts`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from memobench.core.scene import Array
from memobench.sim import predicates
from memobench.sim.entities import Button, Control, Item, Place, State
from memobench.sim.world import World
from memobench.tasks.nominal_state import NominalState
from memobench.tasks.skills import ActionSequence, SkillController


@dataclass(frozen=True)
class Subtask(ABC):
    """One thing for the robot to do: an option of a checkpoint, or a step given to `Script.require`.

    A subtask defines, in one place, what counts as an attempt at it, as a commit to it and as finishing it;
    how the expert does it; and the state that it leaves. Task functions only construct subtasks. The judge
    and the expert call their methods.
    """

    hold = 5
    """The number of consecutive steps for which `done` must be true."""

    @property
    def label(self) -> str:
        """The answer that selects this subtask, unless the checkpoint's options are a mapping."""
        return self.subject.name

    @property
    @abstractmethod
    def subject(self) -> Item | Control | Button:
        """The item, control or button that the fingers touch."""

    @property
    @abstractmethod
    def words(self) -> str:
        """A description for a multiple-choice list. It must be the same for items that look the same."""

    @property
    @abstractmethod
    def steps(self) -> int:
        """About how many steps the expert needs. Step limits are computed from this."""

    @abstractmethod
    def target(self, state: State) -> Array:
        """Gives the point that marks this subtask in an image, and to which the hand's distance is measured.

        Args:
            state: The values of the scene's channels.

        Returns:
            A position, (3,), in metres in the world frame.
        """

    @abstractmethod
    def attempted(self, world: World) -> bool:
        """Detects an attempt, which stands for the policy's choice if no commit follows.

        Args:
            world: The simulation after the latest step.

        Returns:
            Whether the robot is now trying to do this subtask.
        """

    def missed(self, world: World) -> bool:
        """Detects a grasp that may be aimed at this subtask, from further than `attempted` allows.

        Args:
            world: The simulation after the latest step.

        Returns:
            Whether the fingers are closing near the target. Always False for `Put` and `Press`.
        """
        return False

    def hovered(self, world: World) -> bool:
        """Detects a reach that stops without a grasp.

        Args:
            world: The simulation after the latest step.

        Returns:
            Whether open fingers are near the target. Always False for `Put` and `Press`.
        """
        return False

    @abstractmethod
    def committed(self, world: World, before: State) -> bool:
        """Detects the physical act that makes this subtask the policy's final choice.

        Args:
            world: The simulation after the latest step.
            before: The state when the choice came up.

        Returns:
            Whether the commit's condition is now true.
        """

    def done(self, world: World, before: State) -> bool:
        """Detects that the subtask is finished. The judge asks this of an option only after its commit.

        Args:
            world: The simulation after the latest step.
            before: The state when the subtask came up.

        Returns:
            Whether its result is now in place.
        """
        return self.committed(world, before)

    def ready(self, world: World) -> bool:
        """Detects that the robot has done what precedes any choice, such as picking up the item for `Put`.

        Args:
            world: The simulation after the latest step.

        Returns:
            Whether the robot now has a choice to make. If it never has, the checkpoint is `unreached`.
        """
        return True

    @abstractmethod
    def perform(self, hands: SkillController) -> ActionSequence:
        """Does the subtask as the expert does.

        Args:
            hands: The skill controller of the world to act in.

        Returns:
            An iterator of delta actions, each (7,). Step the world with one before taking the next.
        """

    def settle(self, stage: NominalState) -> None:
        """Applies the subtask's result to a script's nominal state.

        Args:
            stage: The nominal state, which is changed in place.
        """
        return


@dataclass(frozen=True)
class Put(Subtask):
    """Put an item on a place. As an option it chooses the place, and its label is the place's name.

    The commit is to release the item there. Holding it still just above the place is an attempt.

    Args:
        item: The item to move.
        place: Its destination.

    Example:
        options = [Put(butter, bowl) for bowl in bowls]
    """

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
        return predicates.released_on(world, self.item, self.place.landing)

    def perform(self, hands: SkillController) -> ActionSequence:
        return hands.put(self.item, self.place)

    def settle(self, stage: NominalState) -> None:
        stage.put(self.item, self.place.landing)


@dataclass(frozen=True)
class Fetch(Put):
    """Take an item to a place. As an option it chooses the item, and its label is the item's name.

    The commit is to lift the item, or to slide it onto the place. Closing the fingers at it is an attempt.

    Args:
        item: The item to take.
        place: Where it must end.

    Example:
        options = [Fetch(snack, plate) for snack in snacks]
    """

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
        return predicates.released_on(world, self.item, self.place.landing)

    def perform(self, hands: SkillController) -> ActionSequence:
        return hands.pick(self.item, self.place) if hands.slipping else super().perform(hands)


@dataclass(frozen=True)
class Open(Subtask):
    """Open a drawer or a door, or turn a knob on. Its label is the control's name.

    The commit is to move the joint beyond `control.opened`. Closing the fingers at the handle is an attempt.

    Args:
        control: The drawer, door or knob.

    Example:
        options = [[Open(drawer), Put(tomato, plate)] for drawer in drawers]
    """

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

    def perform(self, hands: SkillController) -> ActionSequence:
        return hands.operate(self.control, self.control.travel)

    def settle(self, stage: NominalState) -> None:
        stage.set(self.control, self.control.travel)


@dataclass(frozen=True)
class Shut(Open):
    """Shut a drawer or a door, or turn a knob off. Its label is the control's name.

    The commit is to move the joint below `control.closed`. Closing the fingers at the handle is an attempt.

    Args:
        control: The drawer, door or knob.
    """

    steps = 55

    @property
    def words(self) -> str:
        return f"{self.control.verbs[1]} the {self.control.name}"

    def committed(self, world: World, before: State) -> bool:
        return predicates.is_shut(world, self.control)

    def perform(self, hands: SkillController) -> ActionSequence:
        return hands.operate(self.control, 0.0)

    def settle(self, stage: NominalState) -> None:
        stage.set(self.control, 0.0)


@dataclass(frozen=True)
class Press(Subtask):
    """Press a button, touch a pad or ring the bell. Its label is the button's name.

    The commit is to push it down by 4 mm, and it is done once it has come up again. Bringing the fingertips
    within 25 mm of it is an attempt.

    Args:
        button: The button, or the `button` of a `TouchPad` or a `Bell`.
    """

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

    def perform(self, hands: SkillController) -> ActionSequence:
        return hands.press(self.button)


@dataclass(frozen=True)
class Repeat(Press):
    """Use `counted` a number of times, and then ring the bell `button`, which is the commit.

    One use is a press of a button, or opening a door and shutting it again.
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

    def perform(self, hands: SkillController) -> ActionSequence:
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
    """Makes the options of a checkpoint whose answer is a number.

    The robot gives a number by pressing a button, or opening and shutting a door, that many times, and then
    ringing the bell. A number that is not among the options is a wrong choice.

    Args:
        counted: The button or the door.
        times: The numbers that can be right.
        bell: The `button` of a `Bell`.

    Returns:
        One option for each number, with that number as its label.

    Example:
        options = counts(microwave.door, range(1, 5), bell.button)
    """
    return [Repeat(bell, counted, n) for n in times]
