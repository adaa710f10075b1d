"""The part of `Script` that every task uses on its table: watch and act segments, and checkpoints."""

import dataclasses
import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import methodcaller
from typing import Any, TypeVar

from memobench.core.look import Variation
from memobench.core.record import NOT_SHOWN
from memobench.core.scene import OFF_SCENE_Y, RATE, Scene
from memobench.core.taxonomy import LEVELS, OPERATIONS, Level, Operation
from memobench.errors import BenchmarkError
from memobench.sim.entities import Button, Item
from memobench.sim.watch_props import CARD, HANDS, SCREEN
from memobench.tasks.broken_parts import with_broken_parts
from memobench.tasks.checkpoint import Checkpoint, CheckpointTemplate, OptionSubtasks, QuestionFunction
from memobench.tasks.episode_spec import OPENING_STEPS, TIDY_STEPS, Act, Decision, EpisodeSpec, Watch
from memobench.tasks.event_log import Cue, Event, IndexedEvents
from memobench.tasks.helper_hand import AWAY, HAND, Helper, Target
from memobench.tasks.nominal_state import Animation
from memobench.tasks.subtasks import Press, Put, Subtask
from memobench.tasks.table_script import TableScript
from memobench.tasks.wordings import Wordings, built_in_wordings

_T = TypeVar("_T")
Options = Iterable[Subtask | Sequence[Subtask]] | Mapping[str, Subtask | Sequence[Subtask]]

_PAUSE = RATE // 2
_LONGEST_PAUSE = 60
"""In seconds, for `Script.random_timing`."""


class ScriptCutShort(BaseException):
    """Ends a task function once it has asked as many questions as are wanted."""


class BasicScript(TableScript):
    """The methods that every task uses. `Script` describes them as a whole, and adds the others."""

    def __init__(self, level: Level, seed: str, draw: Callable[[int, int], int], delay: float = 0.0) -> None:
        super().__init__(seed)
        self.rng = random.Random(f"{seed}/task")
        self._level, self._draw, self._delay = level, draw, round(delay * RATE)
        self._timing = random.Random(f"{seed}/timing")
        self._cards: list[str] = []
        self._events = IndexedEvents()
        self._decisions: dict[str, Decision] = {}
        self._continuing, self._questions = False, math.inf
        self._segment_start = self._watched = 0
        self._cue_ends: dict[str, int] = {}
        self._brief: str | None = None
        self._built_in = False
        self._meanwhile: Watch | None = None
        self._variant: list[tuple[int, int]] = []
        self._completed: list[str] = []
        self._delayed = 0
        self._last_touch: tuple[float, float] | None = None
        self._helper = Helper(self._state, self._append_animation, self._cards)
        for body in (*HANDS, CARD, SCREEN):
            self._register(body, {body.name: AWAY})

    # Variation between episodes

    def by_level(self, easy: _T, standard: _T, hard: _T) -> _T:
        """Chooses a value, such as a number of options or of decoys, by the episode's level.

        Args:
            easy: The value at `easy`.
            standard: The value at `standard`.
            hard: The value at `hard`.

        Returns:
            One of the three.
        """
        return (easy, standard, hard)[LEVELS.index(self._level)]

    def vary(self, values: Iterable[_T]) -> _T:
        """Draws something that the policy has to remember. The values are balanced over a split.

        The first call defines the twins: consecutive episodes share a scene, and take each of its values
        once.

        Args:
            values: The values to draw from. The first call must have 2 to 5.

        Returns:
            This episode's value.
        """
        pool = list(values)
        index = self._draw(len(self._variant), len(pool))
        self._variant.append((index, len(pool)))
        return pool[index]

    # Watch and act segments

    @property
    def helper(self) -> Helper:
        """The hand that shows things to the robot. Using it ends an act segment and starts a watch one."""
        self._watch()
        return self._helper

    @contextmanager
    def random_timing(self, seconds: float) -> Iterator[None]:
        """Makes the helper's moves in a `with` block happen at steps that differ from scene to scene.

        The block starts and ends with a pause of random length, with the hand out of the scene, and each move
        in it starts after up to half a second more. Twins share all of these waits.

        Args:
            seconds: The longest that each of the two pauses can be. To hide when a cue comes, give about six
                times as long as it shows.

        Example:
            with s.random_timing(8):
                s.note("lit", button.name, f"The {button.name} lit.", s.helper.flash(button.lamp))
                s.decoy(buttons)
        """
        if not 0 <= seconds <= _LONGEST_PAUSE:
            raise BenchmarkError(f"`random_timing` got {seconds} seconds. Give 0 to {_LONGEST_PAUSE}.")
        # A generator for each block keeps twins in step even if an earlier block differed in its moves.
        rng = random.Random(self._timing.random())
        before, after = (rng.randint(1, 1 + round(seconds * RATE)) for _ in range(2))
        self.helper.leave()
        self.helper.wait(before)
        with self._helper._random_gaps(rng):
            yield
        self.helper.leave()
        self.helper.wait(after)

    def decoy(self, targets: Iterable[Target] | Mapping[str, Target], count: int = 1) -> None:
        """Has the hand point at random targets, so that the latest thing that it did gives no answer away.

        Each pointing is logged under the fact `decoy`, with the target's name as its value.

        Args:
            targets: The items, places, buttons or controls of all the options, the right one too. If this is
                a mapping, its keys are logged in place of the names.
            count: How many times the hand points.
        """
        named = list(targets.items()) if isinstance(targets, Mapping) else [(t.name, t) for t in targets]
        for name, target in self.rng.choices(named, k=count):
            self.note("decoy", name, f"The hand only pointed at the {name}.", self.helper.point(target))

    def note(self, fact: str, value: Any, sentence: str, cue: Cue | None = None) -> None:
        """Adds an event to the log that checkpoints' questions read.

        Args:
            fact: The name under which `Log.recall` and `Log.history` find the value.
            value: The fact's new value. Often it is the label of an option.
            sentence: The event in words, for the memory texts.
            cue: In a watch segment, what the helper's move returned. In an act segment leave it out: the
                event is then the robot's own, and is logged once everything before it is done.
        """
        event = Event(fact, value, sentence, cue, len(self._variant))
        segment = self._meanwhile or (self._segments[-1] if self._segments else None)
        if isinstance(segment, Act) and cue is None:
            segment.entries.append(event)
            self._cue_ends[fact] = self._segment_start + segment.nominal_steps
        elif isinstance(segment, Watch) and cue is not None:
            segment.events.append(event)
            self._cue_ends[fact] = self._segment_start + cue.stop + 1
        else:
            raise BenchmarkError(
                f"The event {sentence!r} is out of place. Note what is watched with its cue, before the next "
                "act; and what the robot does without one, before the helper's next move."
            )
        self._events.append(event)

    def act(self, instruction: str, *, seen: Sequence[str] = (), held_out: Sequence[str] = ()) -> None:
        """Starts an act segment: the policy takes control, with the arm at home and everything at rest.

        The segment holds the calls of `checkpoint`, `require` and `note` that follow, up to the next `act` or
        the next use of `helper`. In a continuing task it holds one checkpoint, or none. With none it is a
        chore, which the expert does as history unless `Settings.chores` says otherwise.

        Args:
            instruction: The language instruction that the policy gets.
            seen: Other wordings that mean exactly the same. Under the `varied` look, each scene draws among
                these and `instruction`.
            held_out: Wordings that no training scene has, for `Settings.unseen`. Without any, that setting
                leaves this instruction as it is.
        """
        self._outside_meanwhile("act")
        instruction = self._worded(instruction, seen, held_out)
        self.helper.leave()
        if not self._continuing:
            self._helper.wait(_PAUSE + (self._delay if len(self._events) > self._delayed else 0))
        else:
            self._completed = []
        self._delayed = len(self._events)
        hidden = frozenset(item.name for item in self._state.hidden())
        self._begin(Act(instruction, [], dict(self._state.values), self._helper._broken, hidden))

    def require(self, *subtasks: Subtask) -> None:
        """Adds steps to the act segment that the robot must do, but that need no memory.

        Args:
            *subtasks: The steps in order, such as `Open(drawer), Put(item, drawer.inside)`.
        """
        act = self._act()
        act.entries += (subtasks := with_broken_parts(subtasks, act.broken))
        if act.out_of_play and not act.out_of_play.isdisjoint(moved := self._channels_of(subtasks)):
            act.out_of_play -= moved
        self._apply(subtasks)

    def chore(self, *deeds: Subtask) -> None:
        """The earlier name of `require`."""
        self.require(*deeds)

    def checkpoint(
        self,
        name: str,
        operation: Operation,
        question: QuestionFunction | str,
        options: Options,
        text: Sequence[str],
        *,
        traps: Options = (),
        ruled_out: Collection[str] = (),
        notes: tuple[str, str] | None = None,
        not_shown: Button | None = None,
        **fields: object,
    ) -> str:
        """Adds a choice that needs memory to the act segment.

        Where several options are right, the act segment must end in the same state whichever are taken.

        Args:
            name: A name that is unique in the task.
            operation: The memory operation that it tests: `storage`, `update` or `compression`.
            question: A function from the `Log` to the right option's label, or to a set of labels if several
                are right. The name of a fact stands for recalling that fact.
            options: Two or more options. Each is a subtask, or a list of subtasks of which the first makes
                the choice. Its label is that subtask's label, or its key if `options` is a mapping.
            text: The coarse, medium and fine memory texts, in which `{answer}`, `{history}` and `fields` are
                filled in. If only two are given, the fine text is the history followed by the second.
            traps: Choices in the same form as `options` that count as a commit, but are never right. They do
                not count toward the chance level.
            ruled_out: The labels of the options that earlier answers exclude. They become traps: a policy
                that got this far by guessing could avoid them, so the chance level must leave them out.
            notes: A fact and a sentence under which the robot's choice, `{answer}`, is logged once it passes.
                A continuing task calls `note` after the checkpoint instead.
            not_shown: The `button` of a `Bell`. Ringing it becomes the option `NOT_SHOWN`, which is right if
                the question returns None, or recalls a fact that was never noted.
            **fields: The values of further fields in `text`.

        Returns:
            The label of the option that the expert takes. The rest of the script assumes that choice.
        """
        if operation not in OPERATIONS or len(text) not in (2, 3):
            raise BenchmarkError(f"{name!r} needs one of {', '.join(OPERATIONS)}, and two or three texts.")
        fine = text[2] if len(text) == 3 else f"{{history}} {text[1]}"
        template = CheckpointTemplate(name, operation, (text[0], text[1], fine))
        ask = methodcaller("recall", question) if isinstance(question, str) else question
        act = self._act()
        possible, never = _by_label(options, act.broken), _by_label(traps, act.broken)
        if not_shown is not None:
            possible[NOT_SHOWN] = (Press(not_shown),)
        if self._continuing and (notes or not act.is_chore):
            raise BenchmarkError(
                f"In a continuing task, {name!r} needs an `act` of its own, and `note` in place of `notes`."
            )
        never |= {label: possible.pop(label) for label in ruled_out}
        checkpoint = Checkpoint(template, ask, possible, never, fields, notes)
        if len(checkpoint.options) < 2 or name in self._decisions:
            raise BenchmarkError(f"{name!r} needs a name of its own, and two or more options.")
        right, state = checkpoint.right(self._events), self._state
        if len(right) > 1:
            checkpoint = dataclasses.replace(checkpoint, expert_choice=self.vary(range(len(right))))
        act.entries.append(checkpoint)
        hidden = frozenset(item.name for item in state.hidden())
        stowed = frozenset(item.name for item, place in state.places.items() if place.sealed)
        self._decisions[name] = Decision(
            checkpoint,
            act.instruction,
            self._events[:],
            right,
            self._segment_start if self._continuing else self._watched,
            tuple(self._completed),
            dict(state.values),
            hidden,
            stowed,
            self._last_touch,
            len(self._segments) - 1,
            len(self._variant),
        )
        taken = right[checkpoint.expert_choice]
        self._apply(checkpoint.options[taken])
        for event in checkpoint.events_on_pass(taken):
            self._events.append(event)
        if len(self._decisions) == self._questions:
            raise ScriptCutShort
        return taken

    def finish(self) -> EpisodeSpec:
        """Ends the script. memobench calls this after the task function returns.

        Returns:
            The description of the episode.

        Raises:
            BenchmarkError: If the script lacks a `vary` or a checkpoint, or does not end with an act segment.
        """
        if not self._decisions or not self._variant or not isinstance(self._segments[-1], Act):
            raise BenchmarkError("A task needs a `vary` and a checkpoint, and must end with an act.")
        if self._continuing and self._segments[-1].is_chore:
            raise BenchmarkError("A continuing task must end with a question.")
        if any(isinstance(act, Act) and not act.nominal_steps for act in self._segments) and self._continuing:
            raise BenchmarkError("Each `act` needs a `checkpoint` or a `require` after it.")
        variant, ranges = zip(*self._variant, strict=True)
        scene = Scene(tuple(self._bodies.values()), tuple(self._cards))
        segments, decisions = tuple(self._segments), tuple(self._decisions.values())
        return EpisodeSpec(
            scene, self._start, segments, decisions, variant, ranges, self._seed, self._continuing
        )

    def _worded(self, instruction: str, seen: Sequence[str] = (), held_out: Sequence[str] = ()) -> str:
        """Returns this scene's wording of an instruction."""
        if seen or held_out:
            return Wordings.given(instruction, seen, held_out).of_scene(self._variation, self._seed)
        if self._built_in and self._variation != Variation():
            return built_in_wordings(instruction).of_scene(self._variation, self._seed)
        return instruction

    def _outside_meanwhile(self, name: str) -> None:
        if self._meanwhile:
            raise BenchmarkError(f"`{name}` cannot be used inside `meanwhile`. Call it after the block.")

    def _channels_of(self, subtasks: Iterable[Subtask]) -> set[str]:
        """Returns the items and parts that these subtasks move or need, and the items that rest on those."""
        names = set[str]()
        for subtask in subtasks:
            subject = subtask.subject
            names.add(subject.name if isinstance(subject, Item) else subject.part.name)
            if isinstance(subtask, Put):
                anchor = subtask.place.anchor
                names.add(anchor.part.name if anchor.part else anchor.body)
        moving = {name: self._state[name] for name in names if name in self._state.values}
        return set(self._state.carried_by(moving)(moving))

    def _begin(self, segment: Watch | Act) -> None:
        """Ends the present segment, and starts this one."""
        if self._segments:
            last = self._segments[-1]
            self._segment_start += last.steps
            self._watched += last.steps if isinstance(last, Watch) else 0
        self._segments.append(segment)

    def _apply(self, subtasks: Sequence[Subtask]) -> None:
        """Records the subtasks as done, and updates the nominal state."""
        for subtask in subtasks:
            self._completed.append(f"{subtask.words} at {subtask.target(self._state).round(3).tolist()}")
            subtask.settle(self._state)

    def _act(self) -> Act:
        """Returns the present act segment."""
        if not self._segments or not isinstance(act := self._segments[-1], Act):
            raise BenchmarkError("Call `act` with an instruction before `require` or `checkpoint`.")
        if act.meanwhile:
            raise BenchmarkError("`meanwhile` must come last in its act, and only once.")
        return act

    def _watch(self) -> Watch:
        """Returns the present watch segment, and starts one if there is none."""
        last = self._meanwhile or (self._segments[-1] if self._segments else None)
        if isinstance(last, Watch) and (self._meanwhile or last.instruction == self._brief):
            return last
        if not self._segments and self._variation.varied:
            self._widen_layout()
        values, tidies = dict(self._state.values), isinstance(last, Act)
        watch = Watch(values if tidies else None, [], [], TIDY_STEPS * tidies, values, self._brief)
        self._begin(watch)
        self._helper.wait(OPENING_STEPS)
        return watch

    def _append_animation(self, animation: Animation) -> int:
        """Adds an animation to the present watch segment, and returns the step at which it starts."""
        watch, hand = self._watch(), self._state[HAND]
        if hand[1] < OFF_SCENE_Y:
            self._last_touch = hand[0], hand[1]
        watch.animations.append(animation)
        watch.steps += animation.steps
        return watch.steps - animation.steps


def _by_label(options: Options, broken: Collection[str]) -> dict[str, OptionSubtasks]:
    entries = list(options.values() if isinstance(options, Mapping) else options)
    subtasks = [
        with_broken_parts([one] if isinstance(one, Subtask) else list(one), broken) for one in entries
    ]
    labels = list(options) if isinstance(options, Mapping) else [option[0].label for option in subtasks]
    if len(set(labels)) < len(labels):
        raise BenchmarkError(
            f"Options share a label: {', '.join(labels)}. Give a mapping from label to option."
        )
    return dict(zip(labels, subtasks, strict=True))
