"""Labels from HDF5 demonstrations."""

import json

import h5py
import numpy as np
import pytest
from libero_policies import TASKS

from memobench import UsageError, read_demo_labels

FIELDS = json.loads((TASKS / "temporal/warm_the_stove/task_config.meta.json").read_text())


def write(path, **demos):
    with h5py.File(path, "w") as file:
        for name, meta in demos.items():
            demo = file.create_group(f"data/{name}")
            demo["actions"], demo["states"] = np.zeros((8, 7)), np.zeros((8, 40))
            for camera in ("agentview", "robot0_eye_in_hand"):
                demo[f"obs/{camera}_image"] = np.zeros((8, 4, 4, 3), np.uint8)
            if meta is not None:
                demo.attrs["meta_data"] = json.dumps(FIELDS | meta) if isinstance(meta, dict) else meta
    return path


def test_each_frame_has_its_own_checkpoint_or_the_next(tmp_path):
    path = write(
        tmp_path / "demos.hdf5",
        demo_10=np.bytes_(b"\xef\xbb\xbf" + json.dumps(FIELDS | {"key_frame": [5, -1, 1]}).encode()),
        demo_2={"key_frame": [2, 3, 5], "timestep_exec_start_idx": 1},
    )
    second, tenth = read_demo_labels(path)
    assert (second.name, second.frames, second.first_acted_frame, second.key_frames) == (
        "demo_2",
        8,
        1,
        (2, 3, 5),
    )
    assert second.checkpoints.tolist() == [0, 0, 0, 1, 2, 2, 2, 2]
    assert (second.texts[1], second.operations) == (
        "The stove is burning.",
        ("storage", "update", "compression"),
    )
    assert (tenth.checkpoints.tolist(), tenth.first_acted_frame) == ([2, 2, 0, 0, 0, 0, 0, 0], 0)
    coarse = read_demo_labels(path, memory_level=0)[0]
    assert (coarse.texts[1], coarse.operations) == ("The stove was lit.", ("storage", "storage", "update"))


@pytest.mark.parametrize(
    ("meta", "message"),
    [
        (None, "data/demo_0, meta_data: This attribute is missing"),
        ("{", "data/demo_0, meta_data, line 1, column 2: This is not JSON"),
        ({}, "key_frame: All are -1"),
        ({"key_frame": [1, 2]}, "key_frame: Its length is 2"),
        ({"key_frame": [1, 2, 9]}, "key_frame: It has 9, and there are 8 frames"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, meta, message):
    with pytest.raises(UsageError, match=message):
        read_demo_labels(write(tmp_path / "demos.hdf5", demo_0=meta))


def test_another_kind_of_file_is_refused(tmp_path):
    for path, message in [
        (tmp_path / "none.hdf5", "no such file"),
        (write(tmp_path / "empty.hdf5"), "There is no demonstration"),
        (TASKS / "object/same_butter/task_config.bddl", "cannot be read as HDF5"),
    ]:
        with pytest.raises(UsageError, match=message):
            read_demo_labels(path)
