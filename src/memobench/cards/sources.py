"""Finds the run and the studies that a card is made of, and refuses those that do not belong together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from memobench.core.identity import identity_doubt
from memobench.core.policy_spec import is_opaque
from memobench.errors import UsageError
from memobench.results.plan import plan_difference
from memobench.results.run import Run
from memobench.results.selection import select_runs, study_folders
from memobench.studies.folder import Study, load_studies
from memobench.studies.span.summary import ladders_of
from memobench.text_format import listed

_WANTED = "Give the folder of one run, and those of its causes and span studies if it has any."


class UnfitSources(UsageError):
    """The folders are readable, but are incomplete or of different models."""


@dataclass(frozen=True)
class CardSources:
    """A complete run, and complete studies of which none is known to be of another model."""

    run: Run
    studies: dict[str, Study]
    """By their kind: `causes` and `span`."""

    def doubt(self, kind: str) -> str | None:
        """Returns in words why a study may yet be of another model, or None if it is known not to be."""
        ours = self.run.plan
        plans = [run.plan for run in self.studies[kind].runs.values()] if is_opaque(ours.policy) else []
        return next(filter(None, (identity_doubt(ours.identity, plan.identity) for plan in plans)), None)


def load_sources(words: Sequence[str | Path]) -> CardSources:
    """Loads one run and its studies, given in any order. Each may be in shards."""
    folders = {word: study_folders(str(word)) for word in words}
    if not (others := [word for word in words if not folders[word]]):
        raise UsageError(f"A card needs a run, and only studies were given. {_WANTED}")
    run, *more = select_runs(others)
    if more:
        raise UsageError(f"A card is of one run, and {run.name} and {more[0].name} are two. {_WANTED}")
    if not run.complete:
        raise UnfitSources(
            f"The run {run.name} is incomplete: it lacks {run.planned - len(run.records):,} of its "
            f"{run.planned:,} episodes. {' '.join([*run.notes, 'Finish it first.'])}"
        )
    studies: dict[str, Study] = {}
    given = list(dict.fromkeys(folder.resolve() for found in folders.values() for folder in found))
    for folder, study in load_studies(given).items():
        if (kind := study.plan.study) not in ("causes", "span"):
            raise UsageError(f"{folder} holds the {kind} study, which a card has no place for. {_WANTED}")
        if kind in studies:
            raise UsageError(f"{folder} is a second {kind} study. {_WANTED}")
        _check_study(folder, study, run)
        studies[kind] = study
    return CardSources(run, studies)


def _check_study(folder: Path, study: Study, run: Run) -> None:
    kind = study.plan.study
    for condition in study.runs.values():
        theirs = replace(run.plan, policy=condition.plan.policy, identity=condition.plan.identity)
        if difference := plan_difference(run.plan, theirs):
            raise UnfitSources(
                f"The {kind} study in {folder} is of another model than the run {run.name}: they differ in "
                f"{difference}. Give a study of the same policy."
            )
    if kind == "span":
        lacking = [str(axis) for axis, ladder in ladders_of(study).items() if ladder.next_stage]
    else:
        lacking = [
            name for name in study.plan.conditions if name not in study.runs or not study.runs[name].complete
        ]
    if lacking or not study.runs:
        raise UnfitSources(
            f"The {kind} study in {folder} is incomplete: it lacks episodes of "
            f"{listed(lacking or ['every rung'])}. Repeat its `memobench study` command."
        )
