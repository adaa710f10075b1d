"""A record that contradicts itself or its plan is damaged, and no edit of one gives a traceback."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from synthetic_runs import episode, run_of

from memobench.core.record import FAILURE_MODES, OUTCOMES
from memobench.metrics.comparison import compare
from memobench.metrics.summary import summarize
from memobench.report import run_tables
from memobench.report.html import build_page
from memobench.results.loading import load_runs
from memobench.results.record_check import contradiction
from memobench.results.store import Store

SAMPLES = Path(__file__).parents[1] / "samples"
RECORD = episode(5, "passed stale")
PLAN = run_of([RECORD]).plan
VALUES = [
    None, True, False, -1, 0, 1, 25, 10**30, 0.5, 1e308, "", "x", [], ["x"], ["x"] * 5, "unmet", "update",
    "policy_error", "spatial", *OUTCOMES, *FAILURE_MODES,
]  # fmt: skip


def edited(number, **fields):
    checkpoints = list(RECORD.checkpoints)
    checkpoints[number] = replace(checkpoints[number], **fields)
    return replace(RECORD, checkpoints=tuple(checkpoints))


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (replace(RECORD, family="spatial"), "family"),
        (replace(RECORD, scene=4), "scene"),
        (replace(RECORD, steps=-1), "steps"),
        (replace(RECORD, error="NaN"), "status"),
        (replace(RECORD, success=True, failure_mode=None), "is a success"),
        (replace(RECORD, failure_mode="no_attempt"), "failure mode"),
        (edited(0, chosen="b"), "what was chosen"),
        (edited(0, chance=0.9), "chance"),
        (edited(0, expected=()), "right options"),
        (edited(0, step=1000), "steps"),
        (edited(2, outcome="passed", chosen="a", opened=20, step=25), "goes on"),
    ],
)
def test_a_contradiction_is_named(record, words):
    assert words in contradiction(record, PLAN)


def test_a_committed_fumble_a_policy_error_and_a_probe_are_sound():
    fumbled = replace(
        edited(1, outcome="fumbled", chosen="a", committed=True), failure_mode="execution_failure"
    )
    error = episode(5, "passed", status="policy_error", error="NaN", failure_mode="policy_error")
    probed = run_of([episode(0, "wrong unreached passed")], probe=True)
    assert [contradiction(record, PLAN) for record in (RECORD, fumbled, error)] == [None] * 3
    assert contradiction(probed.records[0], probed.plan) is None


@pytest.mark.parametrize("plan", sorted(SAMPLES.rglob("run.json")), ids=lambda path: path.parent.name)
def test_every_stored_sample_is_sound(plan):
    store = Store(plan.parent)
    records, damaged = store.read_records(store.read_plan())
    assert records and not damaged


@settings(max_examples=150)
@given(sample=st.sampled_from(["run-v1", "libero-run-v1"]), data=st.data())
def test_an_edited_record_is_damaged_or_can_be_reported(tmp_path_factory, sample, data):
    folder = shutil.copytree(SAMPLES / sample, tmp_path_factory.mktemp("edited") / "run")
    path = min(folder.glob("episodes/*/*.json"))
    record = json.loads(path.read_text())
    part = [record, *record["checkpoints"]][data.draw(st.integers(0, len(record["checkpoints"])))]
    keys = st.sampled_from(sorted(part.keys() - {"format_version"}))
    part.update(data.draw(st.dictionaries(keys, st.sampled_from(VALUES), min_size=1, max_size=2)))
    path.write_text(json.dumps(record))
    (good,), (run,) = load_runs([SAMPLES / sample]), load_runs([folder])
    assert len(good.records) - len(run.records) == sum("is damaged" in note for note in run.notes)
    run_tables.all_sections([summarize(run)])
    if len(run.records) == len(good.records):
        compare(good, run)
        build_page([run], 0)
