import batch_policies
import numpy as np
import pytest
from batch_policies import Checksum, Mixing
from server_process import serving
from synthetic_frames import observation

from memobench.doctor.batch_check import check_batch


class Reversing(Checksum):
    def recall(self, episodes, observations):
        return super().recall(episodes, observations)[::-1]


class Sampling(Checksum):
    rng = np.random.default_rng(0)

    def act_batch(self, episodes, observations):
        chunks = super().act_batch(episodes, observations)
        return chunks + self.rng.normal(0, 0.05, chunks.shape)


class MixingAndSampling(Sampling, Mixing):
    pass


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        (Checksum, "ok"),
        (Sampling, "ok"),
        (Mixing, "failed"),
        (Reversing, "failed"),
        (MixingAndSampling, "failed"),
    ],
)
def test_only_replies_that_follow_the_other_episodes_fail(kind, status):
    policy = kind()
    assert check_batch(policy, observation(), 4, 0.02).status == status
    assert not policy.memory


@pytest.mark.full
def test_the_command_checks_and_times_batches(command):
    def doctor(spec):
        code, out, _ = command("doctor", "--tasks", "pointed-out", "--resolution", 32, "--policy", spec)
        return code, {line.split()[1]: line for line in out.splitlines()}

    code, lines = doctor(f"py:{batch_policies.__file__}:Mixing")
    assert code == 1 and lines["batch"].startswith("failed")
    with serving(f"py:{batch_policies.__file__}:Checksum") as spec:
        code, lines = doctor(spec)
    assert code == 0, lines
    assert "answered 4 episodes" in lines["batch"] and "in full batches" in lines["time"]
    assert "frames of history" in lines["size"]
