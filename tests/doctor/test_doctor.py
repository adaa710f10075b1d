import numpy as np
import pytest
from openpi_server import OpenpiServer
from synthetic_frames import observation

from memobench.cli.main import main
from memobench.core.policy import BuiltinPolicy, Policy
from memobench.core.settings import Settings
from memobench.doctor.action_checks import check_arm, check_gripper
from memobench.doctor.reset_check import check_reset
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.tasks.registry import find_task


def doctor(capsys, *flags):
    code = main(["doctor", "--tasks", "pointed-out", "--resolution", "32", *flags])
    lines = [line.split(None, 2) for line in capsys.readouterr().out.splitlines()]
    return code, {name: f"{status}: {detail}" for status, name, detail in lines}


def test_without_a_policy_only_the_machine_is_checked(capsys):
    code, checks = doctor(capsys)
    assert (code, list(checks)) == (0, ["machine", "renderer", "simulator", "size", "time"])
    assert checks["size"].startswith("ok: 50 episodes at the expert's pace: about 2,000 queries")
    assert checks["time"].startswith("ok: 50 episodes")


def test_a_working_server_passes_and_a_stopped_one_fails(capsys):
    with OpenpiServer("echo") as server, OpenpiServer() as stopped:
        stopped.kill()
        code, checks = doctor(capsys, "--policy", f"{server.spec},{stopped.spec}")
    assert code == 1
    assert f"{stopped.spec} cannot be reached" in checks.pop("server")
    assert {"reply", "latency", "arm", "gripper", "reset", "time"} < set(checks)
    assert all(check.startswith("ok") for check in checks.values()), checks
    assert "(10, 7)" in checks["reply"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"behaviour": "nan"}, "NaN"),
        ({"horizon": 3}, "--replan 3"),
        ({"behaviour": "block", "seconds": 60}, "did not reply within 2 s"),
    ],
)
def test_a_broken_server_fails(keywords, message, capsys):
    with OpenpiServer(**keywords) as server:
        code, checks = doctor(capsys, "--policy", server.spec, "--timeout", "2")
    assert code == 1
    assert checks["policy"].startswith("failed")
    assert message in checks["policy"]


@pytest.mark.parametrize("mode", ["delta", "joint"])
def test_the_experts_actions_give_no_warning_and_each_wrong_convention_does(mode):
    task = find_task("pointed-out")
    trace = run_episode(task, 0, BuiltinPolicy(Expert(action_mode=mode)), Settings())[1]
    first, actions = NativeEnv(task, 0, Settings()).frame(()), trace.actions[~trace.watching][:100]

    def warnings(arm=actions[:, :-1], gripper=actions[:, -1]):
        chunks = np.split(np.column_stack([arm, gripper]), 10)
        checks = check_arm(mode, first, chunks), check_gripper(chunks)
        return " ".join(check.detail for check in checks if check.status != "ok")

    assert not warnings()
    assert "+1 for open" in warnings(gripper=-actions[:, -1])
    assert "+1 for open" in warnings(gripper=(1 - actions[:, -1]) / 2)
    assert "never told to open" in warnings(gripper=(1 + actions[:, -1]) / 2)
    assert "outside [-1, 1]" in warnings(gripper=1 - 2 * actions[:, -1])
    if mode == "joint":
        assert "not deltas" in warnings(actions[:, :7] - first.joints[:7])
    else:
        assert "metres" in warnings(0.05 * actions[:, :6])
        assert "absolute" in warnings(first.state[:6] + 0.05 * actions[:, :6])
        assert "clipped" in warnings(30 * actions[:, :6])


class Sampler(Policy):
    history = 1

    def __init__(self, leak, noise, seed=0):
        self.leak, self.noise, self.rng = leak, noise, np.random.default_rng(seed)
        self.memory, self.queries = 0.0, 0

    def reset(self):
        self.memory = self.memory if self.leak == "content" else 0.0
        self.queries = self.queries if self.leak == "count" else 0

    def observe(self, frame):
        self.memory = 0.8 * self.memory + 10 * frame.state[0]

    def act(self, observation):
        self.queries += 1
        return self.memory / 10 + self.queries / 100 + self.noise * self.rng.normal(size=(10, 7))


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(("leak", "status"), [(None, "ok"), ("content", "failed"), ("count", "failed")])
def test_memory_that_survives_a_reset_is_distinguished_from_sampling_noise(leak, noise, status):
    assert check_reset(Sampler(leak, noise), observation(), 1000).status == status


def test_noise_alone_is_seldom_called_a_leak():
    statuses = [check_reset(Sampler(None, 1, seed), observation(), 1000).status for seed in range(60)]
    assert statuses.count("failed") <= 2
