"""A run folder of format version 1 must stay readable. A new version gets a sample of its own."""

from pathlib import Path

from memobench.results.loading import load_runs

SAMPLE = Path(__file__).parents[1] / "samples" / "run-v1"


def test_a_run_of_version_1_reads():
    (run,) = load_runs([SAMPLE])
    assert (run.complete, run.notes, run.plan.policy) == (True, (), "expert")
    (record,) = run.records
    assert [(c.operation, c.outcome) for c in record.checkpoints] == [
        ("storage", "passed"),
        ("update", "passed"),
    ]
    trace = run.trace("pointed-out", 0)
    assert (trace.steps, trace.watching.sum()) == (record.steps + record.watch_steps, record.watch_steps)
