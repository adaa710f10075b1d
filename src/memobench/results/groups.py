"""Sorts runs into groups. A group is one method: its training seeds, each at one or more training steps."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import msgspec

from memobench.core.identity import Identity
from memobench.errors import UsageError, option, unknown
from memobench.results.plan import Plan, plan_difference
from memobench.results.run import Run
from memobench.results.selection import names_something, natural_key, select_runs
from memobench.text_format import listed

SEED_TAG, STEP_TAG = "seed", "step"


@dataclass(frozen=True)
class TrainingSeed:
    """One training of a method, and its evaluations."""

    name: str
    """The runs' tag `seed`, or else the name of the last run."""
    runs: tuple[Run, ...]
    """In order of training step."""

    @property
    def final(self) -> Run:
        return self.runs[-1]


@dataclass(frozen=True)
class Group:
    """The training seeds of one method. All its runs have the same tasks and settings."""

    name: str
    seeds: tuple[TrainingSeed, ...]
    notes: tuple[str, ...] = ()

    @property
    def finals(self) -> list[Run]:
        """The run of each seed at its last training step."""
        return [seed.final for seed in self.seeds]

    @property
    def runs(self) -> list[Run]:
        return [run for seed in self.seeds for run in seed.runs]


def split_name(word: str) -> tuple[str | None, str]:
    """Splits `NAME=GLOB`. A word that is itself found on disk, as `runs/lr=0.1` can be, has no name."""
    name, equals, pattern = word.partition("=")
    if not equals or names_something(word):
        return None, word
    if not name.strip() or not pattern.strip():
        raise UsageError(
            f"The group {word!r} lacks a name or its runs. Give NAME=GLOB, as in 'gru=runs/gru-*'."
        )
    return name.strip(), pattern


def asks_for_groups(words: Sequence[str], by: Sequence[str]) -> bool:
    return bool(by) or any(split_name(word)[0] for word in words)


def select_groups(words: Sequence[str], by: Sequence[str] = ()) -> list[Group]:
    """Loads the groups that a command's arguments ask for, in the order given.

    Args:
        words: Each is `NAME=GLOB`, or anything that `select_runs` takes. Words of one name make one group.
            Without `by`, a run that is given with no name is a group of its own.
        by: Each is the key of a tag to group by, or `KEY=A,B` to keep only those values, in that order.
    """
    patterns: dict[str | None, list[str]] = {}
    for name, pattern in map(split_name, words):
        patterns.setdefault(name, []).append(pattern)
    keys = _parse_by(by)
    named = [(name, run) for name, given in patterns.items() for run in select_runs(given)]
    named = _chosen(named, keys)
    varied = [key for key in keys if len({run.plan.tags[key] for _, run in named}) > 1]
    # Each name's runs were loaded apart, so `a/seed-0` and `b/seed-0` have one name so far.
    uses = Counter(name for name, _ in {(run.name, run.folders) for _, run in named})
    members: dict[tuple[str, ...], list[Run]] = {}
    for name, loaded in named:
        run = loaded if uses[loaded.name] == 1 else replace(loaded, name=str(loaded.folders[0]))
        parts = [_value_name(key, run) for key in varied or ([] if name else list(keys)[:1])]
        members.setdefault((name, *parts) if name else ("", *(parts or [run.name])), []).append(run)
    return [make_group(", ".join(filter(None, parts)), runs) for parts, runs in members.items()]


def make_group(name: str, runs: Sequence[Run]) -> Group:
    """Sorts a method's runs into seeds. Raises `UsageError` if they are not seeds and steps of one method."""
    _check_alike(name, runs)
    by_seed: dict[str, list[Run]] = {}
    for key in (SEED_TAG, STEP_TAG):
        if len(examples := {key in run.plan.tags: run for run in runs}) > 1:
            raise UsageError(
                f"In the group {name}, {examples[True].name} has the tag {key} and {examples[False].name} "
                f"does not. Repeat its `memobench eval` command with {option('tag')} {key}=N."
            )
    for run in runs:  # Runs that have a step and no seed are the checkpoints of one training.
        seed = run.plan.tags.get(SEED_TAG, "" if STEP_TAG in run.plan.tags else run.name)
        by_seed.setdefault(seed, []).append(run)
    seeds = []
    for seed in sorted(by_seed, key=natural_key):
        steps = sorted(by_seed[seed], key=lambda run: training_step(run) or 0)
        _check_distinct_steps(name, steps)
        seeds.append(TrainingSeed(seed or steps[-1].name, tuple(steps)))
    group = Group(name, tuple(seeds))
    return replace(group, notes=tuple(_notes(group)))


def training_step(run: Run) -> float | None:
    """Returns the run's tag `step` as a number, or None if it has no such tag."""
    if (text := run.plan.tags.get(STEP_TAG)) is None:
        return None
    if (step := _number(text)) is None:
        raise UsageError(f"The tag step of {run.name} is {text!r}. Correct it to a number in its run.json.")
    return int(step) if step.is_integer() else step


def _number(text: str) -> float | None:
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def _parse_by(by: Sequence[str]) -> dict[str, list[str]]:
    """Returns the values to keep of each key. None are listed for a key of which all are kept."""
    keys: dict[str, list[str]] = {}
    for word in by:
        names, _, values = word.partition("=")
        *others, last = (name.strip().lower() for name in names.split(","))
        keys |= {name: keys.get(name, []) for name in others}
        keys.setdefault(last, []).extend(filter(None, map(str.strip, values.split(","))))
    return keys


def _chosen(named: list[tuple[str | None, Run]], keys: dict[str, list[str]]) -> list[tuple[str | None, Run]]:
    """Keeps the runs with the tags that are asked for, in that order. Each must then have every key."""
    for key, values in reversed(keys.items()):
        if values:
            known = list(dict.fromkeys(run.plan.tags[key] for _, run in named if key in run.plan.tags))
            if known and (absent := [value for value in values if value not in known]):
                raise unknown(f"value of the tag {key}:", absent[0], known)
            if known:
                ranked = dict.fromkeys(values)
                named = [pair for value in ranked for pair in named if pair[1].plan.tags.get(key) == value]
    for _, run in named:
        if absent := [key for key in keys if key not in run.plan.tags]:
            has = f"Its tags are {listed(run.plan.tags)}." if run.plan.tags else "It has none."
            raise UsageError(
                f"{run.name} has no tag {absent[0]!r}. {has} To add one, repeat its `memobench eval` command "
                f"with {option('tag')}. Or give the groups as NAME=GLOB."
            )
    return named


def _value_name(key: str, run: Run) -> str:
    value = run.plan.tags[key]
    return value if _number(value) is None else f"{key}={value}"


def _check_alike(name: str, runs: Sequence[Run]) -> None:
    for run in runs[1:]:
        if difference := plan_difference(_conditions(runs[0].plan), _conditions(run.plan)):
            raise UsageError(
                f"In the group {name}, {runs[0].name} and {run.name} differ in {difference}, so they are not "
                "seeds of one method. Evaluate them alike, or put them in separate groups."
            )


def _conditions(plan: Plan) -> Plan:
    """Returns a plan without what may differ between seeds: the model, its scenes and the machine."""
    settings = msgspec.structs.replace(plan.settings, seed=0)
    return Plan(
        policy="", tasks=plan.tasks, episodes=1, settings=settings, goal_protocol=plan.goal_protocol,
        versions={}, renderer="",
    )  # fmt: skip


def _check_distinct_steps(name: str, runs: Sequence[Run]) -> None:
    for first, second in pairwise(runs):
        if training_step(first) == training_step(second):
            same = listed(
                f"{key} {first.plan.tags[key]}" for key in (SEED_TAG, STEP_TAG) if key in first.plan.tags
            )
            keys = _varied_tags([first, second])
            remedy = f"Add {option('by', keys[0])}" if keys else "Give each training its own tag seed"
            raise UsageError(
                f"In the group {name}, {first.name} and {second.name} are both tagged {same}. "
                f"{remedy}, or leave one out."
            )


def _varied_tags(runs: Sequence[Run]) -> list[str]:
    keys = {key for run in runs for key in run.plan.tags} - {SEED_TAG, STEP_TAG}
    return [key for key in sorted(keys) if len({run.plan.tags.get(key) for run in runs}) > 1]


def _notes(group: Group) -> Iterator[str]:
    finals = group.finals
    for first, second in combinations(finals, 2):
        if _same_weights(first.plan, second.plan):
            yield (
                f"In {group.name}, {first.name} and {second.name} are of the same model. Counted as two "
                "seeds, they make the spread and the p-values too small."
            )
            break
    if len(steps := dict.fromkeys(training_step(run) for run in finals)) > 1:
        yield f"The seeds of {group.name} end at different training steps: {listed(map(str, steps))}."
    varied = [f"the tag {key}" for key in _varied_tags(finals)]
    for what, values in (
        ("the number of episodes", [run.plan.episodes for run in finals]),
        (f"their scenes ({option('seed')})", [run.plan.settings.seed for run in finals]),
        ("the versions of packages", [run.plan.versions for run in finals]),
        ("the renderer", [run.plan.renderer for run in finals]),
    ):
        varied += [what] * any(value != values[0] for value in values)
    if varied:
        yield f"The seeds of {group.name} also differ in {listed(varied)}."


def _same_weights(first: Plan, second: Plan) -> bool:
    """Returns whether two runs are known to be of one model, by its label or a digest of its weights."""
    if first.policy.startswith("trained:"):
        return first.policy.rpartition("@")[2] == second.policy.rpartition("@")[2]
    one, other = first.identity or Identity(), second.identity or Identity()
    if one.weights or other.weights:
        return one.weights == other.weights
    return one.label is not None and one.label == other.label
