"""The builder with which a task function describes an episode, and its methods for continuing tasks."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from memobench.core.scene import OFF_SCENE_Y, RATE
from memobench.core.taxonomy import Level
from memobench.errors import BenchmarkError
from memobench.sim.entities import Button, Control, Item, Place
from memobench.sim.fixtures import Fixture
from memobench.sim.visit_marker import VISIT, visit_values
from memobench.sim.watch_props import CARD, CLOTH
from memobench.tasks.basic_script import BasicScript
from memobench.tasks.busy_time import plan_busy_time
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.episode_spec import Watch
from memobench.tasks.helper_hand import AWAY
from memobench.tasks.nominal_state import Animation
from memobench.tasks.subtasks import Put, Subtask
from memobench.tasks.visits import DARK_STEPS, TableChanges
from memobench.tasks.wiping import wiping
from memobench.tasks.wordings import templates

_LONGEST_EPISODE = 6 * 3600
"""In seconds. It stops a slip of the units in `Script.busy` from filling the memory."""
_DEFAULT_BRIEF = "Watch, and remember what happens."
_CHORE = "Put the {item} {on} the {place}."


class Script(BasicScript):
    """Builds one episode. A task function receives it as its only argument.

    First put everything on the table. Then alternate between the helper, which shows things, and `act`, which
    hands control to the policy.

    Positions are in metres in the world frame: x points toward the `agentview` camera, and y to the right of
    its image. The robot can reach, and the camera can see, x from -0.3 to 0.06 and y from -0.3 to 0.3. Each
    scene shifts every position by a random offset of about a centimetre.

    Args:
        level: `easy`, `standard` or `hard`.
        seed: The scene's seed, which twins share.
        draw: Given the number of a call of `vary`, from 0, and its count of values, returns the index of the
            value to use.
        delay: Seconds of extra waiting before each act segment that follows a new event.

    Attributes:
        rng: The random generator for everything that twins share, such as the layout and decoys. Draw the
            layout from it before the first `vary`.

    Example:
        snacks = s.items(s.row("spot", 3, x=-0.14))
        plate = s.place("plate", x=0.04, y=0.0)
        shown = s.vary(snacks)
        s.note("lifted", shown.name, f"The hand lifted the {shown.name}.", s.helper.lift(shown))
        s.act("Put the snack that the hand lifted on the plate.")
        text = ("The {answer}.", "The hand lifted the {answer}.")
        s.checkpoint("snack", "storage", "lifted", [Fetch(snack, plate) for snack in snacks], text)
    """

    def __init__(self, level: Level, seed: str, draw: Callable[[int, int], int], delay: float = 0.0) -> None:
        super().__init__(level, seed, draw, delay)
        self._visit = 0
        self._busy_with: tuple[Item, list[Place]] | None = None
        self._table = TableChanges(self._state, self.off_scene)
        self._first_visits: list[tuple[Mapping[Item, Place], list[Fixture | Place | Item]]] = []

    @property
    def now(self) -> float:
        """The seconds from the start of a continuing episode to this point, with acts at their limits."""
        self._only_continuing("now")
        return self._time() / RATE

    def brief(self, instruction: str, *, seen: Sequence[str] = (), held_out: Sequence[str] = ()) -> None:
        """Sets the instruction that the policy of a continuing task gets while it watches, from here on.

        Args:
            instruction: What to attend to, or a standing rule. It must not announce the next question.
            seen: Other wordings, as for `act`.
            held_out: Wordings that no training scene has, as for `act`.
        """
        self._only_continuing("brief")
        self._brief = self._worded(instruction, seen, held_out)

    def busy_with(self, item: Item, places: Iterable[Place]) -> None:
        """Gives `busy` an item for the robot and the helper to move. Without one, the helper only wipes.

        Args:
            item: An item that no question is about. Each `busy` returns it to where it was.
            places: Two or more places that are kept free for it.
        """
        self._only_continuing("busy_with")
        self._busy_with = item, list(dict.fromkeys(places))
        if len(self._busy_with[1]) < 2:
            raise BenchmarkError(f"`busy_with` needs two or more places for the {item.name}.")

    def busy(
        self, seconds: float | None = None, *, since: str | None = None, until: float | None = None
    ) -> None:
        """Passes an exact time with chores and the helper's work. It logs nothing, and twins share it.

        Args:
            seconds: How long it lasts, with the tidying after an act, and the hand's leaving.
            since: A fact. `seconds` then count from the end of its latest cue, so a question that follows at
                once has exactly that `cue_age`.
            until: In place of `seconds`, the value of `now` at which it ends.

        Example:
            s.note("lit", button.name, f"The {button.name} lit.", s.helper.flash(button.lamp))
            s.busy(120, since="lit")
            s.act("Press the button that lit.")
        """
        self._only_continuing("busy")
        self._outside_meanwhile("busy")
        stop = self._busy_end(seconds, since, until)
        with self._helper._random_gaps(None):
            self.helper.leave()
            if (late := self._time() - stop) > 0:
                raise BenchmarkError(f"`busy` would have to end {late / RATE:g} s ago. Give it more time.")
            item, places = self._busy_with or (None, [])
            home = self.where(item) if item and item not in self._state.hidden() else None
            if any(place.pose(self._state)[1] > OFF_SCENE_Y for place in places):
                home = None
            for work in plan_busy_time(-late, home, places, random.Random(f"{self._seed}/busy {stop}")):
                if isinstance(work, int):
                    self._append_animation(wiping(work, self._time()))
                elif item and work[0] == "helper":
                    self._helper.move(item, work[1])
                elif item:
                    self._chore(item, work[1])
                self.helper.leave()

    @contextmanager
    def meanwhile(self) -> Iterator[None]:
        """Makes the helper's moves in a `with` block happen during the present act, from its first step on.

        It comes last in the act. What the helper moves does not collide during that act, so it must not be
        anything that the robot is to touch.

        Example:
            s.act("Put the cup on the tray.")
            s.require(Put(cup, tray))
            with s.meanwhile():
                s.helper.wait(40)
                s.note("lit", button.name, f"The {button.name} lit.", s.helper.flash(button.lamp))
        """
        self._only_continuing("meanwhile")
        act = self._act()
        subtasks = [entry for entry in act.entries if isinstance(entry, Subtask)]
        for entry in act.entries:
            if isinstance(entry, Checkpoint):
                subtasks += [subtask for option in entry.choices.values() for subtask in option]
        robots = self._channels_of(subtasks)
        self._meanwhile = act.meanwhile = Watch(None)
        yield
        self._helper.leave()
        self._meanwhile = None
        act.helpers_channels = frozenset(name for a in act.meanwhile.animations for name in a.at(1.0))
        if CARD.name in act.helpers_channels and not act.is_chore:
            raise BenchmarkError("A card would cover the table during a question. Show it during a chore.")
        if shared := robots & act.helpers_channels:
            raise BenchmarkError(
                f"The helper moves the {min(shared)} while the robot may need it. Move it after the act."
            )

    def visit(
        self, moves: Mapping[Item, Place] | None = None, away: Iterable[Fixture | Place | Item] = ()
    ) -> None:
        """Starts another visit: the cameras go off for a second, and come on again at a changed table.

        The policy is told by `Frame.visit`, and is not reset. Before the first move or act, this only sets
        the table of the first visit.

        Args:
            moves: The new place of each item that has moved meanwhile.
            away: What is not on the table in this visit, with any items on it. Everything else is back, so
                things that are never there together may share a position.
        """
        self._only_continuing("visit")
        self._outside_meanwhile("visit")
        if not self._segments:
            self._first_visits.append((dict(moves or {}), list(away)))
            self._start |= self._table.apply(*self._first_visits[-1])
            return
        self.helper.leave()
        dark, self._visit = visit_values(self._visit, cameras_off=True), self._visit + 1
        self._append_animation(Animation(DARK_STEPS, lambda _: dark))
        self._state.update(lit := visit_values(self._visit))
        changes = {**self._table.apply(moves or {}, away), **lit}
        self._watch().visits.append(self._append_animation(Animation(1, lambda _: changes)) + 1)

    def set_broken(self, *things: Control | Button) -> None:
        """Makes exactly these things fail, from the next act or move of the helper on. Nothing shows it.

        A drawer, door or knob is stuck: `Open` then only tugs at it, which is a commit, and the subtasks
        after that one are dropped. A button is dead: it goes down, but its lamp stays dark.

        Args:
            *things: The controls, which must be shut, and the buttons. With none, everything works again.
        """
        self._only_continuing("set_broken")
        if ajar := [thing.name for thing in things if self._state[thing.part.name][0]]:
            raise BenchmarkError(f"The {ajar[0]} is open, so it cannot be stuck. Shut it first.")
        self._helper._broken = frozenset(thing.part.name for thing in things)

    def _chore(self, item: Item, place: Place) -> None:
        chore = templates()[_CHORE].filled({"item": item.kind, "on": place.preposition, "place": place.name})
        self.act(chore.seen[0], seen=chore.seen, held_out=chore.held_out)
        self.require(Put(item, place))

    def _prepare(self, continuing: bool, questions: int | None, built_in: bool) -> None:
        """Takes what the task declares, and the number of checkpoints after which the script is cut short."""
        self._continuing, self._questions, self._built_in = continuing, questions or math.inf, built_in
        if continuing:
            default = templates()[_DEFAULT_BRIEF]
            self.brief(_DEFAULT_BRIEF, seen=default.seen, held_out=default.held_out)
            self._register(CLOTH, {CLOTH.name: AWAY})
            self._register(VISIT, visit_values(0))

    def _widen_layout(self) -> None:
        """Also sets the table of the first visit again, since widening brings everything back."""
        super()._widen_layout()
        self._table = TableChanges(self._state, self.off_scene)
        for moves, away in self._first_visits:
            self._start |= self._table.apply(moves, away)

    def _only_continuing(self, name: str) -> None:
        if not self._continuing:
            raise BenchmarkError(f"`{name}` is for continuing tasks. Give `continuing=True` to `@task`.")

    def _time(self) -> int:
        """Returns the number of steps so far, with each act at its limit."""
        present = self._meanwhile or (self._segments[-1] if self._segments else None)
        return self._segment_start + (present.steps if present else 0)

    def _busy_end(self, seconds: float | None, since: str | None, until: float | None) -> int:
        """Returns the step at which `busy` ends, from its arguments."""
        if since is not None and since not in self._cue_ends:
            raise BenchmarkError(f"`busy` cannot count from {since!r}, which has not been noted.")
        if seconds is not None and until is None:
            until = seconds + (self._time() if since is None else self._cue_ends[since]) / RATE
        elif until is None or seconds is not None or since is not None:
            raise BenchmarkError("`busy` needs either `seconds`, perhaps with `since`, or else `until`.")
        if not 0 <= until <= _LONGEST_EPISODE:
            raise BenchmarkError(
                f"`busy` would end at {until:g} s. Keep that from 0 to {_LONGEST_EPISODE:,}."
            )
        return round(until * RATE)
