import io
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memobench import spill
from memobench.envs.native.observations import StepState
from memobench.envs.native.step_log import BLOCK_STEPS, StepLog
from memobench.errors import InfrastructureError
from memobench.npz import open_npz, pack_npz, read_rows


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.sampled_from([0, 1, BLOCK_STEPS - 1, BLOCK_STEPS, 3 * BLOCK_STEPS + 7]), st.integers(0, 99))
def test_the_log_gives_back_exactly_what_a_list_would(steps, seed):
    rng, log, states, pose = np.random.default_rng(seed), StepLog(), [], np.zeros(12)
    actions = np.zeros((steps, 7))
    for time in range(steps):
        pose = pose.copy()
        pose[rng.integers(5)] = rng.choice([rng.normal(), -0.0, 0.0])
        states.append(StepState(time, pose, f"Do {time // 300}.", watching=time % 100 < 60))
        actions[time] = 0 if states[-1].watching else rng.normal(size=7)
        log.append(states[-1], None if states[-1].watching else actions[time])

    def plain(some):
        return [(state.time, state.pose.tobytes(), state.instruction, state.watching) for state in some]

    assert plain(log) == plain(states) and plain(log[::-7]) == plain(states[::-7])
    assert log.acted == sum(not state.watching for state in states)
    assert log.flags("watching").tolist() == [state.watching for state in states]
    assert log.spans("instruction") == [
        (t, min(t + 300, steps), f"Do {t // 300}.") for t in range(0, steps, 300)
    ]
    assert np.array_equal(log.actions(), actions)
    assert np.array_equal(log.poses(pose), np.float32([*(state.pose for state in states), pose]))


def test_a_large_array_is_stored_as_plain_numpy_reads_it_and_keeps_its_values_when_released():
    array = np.repeat(np.arange(30_000, dtype=np.float32), 80).reshape(-1, 80)
    assert array.nbytes > spill.MEMORY_BYTES
    data = pack_npz({"poses": array})
    assert np.array_equal(np.load(io.BytesIO(data))["poses"], array)
    with open_npz(data) as archive:
        mapped = read_rows(archive, "poses")
    mapped[5] = array[5] = -1
    spill.release(mapped[3:])
    assert type(mapped) is np.ndarray and np.array_equal(mapped, array)


def test_only_long_data_needs_a_temporary_folder_and_its_lack_is_explained(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    kept = spill.SpilledBytes(100)
    kept.append(b"short")
    assert kept[0] == b"short"
    with pytest.raises(InfrastructureError, match="set TMPDIR"):
        kept.append(bytes(200))
