"""What a training loop uses: tags, no folder, a list of tasks, rows and scalars."""

import json
import math
import tempfile

import msgspec
import pytest
from synthetic_runs import episodes, run_of, stored

from memobench import Policy, Settings, UsageError, evaluate, load_runs, summarize
from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.results.tags import checked_tags, parse_tags

QUICK = {"episodes": 2, "settings": Settings(observe="state", hands="scripted"), "progress": False}


class First(Policy):
    memobench_label = "first"

    def choose(self, observation):
        return 0


class Interrupting(Policy):
    def choose(self, observation):
        raise KeyboardInterrupt


def test_without_a_folder_the_records_are_the_same_and_nothing_is_left(tmp_path, monkeypatch):
    kept = evaluate(First(), tmp_path / "kept", tasks="count-flashes,pointed-out", **QUICK)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.chdir(scratch)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    run = evaluate(First(), out=None, tasks=["count-flashes", "pointed-out"], **QUICK)
    assert run.complete and run.records == kept.records and run.folders == ()
    with pytest.raises(UsageError, match="kept no traces"):
        run.trace("pointed-out", 0)
    with pytest.raises(KeyboardInterrupt) as stop:
        evaluate(Interrupting(), tasks=["count-flashes"], **QUICK)
    assert not hasattr(stop.value, "__notes__") and list(scratch.iterdir()) == []


@pytest.mark.parametrize("tasks", [[], [3], 3])
def test_a_list_of_tasks_must_hold_names(tasks):
    with pytest.raises(UsageError, match="Give one or more names"):
        evaluate(First(), tasks=tasks)


def test_a_run_takes_on_new_tags_and_refuses_changed_ones(tmp_path):
    def tagged(tags, **more):
        return evaluate(First(), tmp_path, tasks="count-flashes", tags=tags, **QUICK, **more).plan.tags

    assert tagged({"Method": "first"}) == tagged(None) == {"method": "first"}
    with pytest.raises(UsageError, match="label"):
        tagged({"seed": 7}, label="second")
    assert tagged({"seed": 0}) == {"method": "first", "seed": "0"}
    with pytest.raises(UsageError, match=r"the tag seed \(0 against 1\)"):
        tagged({"seed": 1})
    assert summarize(load_runs([tmp_path])[0]).tags == {"method": "first", "seed": "0"}


def test_the_flag_stores_tags(command, tmp_path):
    flags = "--tasks count-flashes --episodes 1 --workers 1 --tag method=a --tag seed=0,step=10"
    assert command("eval", "--policy", "expert", "--out", tmp_path, *flags.split())[0] == 0
    assert json.loads((tmp_path / "run.json").read_bytes())["tags"] == {
        "method": "a",
        "seed": "0",
        "step": "10",
    }


def test_shards_of_two_seeds_are_not_merged(tmp_path):
    run = run_of(episodes(["passed"] * 8))
    for seed in "01":
        tagged = type(run)(run.name, msgspec.structs.replace(run.plan, tags={"seed": seed}), run.records)
        for part in (0, 1):
            stored(tagged, tmp_path / f"s{seed}-{part}", (part, 2))
    assert [run.plan.tags for run in load_runs(sorted(tmp_path.iterdir()))] == [{"seed": "0"}, {"seed": "1"}]


def test_a_value_may_hold_commas_and_equals_signs():
    assert parse_tags(["method=ours, large", " LR = x=1 "]) == {"lr": "x=1", "method": "ours, large"}


@pytest.mark.parametrize(
    "words", [["seed"], ["seed="], ["=1"], ["a b=1"], ["a=1", "A=2"], ["a=" + "x" * 201]]
)
def test_bad_flags_are_refused(words):
    with pytest.raises(UsageError, match="Give"):
        parse_tags(words)


@pytest.mark.parametrize("tags", ["a=1", {"a": None}, {"a": "x\ny"}, {1: 1}, {f"k{n}": n for n in range(33)}])
def test_bad_tags_are_refused(tags):
    with pytest.raises(UsageError, match="Give"):
        checked_tags(tags)


def test_rows_hold_what_the_stored_records_hold(tmp_path):
    run = run_of(episodes(["passed stale", "passed passed fumbled"]))
    assert not set(EpisodeRecord.__struct_fields__) & set(CheckpointRecord.__struct_fields__)
    files = [
        json.loads(path.read_bytes()) for path in sorted(stored(run, tmp_path).glob("episodes/*/*.json"))
    ]
    expected = [{**file, **checkpoint} for file in files for checkpoint in file.pop("checkpoints")]
    assert len(expected) == 6
    assert [{key: row[key] for key in one} for row, one in zip(run.rows(), expected, strict=True)] == expected


def test_scalars_are_the_reports_numbers_by_path():
    summary = summarize(run_of(episodes(["passed stale", "passed passed idle", "wrong", "passed stale"])))
    scalars = summary.scalars()
    assert all(type(value) is float and math.isfinite(value) for value in scalars.values())
    assert scalars["overall/msr"] == scalars["families/temporal/msr"] == scalars["tasks/t/msr"] == 0.75
    assert scalars["overall/operations/update/choice_accuracy"] == pytest.approx(1 / 3)
    assert (scalars["overall/operations/update/chance"], scalars["overall/prefix_completion/2"]) == (
        0.25,
        0.25,
    )
    assert (scalars["failure_modes/stale_memory"], scalars["episodes/scored"]) == (2, 4)
    assert "overall/operations/compression/choice_accuracy" not in scalars
