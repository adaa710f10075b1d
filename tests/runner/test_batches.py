"""Many episodes on one model, with real workers, simulators and servers."""

import itertools

import numpy as np
import psutil
import pytest
from batch_policies import Checksum, PlainChecksum, Told, Weighted
from batch_policies import __file__ as POLICIES
from cli_process import episode_files, is_gone, wait_until
from server_process import serving

from memobench import BatchPolicy, PolicyError, Settings, UsageError, evaluate
from memobench.runner import scheduler

TASKS = "pointed-out,shell-game"
ARM = {
    "tasks": TASKS,
    "episodes": 5,
    "settings": Settings(resolution=32, replan=50, level="easy"),
    "progress": False,
}


def files(folder):
    found = episode_files(folder, "*")
    assert len(found) == 20
    return found


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    evaluate(PlainChecksum(), folder, **ARM)
    return folder


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(scheduler, "PAUSES", (0,) * len(scheduler.PAUSES))


def small(policy):
    """Keeps the episodes in this process, which saves starting a simulator."""
    policy._memobench_small = True
    return policy


def largest_batch(run):
    return max(q.notes["batch"] for r in run.records for q in run.log(r.task, r.index).queries)


def test_batches_give_the_records_and_motions_of_a_plain_policy(expected, tmp_path):
    policy, children = Told(), set(psutil.Process().children())
    run = evaluate(policy, tmp_path, **ARM)
    assert files(tmp_path) == files(expected)
    assert largest_batch(run) > 1
    assert not policy.memory and set(psutil.Process().children()) <= children
    assert len(set(policy.ids)) == 10 and min(policy.ids) > 1 << 32
    assert sorted(policy.records.values(), key=repr) == sorted(run.records, key=repr)

    calls = {
        episode: [n for n, batch in enumerate(policy.batches) if episode in batch] for episode in policy.ids
    }
    played = sorted((r.task, r.scene, r.index, calls[episode]) for episode, r in policy.records.items())
    for first, second in itertools.pairwise(played):
        if first[:2] == second[:2]:
            assert first[3][-1] < second[3][0], "A twin began before the one before it had ended."


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_server_batches_across_its_clients(expected, tmp_path):
    with serving(f"py:{POLICIES}:Checksum", "--batch-size", "2") as spec:
        run = evaluate(spec, tmp_path, workers=1, batch_size=4, **ARM)
    assert files(tmp_path) == files(expected)
    assert largest_batch(run) == 2


def first_memory(policy_type, tmp_path):
    """Returns the memory of pointed-out 1 at its first query, by which a policy can tell that episode."""
    run = evaluate(
        policy_type(), tmp_path / "probe", **ARM | {"tasks": "pointed-out", "episodes": 2}, batch_size=1
    )
    return run.log("pointed-out", 1).queries[0].notes["memory"]


@pytest.fixture(scope="module")
def culprit(tmp_path_factory):
    return first_memory(Checksum, tmp_path_factory.mktemp("culprit"))


def raising(error):
    def spoil(replies, row):
        raise error

    return spoil


def putting(value):
    return lambda replies, row: [*replies[:row], value, *replies[row + 1 :]]


@pytest.mark.parametrize(
    ("spoil", "scored"),
    [
        (putting(np.full((50, 7), np.nan)), True),
        (raising(ValueError("No memory left.")), False),
        pytest.param(raising(PolicyError("It gives up.")), True, marks=pytest.mark.full),
        pytest.param(putting(PolicyError("It gives up.")), True, marks=pytest.mark.full),
        pytest.param(putting(ValueError("No memory left.")), False, marks=pytest.mark.full),
        pytest.param(lambda replies, row: replies[1:], False, marks=pytest.mark.full),
    ],
)
def test_a_fault_in_a_batch_touches_only_the_episode_that_causes_it(
    spoil, scored, culprit, expected, tmp_path
):
    class Spoiled(Checksum):
        def act_batch(self, episodes, observations):
            replies = list(super().act_batch(episodes, observations))
            rows = [row for row, episode in enumerate(episodes) if self.memory[episode] == culprit]
            return spoil(replies, rows[0]) if rows else replies

    policy = small(Spoiled())
    run = evaluate(policy, tmp_path, **ARM)
    ours, theirs = episode_files(tmp_path, "*"), files(expected)
    assert {str(path.with_suffix("")) for path in theirs if ours.get(path) != theirs[path]} == {
        "episodes/pointed-out/0001"
    }
    assert [tuple(key) for key in run.missing] == ([] if scored else [("pointed-out", 1)])
    assert sum(record.status == "policy_error" for record in run.records) == scored
    assert not policy.memory


@pytest.mark.parametrize(
    "strike", ["model", *(pytest.param(name, marks=pytest.mark.full) for name in ("simulator", "hang"))]
)
def test_a_worker_that_dies_in_mid_batch_loses_nothing(strike, expected, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("STRIKE", strike)
    monkeypatch.setenv("MARKER", str(marker := tmp_path / "struck"))
    run = evaluate(f"py:{POLICIES}:Struck", tmp_path / "run", timeout=10, **ARM | {"progress": True})
    assert run.complete and files(tmp_path / "run") == files(expected)
    cause = {
        "model": "signal 9",
        "simulator": "simulator's process died",
        "hang": "`act_batch` did not return",
    }
    assert cause[strike] in " ".join(capfd.readouterr().err.split())
    for pid in map(int, marker.read_text().split()):
        wait_until(lambda pid=pid: not psutil.pid_exists(pid) or is_gone(psutil.Process(pid)), 10)


@pytest.mark.full
@pytest.mark.parametrize(
    "settings",
    [
        Settings(hands="scripted", observe="state", memory=("shuffled",)),
        Settings(hands="scripted", resolution=32, probe=True, perturb=("camera", "noise")),
        Settings(hands="scripted", resolution=32, memory=("swapped",), delay=40),
    ],
)
def test_choices_are_the_same_at_any_batch_size(settings, tmp_path):
    options = ARM | {"settings": settings}
    evaluate(PlainChecksum(), tmp_path / "plain", **options)
    for size in (1, 16):
        evaluate(Checksum(), tmp_path / str(size), batch_size=size, **options)
        assert files(tmp_path / str(size)) == files(tmp_path / "plain")
    if settings.observe == "state":
        with serving(f"py:{POLICIES}:Checksum") as spec:
            evaluate(f"{spec}&choices=true", tmp_path / "served", **options)
        assert files(tmp_path / "served") == files(tmp_path / "plain")


@pytest.mark.full
def test_long_episodes_with_visits_notes_and_records_are_the_same_in_batches(tmp_path, monkeypatch):
    settings = Settings(hands="scripted", resolution=32, level="easy")
    options = {"tasks": "rearranged,put-away", "episodes": 1, "settings": settings, "progress": False}
    evaluate(PlainChecksum(), tmp_path / "plain", **options)
    monkeypatch.setenv("TOLD", str(tmp_path))
    with serving(f"py:{POLICIES}:Told") as spec:
        for name, policy in (("local", Told()), ("served", f"{spec}&choices=true")):
            run = evaluate(policy, tmp_path / name, **options)
            assert run.complete and episode_files(tmp_path / name, "*") == episode_files(
                tmp_path / "plain", "*"
            )
            for record in run.records:
                told = tmp_path / f"{record.task} 0"
                assert int(told.read_text()) == run.log(record.task, 0).queries[-1].notes["memory"]
                told.unlink()


@pytest.mark.full
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_run_grows_at_another_batch_size_and_not_with_other_weights(expected, tmp_path):
    evaluate(small(Weighted(0)), tmp_path, **ARM | {"episodes": 2})
    with pytest.raises(UsageError, match="weights"):
        evaluate(small(Weighted(1)), tmp_path, **ARM)
    policy = small(Weighted(0))
    policy.batch_size = 2
    evaluate(policy, tmp_path, **ARM)
    assert files(tmp_path) == files(expected)


@pytest.mark.full
def test_an_interrupt_leaves_no_episode_or_process_behind(expected, tmp_path):
    class Interrupted(Checksum):
        def recall(self, episodes, observations):
            if len(self.batches) == 12:
                raise KeyboardInterrupt
            return super().recall(episodes, observations)

    policy, children = Interrupted(), set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt):
        evaluate(policy, tmp_path, label="one", **ARM)
    assert not policy.memory and set(psutil.Process().children()) <= children
    policy.batches += [[]]
    evaluate(small(policy), tmp_path, label="one", **ARM)
    assert files(tmp_path) == files(expected)


@pytest.mark.full
def test_a_served_exception_costs_only_its_own_episode(culprit, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("CULPRIT", str(culprit))
    with serving(f"py:{POLICIES}:Raising") as spec:
        run = evaluate(spec, tmp_path, **ARM)
    assert [tuple(key) for key in run.missing] == [("pointed-out", 1)] and "No memory left" in run.notes[0]
    assert episode_files(tmp_path, "*").items() < files(expected).items()


def test_a_subclass_that_overrides_a_plain_method_is_played_through_it():
    class Wrapper(Checksum):
        def act(self, observation):
            return np.nan * super().act(observation)

    with pytest.warns(UserWarning, match="`batch_size` has no effect"):
        run = evaluate(Wrapper(), batch_size=8, **ARM | {"episodes": 1})
    assert [record.status for record in run.records] == ["policy_error"] * 2


def test_bad_declarations_are_refused():
    with pytest.raises(UsageError, match="no `act_batch`"):
        evaluate(BatchPolicy(), **ARM)
    with pytest.raises(UsageError, match="`batch_size` is 0"):
        evaluate(Checksum(), batch_size=0, **ARM)
    with pytest.raises(UsageError, match="The policy's `batch_size` is 'many'"):
        evaluate(type("Vague", (Checksum,), {"batch_size": "many"})(), **ARM)
    with pytest.raises(UsageError, match="returned a chunk of 50"):
        evaluate(small(Checksum()), **ARM | {"settings": Settings(resolution=32, replan=51)})
