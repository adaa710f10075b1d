"""Open-book demonstrations, from `collect` to an export and a trained policy."""

import h5py
import pytest
from demo_replay import SMALL_TASKS

from memobench import load_runs
from memobench.sim.answer_mark import MAGENTA

pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def collect(tmp_path, command):
    """Collects a user's task into `demos`, half of it with the book open, and returns the task's flags."""

    def run(episodes):
        source = tmp_path / f"lamps_for_{episodes}_marks.py"
        source.write_text(
            SMALL_TASKS.read_text().partition('@task("spatial")')[0].replace("two_lamps", "marks")
        )
        flags = ["--tasks", source, "--workers", 1]
        more = ["--episodes", episodes, "--actions", "delta", "--open-book", 0.5]
        assert command("collect", *flags, *more, "--out", tmp_path / "demos")[0] == 0
        return flags

    return run


def test_an_export_shows_the_mark_in_its_share_of_episodes(collect, tmp_path, command):
    collect(2)
    export = ["--format", "hdf5", "--resolution", 64, "--drop-watched", "--workers", 1]
    assert command("export", tmp_path / "demos", *export, "--out", tmp_path / "set")[0] == 0
    with h5py.File(tmp_path / "set" / "marks_demo.hdf5") as file:
        images = [file[f"data/demo_{n}/obs/agentview_rgb"][0] for n in (0, 1)]
    assert [(image == MAGENTA).all(axis=2).any() for image in images] == [False, True]
    assert "50% of the episodes" in (tmp_path / "set" / "README.md").read_text()


@pytest.mark.full
def test_a_policy_without_memory_learns_the_mark(collect, tmp_path, command):
    flags = collect(20)
    training = ["--observe", "state", "--module", "none", "--steps", 150, "--width", 32, "--batch", 8]
    assert command("train", tmp_path / "demos", *training, "--out", tmp_path / "policy")[0] == 0
    flags += ["--policy", tmp_path / "policy", "--episodes", 8, "--hands", "scripted", "--observe", "state"]
    assert command("eval", *flags, "--open-book", 1, "--out", tmp_path / "run")[0] == 0
    assert all(record.success for record in load_runs([tmp_path / "run"])[0].records)
