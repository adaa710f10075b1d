"""Rule 6, and the lesion table in physics: the expert can do it, and each planted fault gets its name."""

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.policy import BuiltinPolicy
from memobench.core.record import MEMORY_FAILURES, EpisodeRecord
from memobench.core.scene import RATE
from memobench.envs.native.animation import largest_displacement
from memobench.envs.native.expert import Expert, choice_from_log
from memobench.envs.native.run_episode import run_episode
from memobench.sim.world import World, resting_pose
from memobench.tasks.episode_spec import Act
from memobench.tasks.event_log import Lesion

SUCCESS = 0.96
NAMED = 0.98
TIDY, SNAP = 0.05, 0.001
"""Metres. After the expert, tidying has little to do, and its last step next to nothing."""
SPARE = 1.4
"""The step limits must give the expert's mean length this many times over."""


def check_expert(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    records = [record for record, _ in sample.expert]
    failed = [record.index for record in records if not record.success]
    detail = f"{len(records) - len(failed)} of {len(records)}" + (
        f"; episode {failed[0]} fails" if failed else ""
    )
    yield CheckResult(
        "expert", None, "the expert succeeds", 1 - len(failed) / len(records) >= SUCCESS, detail
    )
    limit = sum(s.limit for spec in sample.specs[: len(records)] for s in spec.segments if isinstance(s, Act))
    spare = limit / max(1, sum(record.steps for record in records))
    yield CheckResult(
        "expert", None, "the limits leave time to spare", spare >= SPARE, f"{spare:.1f} times its length"
    )
    untidy = [
        f"an object is moved by {tidied:.3f} m, {snapped:.4f} m of it at once, in episode {record.index}"
        for record, trace in sample.expert
        for tidied, snapped in zip(trace.timeline.tidied, trace.timeline.snapped, strict=True)
        if tidied > TIDY or snapped > SNAP
    ]
    yield in_every_case("expert", None, "each act ends as the script says", len(records), untidy)


def check_rest(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    """Objects that overlap or hang in the air would move by themselves, and perhaps uncover the answer."""
    specs, faults = sample.specs[: sample.episodes], []
    for index, spec in enumerate(specs):
        world = World(spec.scene)
        for decision in spec.decisions:
            world.load(start := resting_pose(spec.scene, decision.values))
            for _ in range(RATE // 2):
                world.step(np.zeros(7))
            if (moved := largest_displacement(spec.scene, start, world.pose)) > SNAP:
                faults.append(
                    f"an object moves {moved:.3f} m at {decision.checkpoint.name} of episode {index}"
                )
    yield in_every_case("expert", None, "the table is at rest at each checkpoint", len(plays), faults)


def check_planted_faults(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    for lesion in get_args(Lesion):
        records = _played(sample, Expert(lesion))
        yield in_every_case(
            "lesions",
            None,
            f"{lesion} is judged by what it chose",
            len(records),
            _misjudged(sample, records, lesion),
        )
        yield _named(lesion, records, MEMORY_FAILURES, "memory")
    records = _played(sample, Expert(clumsy=True))
    blamed = [
        f"{verdict.name} is {verdict.outcome} in episode {record.index}"
        for record in records
        for verdict in record.checkpoints
        if verdict.outcome in ("wrong", "stale")
    ]
    yield in_every_case("lesions", None, "clumsy is never wrong or stale", len(records), blamed)
    yield _named("clumsy", records, ("execution_failure",), "execution")


def _played(sample: AuditedEpisodes, agent: Expert) -> list[EpisodeRecord]:
    return [
        run_episode(sample.task, index, BuiltinPolicy(agent), sample.settings)[0]
        for index in range(sample.episodes)
    ]


def _misjudged(sample: AuditedEpisodes, records: Sequence[EpisodeRecord], lesion: Lesion) -> list[str]:
    faults = []
    for record, spec in zip(records, sample.specs, strict=False):
        seed = sample.task.scene_seed(sample.key(record.index))
        for verdict, decision in zip(record.checkpoints, spec.decisions, strict=True):
            if verdict.outcome == "unreached":
                break
            meant = choice_from_log(decision.checkpoint, decision.events, lesion, seed)
            stale_due = lesion == "no-update" and verdict.operation == "update"
            if verdict.chosen != meant or (stale_due and verdict.outcome != "stale"):
                faults.append(
                    f"at {verdict.name} of episode {record.index} it meant {meant!r}, and was judged "
                    f"{verdict.outcome} for {verdict.chosen!r}"
                )
            if meant != decision.right[decision.checkpoint.expert_choice]:
                break  # From here on its log is not the script's.
    return faults


def _named(agent: str, records: Sequence[EpisodeRecord], modes: Sequence[str], word: str) -> CheckResult:
    failures = [record.failure_mode for record in records if record.failure_mode]
    named = sum(mode in modes for mode in failures)
    claim = f"the failures of {agent} are called {word} failures"
    return CheckResult("lesions", None, claim, named >= NAMED * len(failures), f"{named} of {len(failures)}")
