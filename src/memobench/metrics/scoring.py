"""The two ways in which a run is scored: by choices, or by goals (see `GoalProtocol`)."""

from typing import NamedTuple

from memobench.core.record import FailureMode
from memobench.core.suite import GoalProtocol


class Scoring(NamedTuple):
    """What the metrics and the reports need to know about a way of scoring."""

    has_choices: bool
    """Whether checkpoints have options and a chance level, which a diagnosis needs. If not, they are goals
    that can be met in any order, and the run has ordered rates too."""
    missed_goal: str
    """The outcome under which a funnel counts an episode that passed every checkpoint but still failed."""
    failure_modes: dict[FailureMode, str]
    """The failure modes that can occur, in the order of a report, each with its meaning."""


_POLICY_ERROR = "Unusable actions, such as NaN. Not a memory failure"
_CHOICE_FAILURES: dict[FailureMode, str] = {
    "storage_failure": "A wrong choice at a storage checkpoint",
    "stale_memory": "A choice that was right earlier, or a wrong one at an update",
    "compression_collapse": "A wrong choice at a compression checkpoint",
    "reference_drift": "A look-alike of the right object",
    "execution_failure": "A right choice, or a step that needs no memory, not carried out",
    "no_attempt": "No option tried in time",
    "policy_error": _POLICY_ERROR,
}
_GOAL_FAILURES: dict[FailureMode, str] = {
    "storage_failure": "The first checkpoint not met is one of storage",
    "stale_memory": "The first checkpoint not met is an update",
    "compression_collapse": "The first checkpoint not met is one of compression",
    "reference_drift": "Another object of the same class met that checkpoint",
    "execution_failure": "Every checkpoint was met, but not the task's goal",
    "policy_error": _POLICY_ERROR,
}


def scoring_of(protocol: GoalProtocol | None) -> Scoring:
    """Returns the scoring of a run, given its plan's `goal_protocol`."""
    return Scoring(False, "unmet", _GOAL_FAILURES) if protocol else Scoring(True, "fumbled", _CHOICE_FAILURES)
