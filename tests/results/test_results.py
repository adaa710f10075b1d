import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from synthetic_runs import episode, run_of

from memobench.errors import UsageError
from memobench.files import MAX_JSON_BYTES
from memobench.results.loading import load_runs
from memobench.results.plan import EpisodeId
from memobench.results.store import Store

RECORDS = tuple(episode(index, "passed wrong", task=task) for task in "ba" for index in range(6))


def save(folder, shard=(0, 1), records=RECORDS, **fields):
    store, plan = Store(folder), replace(run_of(RECORDS, **fields).plan, shard=shard)
    store.write_plan(plan)
    for record in records:
        if record.index in plan.indices()[record.task]:
            store.write_episode(record, b"")
    return folder


def shards(folder, parts=3, **fields):
    return [save(folder / f"pi-{part}", (part, parts), **fields) for part in range(parts)]


def test_a_run_reads_back_in_the_order_of_its_plan(tmp_path):
    (run,) = load_runs([save(tmp_path / "pi"), tmp_path / "pi" / ".." / "pi"])
    assert (run.name, run.records, run.complete, run.notes) == ("pi", RECORDS, True, ())


def test_shards_merge_into_the_whole_run_in_any_order(tmp_path):
    (run,) = load_runs(shards(tmp_path)[::-1])
    assert (run.name, run.records, run.complete, run.notes) == ("pi", RECORDS, True, ())
    assert run.plan == run_of(RECORDS).plan


def test_a_finished_shard_misses_nothing_but_is_no_complete_run(tmp_path):
    (run,) = load_runs(shards(tmp_path)[:1])
    assert (run.missing, run.complete, run.notes) == ([], False, ("Missing shards: 1/3, 2/3.",))


def test_a_missing_shard_is_named_and_a_repeated_one_does_not_fill_in(tmp_path):
    first, _, third = shards(tmp_path)
    (run,) = load_runs([first, third, shutil.copytree(third, tmp_path / "copy")])
    assert (len(run.records), len(run.missing), run.complete) == (8, 4, False)
    assert "Missing shard: 1/3." in run.notes
    assert any("Shard 2/3 is in both" in note for note in run.notes)


def test_an_unfinished_shard_is_named(tmp_path):
    folders = shards(tmp_path, records=RECORDS[1:])
    (run,) = load_runs(folders)
    assert run.notes == (f"Shard 2/3 in {folders[2]} has 3 of its 4 episodes.",)
    assert run.missing == [("b", 0)]


def test_copies_that_disagree_give_one_answer_and_say_so(tmp_path):
    lucky = [episode(record.index, "passed passed passed", task=record.task) for record in RECORDS]
    folders = [*shards(tmp_path), save(tmp_path / "retry", (0, 3), lucky)]
    (one,), (other,) = load_runs(folders), load_runs(folders[::-1])
    assert one.records == other.records == RECORDS
    assert any("disagree on 4" in note for note in one.notes)


@pytest.mark.parametrize(
    ("shard", "fields", "words"),
    [
        ((1, 2), {"replan": 8}, r"replan \(5 against 8\)"),
        ((1, 2), {"policy": "expert"}, "policy"),
        ((1, 3), {}, "number of shards"),
    ],
)
def test_shards_of_different_plans_are_refused(tmp_path, shard, fields, words):
    with pytest.raises(UsageError, match=words):
        load_runs([save(tmp_path / "a", (0, 2)), save(tmp_path / "b", shard, **fields)])


@pytest.mark.parametrize("policies", [("expert", "random"), ("openpi://one:1", "openpi://two:1")])
def test_complete_sets_of_shards_stay_separate_runs(tmp_path, policies):
    folders = [path for n, policy in enumerate(policies) for path in shards(tmp_path / str(n), policy=policy)]
    runs = load_runs(folders)
    assert [(run.plan.policy, run.complete) for run in runs] == [(policy, True) for policy in policies]
    assert runs[0].name != runs[1].name


def test_shards_may_each_have_their_own_server(tmp_path):
    (run,) = load_runs([save(tmp_path / str(i), (i, 2), policy=f"openpi://node{i}:8000") for i in range(2)])
    assert (run.complete, run.name) == (True, tmp_path.name)


def test_whole_runs_are_never_pooled(tmp_path):
    assert [run.name for run in load_runs([save(tmp_path / "x"), save(tmp_path / "y")])] == ["x", "y"]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(share=st.floats(0, 0.99))
def test_a_record_truncated_anywhere_counts_as_missing(tmp_path_factory, share):
    folder = save(tmp_path_factory.mktemp("run"), records=RECORDS[:2])
    path = Store(folder).record_path(EpisodeId("b", 1))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    (run,) = load_runs([folder])
    assert run.records == RECORDS[:1]
    assert f"{path} is damaged" in run.notes[0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"\xff" + data,
        lambda data: b'{"deep": ' + b"[" * 200_000 + data,
        lambda data: data + b" " * MAX_JSON_BYTES,
        lambda data: data.replace(b'"index": 0', b'"index": 1'),
        lambda data: data.replace(b'"wrong"', b'"splendid"'),
    ],
)
def test_a_damaged_record_counts_as_missing(tmp_path, damage):
    path = Store(save(tmp_path)).record_path(EpisodeId("b", 0))
    path.write_bytes(damage(path.read_bytes()))
    (run,) = load_runs([tmp_path])
    assert (run.records, len(run.notes)) == (RECORDS[1:], 1)


def test_stray_files_are_not_counted(tmp_path):
    store = Store(save(tmp_path))
    store.write_episode(episode(6, "", task="a"), b"")
    for name in ("0.json", "0000 copy.json", "._0000.json", "0000.json.partial"):
        shutil.copy(store.record_path(EpisodeId("a", 0)), store.episodes_path / "a" / name)
    (run,) = load_runs([tmp_path])
    assert (run.records, run.notes) == (RECORDS, ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    before = load_runs([save(tmp_path)])
    for path in tmp_path.rglob("*.json"):
        path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert load_runs([tmp_path]) == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 2}, "format version 2. Upgrade"),
        ({"episodes": 0}, "damaged"),
        ({"tasks": []}, "damaged"),
        ({"settings": {"replan": 0}}, "damaged"),
        ({"tasks": [{"name": "../x", "family": "object", "version": 1, "checkpoints": []}]}, "damaged"),
    ],
)
def test_a_bad_plan_is_refused(tmp_path, change, words):
    path = save(tmp_path) / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UsageError, match=words):
        load_runs([tmp_path])


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("no", "no folder"),
        ("pi/run.json", "is a file"),
        ("pi/episodes", "no run.json"),
        (".", "folders in it"),
    ],
)
def test_what_is_not_a_run_is_explained(tmp_path, path, words):
    save(tmp_path / "pi")
    with pytest.raises(UsageError, match=words):
        load_runs([tmp_path / path])


@pytest.mark.parametrize(
    ("task", "index", "words"),
    [("c", 0, "Unknown task"), ("a", 6, "0 to 5"), ("b", 0, "not scored"), ("A", 0, "0000.npz is damaged")],
)
def test_a_trace_that_is_not_there_is_explained(tmp_path, task, index, words):
    (run,) = load_runs([save(tmp_path, records=RECORDS[1:])])
    with pytest.raises(UsageError, match=words):
        run.trace(task, index)
