"""`collect` makes again whatever `export` and `train` would refuse."""

import shutil

import pytest

from memobench import Settings, UsageError
from memobench.datasets.collection import collect, load_collection


def test_a_cut_a_missing_and_a_misplaced_demonstration_are_made_again(tmp_path):
    def run():
        settings = Settings(split="train", level="easy")
        return collect(
            tmp_path, tasks="pointed-out", episodes=4, settings=settings, actions="delta", workers=1
        )

    run()
    cut, missing, misplaced, sound = paths = sorted(tmp_path.glob("episodes/*/*.npz"))
    before, written = [path.read_bytes() for path in paths], sound.stat().st_mtime_ns
    cut.write_bytes(before[0][:3000])
    missing.unlink()
    shutil.copy(sound, misplaced)
    collection = load_collection([tmp_path])
    with pytest.raises(UsageError, match="does not belong"):
        collection.trajectory(collection.demonstrations[2])
    assert run().complete
    assert ([path.read_bytes() for path in paths], sound.stat().st_mtime_ns) == (before, written)
