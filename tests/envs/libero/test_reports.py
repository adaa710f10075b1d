"""Reports of runs on LIBERO. They need no LIBERO."""

import csv
import io
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from memobench import Settings, load_runs
from memobench.core.suite import GoalProtocol
from memobench.results.store import Store
from memobench.studies.folder import StudyPlan, write_plan

SAMPLES = Path(__file__).parents[2] / "samples"
(SAMPLE,) = load_runs([SAMPLES / "libero-run-v1"])
MIXED = [
    ((10, 20, 30), None),
    ((10, None, 30), "stale_memory"),
    ((None, 20, 30), "storage_failure"),
    ((20, 30, 10), "execution_failure"),
]


def write_run(folder, episodes=MIXED, **plan):
    """Each episode is the steps at which its three checkpoints were met, and its failure."""
    store, (record,) = Store(folder), SAMPLE.records
    store.write_plan(replace(SAMPLE.plan, episodes=len(episodes), **plan))
    for index, (steps, failure) in enumerate(episodes):
        checkpoints = tuple(
            replace(c, step=step, outcome="passed" if step else "unmet", memory=("<script>&",) * 3)
            for c, step in zip(record.checkpoints, steps, strict=True)
        )
        made = replace(record, index=index, scene=index, success=not failure, failure_mode=failure, steps=30)
        store.write_episode(replace(made, checkpoints=checkpoints), SAMPLE.trace(record.task, 0).to_bytes())
    return folder


def test_a_run_of_version_1_reads():
    (record,) = SAMPLE.records
    assert (SAMPLE.complete, SAMPLE.plan.libero) == (True, GoalProtocol(memory_level=1, max_steps=2))
    assert [(c.outcome, c.chance) for c in record.checkpoints] == [("unmet", None)] * 3
    trace = SAMPLE.trace("warm-the-stove", 0)
    assert (trace.steps, trace.timeline.libero.seed) == (2, 7)


def test_both_forms_of_each_rate_are_reported(tmp_path, command):
    run = write_run(tmp_path / "run")
    report = json.loads(command("report", run, "--format", "json")[1])
    for scores in (report["overall"], report["families"]["temporal"], report["tasks"]["warm-the-stove"]):
        assert [scores[name]["value"] for name in ("sr", "msr", "mur", "mcr")] == [0.25, 0.75, 0.75, 1]
        assert [scores["ordered"][name]["value"] for name in ("msr", "mur", "mcr")] == [0.75, 0.5, 0.5]
        assert scores["operations"] == {}
    assert {mode: n for mode, n in report["failure_modes"].items() if n} == {f: 1 for _, f in MIXED if f}
    assert report["diagnosis"]["faults"] == []
    assert any(
        "In 1 episode a checkpoint was first met before" in s for s in report["diagnosis"]["sentences"]
    )
    rows = csv.DictReader(io.StringIO(command("report", run, "--format", "csv")[1]))
    overall = {row["measure"]: row["value"] for row in rows if row["scope"] == "overall"}
    assert (overall["mcr"], overall["mcr_ordered"]) == ("1.0", "0.5")


@pytest.mark.parametrize("format", ["table", "md", "latex", "csv", "json", "html"])
@pytest.mark.parametrize("count", [1, 2])
def test_no_report_shows_what_the_files_cannot_support(tmp_path, command, format, count):
    code, out, _ = command(
        "report", *(write_run(tmp_path / name) for name in "ab"[:count]), "--format", format, "--full"
    )
    assert code == 0 and "ordered" in out.lower() and "<script>&" not in out
    shown = out.split("</style>")[-1].split("<script>")[0].lower().replace("no chance level", "")
    for word in ("chance", "choice", "fumbled", "idle", "unreached", "attempt", "given reached", "chosen"):
        assert word not in shown


def test_runs_are_compared_in_both_forms(tmp_path, command):
    a, b = write_run(tmp_path / "a"), write_run(tmp_path / "b", MIXED[:1] * 4)
    overall = json.loads(command("compare", a, b, "--format", "json")[1])["overall"]
    assert (overall["mcr"]["value"], overall["mcr_ordered"]["value"]) == (0, 0.5)
    assert "MCR ordered" in command("compare", a, b)[1]


def test_runs_with_different_protocols_are_not_combined(tmp_path, command):
    run, fine = (
        write_run(tmp_path / "a"),
        write_run(tmp_path / "b", goal_protocol=GoalProtocol(memory_level=2)),
    )
    for arguments, message in [
        (("report", run, SAMPLES / "run-v1"), "rates do not compare"),
        (("compare", run, SAMPLES / "run-v1"), "on memobench's own tasks"),
        (("compare", run, fine), "--memory-level 2"),
    ]:
        code, _, err = command(*arguments)
        assert code == 2 and message in err


def test_a_study_has_both_forms_and_a_figure(tmp_path, command):
    conditions = {"baseline": Settings(), "oracle": Settings(memory=("oracle",))}
    write_plan(tmp_path, StudyPlan(study="oracle", policy="random", conditions=conditions))
    write_run(tmp_path / "baseline")
    write_run(tmp_path / "oracle", MIXED[:1] * 3 + MIXED[1:2], settings=conditions["oracle"])
    closed = json.loads(command("report", tmp_path, "--format", "json")[1])["gap_closed"]
    assert (closed["mur"]["value"], closed["mur_ordered"]["value"]) == (0, 0.5)
    code, page, _ = command("report", tmp_path, "--format", "html")
    assert code == 0 and "MUR ordered" in page and 'alt="The oracle study"' in page
