"""Everything that a report says of one run. As JSON, this is `report --format json`."""

import msgspec

from memobench.core.record import FailureMode
from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.core.vocabulary import FAMILIES, Family
from memobench.metrics.diagnosis import Diagnosis, diagnose
from memobench.metrics.funnels import Funnel, funnel
from memobench.metrics.goal_summary import describe_goals
from memobench.metrics.rates import Scores, by_task, failure_modes, score
from memobench.results.run import Run

REPORT_FORMAT = 1
PROBE_NOTE = (
    "Each checkpoint was probed on its own, so there is no SR, funnel or prefix completion, and MSR, MUR "
    "and MCR do not compare with those of whole episodes."
)


class Episodes(msgspec.Struct, frozen=True):
    planned: int
    scored: int


class TaskScores(Scores, frozen=True, kw_only=True):
    family: Family
    episodes: Episodes
    failure_modes: dict[FailureMode, int]
    funnel: Funnel | None


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    complete: bool
    episodes: Episodes
    format_version: int = REPORT_FORMAT
    name: str
    policy: str
    settings: Settings
    libero: GoalProtocol | None
    versions: dict[str, str]
    renderer: str
    notes: tuple[str, ...]
    diagnosis: Diagnosis
    overall: Scores
    """Empty while an episode is missing. So is a family that lacks one."""
    families: dict[Family, Scores]
    tasks: dict[str, TaskScores]
    failure_modes: dict[FailureMode, int]

    @property
    def warning(self) -> str | None:
        """What the first line of a report must say, if anything."""
        if self.complete:
            return None
        planned, scored = self.episodes.planned, self.episodes.scored
        return (
            f"Incomplete: {self.name} lacks {planned - scored:,} of its {planned:,} episodes, so it has no "
            "overall score and its diagnosis is provisional."
        )


def summarize(run: Run) -> Summary:
    """The rates and the diagnosis of a run, with the fields of `report --format json`."""
    plan, episodes = run.plan, by_task(run.records)
    probe, libero = plan.settings.probe, plan.goal_protocol is not None
    tasks = {}
    for task in plan.tasks:
        records = episodes.get(task.name, [])
        tasks[task.name] = TaskScores(
            **msgspec.structs.asdict(score(records, probe, libero)),
            family=task.family,
            episodes=Episodes(plan.episodes, len(records)),
            failure_modes=failure_modes(records, libero),
            funnel=None if probe else funnel(task, records, libero),
        )
    families = {}
    for family in FAMILIES:
        if planned := plan.episodes * sum(task.family == family for task in plan.tasks):
            records = [record for record in run.records if record.family == family]
            families[family] = score(records, probe, libero) if len(records) == planned else Scores()
    return Summary(
        complete=run.complete,
        episodes=Episodes(run.planned, len(run.records)),
        name=run.name,
        policy=plan.policy,
        settings=plan.settings,
        libero=plan.goal_protocol,
        versions=plan.versions,
        renderer=plan.renderer,
        notes=(*run.notes, *[PROBE_NOTE] * probe),
        diagnosis=describe_goals(run.records) if libero else diagnose(run.records, plan.settings),
        overall=score(run.records, probe, libero) if run.complete else Scores(),
        families=families,
        tasks=tasks,
        failure_modes=failure_modes(run.records, libero),
    )
