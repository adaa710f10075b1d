import json
import shutil
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recording_policies import Recording
from server_process import free_port

from memobench import (
    InfrastructureError,
    Policy,
    PolicyError,
    Settings,
    UsageError,
    evaluate,
    load_policy,
    load_runs,
)
from memobench.core.record import same_result
from memobench.results.growth import grown_plan
from memobench.results.store import Store
from memobench.sim.gl import renderer

SAMPLES = Path(__file__).parents[1] / "samples"
A, B, C = "pointed-out", "count-flashes", "shell-game"


class Quits(Policy):
    """Gives up at its first query, which makes an episode quick, and counts its episodes."""

    cameras, memobench_label = (), "one"

    def __init__(self):
        self.played = 0

    def reset(self):
        self.played += 1

    def act(self, observation):
        raise PolicyError("I give up.")


def play(out, tasks, episodes, policy=None, **options):
    """Returns the run, and how many episodes were played."""
    policy = policy or Quits()
    return evaluate(policy, out, tasks=tasks, episodes=episodes, progress=False, **options), policy.played


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return play(tmp_path_factory.mktemp("whole") / "run", [A, B], 4)[0]


def test_a_run_grows_by_episodes_and_by_a_task(tmp_path, whole):
    steps = [([A], 2), ([A], 4), ([A, B], 4), ([A, B], 4)]
    assert [play(tmp_path, *step)[1] for step in steps] == [2, 2, 4, 0]
    assert load_runs([tmp_path])[0].plan == whole.plan
    assert files(tmp_path / "episodes") == files(whole.folders[0] / "episodes")


def test_a_task_that_is_given_alone_joins_the_others(tmp_path, whole):
    play(tmp_path, A, 4)
    run, played = play(tmp_path, B, 4)
    assert (run.records, run.plan, played) == (whole.records, whole.plan, 4)
    assert play(tmp_path, B, 4)[1] == 0


@pytest.mark.parametrize(
    "tasks, episodes, options, message",
    [
        ([A, B], 2, {}, "can only grow. Give `episodes=4` or more"),
        ([A, C], 8, {}, f"Give `episodes=4`, or add {B} to `tasks`"),
        ([A, B, C], 8, {"label": "two"}, r"differ in label \(one against two\)\."),
        ([A, B, C], 8, {"settings": Settings(seed=1)}, r"differ in seed \(0 against 1\)\."),
        ([f"{A}@1", B], 8, {}, f"the version of {A}"),
    ],
)
def test_what_cannot_grow_the_run_leaves_it_as_it_is(whole, tasks, episodes, options, message):
    before = files(whole.folders[0])
    with pytest.raises(UsageError, match=message):
        play(whole.folders[0], tasks, episodes, **options)
    assert files(whole.folders[0]) == before


@pytest.mark.filterwarnings("ignore:The .* will be reused")
def test_a_run_whose_server_is_down_stays_a_complete_pilot(tmp_path, whole, monkeypatch):
    monkeypatch.setattr("memobench.runner.scheduler.PAUSES", (0.0,))
    folder, spec = shutil.copytree(whole.folders[0], tmp_path / "run"), f"openpi://127.0.0.1:{free_port()}"
    Store(folder).write_plan(
        msgspec.structs.replace(whole.plan, policy=spec, identity=None, renderer=renderer())
    )
    settings = {"tasks": [f"{A}@2", f"{B}@2"], "episodes": 5, "progress": False}
    assert len(evaluate(load_policy(spec), folder, **settings).missing) == 2
    assert load_runs([folder])[0].complete


def test_a_run_of_the_first_release_grows_on_its_own_versions(tmp_path):
    folder = shutil.copytree(SAMPLES / "run-v1", tmp_path / "old")
    (old,) = load_runs([folder])
    before, tasks = files(folder / "episodes"), [*(task.name for task in old.plan.tasks), "newcomer"]
    options = {"episodes": old.plan.episodes + 1, "settings": old.plan.settings, "progress": False}
    grown = evaluate(load_policy(old.plan.policy), folder, tasks=tasks, **options)
    fresh = evaluate(load_policy(old.plan.policy), tasks=[f"{task}@1" for task in tasks], **options)
    assert grown.complete and grown.plan.tasks == fresh.plan.tasks
    assert all(map(same_result, grown.records, fresh.records))
    assert before.items() <= files(folder / "episodes").items()


def test_shards_grow_in_any_steps_and_play_only_what_is_new(tmp_path, whole):
    played = 0
    for part, steps in enumerate(
        [[([A], 2), ([A, B], 4)], [([A], 2), ([A], 3), ([A, B], 4)], [([A], 2), ([A, B], 4)]]
    ):
        played += sum(play(tmp_path / str(part), *step, shard=(part, 3))[1] for step in steps)
    (run,) = load_runs(sorted(tmp_path.iterdir()))
    assert (run.records, run.plan, run.notes, played) == (whole.records, whole.plan, (), 8)
    shutil.rmtree(tmp_path / "1")
    play(tmp_path / "1", [A, B], 4, shard=(1, 3))
    (run,) = load_runs(sorted(tmp_path.iterdir()))
    assert not run.complete and f"Make it again with 2 episodes of {A}" in run.notes[-1]


@given(st.data(), st.integers(1, 9), st.integers(1, 30))
def test_grown_shards_keep_their_episodes_and_share_out_the_new_ones(whole, data, parts, first):
    def sized(count, episodes, part):
        return msgspec.structs.replace(
            whole.plan, tasks=whole.plan.tasks[-count:], episodes=episodes, shard=(part, parts)
        )

    last, keys = first + data.draw(st.integers(0, 30)), []
    for part in range(parts):
        plan = sized(1, first, part)
        for step in (
            sized(data.draw(st.integers(1, 2)), data.draw(st.integers(first, last)), part),
            sized(2, last, part),
        ):
            before, plan = plan.episode_keys(), grown_plan(plan, step)
            assert set(before) <= set(plan.episode_keys())
        keys += plan.episode_keys()
    assert sorted(keys) == sorted((task, index) for task in (A, B) for index in range(last))


@pytest.fixture
def halves(tmp_path, whole):
    """Returns a function that stores one task of the whole run as a run, with changes to its plan."""

    def store(name, task, **changes):
        folder = shutil.copytree(whole.folders[0], tmp_path / name)
        tasks = tuple(one for one in whole.plan.tasks if one.name == task)
        Store(folder).write_plan(msgspec.structs.replace(whole.plan, tasks=tasks, **changes))
        return folder

    return store


def test_runs_on_different_tasks_merge(halves, whole, command):
    folders = halves("pi-object", A), halves("pi-other", B)
    (run,) = load_runs(folders)
    assert (run.name, run.plan, run.records) == ("pi", whole.plan, whole.records)
    assert run.log(A, 3).queries and run.trace(B, 3).steps
    merged, single = (
        json.loads(command("report", *given, "--format", "json")[1]) for given in (folders, whole.folders)
    )
    assert merged["overall"] == single["overall"]


def test_runs_that_may_be_of_two_models_or_setups_stay_apart(halves, whole):
    first, label = (
        halves("a", A, tags={"seed": "0"}),
        msgspec.structs.replace(whole.plan.identity, label="two"),
    )
    for number, changes in enumerate(
        [
            {"tags": {"seed": "1"}},
            {"tags": {}},
            {"identity": label},
            {"settings": Settings(seed=1)},
            {"episodes": 2},
        ]
    ):
        runs = load_runs([first, halves(f"b{number}", B, **{"tags": {"seed": "0"}} | changes)])
        assert len(runs) == 2
    assert runs[1].notes == ("To merge it with a, let it grow to 4 episodes of each task.",)
    assert len(load_runs([halves("x", A), halves("y", A), halves("z", B)])) == 3
    served = [halves(task, task, policy=f"openpi://{task}:8000", identity=None) for task in (A, B)]
    assert len(load_runs(served)) == 2


def test_chosen_episodes_are_played_again_and_change_nothing(whole):
    before = files(whole.folders[0])
    run, played = play(whole.folders[0], None, 50, index=[3, 1, 3])
    assert (played, run.notes) == (4, ())
    assert run.records == tuple(whole.record(task, index) for task in (B, A) for index in (3, 1))
    assert files(whole.folders[0]) == before


def test_an_episode_that_goes_otherwise_does_not_replace_the_stored_one(whole):
    class Later(Recording):
        __module__, __qualname__, memobench_label = Quits.__module__, "Quits", "one"

    before = files(whole.folders[0])
    run = evaluate(Later(history=0, cameras=()), whole.folders[0], tasks=A, index=0)
    assert "did not go as the stored one" in run.notes[0] and run.records[0].steps > 0
    assert files(whole.folders[0]) == before


def test_an_episode_that_is_played_again_gets_the_log_that_it_lacks(tmp_path, whole):
    folder = shutil.copytree(whole.folders[0], tmp_path / "run", ignore=shutil.ignore_patterns("logs"))
    assert play(folder, A, 4, index=2)[0].log(A, 2).queries


def test_chosen_episodes_go_into_a_new_folder_that_can_be_completed(tmp_path, whole):
    assert play(tmp_path, [A, B], 2, index=3)[1] == 2
    run, played = play(tmp_path, [A, B], 4)
    assert (run.records, played) == (whole.records, 6)


@pytest.mark.parametrize(
    "tasks, index, message",
    [
        (A, 4, "has no episode 4 .* Give 0 to 3"),
        (C, 0, f"has no task {C}"),
        (A, [], "one or more"),
        (A, "1", "one or more"),
    ],
)
def test_an_index_that_the_run_lacks_is_refused(whole, tasks, index, message):
    with pytest.raises(UsageError, match=message):
        play(whole.folders[0], tasks, 4, index=index)


def test_an_exception_in_a_chosen_episode_reaches_the_caller_at_once():
    class Broken(Quits):
        def act(self, observation):
            return 1 / 0

    with pytest.raises(InfrastructureError) as raised:
        play(None, A, 1, policy := Broken(), index=0)
    assert isinstance(raised.value.__cause__, ZeroDivisionError) and policy.played == 1
