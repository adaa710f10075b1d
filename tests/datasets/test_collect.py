import json
import shutil

import numpy as np
import pytest
from cli_process import episode_files
from demo_replay import SAMPLE, SMALL_TASKS, evaluated

from memobench.core.settings import Settings
from memobench.datasets import collect_job
from memobench.datasets.collect_job import demonstrate
from memobench.datasets.collection import collect, load_collection
from memobench.datasets.demonstration import read_trajectory, to_bytes
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.export_options import parse_options
from memobench.datasets.manifest import build_manifest
from memobench.datasets.statistics import normalisation_warnings
from memobench.errors import UsageError
from memobench.tasks.registry import find_task, select_tasks

TRAIN = Settings(split="train")


def assert_replays(task, index, settings):
    stored = to_bytes(demonstrate(task, index, settings))
    trajectories = [read_trajectory(stored, mode, "It") for mode in ("delta", "joint")]
    for trajectory in trajectories:
        again = evaluated(task, index, trajectory, settings)
        assert again.record.success
        np.testing.assert_array_equal(again.trace.poses, trajectory.trace.poses)
        np.testing.assert_array_equal([frame.state for frame in again.replay.sent], trajectory.state)
    return trajectories


@pytest.mark.parametrize("perturb", [(), ("drift",)])
def test_stored_actions_reproduce_the_stored_states_in_both_modes(perturb):
    delta, joint = assert_replays(find_task("stove-cycle"), 0, Settings(split="train", perturb=perturb))
    assert (delta.actions.shape[1], joint.actions.shape[1]) == (7, 8)
    assert set(delta.actions[:, -1]) == {-1, 1}
    np.testing.assert_array_equal(
        np.unique(delta.actions[delta.trace.watching], axis=0), [[0, 0, 0, 0, 0, 0, -1]]
    )
    watched = joint.trace.watching
    np.testing.assert_array_equal(joint.actions[watched, :7], joint.trace.poses[1:][watched, :7])


@pytest.mark.full
@pytest.mark.parametrize("name", [task.name for task in select_tasks()])
def test_every_task_replays(name):
    assert_replays(find_task(name), 1, TRAIN)


def test_a_slip_is_recovered_from_and_is_not_in_the_labels():
    task, settings = find_task("pointed-out"), Settings(split="train", perturb=("slip",))
    for index in range(0, 40, task.twins("standard")):
        delta, _ = assert_replays(task, index, settings)
        if (slack := (delta.trace.actions[:, -1] < 0) & (delta.actions[:, -1] > 0)).any():
            break
    assert slack.any()
    assert delta.trace.steps > demonstrate(task, index, TRAIN)["delta"].trace.steps


def test_a_failed_attempt_is_repeated_with_other_motions(two_lamps, monkeypatch):
    first = demonstrate(two_lamps, 0, TRAIN)["delta"]
    action = collect_job.Expert.action
    monkeypatch.setattr(collect_job.Expert, "action", lambda self: action(self) * (self.attempt > 0))
    second, _ = assert_replays(two_lamps, 0, TRAIN)
    assert (first.labels.attempt, second.labels.attempt) == (0, 1)
    assert not np.array_equal(first.actions, second.actions)


def test_joint_mode_falls_back_on_the_expert_itself(two_lamps, monkeypatch):
    monkeypatch.setattr(collect_job._JointPathFollower, "action", lambda self: self.env.pose[:8])
    assert [trajectory.labels.attempt for trajectory in assert_replays(two_lamps, 0, TRAIN)] == [0, 1]


def test_twins_have_consecutive_indices_in_the_train_split(demos):
    collection = load_collection([demos], "TWO_lamps")
    one, twin, other = collection.demonstrations
    assert collection.plan.settings.split == "train"
    assert one.scene == twin.scene != other.scene
    assert one.checkpoints[0].expected != twin.checkpoints[0].expected


def test_a_failure_is_named_and_is_no_demonstration(demos, command, tmp_path, monkeypatch):
    monkeypatch.setattr("memobench.envs.native.suite.refuse_infeasible", lambda *_: None)
    copy = shutil.copytree(demos, tmp_path / "demos")
    failure = load_collection([copy]).failures[0]
    assert failure.task == "out-of-reach"
    with pytest.raises(UsageError, match="damaged"):
        read_trajectory(
            (copy / f"episodes/out-of-reach/{failure.number:04d}.npz").read_bytes(), "delta", "It"
        )

    for path in copy.glob("episodes/two-lamps/0001.*"):
        path.unlink()
    code, out, err = command(
        "collect", "--tasks", SMALL_TASKS, "--episodes", 3, "--out", copy, "--workers", 1
    )
    assert code == 1 and f"{failure}: " in err and "holds 5 of 6 episodes already" in err
    assert f"{len(load_collection([copy]).demonstrations)} demonstrations" in out
    assert episode_files(copy, "*") == episode_files(demos, "*")


def test_shards_merge_and_a_handful_of_episodes_can_be_normalised(tmp_path):
    shards = [tmp_path / "0", tmp_path / "1"]
    for part, folder in enumerate(shards):
        collect(folder, tasks="pointed-out", episodes=4, shard=(part, 2), workers=1, progress=False)
    with pytest.raises(UsageError, match=r"lacks 2 of 4.*all its shards"):
        load_collection(shards[:1])
    collection = load_collection(shards)
    for mode in ("delta", "joint"):
        manifest = build_manifest(collection, parse_options("lerobot-v2", actions=mode), "")
        assert [entry.index for entry in manifest.episodes] == [0, 1, 2, 3]
        assert not normalisation_warnings(manifest.statistics)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--episodes", "0"], "--episodes is 0"),
        (["--perturb", "slips"], "Did you mean 'slip'"),
        (["--tasks", "nothing"], "Unknown task"),
        (["--split", "dev"], "Unknown --split"),
        (["--workers", "0"], "--workers is 0"),
    ],
)
def test_bad_flags_leave_nothing_behind(command, tmp_path, flags, message):
    code, _, err = command("collect", "--out", tmp_path / "demos", *flags)
    assert code == 2 and message in err and not list(tmp_path.iterdir())


def test_other_settings_do_not_resume_a_collection(command, tmp_path):
    copy = shutil.copytree(SAMPLE, tmp_path / "demos")
    code, _, err = command(
        "collect", "--out", copy, "--tasks", "stove-cycle", "--episodes", 1, "--perturb", "slip"
    )
    assert code == 2 and "perturb (none against slip)" in err


@pytest.mark.parametrize("mode", ["delta", "joint"])
def test_the_first_format_is_still_read(mode):
    collection = load_collection([SAMPLE])
    (record,) = collection.demonstrations
    episode = ExportEpisode(
        collection.trajectory(record, mode),
        parse_options("lerobot-v2", actions=mode, memory="oracle", resolution=32),
    )
    stored = json.loads((SAMPLE / "episodes/two-lamps/0000.json").read_text())
    assert episode.prompts[0] == "Press the button whose lamp lit."
    assert episode.prompts[-1].endswith(f"lit last. Memory: {stored['checkpoints'][1]['memory'][1]}")
    assert list(episode.labels["operation"][episode.key_frames]) == ["storage", "update"]
    assert next(episode.images("agentview")).std() > 10
