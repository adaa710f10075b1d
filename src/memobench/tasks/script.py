"""What a task is written with."""

import dataclasses
import math
import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np

from memobench.core.scene import OFF_SCENE_Y, RATE, TABLE_HEIGHT, Body, Scene
from memobench.core.vocabulary import LEVELS, OPERATIONS, Level, Operation
from memobench.errors import BenchmarkError
from memobench.sim import objects
from memobench.sim.containers import container
from memobench.sim.entities import Anchor, Item, Place
from memobench.sim.fixtures import Fixture, row_positions
from memobench.sim.groceries import GROCERIES
from memobench.sim.props import CARD, HANDS, SCREEN
from memobench.sim.rotations import yaw_quaternion
from memobench.tasks.checkpoint import Checkpoint, CheckpointTemplate, Option, Question
from memobench.tasks.episode_spec import TIDY_STEPS, Act, Decision, EpisodeSpec, Watch
from memobench.tasks.event_log import Cue, Event
from memobench.tasks.helper_hand import AWAY, HAND, Helper
from memobench.tasks.nominal_state import Animation, NominalState, Values
from memobench.tasks.subtasks import Subtask

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Fixture)
Options = Iterable[Subtask | Sequence[Subtask]] | Mapping[str, Subtask | Sequence[Subtask]]

_PAUSE = RATE // 2


class Script:
    """Lay the table, then call on the helper and on the robot in turn.

    Positions are in metres: x runs toward the camera and y to its right. The robot reaches, and the camera
    sees, x from -0.3 to 0.06 and y from -0.3 to 0.3.
    """

    def __init__(self, level: Level, seed: str, draw: Callable[[int, int], int], delay: float = 0.0) -> None:
        """`seed` names the scene. `draw(call, count)` gives the episode's value for each call of `vary`."""
        self.rng = random.Random(f"{seed}/task")
        """For all that twins share. Draw the layout from it before the first `vary`."""
        self._level, self._draw, self._delay = level, draw, round(delay * RATE)
        self._jitter = random.Random(f"{seed}/layout")
        self._state, self._cards = NominalState(), list[str]()
        self._bodies: dict[str, Body] = {}
        self._start: dict[str, Any] = {}
        self._segments: list[Watch | Act] = []
        self._events: list[Event] = []
        self._decisions: list[Decision] = []
        self._variant: list[tuple[int, int]] = []
        self._completed: list[str] = []
        self._homes: dict[Item, Place] = {}
        self._delayed = 0
        self._last_touch: tuple[float, float] | None = None
        self._helper = Helper(self._state, self._append_animation, self._cards)
        for body in (*HANDS, CARD, SCREEN):
            self._register(body, {body.name: AWAY})

    # What varies

    def by_level(self, easy: _T, standard: _T, hard: _T) -> _T:
        return (easy, standard, hard)[LEVELS.index(self._level)]

    def vary(self, values: Iterable[_T]) -> _T:
        """Draw something that has to be remembered. The values are balanced over a split.

        The first call makes the twins: consecutive episodes share a scene, and take each of its values.
        """
        pool = list(values)
        index = self._draw(len(self._variant), len(pool))
        self._variant.append((index, len(pool)))
        return pool[index]

    # The table

    def add(self, fixture: _F, x: float, y: float = 0.0) -> _F:
        self._mount(
            fixture.body,
            x + self._random_offset(),
            y + self._random_offset(),
            self._jitter.uniform(-0.04, 0.04),
        )
        return fixture

    def place(self, kind: str, x: float, y: float, name: str | None = None) -> Place:
        """A `plate`, `bowl`, `tray`, `bin` or `pad`, perhaps after a colour; or a `spot` of bare table."""
        return self._add_container(kind, name or kind, x + self._random_offset(), y + self._random_offset())

    def row(self, kind: str, count: int, x: float, y: float = 0.0, gap: float = 0.12) -> list[Place]:
        """Up to five places from left to right, with names such as `left pad`."""
        x, y = x + self._random_offset(), y + self._random_offset()
        return [
            self._add_container(kind, f"{side} {kind.split()[-1]}", x + self._random_offset() / 2, y + offset)
            for side, offset in row_positions(count, gap)
        ]

    def item(self, kind: str, on: Place | None = None, name: str | None = None) -> Item:
        """A loose object; backstage if it is on nothing. Look-alikes need names."""
        item = objects.item(kind, name or kind)
        self._homes[item] = home = on or self.off_scene(item)
        self._register(item.body, {item.name: home.pose(self._state)})
        self._state.put(item, home)
        return item

    def items(self, places: Iterable[Place | None]) -> list[Item]:
        """A small object of a new random kind on each place."""
        places = list(places)
        unused = [kind for kind in GROCERIES if kind not in self._bodies]
        return [
            self.item(kind, on)
            for kind, on in zip(self._jitter.sample(unused, len(places)), places, strict=True)
        ]

    def off_scene(self, item: Item) -> Place:
        """The item's own place out of the scene."""
        number = [*self._bodies, item.name].index(item.name)
        return Place("backstage", Anchor((-0.1, OFF_SCENE_Y + 0.15 * number - 0.5, TABLE_HEIGHT)))

    def backstage(self, item: Item) -> Place:
        """The earlier name of `off_scene`."""
        return self.off_scene(item)

    def home(self, item: Item) -> Place:
        """Where it was laid."""
        return self._homes[item]

    def where(self, item: Item) -> Place:
        """At this point of the script."""
        return self._state.places[item]

    def on(self, place: Place) -> Item:
        """The item on a place at this point of the script: the cover if there is one, else the latest."""
        return sorted(self._state.items_on(place), key=lambda item: item.covers)[-1]

    # What happens

    @property
    def helper(self) -> Helper:
        """Using the helper ends an act segment."""
        self._watch()
        return self._helper

    def note(self, fact: str, value: Any, sentence: str, cue: Cue | None = None) -> None:
        """Log an event: with the cue that showed it or, inside an act, as what the robot has just done."""
        event, segment = Event(fact, value, sentence, cue), self._segments[-1] if self._segments else None
        if isinstance(segment, Act) and cue is None:
            segment.agenda.append(event)
        elif isinstance(segment, Watch) and cue is not None:
            segment.events.append(event)
        else:
            raise BenchmarkError(
                f"The event {sentence!r} is out of place. Note what is watched with its cue, before the next "
                "act; and what the robot does without one, before the helper's next move."
            )
        self._events.append(event)

    def act(self, instruction: str) -> None:
        """Hand over to the policy, with the arm at home and everything at rest."""
        self.helper.leave()
        self._helper.wait(_PAUSE + (self._delay if len(self._events) > self._delayed else 0))
        self._delayed = len(self._events)
        self._segments.append(Act(instruction))

    def require(self, *subtasks: Subtask) -> None:
        """Steps of the act that need no memory."""
        self._act().agenda += subtasks
        self._apply(subtasks)

    def chore(self, *deeds: Subtask) -> None:
        """The earlier name of `require`."""
        self.require(*deeds)

    def checkpoint(
        self,
        name: str,
        operation: Operation,
        question: Question | str,
        options: Options,
        text: Sequence[str],
        *,
        traps: Options = (),
        ruled_out: Collection[str] = (),
        notes: tuple[str, str] | None = None,
        **fields: object,
    ) -> str:
        """A choice that needs memory. Returns the label that the expert takes.

        `question` reads the event log; the name of a fact stands for recalling that fact.
        An option is a deed, or a list of deeds of which the first makes the choice. It goes by that deed's
        label, or by its key in a mapping. `text` is the memory in words, coarse to fine, where `{answer}`,
        `{history}` and `fields` are filled in; given two, the fine one is the history and then the second.
        `traps` commit too, but are never right. So it is with the options in `ruled_out`, which earlier
        answers exclude: a guesser that got this far by luck could avoid them, so chance must too.
        `notes` is a fact and a sentence under which the robot's choice, `{answer}`, is logged.

        Where several options are right, the act must end in the same state whichever are taken.
        """
        if operation not in OPERATIONS or len(text) not in (2, 3):
            raise BenchmarkError(f"{name!r} needs one of {', '.join(OPERATIONS)}, and two or three texts.")
        fine = text[2] if len(text) == 3 else f"{{history}} {text[1]}"
        template = CheckpointTemplate(name, operation, (text[0], text[1], fine))
        ask = methodcaller("recall", question) if isinstance(question, str) else question
        possible, never = _by_label(options), _by_label(traps)
        never |= {label: possible.pop(label) for label in ruled_out}
        checkpoint = Checkpoint(template, ask, possible, never, fields, notes)
        if len(checkpoint.options) < 2 or any(d.checkpoint.name == name for d in self._decisions):
            raise BenchmarkError(f"{name!r} needs a name of its own, and two or more options.")
        act, right, state = self._act(), checkpoint.right(self._events), self._state
        if len(right) > 1:
            checkpoint = dataclasses.replace(checkpoint, favourite=self.vary(range(len(right))))
        act.agenda.append(checkpoint)
        watched = sum(segment.steps for segment in self._segments if isinstance(segment, Watch))
        hidden = frozenset(item.name for item in state.hidden())
        stowed = frozenset(item.name for item, place in state.places.items() if place.sealed)
        self._decisions.append(
            Decision(
                checkpoint,
                act.instruction,
                tuple(self._events),
                right,
                watched,
                tuple(self._completed),
                dict(state.values),
                hidden,
                stowed,
                self._last_touch,
            )
        )
        taken = right[checkpoint.favourite]
        self._apply(checkpoint.options[taken])
        self._events += checkpoint.noted(taken)
        return taken

    def finish(self) -> EpisodeSpec:
        if not self._decisions or not self._variant or not isinstance(self._segments[-1], Act):
            raise BenchmarkError("A task needs a `vary` and a checkpoint, and must end with an act.")
        variant, ranges = zip(*self._variant, strict=True)
        scene = Scene(tuple(self._bodies.values()), tuple(self._cards))
        return EpisodeSpec(scene, self._start, tuple(self._segments), tuple(self._decisions), variant, ranges)

    def _apply(self, subtasks: Sequence[Subtask]) -> None:
        for subtask in subtasks:
            self._completed.append(f"{subtask.words} at {subtask.target(self._state).round(3).tolist()}")
            subtask.settle(self._state)

    def _act(self) -> Act:
        if not self._segments or not isinstance(act := self._segments[-1], Act):
            raise BenchmarkError("Call `act` with an instruction before `require` or `checkpoint`.")
        return act

    def _watch(self) -> Watch:
        if self._segments and isinstance(watch := self._segments[-1], Watch):
            return watch
        watch = Watch(dict(self._state.values), steps=TIDY_STEPS) if self._segments else Watch(None)
        self._segments.append(watch)
        self._helper.wait(_PAUSE // 2)
        return watch

    def _append_animation(self, animation: Animation) -> int:
        watch, hand = self._watch(), self._state[HAND]
        if hand[1] < OFF_SCENE_Y:
            self._last_touch = hand[0], hand[1]
        watch.clips.append(animation)
        watch.steps += animation.steps
        return watch.steps - animation.steps

    def _random_offset(self) -> float:
        return self._jitter.uniform(-0.012, 0.012)

    def _add_container(self, kind: str, name: str, x: float, y: float) -> Place:
        body, place = container(kind, name)
        swing = math.radians(20 if kind == "spot" else 5)
        self._mount(body, x, y, self._jitter.uniform(-swing, swing))
        return place

    def _mount(self, body: Body, x: float, y: float, yaw: float) -> None:
        pose = np.array([x, y, TABLE_HEIGHT, *yaw_quaternion(yaw)])
        self._register(body, {body.name: pose} | {part.name: np.zeros(1) for part in body.parts})

    def _register(self, body: Body, values: Values) -> None:
        if self._segments:
            raise BenchmarkError(f"{body.name!r} is added after the action began. Lay the whole table first.")
        if taken := values.keys() & self._start.keys():
            raise BenchmarkError(f"Two things are named {min(taken)!r}. Give one of them a `name`.")
        self._bodies[body.name] = body
        self._start |= values
        self._state.values |= values


def _by_label(options: Options) -> dict[str, Option]:
    entries = list(options.values() if isinstance(options, Mapping) else options)
    subtasks = [(entry,) if isinstance(entry, Subtask) else tuple(entry) for entry in entries]
    labels = list(options) if isinstance(options, Mapping) else [option[0].label for option in subtasks]
    if len(set(labels)) < len(labels):
        raise BenchmarkError(
            f"Options share a label: {', '.join(labels)}. Give a mapping from label to option."
        )
    return dict(zip(labels, subtasks, strict=True))
