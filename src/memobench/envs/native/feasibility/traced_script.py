"""A `Script` that knows the task file's line of each call, and notes what looks wrong as it is built."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from memobench.core.scene import OFF_SCENE_Y, Body, Scene
from memobench.core.taxonomy import Level
from memobench.envs.native.feasibility.overlaps import overlaps
from memobench.errors import BenchmarkError
from memobench.sim import predicates
from memobench.sim.card_texture import card_fault
from memobench.sim.entities import Button, Item, Place
from memobench.tasks.episode_spec import Act
from memobench.tasks.event_log import Cue, Event
from memobench.tasks.nominal_state import Animation, Values
from memobench.tasks.script import Script
from memobench.tasks.skills import MAX_GRIP_WIDTH
from memobench.tasks.subtasks import Open, Press, Put, Repeat, Shut, Subtask

SURE_X, SURE_Y = (-0.36, 0.1), 0.34
"""In metres. The expert reaches everywhere in this range of x and of |y|. Outside it, it has to try."""
DEEP_OVERLAP = 0.01
"""In metres. Loose items that start this far inside each other fly apart, whatever the robot does."""
_DRAWER_HEIGHT = 0.068
"""In metres, from a drawer's floor to the cabinet's top."""


@dataclass(frozen=True)
class Fault:
    line: int
    cause: str
    """Whole sentences, with the remedy."""


@dataclass(frozen=True)
class Doubt(Fault):
    """Something that may stop the robot. It is a fault only if the expert then fails."""

    segment: int
    things: tuple[str, ...]
    """The names of the bodies that it is about."""
    point: tuple[float, float] | None = None
    """For a doubt about reach, the (x, y) that the hand must get to."""


@dataclass(frozen=True)
class Step:
    """One subtask on the expert's way through the script."""

    number: int
    """Its index among the script's steps."""
    line: int
    segment: int
    subtask: Subtask
    things: tuple[str, ...]
    """The names of the bodies that it involves."""
    doubts: tuple[Doubt, ...]


class TracedScript(Script):
    """Builds the same episode as `Script`, and raises `BenchmarkError` at a mistake in a text or a name.

    Args:
        path: The file that holds the task's function.
    """

    def __init__(self, path: str, level: Level, seed: str, draw: Callable[[int, int], int], delay: float):
        self._path, self._added = path, dict[str, int]()
        self._overlapping: dict[tuple[str, str], float] = {}
        self._moved: dict[str, int] = {}
        self.faults: list[Fault] = []
        self.steps: list[Step] = []
        self.steps_in: dict[int, list[Step]] = defaultdict(list)
        """The steps of each act segment, by its index."""
        self.overlap_doubts: list[Doubt] = []
        self.lines: dict[Event | str, int] = {}
        """The line of each event, and of each checkpoint by its name."""
        super().__init__(level, seed, draw, delay)

    def note(self, fact: str, value: Any, sentence: str, cue: Cue | None = None) -> None:
        _check_filled("sentence", sentence)
        super().note(fact, value, sentence, cue)
        self.lines[self._events[-1]] = self._line()

    def act(self, instruction: str, *, seen: Sequence[str] = (), held_out: Sequence[str] = ()) -> None:
        _check_filled("instruction", instruction)
        first = not any(isinstance(segment, Act) for segment in self._segments)
        super().act(instruction, seen=seen, held_out=held_out)
        for wording in (*seen, *held_out):
            _check_filled("wording", wording)
        for doubt in self._new_overlaps():
            self.overlap_doubts.append(doubt)
            loose = all(self._bodies[name].mass for name in doubt.things)
            if first and loose and self._overlapping[doubt.things[0], doubt.things[1]] > DEEP_OVERLAP:
                self.faults.append(doubt)

    def checkpoint(self, name: str, *args: Any, **kwargs: Any) -> str:
        taken = super().checkpoint(name, *args, **kwargs)
        decision = self._decisions[name]
        decision.checkpoint.text(decision.checkpoint.evidence(decision.events))
        self.lines[name] = self._line()
        return taken

    def _register(self, body: Body, values: Values) -> None:
        super()._register(body, values)
        self._added[body.name] = self._line()

    def _append_animation(self, animation: Animation) -> int:
        for channel, value in animation.at(1.0).items():
            if channel == "card:text":
                text = self._cards[int(value[0])]
                _check_filled("card", text)
                if fault := card_fault(text):
                    raise BenchmarkError(f"The card {text!r} cannot be read: {fault}")
            elif channel in self._bodies:
                self._moved[channel] = self._line()
            elif channel not in self._start and channel not in (lights := self._lights()):
                raise BenchmarkError(f"There is no light {channel!r}. Choose from: {', '.join(lights)}.")
        return super()._append_animation(animation)

    def _apply(self, subtasks: Sequence[Subtask]) -> None:
        for subtask in subtasks:
            line, segment, things = self._line(), len(self._segments) - 1, self._things(subtask)
            doubts = [Doubt(line, cause, segment, things) for cause in self._obstacles(subtask)]
            doubts += self._far_points(subtask, segment)
            super()._apply([subtask])
            self._moved[things[0]] = line
            after = list(self._new_overlaps())
            self.overlap_doubts += after
            self.steps.append(Step(len(self.steps), line, segment, subtask, things, (*doubts, *after)))
            self.steps_in[segment].append(self.steps[-1])

    def _line(self) -> int:
        """Returns the line of the task's file that is being run."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename != self._path:
            frame = frame.f_back
        return frame.f_lineno if frame else 0

    def _lights(self) -> tuple[str, ...]:
        return Scene(tuple(self._bodies.values())).layout.lights

    def _things(self, subtask: Subtask) -> tuple[str, ...]:
        if isinstance(subtask, Put):
            return subtask.item.name, subtask.place.anchor.body
        subject = subtask.subject
        if isinstance(subject, Item):
            return (subject.name,)
        owners = tuple(name for name, body in self._bodies.items() if subject.part in body.parts)
        if not owners:
            raise BenchmarkError(f"The {subject.name} is not on the table. Add its fixture with `s.add`.")
        return owners

    def _obstacles(self, subtask: Subtask) -> Iterator[str]:
        """Yields what may keep the robot from doing a subtask in the present state."""
        state = self._state
        if isinstance(subtask, Open):
            reached = predicates.is_shut if isinstance(subtask, Shut) else predicates.is_open
            if reached(state, subtask.control):
                yield f"The robot cannot choose to {subtask.words}, since the script leaves it that way."
        if not isinstance(subtask, Put):
            return
        item, goal, source = subtask.item, subtask.place, state.places[subtask.item]
        if state[item.name][1] > OFF_SCENE_Y:
            yield f"The {item.name} is outside the scene. Have the helper move it to the table first."
        if goal.pose(state)[1] > OFF_SCENE_Y:
            yield f"The robot cannot put the {item.name} outside the scene. Use a place on the table."
        if self._is_shut(source):
            yield f"The {item.name} is in the {source.name}, which is shut. Have it opened first."
        if self._is_shut(goal):
            yield f"The {item.name} must go in the {goal.name}, which is shut. Have it opened first."
        if 2 * min(item.half[:2]) > MAX_GRIP_WIDTH:
            yield (
                f"The {item.name} is {200 * min(item.half[:2]):.1f} cm wide, and the gripper holds at most "
                f"{100 * MAX_GRIP_WIDTH:.1f} cm. Use a narrower item."
            )
        if source == goal:
            yield f"The {item.name} is {goal.preposition} the {goal.name} already. Use another place."
        for other, place in state.places.items():
            if place.anchor.body == item.name or (other.covers and other != item and place == source):
                yield f"The {item.name} is under the {other.name}. Have that taken off first."

    def _is_shut(self, place: Place) -> bool:
        return place.sealed and place.anchor.part is not None and self._state[place.anchor.part.name][0] == 0

    def _far_points(self, subtask: Subtask, segment: int) -> Iterator[Doubt]:
        """Yields a doubt for each point of a subtask that the arm may not reach."""
        state, owner = self._state, self._things(subtask)[0]
        if isinstance(subtask, Put):
            item, place = subtask.item, subtask.place
            points = [
                (item.name, state.places[item].anchor.body, item.grip.point(state)),
                (place.name, place.anchor.body, place.pose(state)),
            ]
        elif isinstance(subtask, Open):
            handle, ends = subtask.control.handle, (0.0, subtask.control.travel)
            points = [(f"handle of the {subtask.label}", owner, handle.locate(state, at)[0]) for at in ends]
        else:
            points = [(subtask.subject.name, owner, subtask.target(state))]
        for name, body, (x, y, *_) in points:
            if body and not (SURE_X[0] <= x <= SURE_X[1] and abs(y) <= SURE_Y):
                cause = (
                    f"The {name}, at x = {x:.2f} and y = {y:.2f}, is out of the robot's reach. "
                    "Keep x from -0.3 to 0.06, and y from -0.3 to 0.3."
                )
                yield Doubt(self._added[body], cause, segment, (body,), (x, y))
        if isinstance(subtask, Repeat):
            counted = subtask.counted
            yield from self._far_points(
                Press(counted) if isinstance(counted, Button) else Open(counted), segment
            )

    def _new_overlaps(self) -> Iterator[Doubt]:
        """Yields a doubt for each pair of bodies that overlap now, and did not at the last call."""
        before, self._overlapping = self._overlapping, overlaps(self._bodies.values(), self._state)
        places = {item.name: place for item, place in self._state.places.items()}
        for pair, depth in self._overlapping.items():
            if pair in before:
                continue
            other, last = sorted(pair, key=lambda name: (name in places, self._last_line(name)))
            place = places.get(last)
            if place and place.anchor.body == other and other not in places:
                height = next(2 * item.half[2] for item in self._state.places if item.name == last)
                size = "too tall for" if self._is_shut(place) and height > _DRAWER_HEIGHT else "too large for"
                cause = f"The {last} is {size} the {place.name}. Use a smaller item, or another place."
            elif place and other in places and places[other].anchor == place.anchor:
                cause = (
                    f"The {last} overlaps the {other}, which is {place.preposition} the {place.name}. "
                    "Give each a place of its own, or a `spot` of that place."
                )
            else:
                cause = f"The {last} overlaps the {other} by {100 * depth:.1f} cm. Move them apart."
            yield Doubt(self._last_line(last), cause, len(self._segments) - 1, pair)

    def _last_line(self, name: str) -> int:
        """Returns the line that put a body where it is."""
        return self._moved.get(name, self._added[name])


def _check_filled(what: str, text: str) -> None:
    if not isinstance(text, str):
        raise BenchmarkError(f"The {what} must be a string, and is {text!r}.")
    if field := re.search(r"\{[A-Za-z_][\w.\[\]]*\}", text):
        raise BenchmarkError(
            f"Nothing fills in {field[0]} in the {what} {text!r}. Write it as an f-string, or take that out."
        )
