"""Goal expressions and their evaluation over time. LIBERO is asked only whether simple atoms hold."""

import difflib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

import msgspec

HOLD_STEPS = 5
"""The number of consecutive steps for which each part of a `then` must hold."""

SIMPLE = {"on": 2, "in": 2, "open": 1, "close": 1, "turnon": 1, "turnoff": 1, "up": 1}
"""LIBERO's predicates, and how many names each takes."""
LATCHES = {"wasopen": "open", "wasturnedon": "turnon"}
"""Predicates that stay true from the first step at which the given simple predicate held."""
PREDICATES = SIMPLE | dict.fromkeys(LATCHES, 1)
CONNECTIVES = ("and", "or", "not", "then")


class Goal(msgspec.Struct, frozen=True, cache_hash=True):
    """A predicate over `names`, or a connective over `parts`."""

    word: str
    names: tuple[str, ...] = ()
    parts: tuple["Goal", ...] = ()

    def __str__(self) -> str:
        return f"({' '.join([self.word, *self.names, *map(str, self.parts)])})"

    def atoms(self) -> Iterator["Goal"]:
        """Yields the simple atoms on which the goal depends."""
        if self.names:
            yield Goal(LATCHES.get(self.word, self.word), self.names)
        for part in self.parts:
            yield from part.atoms()

    def names_used(self) -> list[str]:
        return list(dict.fromkeys(name for atom in self.atoms() for name in atom.names))

    def renamed(self, new: Mapping[str, str]) -> "Goal":
        names = tuple(new.get(name, name) for name in self.names)
        return Goal(self.word, names, tuple(part.renamed(new) for part in self.parts))


Truth = Callable[[Goal], bool]
"""A function that returns whether a simple atom holds now."""


class GoalProgress(NamedTuple):
    """The state of a goal's evaluation after a step."""

    holds: bool = False
    parts: tuple["GoalProgress", ...] = ()
    done: int = 0
    """How many parts of a `then` are complete."""
    streak: int = 0
    """The number of consecutive steps for which the next part has held."""


def advance(goal: Goal, before: GoalProgress, truth: Truth, due: bool = True) -> GoalProgress:
    """Returns the progress after one more step.

    A `then` advances only if it is `due`. Inside another `then`, it is due once the parts before it are done.
    """
    if goal.word in LATCHES:
        return GoalProgress(before.holds or truth(Goal(LATCHES[goal.word], goal.names)))
    if goal.names:
        return GoalProgress(truth(goal))
    in_turn = goal.word == "then"
    earlier = before.parts or (GoalProgress(),) * len(goal.parts)
    parts = tuple(
        advance(part, earlier[number], truth, due and (not in_turn or number == before.done))
        for number, part in enumerate(goal.parts)
    )
    if not in_turn:
        held = [part.holds for part in parts]
        return GoalProgress({"and": all(held), "or": any(held), "not": not any(held)}[goal.word], parts)
    done, streak = before.done, 0
    if due and done < len(parts) and parts[done].holds:
        passed, streak = divmod(before.streak + 1, HOLD_STEPS)
        done += passed
    return GoalProgress(done == len(parts), parts, done, streak)


def comes_true(goal: Goal, truth: Truth) -> bool:
    """Returns whether the goal would be met at some step if nothing in the world changed."""
    before, after = None, advance(goal, GoalProgress(), truth)
    while not after.holds and after != before:
        before, after = after, advance(goal, after, truth)
    return after.holds


def atom_problem(
    word: str, names: Collection[str], known: Collection[str], predicates: Mapping[str, int] = PREDICATES
) -> str | None:
    """Returns the cause and the remedy if this is not a valid atom over the `known` names, or else None."""
    if word not in predicates:
        return f"Unknown predicate {word!r:.60}.{hint(word, predicates)} Use one of: {', '.join(predicates)}."
    if len(names) != predicates[word]:
        wanted = "one name" if predicates[word] == 1 else "two names"
        return f"{word!r} takes {wanted}, and has {len(names)}. Give it {wanted}."
    for name in names:
        if name not in known:
            return (
                f"Unknown entity {name!r:.80}.{hint(name, known)} Name one of the BDDL file's :objects or "
                ":fixtures, or one of its :regions as TARGET_REGION."
            )
    return None


def hint(word: str, options: Collection[str]) -> str:
    """Returns a sentence that suggests the option nearest to a misspelt word, or an empty string."""
    close = difflib.get_close_matches(word[:80], [option[:80] for option in options], n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
