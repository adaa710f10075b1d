"""Describes a run that is scored by goals. Without options or a chance level, no fault can be diagnosed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from memobench.core.record import EpisodeRecord
from memobench.metrics.diagnosis import Diagnosis, about_policy_errors
from memobench.metrics.formatting import ending
from memobench.text_format import counted, listed

CAVEAT = (
    "A failure is named by the paper's rule, after the first checkpoint that was not met. A task folder "
    "holds no options and no chance level, so this cannot tell a wrong memory from bad hands."
)


def describe_goals(records: Sequence[EpisodeRecord]) -> Diagnosis:
    """Returns a `Diagnosis` that only counts successes and failures, and names no fault."""
    succeeded = sum(record.success for record in records)
    return Diagnosis(
        headline=f"{succeeded:,} of {counted(len(records), 'episode')} succeeded",
        faults=(),
        sentences=(*_remarks(records), *about_policy_errors(records), CAVEAT),
        operations={},
        hands=None,
    )


def _remarks(records: Sequence[EpisodeRecord]) -> Iterator[str]:
    if failures := Counter(ending(record) for record in records if not record.success):
        yield f"Failures: {listed(f'{count:,} {mode}' for mode, count in failures.most_common())}."
    if unseen := sum(any(c.cue_shown is False for c in record.checkpoints) for record in records):
        yield (
            f"In {counted(unseen, 'episode')} the policy was not shown the task's prompt video, which only a "
            "policy that takes history is."
        )
    if disordered := sum(map(_out_of_order, records)):
        yield (
            f"In {counted(disordered, 'episode')} a checkpoint was first met before an earlier one. Once "
            "both are met they count in the ordered rates too, as in the paper."
        )
    if met_at_once := sum(c.step == r.watch_steps + 1 for r in records for c in r.checkpoints):
        yield (
            f"{counted(met_at_once, 'checkpoint')} held at the policy's first step already, and that counts "
            "as passed. `memobench audit --libero-tasks` names those that are "
            "true at the start."
        )


def _out_of_order(record: EpisodeRecord) -> bool:
    """Returns whether a checkpoint was met before an earlier one, ignoring those met at the first step."""
    steps = [c.step for c in record.checkpoints if c.step is not None and c.step > record.watch_steps + 1]
    return any(later < earlier for earlier, later in pairwise(steps))
