"""`Settings.seed` gives private scenes. `tests/tasks/test_reference.py` pins those of the default."""

import json

import numpy as np
import pytest
from synthetic_runs import episodes, run_of, stored

import memobench
from memobench import Settings, UsageError
from memobench.envs.libero.suite import check_libero_settings
from memobench.metrics.comparison import compare
from memobench.sim.world import resting_pose
from memobench.tasks.registry import find_task
from memobench.tasks.task import EpisodeKey


def layout(spec):
    return resting_pose(spec.scene, spec.start).tobytes()


def specs(seed):
    task = find_task("pointed-out")
    return [task.episode_spec(EpisodeKey.of(task.name, n, Settings(seed=seed))) for n in range(12)]


def test_a_seed_gives_other_scenes_and_other_answers_and_repeats_them():
    public, private, again, other = map(specs, (0, 7, 7, 8))
    assert list(map(layout, private)) == list(map(layout, again))
    for rest in (public, other):
        assert set(map(layout, private)).isdisjoint(map(layout, rest))
        assert [spec.variant for spec in private] != [spec.variant for spec in rest]


@pytest.mark.parametrize("seed", [-1, 2**63, 1.5, "7", None])
def test_a_seed_must_be_a_whole_number_in_range(seed):
    with pytest.raises(UsageError, match=r"seed.*Give a whole number"):
        Settings(seed=seed)


def test_eval_stores_the_seed_and_gymnasium_plays_the_same_scene(command, tmp_path):
    seed = 2**63 - 1
    flags = ["eval", "--policy", "expert", "--tasks", "count-flashes", "--episodes", 1, "--out", tmp_path]
    assert command(*flags, "--seed", seed, "--workers", 1)[0] == 0
    assert json.loads((tmp_path / "run.json").read_bytes())["settings"]["seed"] == seed
    code, _, err = command(*flags)
    assert code == 2 and f"seed ({seed} against 0)" in err

    pose = memobench.load_runs([tmp_path])[0].trace("count-flashes", 0).poses[0]
    for given, same in ((np.int64(seed), True), (0, False)):
        env = memobench.make_env("count-flashes", seed=given, resolution=32)
        env.reset(seed=0)
        assert np.allclose(env._episode.pose, pose) == same


def test_runs_of_different_seeds_neither_merge_nor_pair(tmp_path):
    runs = [run_of(episodes(["passed"] * 8, ["storage"]), seed=seed) for seed in (0, 7)]
    with pytest.raises(UsageError, match="seed"):
        memobench.load_runs([stored(run, tmp_path / str(n), (n, 2)) for n, run in enumerate(runs)])
    with pytest.raises(UsageError, match="`seed` is 0"):
        compare(*runs)


def test_task_folders_take_no_seed():
    with pytest.raises(UsageError, match="their files fix the scenes"):
        check_libero_settings(Settings(seed=7))
