"""`summarize`, which computes every number and sentence that a report gives for one run."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from memobench.core.record import EpisodeRecord, FailureMode
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.core.taxonomy import FAMILIES, Family
from memobench.metrics.cue_timing import CueTiming, cue_timing
from memobench.metrics.diagnosis import Diagnosis, diagnose
from memobench.metrics.funnels import Funnel, funnel
from memobench.metrics.goal_summary import describe_goals
from memobench.metrics.rates import Scores, by_task, score
from memobench.metrics.scalars import flat_rates
from memobench.metrics.scoring import Scoring, scoring_of
from memobench.results.run import Run

REPORT_FORMAT = 1
PROBE_NOTE = (
    "Each checkpoint was probed on its own, so there is no SR, funnel or prefix completion, and MSR, MUR "
    "and MCR do not compare with those of whole episodes."
)


class EpisodeCounts(msgspec.Struct, frozen=True):
    """A number of episodes.

    Attributes:
        planned: How many the run's plan has.
        scored: How many of those have a record.
    """

    planned: int
    scored: int


class TaskScores(Scores, frozen=True, kw_only=True):
    """The `Scores` of one task, over the episodes that are scored so far.

    Attributes:
        family: The family that the task belongs to.
        version: The version of the task that was run.
        custom: A digest of its custom objects and fixtures. It is unset if there are none.
        episodes: How many of its episodes are planned, and how many scored.
        failure_modes: The number of failed episodes with each failure mode.
        funnel: Where its episodes first failed. None for a probe.
    """

    family: Family
    version: int
    custom: str | msgspec.UnsetType = msgspec.UNSET
    episodes: EpisodeCounts
    failure_modes: dict[FailureMode, int]
    funnel: Funnel | None


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """The rates and the diagnosis of one run. Encoded as JSON, it is what `report --format json` prints.

    Attributes:
        complete: Whether every planned episode is scored.
        episodes: How many episodes are planned, and how many scored.
        format_version: The version of the JSON format.
        name: The run's name, which comes from its folder.
        policy: The policy's SPEC, without secrets.
        tags: The user's own words for the run, such as its method and training seed.
        suites: The version of each named suite whose tasks are all in the run.
        settings: The settings that the episodes were run with.
        goal_protocol: The extra settings of a run that is scored by goals, and otherwise None.
        versions: The versions of memobench and of the packages that decide physics and pixels.
        renderer: The renderer that drew the policy's images.
        notes: Sentences on missing shards, damaged files and probes.
        diagnosis: Where the policy fails. It is provisional while the run is incomplete.
        cue_timing: Choice accuracy by the cue's age and length. None for a run that is scored by goals.
        overall: The mean over the families. It holds no rate while an episode is missing.
        families: The mean over each family's tasks. A family that lacks an episode holds no rate.
        tasks: The scores of each task, by name.
        failure_modes: The number of failed episodes with each failure mode.
    """

    complete: bool
    episodes: EpisodeCounts
    format_version: int = REPORT_FORMAT
    name: str
    policy: str
    tags: dict[str, str] = {}
    suites: dict[str, int] = {}
    settings: Settings
    goal_protocol: GoalProtocol | None = msgspec.field(name="libero")
    versions: dict[str, str]
    renderer: str
    notes: tuple[str, ...]
    diagnosis: Diagnosis
    cue_timing: CueTiming | None = None
    overall: Scores
    families: dict[Family, Scores]
    tasks: dict[str, TaskScores]
    failure_modes: dict[FailureMode, int]

    @property
    def libero(self) -> GoalProtocol | None:
        """`goal_protocol` under the name of its JSON key."""
        return self.goal_protocol

    @property
    def warning(self) -> str | None:
        """The sentence that a report of an incomplete run must open with. None for a complete run."""
        if self.complete:
            return None
        planned, scored = self.episodes.planned, self.episodes.scored
        return (
            f"Incomplete: {self.name} lacks {planned - scored:,} of its {planned:,} episodes, so it has no "
            "overall score and its diagnosis is provisional."
        )

    def scalars(self) -> dict[str, float]:
        """Returns the rates, chance levels and counts of episodes as a flat dict, for a logger.

        A key is the number's path in the JSON report, such as `overall/sr`, `families/spatial/msr` or
        `overall/operations/update/choice_accuracy`. A rate that has no trial is left out, so no value is
        None or NaN.
        """
        fields = msgspec.structs.asdict(self)
        del fields["diagnosis"], fields["cue_timing"]  # The first repeats rates, and the second's bins vary.
        found = {path: value for name, part in fields.items() for path, value in flat_rates(part, name)}
        found |= {f"failure_modes/{mode}": float(count) for mode, count in self.failure_modes.items()}
        return found | {
            f"episodes/{key}": float(n) for key, n in msgspec.structs.asdict(self.episodes).items()
        }


def summarize(run: Run) -> Summary:
    """Computes the rates and the diagnosis of a run.

    Args:
        run: A run from `evaluate` or `load_runs`. It may be incomplete.

    Returns:
        A `Summary`, with the fields of `memobench report --format json`. Each rate is a share from 0 to 1
            with its 95% interval, or None where nothing was counted.

    Example:
        >>> (run,) = memobench.load_runs(["runs/demo/no-update"])
        >>> summary = memobench.summarize(run)
        >>> summary.diagnosis.faults
        ('update',)
        >>> summary.overall.mur.value
        0.0
    """
    plan, episodes = run.plan, by_task(run.records)
    probe, scoring = plan.settings.probe, scoring_of(plan.goal_protocol)
    tasks = {}
    for task in plan.tasks:
        records = episodes.get(task.name, [])
        tasks[task.name] = TaskScores(
            **msgspec.structs.asdict(score(records, plan)),
            family=task.family,
            version=task.version,
            custom=task.custom,
            episodes=EpisodeCounts(plan.episodes, len(records)),
            failure_modes=_count_failures(records, scoring),
            funnel=None if probe else funnel(task, records, scoring),
        )
    families = {}
    for family in FAMILIES:
        if planned := plan.episodes * sum(task.family == family for task in plan.tasks):
            records = [record for record in run.records if record.family == family]
            families[family] = score(records, plan) if len(records) == planned else Scores()
    return Summary(
        complete=run.complete,
        episodes=EpisodeCounts(run.planned, len(run.records)),
        name=run.name,
        policy=plan.policy,
        tags=plan.tags,
        suites=plan.suites,
        settings=plan.settings,
        goal_protocol=plan.goal_protocol,
        versions=plan.versions,
        renderer=plan.renderer,
        notes=(*run.notes, *[PROBE_NOTE] * probe),
        diagnosis=diagnose(run.records, plan.settings)
        if scoring.has_choices
        else describe_goals(run.records),
        cue_timing=cue_timing(run.records) if scoring.has_choices else None,
        overall=score(run.records, plan) if run.complete else Scores(),
        families=families,
        tasks=tasks,
        failure_modes=_count_failures(run.records, scoring),
    )


def _count_failures(records: Iterable[EpisodeRecord], scoring: Scoring) -> dict[FailureMode, int]:
    """Counts failed episodes by failure mode. One that ended in a policy error counts only as that."""
    counts = Counter("policy_error" if r.status == "policy_error" else r.failure_mode for r in records)
    return {mode: counts[mode] for mode in scoring.failure_modes}
