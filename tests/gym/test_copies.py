"""Pickling and copying an environment, and stable-baselines3."""

import copy
import dataclasses
import inspect
import pickle
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from memobench.gym.env import make_env
from memobench.tasks import registry

TASK = registry.find_task("pointed-out")


def test_a_copy_in_the_middle_of_an_episode_goes_on_as_the_original_does():
    env = gymnasium.make("memobench.gym:memobench/pointed-out-v1", resolution=32, perturb=("drift", "jolt"))
    env.action_space.seed(0)
    _, info = env.reset(seed=1)
    while info["watching"]:
        *_, info = env.step(np.zeros(7))
    for _ in range(10):
        env.step(action := env.action_space.sample())
        action[:] = 0
    envs = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    for call in (
        lambda e: e.step(np.full(7, 0.3)),
        lambda e: e.step(np.full(7, np.nan))[:4],
        lambda e: e.reset(),
    ):
        first, *others = map(call, envs)
        assert all(data_equivalence(first, other, exact=True) for other in others)


def test_a_users_own_task_is_pickled_as_a_file_or_as_an_object(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(inspect.getsource(inspect.getmodule(TASK.write)).replace("def pointed_out", "def mine"))
    for task in (str(file), dataclasses.replace(TASK, name="renamed")):
        env = make_env(task, resolution=32)
        data = pickle.dumps(env)
        registry._in_file.cache_clear()  # As in a new process.
        assert data_equivalence(pickle.loads(data).reset(seed=0), env.reset(seed=0), exact=True)


@pytest.mark.full
def test_the_documented_lines_train_with_stable_baselines3():
    page = (Path(__file__).parents[2] / "docs/python-policies.md").read_text()
    (code,) = re.findall(r"```python\n(from stable_baselines3.*?)```", page, re.DOTALL)
    exec(code, names := {"gymnasium": gymnasium})
    assert names["env"].unwrapped._episode.time == 8
