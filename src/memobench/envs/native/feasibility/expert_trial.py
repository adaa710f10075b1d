"""Lets the expert try an episode, and names the cause if it cannot finish."""

import math
from contextlib import suppress

from msgspec.structs import replace

from memobench.core.rollout import as_benchmark_error, step_until_done
from memobench.core.settings import Settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.feasibility.traced_script import Fault, Step, TracedScript
from memobench.envs.native.scripted_executor import ScriptedExecutor, right_choice
from memobench.errors import BenchmarkError
from memobench.tasks.task import EpisodeKey, Task

TRIES = 3
"""The expert can slip, so it gets several tries with different motions."""
_ARRIVED = 0.015
"""A point is within reach if the hand came this many metres from being above it."""


def expert_fault(task: Task, index: int, settings: Settings, script: TracedScript) -> Fault | None:
    """Returns why the expert fails every try at an episode, or None if one succeeds."""
    with as_benchmark_error(EpisodeKey.of(task.name, index, settings)):
        if task.continuing:
            # Recorded chores are quick. Only after a failure are they driven, to find its line and cause.
            with suppress(BenchmarkError):
                step_until_done(env := NativeEnv(task, index, settings), ScriptedExecutor(env).action)
                if env.record().success:
                    return None
            settings = replace(settings, chores="policy")
        for attempt in range(TRIES):
            env, path = NativeEnv(task, index, settings), []
            executor, step = ScriptedExecutor(env, attempt=attempt), script.steps[0]
            while not env.done and not env.judge.failure:
                if env.watching:
                    env.step()
                    continue
                step = _present_step(env, script, step)
                env.step(executor.action())
                path.append(env.world.hand[:2].tolist())
            if env.record().success:
                return None
    return _cause(env, script, step, path)


def _present_step(env: NativeEnv, script: TracedScript, last: Step) -> Step:
    """Returns the step of the script that the expert is at, given the one that it was at before."""
    subtask, active = env.judge.due_subtask, env.judge.active
    if subtask is None and active is not None:
        subtask = active.checkpoint.options[right_choice(active)][0]
    for step in script.steps_in[env.segment]:
        if subtask and step.number >= last.number and step.subtask.words == subtask.words:
            return step
    return last


def _cause(env: NativeEnv, script: TracedScript, step: Step, path: list[list[float]]) -> Fault:
    """Picks the doubt that best explains a failure at `step`. `path` holds the hand's (x, y) so far."""
    earlier = [doubt for doubt in reversed(script.overlap_doubts) if doubt.segment <= step.segment]
    for doubt in (*step.doubts, *(doubt for doubt in earlier if set(doubt.things) & set(step.things))):
        if doubt.point is None or min(math.dist(doubt.point, at) for at in path) > _ARRIVED:
            return doubt
    verdict = env.judge.verdicts[-1] if env.judge.verdicts else None
    if verdict and verdict.outcome in ("wrong", "stale"):
        return Fault(
            script.lines[verdict.name],
            f"The expert chose {verdict.expected[0]!r}, and was judged to have chosen {verdict.chosen!r}. "
            "Make the options differ in their first subtask, and keep them further apart.",
        )
    hints = "".join(f" Line {doubt.line} may be why: {doubt.cause}" for doubt in [*step.doubts, *earlier][:1])
    return Fault(
        step.line,
        f"The expert could not {step.subtask.words} in {TRIES} tries."
        + (hints or " Leave the gripper more room there, and check the state that the script leaves."),
    )
