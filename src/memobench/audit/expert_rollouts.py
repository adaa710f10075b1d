"""Checks in the simulator that the expert solves a task, and that planted faults are named rightly."""

from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.core.audit_result import CheckResult, in_every_case
from memobench.core.record import MEMORY_FAILURES, EpisodeRecord
from memobench.core.scene import RATE
from memobench.envs.native.animation import largest_displacement
from memobench.envs.native.expert import choice_from_log
from memobench.sim.world import World, resting_pose
from memobench.tasks.episode_spec import Act
from memobench.tasks.event_log import Lesion

MIN_SUCCESS_RATE = 0.96
MIN_QUESTION_RATE = 0.99
"""The share of a continuing task's questions that the expert must pass."""
MIN_CLASSIFIED = 0.98
"""The share of a lesion's failures that must get a failure mode of the right kind, memory or execution."""
MAX_RESET, MAX_JUMP = 0.05, 0.001
"""In metres. After each act, objects are moved to where the script has them. Following the expert, none
may have to move further than `MAX_RESET` in all, or further than `MAX_JUMP` in the last step."""
MIN_LIMIT_RATIO = 1.4
"""The step limits must be at least this multiple of the steps that the expert needs on average."""
_OUTCOMES = {"memory": ("wrong", "stale"), "execution": ("fumbled",)}


def check_expert(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    records, continuing = [play.record for play in sample.plays()], sample.task.continuing
    trials = [(f"episode {record.index}", record.success) for record in records]
    if continuing:
        trials = [
            (f"{result.name} of episode {record.index}", result.outcome == "passed")
            for record in records
            for result in record.checkpoints
        ]
    failed = [name for name, succeeded in trials if not succeeded]
    example = f", and {failed[0]} is the first that fails" if failed else ""
    detail = f"{len(trials) - len(failed)} of {len(trials)} {'questions ' * continuing}succeed{example}"
    succeeds = 1 - len(failed) / len(trials) >= (MIN_QUESTION_RATE if continuing else MIN_SUCCESS_RATE)
    yield CheckResult("expert", None, "the expert succeeds", succeeds, detail)
    acts = [act for spec in sample.specs[: len(records)] for act in spec.segments if isinstance(act, Act)]
    limit = sum(act.limit for act in acts if not (continuing and act.is_chore))
    ratio = limit / max(1, sum(record.steps for record in records))
    detail = f"they are {ratio:.1f} times its steps, and must be {MIN_LIMIT_RATIO} times or more"
    yield CheckResult("expert", None, "the limits leave time to spare", ratio >= MIN_LIMIT_RATIO, detail)
    misplaced = [
        f"an object is moved by {tidied:.3f} m, {snapped:.4f} m of it at once, in episode {record.index}"
        for record, timeline, _ in sample.plays()
        for tidied, snapped in zip(timeline.tidied, timeline.snapped, strict=True)
        if tidied > MAX_RESET or snapped > MAX_JUMP
    ]
    yield in_every_case("expert", None, "each act ends as the script says", len(records), misplaced)


def check_rest(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    """Checks that no object moves at a checkpoint while the arm is still.

    Objects that overlap or hang in the air would move by themselves, and might uncover the answer.
    """
    specs, faults = sample.specs[: sample.slow_episodes if sample.task.continuing else sample.episodes], []
    for index, spec in enumerate(specs):
        world = World(spec.scene)
        for decision in spec.decisions:
            world.load(start := resting_pose(spec.scene, decision.values))
            for _ in range(RATE // 2):
                world.step(np.zeros(7))
            if (moved := largest_displacement(spec.scene, start, world.pose)) > MAX_JUMP:
                faults.append(
                    f"an object moves {moved:.3f} m at {decision.checkpoint.name} of episode {index}"
                )
    yield in_every_case("expert", None, "the table is at rest at each checkpoint", len(specs), faults)


def check_timetable(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    """Checks that each question of a continuing episode starts as scripted, whatever was chosen before."""
    if not sample.task.continuing:
        return
    agents = {"the expert": sample.plays(), "no-storage": sample.plays("no-storage")}
    agents["clumsy"] = sample.plays(clumsy=True)
    for number, name in enumerate(sample.names):
        faults = []
        for agent, plays in agents.items():
            for spec, (record, _, poses) in zip(sample.specs, plays, strict=False):
                act = spec.segments[spec.decisions[number].segment]
                scripted = resting_pose(spec.scene, act.start).astype(np.float32)
                if number >= len(poses) or not np.array_equal(poses[number], scripted):
                    faults.append(f"it does not for {agent} in episode {record.index}")
        claim = "it starts at the script's step and table, whatever was chosen before"
        yield in_every_case("twins", name, claim, sum(map(len, agents.values())), faults)


def check_planted_faults(sample: AuditedEpisodes) -> Iterator[CheckResult]:
    for lesion in get_args(Lesion):
        records = [play.record for play in sample.plays(lesion)]
        faults = _misjudged(sample, records, lesion)
        yield in_every_case("lesions", None, f"{lesion} is judged by what it chose", len(records), faults)
        yield _check_failure_modes(lesion, records, MEMORY_FAILURES, "memory")
    records = [play.record for play in sample.plays(clumsy=True)]
    blamed = [
        f"{result.name} is {result.outcome} in episode {record.index}"
        for record in records
        for result in record.checkpoints
        if result.outcome in ("wrong", "stale")
    ]
    yield in_every_case("lesions", None, "clumsy is never wrong or stale", len(records), blamed)
    yield _check_failure_modes("clumsy", records, ("execution_failure",), "execution")


def _misjudged(sample: AuditedEpisodes, records: Sequence[EpisodeRecord], lesion: Lesion) -> list[str]:
    """Describes each checkpoint at which the judge did not record the choice that the lesion intended."""
    faults = []
    for record, spec in zip(records, sample.specs, strict=False):
        seed = sample.task.scene_seed(sample.key(record.index))
        for result, decision in zip(record.checkpoints, spec.decisions, strict=True):
            if result.outcome == "unreached":
                break
            intended = choice_from_log(decision.checkpoint, decision.events, lesion, seed)
            stale_due = lesion == "no-update" and result.operation == "update"
            if result.chosen != intended or (stale_due and result.outcome != "stale"):
                faults.append(
                    f"at {result.name} of episode {record.index} it meant {intended!r}, and was judged "
                    f"{result.outcome} for {result.chosen!r}"
                )
            if intended != decision.right[decision.checkpoint.expert_choice] and not spec.continuing:
                break  # After this choice, its event log differs from the script's.
    return faults


def _check_failure_modes(
    agent: str, records: Sequence[EpisodeRecord], modes: Sequence[str], word: str
) -> CheckResult:
    failures: list[str] = [record.failure_mode for record in records if record.failure_mode]
    if records[0].continuing:  # Each question counts, and its outcome says which kind of failure it is.
        modes = _OUTCOMES[word]
        failures = [c.outcome for record in records for c in record.checkpoints if c.outcome != "passed"]
    count = sum(mode in modes for mode in failures)
    claim = f"the failures of {agent} are called {word} failures"
    passed = count >= MIN_CLASSIFIED * len(failures)
    return CheckResult("lesions", None, claim, passed, f"{count} of {len(failures)} are")
