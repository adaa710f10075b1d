"""Checks the planned episodes of a user's task. The tests check the built-in tasks in the same way."""

import difflib
import inspect
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from memobench.core.record import NOT_SHOWN
from memobench.core.settings import Settings
from memobench.core.taxonomy import LEVELS
from memobench.envs.native.feasibility.cue_framing import cues_out_of_view
from memobench.envs.native.feasibility.expert_trial import expert_fault
from memobench.envs.native.feasibility.traced_script import Fault, TracedScript
from memobench.errors import BenchmarkError, UsageError
from memobench.tasks.episode_spec import EpisodeSpec
from memobench.tasks.event_log import Log
from memobench.tasks.task import EpisodeKey, Task

_FACT_SAMPLES = 30
"""How many episodes of each level are searched for a fact before its name is taken for a typo."""

_passed: set[tuple[Task, Settings, range]] = set()
"""What this process has checked already, so that each condition of a study does not repeat it."""


class InfeasibleTask(UsageError, BenchmarkError):
    """A task that cannot be done. It is bad input, and also a fault in a task."""


def refuse_infeasible(tasks: Iterable[Task], settings: Settings, episodes: int) -> None:
    """Raises `InfeasibleTask` unless the first `episodes` of each task can be done. Built-in tasks can."""
    scenes = Settings(
        level=settings.level,
        split=settings.split,
        seed=settings.seed,
        look=settings.look,
        unseen=settings.unseen,
    )
    for task in tasks:
        built_in = task.write.__module__.startswith("memobench.tasks.")
        if not built_in and (checked := (task, scenes, range(episodes))) not in _passed:
            check_task(task, scenes, episodes)
            _passed.add(checked)


def check_task(task: Task, settings: Settings, episodes: int) -> None:
    """Checks the script of each episode and of its twins, and lets the expert try those that it should.

    The expert tries an episode if it has a subtask or a doubt that no earlier one had. Since a doubt gives
    distances, one that changes from scene to scene is tried again.
    """
    twins, tried, sound_facts = task.twins(settings.level), set[object](), set[str]()
    for index in range(-(-episodes // twins) * twins):
        key = EpisodeKey.of(task.name, index, settings)
        spec, script = trace(task, key)
        faults = [*script.faults, *_unknown_facts(task, key, spec, script, sound_facts)]
        news = {
            *((step.line, step.subtask.label, step.subtask.words, step.things) for step in script.steps),
            *(doubt.cause for step in script.steps for doubt in step.doubts),
            *(doubt.cause for doubt in script.overlap_doubts),
        } - tried
        if not faults and (news or index < twins):
            tried |= news
            faults += filter(None, [expert_fault(task, index, settings, script)])
        faults += (
            Fault(
                script.lines[event],
                f"The camera cannot see the {thing} during the cue of {event.sentence!r}. "
                "Show it on the table, with x from -0.3 to 0.06 and y from -0.3 to 0.3.",
            )
            for event, thing in cues_out_of_view(spec)
        )
        if faults:
            where = f"{inspect.getfile(task.write)}, line {faults[0].line}"
            raise InfeasibleTask(f"{where}: Episode {key} cannot be done. {faults[0].cause}")


def trace(task: Task, key: EpisodeKey) -> tuple[EpisodeSpec, TracedScript]:
    """Builds an episode with a `TracedScript`, and returns both."""
    scripts = []

    def make_script(*args: Any) -> TracedScript:
        scripts.append(TracedScript(inspect.getfile(task.write), *args))
        return scripts[0]

    try:
        return task.episode_spec(key, make_script=make_script), scripts[0]
    except BenchmarkError as error:
        raise InfeasibleTask(str(error)) from error


def _unknown_facts(
    task: Task, key: EpisodeKey, spec: EpisodeSpec, script: TracedScript, sound: set[str]
) -> Iterable[Fault]:
    """Yields a fault for each fact that a question reads, and that the task seems never to note.

    A history may rightly be empty in some episodes. Facts that prove to be noted are added to `sound`.
    """
    sound.update(event.fact for event in spec.decisions[-1].events)
    for decision in spec.decisions:
        if NOT_SHOWN in decision.checkpoint.options:  # It may rightly ask about a fact that is never noted.
            continue
        decision.checkpoint.question(log := Log(decision.events))
        for fact in sorted(log.facts_read - sound):
            if fact not in sound:
                sound.update(_facts_noted(task, key))
            close = difflib.get_close_matches(fact, sound, n=1)
            if fact not in sound and (close or log.facts_read.isdisjoint(sound)):
                name, hint = decision.checkpoint.name, f"Did you mean {close[0]!r}?" if close else "Note it."
                yield Fault(
                    script.lines[name], f"{name!r} reads the fact {fact!r}, which is never noted. {hint}"
                )
            sound.add(fact)


def _facts_noted(task: Task, key: EpisodeKey) -> set[str]:
    facts = set[str]()
    for level in LEVELS:
        with suppress(BenchmarkError):  # A fault at another level does not concern this run.
            for index in range(_FACT_SAMPLES):
                spec = task.episode_spec(EpisodeKey(key.task, level, key.split, index, key.seed))
                facts.update(event.fact for event in spec.decisions[-1].events)
    return facts
