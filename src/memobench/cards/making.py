"""Computes a results card from the records of a run and of its studies."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from memobench.cards.card import CARD_FORMAT, DIGITS, KIND, ResultsCard
from memobench.cards.redaction import public_label, public_policy, public_tags, public_text
from memobench.cards.sources import CardSources, load_sources
from memobench.core.identity import NAMES_MODEL, Identity, digest
from memobench.core.policy_spec import is_opaque
from memobench.core.record import EpisodeRecord
from memobench.core.settings import Settings
from memobench.errors import UsageError, option, warn
from memobench.metrics import rates
from memobench.metrics.intervals import Rate
from memobench.metrics.summary import summarize
from memobench.results.plan import NO_RENDERER, Plan
from memobench.results.run import Run
from memobench.studies.causes.rule import Inquiry
from memobench.studies.folder import Study
from memobench.studies.span.summary import ladders_of
from memobench.tasks.span.axes import AXES


def card_of(folders: Sequence[str | Path]) -> ResultsCard:
    """Returns the card of one complete run, with the causes and span studies that are among the folders."""
    sources = load_sources(folders)
    for kind in sources.studies:
        if doubt := sources.doubt(kind):
            warn(
                f"memobench cannot tell whether the {kind} study is of the same model as the run: {doubt}. "
                f"The card says so. To have it checked in future, give both the same {option('label')}."
            )
    return make_card(sources)


def make_card(sources: CardSources) -> ResultsCard:
    run, plan, summary = sources.run, sources.run.plan, summarize(sources.run)
    episodes, made = rates.by_task(run.records), None if plan.goal_protocol else rates.choices(run.records)
    fields: dict[str, Any] = {
        "kind": KIND,
        "format_version": CARD_FORMAT,
        "model": _model(plan),
        "tags": public_tags(plan.tags),
        "suites": plan.suites,
        "episodes": plan.episodes,
        "settings": _settings(plan.settings),
        "libero": plan.goal_protocol,
        "versions": plan.versions,
        "renderer": public_text(plan.renderer or NO_RENDERER),
        "told_records": bool(plan.declared and plan.declared.episode_ended),
        "records": records_digest([run]),
        "rates": {
            name: {key: round(number, DIGITS) for key, number in msgspec.structs.asdict(rate).items()}
            for name, rate in _rates(run.records, plan).items()
        },
        "chance": round(made.chance, DIGITS) if made else None,
        "faults": summary.diagnosis.faults,
        "failure_modes": {mode: count for mode, count in summary.failure_modes.items() if count},
        "tasks": {
            task.name: {
                "family": task.family,
                "version": task.version,
                "continuing": task.continuing,
                "rates": {n: round(r.value, DIGITS) for n, r in _rates(episodes[task.name], plan).items()},
            }
            for task in plan.tasks
        },
    }
    for kind, results in (("causes", _causes), ("span", _span)):
        fields[kind] = (study := sources.studies.get(kind)) and {
            "same_model": sources.doubt(kind) is None,
            "settings": _settings(next(iter(study.plan.conditions.values()))),
            "records": records_digest(study.runs[name] for name in sorted(study.runs)),
            **results(study),
        }
    try:
        return msgspec.json.decode(msgspec.json.encode(fields), type=ResultsCard)
    except msgspec.ValidationError as error:
        raise UsageError(f"{run.name} does not fit on a card: {error}. Use --format json.") from error


def records_digest(runs: Iterable[Run]) -> str:
    """Returns a digest of what happened in each episode. It leaves out the fields that records may gain."""
    facts = [
        [
            *(r.task, r.index, r.scene, r.success, r.status, r.failure_mode, r.steps),
            [(c.name, c.operation, c.outcome, c.expected, c.chosen, c.step) for c in r.checkpoints],
        ]
        for run in runs
        for r in sorted(run.records, key=lambda record: (record.task, record.index))
    ]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def _rates(records: Sequence[EpisodeRecord], plan: Plan) -> dict[str, Rate]:
    trials = rates.paper_rates(plan) | {
        "checkpoints": lambda r: [c.outcome == "passed" for c in r.checkpoints]
    }
    found = {name: rate for name, counted in trials.items() if (rate := rates.mean_rate(records, counted))}
    made = None if plan.goal_protocol else rates.choices(records)
    return found | ({"choice_accuracy": made.accuracy} if made else {})


def _model(plan: Plan) -> dict[str, str | None]:
    identity = plan.identity or Identity()
    held = sorted((place, value) for place, value in identity.weights.items() if place not in identity.state)
    named = sorted((key, value) for key, value in (identity.server or {}).items() if NAMES_MODEL.search(key))
    # The stored name of a folder of weights is NAME@DIGEST, and may go on with options.
    _, at, end = plan.policy.partition("?")[0].rpartition("@")
    return {
        "policy": public_policy(plan.policy),
        "label": identity.label and public_label(identity.label),
        "weights": end if at and not is_opaque(plan.policy) else digest(held) if held else None,
        "server": digest(named) if named else None,
    }


def _settings(settings: Settings) -> dict[str, Any]:
    """Returns the settings, with a digest in place of the seed of private scenes."""
    seed = settings.seed and f"private-{digest(settings.seed)}"
    return msgspec.structs.asdict(settings) | {"seed": seed}


def _causes(study: Study) -> dict[str, Any]:
    inquiry = Inquiry({name: run.records for name, run in study.runs.items()})
    findings, plan = inquiry.findings(), next(iter(study.runs.values())).plan
    return {
        "episodes": plan.episodes,
        "tasks": {task.name: task.version for task in plan.tasks},
        "found": [finding.cause for finding in findings if finding.found],
        "undecided": [finding.cause for finding in findings if not finding.found],
        "made_choices": bool(inquiry.right(inquiry.closed)),
    }


def _span(study: Study) -> dict[str, Any]:
    axes = {
        axis: msgspec.structs.asdict(ladder.span(AXES[axis].unit))
        | {"rungs": list(ladder.planned), "answered": ladder.rungs[-1].verdict != "unanswered"}
        for axis, ladder in ladders_of(study).items()
    }
    return {"episodes": study.plan.most_episodes, "axes": axes}
