"""How the tables and the figure name and arrange a study's conditions and measures."""

from collections.abc import Mapping

from memobench.core.vocabulary import LEVELS
from memobench.metrics.rates import ORDERED, rate_title
from memobench.studies.summary import Condition, StudySummary

_TITLES = {"sr": "SR", "msr": "MSR", "mur": "MUR", "mcr": "MCR", "accuracy": "All"}


def title_of(measure: str) -> str:
    if measure.endswith(ORDERED):
        return rate_title(measure)
    return _TITLES.get(measure) or measure.replace("_", " ").capitalize()


def measure_names(conditions: Mapping[str, Condition]) -> list[str]:
    """Those that any of the conditions has."""
    return list(dict.fromkeys(name for condition in conditions.values() for name in condition.measures))


def by_delay(outcome: StudySummary) -> dict[str, Condition]:
    """The conditions at the baseline's level, by their delay in words. Empty if it was not varied."""
    baseline, *others = outcome.conditions.values()
    alike = [other for other in others if other.settings.level == baseline.settings.level]
    return {f"{c.settings.delay:g} s": c for c in (baseline, *alike)} if alike else {}


def by_level(outcome: StudySummary) -> dict[str, Condition]:
    """The conditions at the baseline's delay, from easy to hard."""
    conditions = list(outcome.conditions.values())
    found = {c.settings.level: c for c in conditions if c.settings.delay == conditions[0].settings.delay}
    return {level: found[level] for level in LEVELS if level in found}
