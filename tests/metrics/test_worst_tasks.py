"""Which tasks are named beside a finding."""

from synthetic_runs import episodes

from memobench.metrics.diagnosis import diagnose
from memobench.metrics.worst_tasks import worst_tasks

PASSED = "passed passed passed"


def worst(cue=None, **outcomes):
    records = [record for task, words in outcomes.items() for record in episodes(words, task=task, cue=cue)]
    return worst_tasks(records, diagnose(records))


def test_much_evidence_of_a_failure_ranks_above_little():
    found = worst(few=["wrong"] * 2, many=["wrong"] * 39 + [PASSED], sound=[PASSED] * 40)
    assert found["storage"] == [("many", 1, 40), ("few", 0, 2)]
    assert found["hands"] == []


def test_the_hands_failures_are_not_put_down_to_memory():
    found = worst(clumsy=["fumbled"] * 40, sound=[PASSED] * 40)
    assert (found["storage"], found["hands"]) == ([], [("clumsy", 0, 40)])


def test_without_a_general_fault_only_a_task_that_clearly_fails_is_named():
    found = worst(slip=["wrong"] + [PASSED] * 399, bad=["wrong"] * 20)
    assert found["storage"] == [("bad", 0, 20)]


def test_cues_that_were_not_shown_and_missing_attempts_are_counted_as_such():
    assert worst(cue=False, unseen=[PASSED] * 12)["storage"] == [("unseen", 0, 12)]
    assert worst(still=["idle"] * 20, sound=[PASSED] * 2)["storage"] == [("still", 0, 20)]
