"""Climbs the ladders of a span study in its folder, or resumes a study that was interrupted."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from memobench.core.identity_tracker import declared_identity
from memobench.core.policy import Policy
from memobench.core.policy_spec import DEFAULT_TIMEOUT, check_timeout, load_policy, scheme_of, stored_name
from memobench.core.settings import Settings
from memobench.envs.suites import open_suite
from memobench.errors import UsageError, option, unknown, warn
from memobench.files import locked
from memobench.folder_lock import check_claims
from memobench.results.plan import Plan, make_plan
from memobench.results.run import Run
from memobench.results.store import Store
from memobench.runner.allocation import check_workers
from memobench.runner.evaluate import evaluate
from memobench.studies.folder import (
    STUDY_FILE,
    Study,
    StudyPlan,
    as_rung,
    begin_plan,
    check_folder,
    load_study,
    read_plan,
    shard_difference,
    stray_difference,
)
from memobench.studies.span.summary import ladders_of
from memobench.tasks.span.axes import AXES, AxisName, rung_name, task_name

TWINS = 4
FEWEST_EPISODES = 2 * TWINS
"""Two scenes are the fewest that show any variance."""
FEWEST_TO_FAIL = 3 * TWINS
"""With fewer episodes, a policy at chance is not clearly below the threshold, so no ladder stops for it."""


def run_span(
    policy: str | Policy, out: Path, *, episodes: int, settings: Settings, axes: Sequence[str] | None = None,
    at: Sequence[float] | None = None, workers: int | None = None, backend: str = "local",
    timeout: float = DEFAULT_TIMEOUT, label: str | None = None, batch_size: int | None = None,
    shard: tuple[int, int] = (0, 1),
) -> Study:  # fmt: skip
    """Plays what the span study in `out` lacks, and returns the study.

    The arguments are those of `memobench study span`. `episodes` is the most that a rung is played for.
    A shard cannot tell where a ladder ends, so it plays its part of every rung at that number.
    """
    check_workers(policy, workers, backend)
    check_timeout(timeout)
    _check_settings(settings, episodes)
    episodes -= episodes % TWINS  # Only in whole scenes does guessing come to exactly chance.
    out, rungs = out.resolve(), _rungs(axes, at)
    if episodes < FEWEST_TO_FAIL and at is None:
        warn(
            f"With {episodes} episodes, guessing does not clearly fail a rung, so the study may climb to "
            f"episodes of an hour. Give {option('episodes', FEWEST_TO_FAIL)} or more, or choose rungs with "
            f"{option('at')}."
        )
    first_axis, (first_rung, *_) = next(iter(rungs.items()))
    suite = open_suite(task_name(first_axis, first_rung))
    common = make_plan(
        stored_name(policy), suite, episodes, settings, shard, declared_identity(policy, label)
    )
    conditions = {rung_name(axis, rung): settings for axis in rungs for rung in rungs[axis]}
    plan = StudyPlan(study="span", policy=common.policy, conditions=conditions, most_episodes=episodes)
    with locked(out), _planned(out, plan, common, out / rung_name(first_axis, first_rung)) as study:
        with _loaded_once(policy, workers, backend, timeout) as played:
            play = partial(
                evaluate,
                played,
                settings=settings,
                workers=workers,
                backend=backend,
                label=label,
                batch_size=batch_size,
                shard=shard,
            )
            for axis in rungs:
                every = iter([(rung, episodes) for rung in rungs[axis]])
                while stage := next(every, None) if shard[1] > 1 else ladders_of(study)[axis].next_stage:
                    name, count = rung_name(axis, stage[0]), stage[1]
                    print(f"{name}: {count} episodes", file=sys.stderr)
                    # A stored run never shrinks, and an earlier command may have allowed more episodes.
                    count = max(count, study.runs[name].plan.episodes if name in study.runs else 0)
                    run: Run = play(
                        out / name, tasks=task_name(axis, stage[0]), episodes=count, timeout=timeout
                    )
                    study.runs[name] = run
                    if run.missing:  # The policy is unreachable, so the other rungs would fail too.
                        return study
        check_claims(out)
        return load_study(out)


def _check_settings(settings: Settings, episodes: int) -> None:
    for field in ("level", "delay", "cues", "probe"):
        if getattr(settings, field) != getattr(Settings(), field):
            raise UsageError(
                f"{option(field)} does not apply to the span study, whose rungs are fixed. Leave it out."
            )
    if episodes < FEWEST_EPISODES:
        raise UsageError(
            f"{option('episodes')} is {episodes}, and a rung needs at least {FEWEST_EPISODES}. Give more."
        )


def _rungs(axes: Sequence[str] | None, at: Sequence[float] | None) -> dict[AxisName, Sequence[int]]:
    """Returns the rungs of each axis that `--axes` and `--at` ask for."""
    for name in axes or ():
        if name not in AXES:
            raise unknown("axis", name, AXES)
    chosen = {axis.name: axis.rungs for axis in AXES.values() if axes is None or axis.name in axes}
    if not chosen:
        raise UsageError(f"{option('axes')} names nothing. Give any of {', '.join(AXES)}.")
    if at is None:
        return dict(chosen)
    if len(chosen) > 1:
        raise UsageError(
            f"{option('at')} gives the rungs of one axis. Add one, as in {option('axes', 'delay')}."
        )
    ((axis, known),) = chosen.items()
    if not at or not set(at) <= set(known):
        raise UsageError(f"{option('at')} must give rungs of {axis}. They are {', '.join(map(str, known))}.")
    return {axis: [rung for rung in known if rung in at]}


@contextmanager
def _planned(out: Path, plan: StudyPlan, common: Plan, first: Path) -> Iterator[Study]:
    """Stores the plan, with the other axes that `out` holds. A refused command leaves nothing behind."""
    check_folder(out, plan, partial(_difference, common))
    stored = read_plan(out).conditions if (out / STUDY_FILE).exists() else {}
    begun = {_axis_of(name) for name in stored if Store(out / name).has_records()}
    others = begun - set(map(_axis_of, plan.conditions))
    kept = {name: settings for name, settings in stored.items() if _axis_of(name) in others}
    undo = begin_plan(out, replace(plan, conditions=kept | plan.conditions), first)
    try:
        yield load_study(out)
    except UsageError:
        check_claims(out)
        undo()
        raise


def _axis_of(name: str) -> str:
    return name.partition("-")[0]


def _difference(common: Plan, name: str, settings: Settings, theirs: Plan) -> str | None:
    """Says in words how a stored rung differs from the command's, whose settings all rungs share."""
    ours = as_rung(replace(common, renderer=theirs.renderer), name, theirs)
    return shard_difference(theirs, ours) or stray_difference(theirs, ours, common.settings)


@contextmanager
def _loaded_once(
    spec: str | Policy, workers: int | None, backend: str, timeout: float
) -> Iterator[str | Policy]:
    """Loads a model that needs one worker in this process, since each rung's worker would load it anew."""
    if isinstance(spec, str) and scheme_of(spec).large_model and backend == "local" and workers in (None, 1):
        with closing(load_policy(spec, timeout)) as policy:
            yield policy
    else:
        yield spec
