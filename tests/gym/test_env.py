"""The Gymnasium environments, and vla-eval's real runner on our benchmark."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stub_model_servers import vla_eval_server
from vla_eval import api

from memobench.core.policy import BuiltinPolicy
from memobench.core.settings import Settings
from memobench.envs.native.expert import Expert
from memobench.envs.native.replay import render_step
from memobench.envs.native.run_episode import run_episode
from memobench.errors import UsageError
from memobench.gym.env import make_env
from memobench.tasks.registry import find_task, select_tasks

TASK = find_task("pointed-out")


def registered(task):
    return f"memobench.gym:memobench/{task.name}-v{task.version}"


def demonstration(index, mode="delta"):
    return run_episode(TASK, index, BuiltinPolicy(Expert(action_mode=mode)), Settings())


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "task", [pytest.param(t, id=t.name, marks=() if t is TASK else pytest.mark.full) for t in select_tasks()]
)
def test_gymnasiums_own_checks(task):
    check_env(gymnasium.make(registered(task), resolution=32).unwrapped)


def test_every_task_is_registered():
    gymnasium.make(registered(TASK))
    assert {spec.name for spec in gymnasium.registry.values() if spec.namespace == "memobench"} == {
        task.name for task in select_tasks("core,long,span-*")
    }


@pytest.mark.parametrize("mode", ["delta", "joint"])
def test_a_seed_is_the_episode_that_eval_plays_and_cues_are_ordinary_steps(mode):
    record, trace = demonstration(1, mode)
    env = make_env("Pointed-Out", resolution=32, action_mode=mode, profile="libero")
    observation, info = env.reset(seed=1)
    rewards = []
    for step, action in enumerate(trace.actions):
        assert info["watching"] == trace.watching[step]
        assert observation in env.observation_space
        if step % 25 == 0:
            assert np.array_equal(
                observation["pixels"]["image"], render_step(trace, step, "agentview", 32)[:, ::-1]
            )
        observation, reward, terminated, _, info = env.step(action)
        rewards.append((reward, terminated))
    assert rewards == [(0, False)] * (trace.steps - 1) + [(1, True)]
    assert info["record"] == record
    assert env.step(action)[1:3] == (0, True)


def test_a_nan_ends_the_episode_as_a_policy_error():
    env, done = make_env(TASK, resolution=32), False
    env.reset(seed=0)
    while not done:
        _, _, done, _, info = env.step(np.full(7, np.nan))
    assert (info["record"].status, info["record"].steps, info["metrics"]["policy_error"]) == (
        "policy_error",
        0,
        1,
    )


@pytest.mark.parametrize(("task", "options"), [("*", {}), ("nothing", {}), (TASK, {"action_mode": "torque"})])
def test_wrong_usage(task, options):
    with pytest.raises(UsageError):
        make_env(task, **options)


VECTOR = """
import sys, gymnasium, numpy as np
actions = np.load(sys.argv[1])
single = gymnasium.make(sys.argv[2], resolution=32)
single.reset(seed=0)  # A parent that has drawn already is the hard case for a fork.
envs = gymnasium.make_vec(sys.argv[2], 2, vectorization_mode=sys.argv[3], resolution=32)
observation, _ = envs.reset(seed=0)
assert np.array_equal(observation["pixels"]["image"][1], single.reset(seed=1)[0]["pixels"]["image"])
print(sum(envs.step(pair)[1] for pair in actions).tolist())
envs.close()
"""


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_vector_environments_keep_their_episodes_apart_and_reset_by_themselves(mode, tmp_path):
    traces = [demonstration(index)[1] for index in (0, 1)]
    actions = np.zeros((max(trace.steps for trace in traces) + 3, 2, 7))
    for column, trace in enumerate(traces):
        actions[: trace.steps, column] = trace.actions
    np.save(tmp_path / "actions.npy", actions)
    command = [sys.executable, "-c", VECTOR, tmp_path / "actions.npy", registered(TASK), mode]
    result = subprocess.run(command, capture_output=True, text=True, timeout=100, check=False)
    assert result.stdout == "[1.0, 1.0]\n", result.stderr


def test_vla_evals_runner_completes_episodes_through_our_benchmark(tmp_path):
    record, trace = demonstration(0)
    # The same actions twice: right for episode 0, and wrong for its twin.
    turns = []

    def model(entry):
        turns[:] = [0] if entry.first else [turns[0] + 1]
        return trace.actions[min(turns[0], trace.steps - 1)][None]

    benchmark = {
        "benchmark": "memobench.policies.vla_benchmark:MemoryBenchmark",
        "episodes_per_task": 2,
        "params": {"tasks": TASK.name, "resolution": 32},
    }
    with vla_eval_server(model, chunk_size=1, params={"send_state": True}) as server:
        config = {"render": "cpu", "benchmarks": [benchmark]}
        (result,) = api.run(config, server_url=server.url, output_dir=tmp_path, no_save=True)
    (task,) = result["tasks"]
    assert "num_errors" not in task
    assert [episode["metrics"]["success"] for episode in task["episodes"]] == [True, False]
    first = task["episodes"][0]
    assert first["steps"] == trace.steps
    assert sum(value for key, value in first["metrics"].items() if key.endswith("_passed")) == len(
        record.checkpoints
    )
    assert [config for kind, config in server.events if kind == "start"] == [
        {"task": {"name": TASK.name, "suite": "memobench"}}
    ] * 2
