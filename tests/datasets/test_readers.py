"""The trainers' own readers load an export of every task, and get what evaluation sends."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from demo_replay import assert_same_image, assert_same_values, evaluated
from export_readers import CAMERAS, LOSSLESS, READERS
from groot_checkouts import each_checkout
from reader_venvs import python_of

from memobench.core.settings import Settings
from memobench.datasets.collection import collect, load_collection
from memobench.datasets.export import export
from memobench.datasets.export_options import parse_options
from memobench.envs.native.replay import render_step
from memobench.tasks.registry import find_task, select_tasks

pytestmark = pytest.mark.full

EVERY = 97
"""Every frame's values are compared, and the images of one frame in this many."""
SCRIPTS = {"lerobot-v2": "read_lerobot.py", "lerobot-v3": "read_lerobot.py", "rlds": "read_tfds.py"}


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    collect(folder, episodes=1, settings=Settings(split="train", level="easy"), progress=False)
    return load_collection([folder])


def loaded_by_its_trainer(name, root, scratch):
    scratch.mkdir()
    # Where a file is missing, these readers turn to the network, which would hide the cause.
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(scratch / "cache"), "NO_GCE_CHECK": "true"}
    script = Path(__file__).parent / "readers" / SCRIPTS[name]
    subprocess.run(
        [python_of(name), "-I", script, root, scratch, str(EVERY)], env=os.environ | offline, check=True
    )
    for number in range(len(list(scratch.glob("*.npz")))):
        read = dict(np.load(scratch / f"{number}.npz"))
        yield read | {camera: dict(zip(read["frames"], read[camera], strict=True)) for camera in CAMERAS}


def assert_read_right(collection, options, scratch, find=find_task):
    name, root, settings = options.format, scratch / "set", collection.plan.settings
    export(collection, root, options, progress=False)
    episodes = loaded_by_its_trainer(name, root, scratch / "read") if name in SCRIPTS else READERS[name](root)
    for read, record in zip(episodes, collection.demonstrations, strict=True):
        trajectory = collection.trajectory(record, options.actions)
        truth = evaluated(
            find(record.task), record.index, trajectory, settings, memory=("oracle",) * options.oracle
        )
        steps = assert_same_values(read, truth, options.drop_watched)
        for key, camera in zip(CAMERAS, ("agentview", "wrist"), strict=True):
            for row in (*range(0, len(steps), EVERY), len(steps) - 1):
                near = max(steps[row] - 1, 0), steps[row], steps[row] + 1
                before, true, after = (
                    render_step(truth.trace, step, camera, options.resolution) for step in near
                )
                assert_same_image(read[key][row], true, (before, after), name in LOSSLESS)
    shutil.rmtree(root)  # It can be gigabytes.


# Rendering is the cost, so formats whose trainers have no memory go without watched frames here.
@pytest.mark.parametrize(
    "options",
    [
        parse_options("lerobot-v2", memory="oracle", drop_watched=True),
        parse_options("lerobot-v3", memory="oracle"),
        parse_options("rlds", drop_watched=True),
        parse_options("hdf5", resolution=128),
    ],
    ids=lambda options: options.format,
)
def test_every_task(options, collection, tmp_path):
    assert [record.task for record in collection.demonstrations] == [task.name for task in select_tasks()]
    assert_read_right(collection, options, tmp_path)


@pytest.mark.parametrize("name", READERS)
def test_the_defaults(name, demos, two_lamps, tmp_path):
    assert_read_right(
        load_collection([demos], "two-lamps", 2), parse_options(name), tmp_path, lambda _: two_lamps
    )


@each_checkout
def test_groots_own_dataset_classes(checkout, demos, two_lamps, tmp_path):
    collection, root = load_collection([demos], "two-lamps", 1), tmp_path / "set"
    export(collection, root, parse_options("groot", resolution=96), workers=1, progress=False)
    statistics = (root / "meta/stats.json").read_bytes()
    script = Path(__file__).parent / "readers" / "read_groot.py"
    subprocess.run([python_of("groot"), "-I", script, checkout, root, tmp_path / "read.npz"], check=True)
    assert (root / "meta/stats.json").read_bytes() == statistics

    (record,), read = collection.demonstrations, dict(np.load(tmp_path / "read.npz"))
    trajectory = collection.trajectory(record, "delta")
    sent = evaluated(two_lamps, 0, trajectory, collection.plan.settings, True, resolution=96).replay.sent
    actions = np.hstack([trajectory.actions[:, :6], trajectory.actions[:, 6:] < 0])
    assert len(read["state"]) == len(sent) - 15 and len(set(read["prompt"])) == 2
    for step, frame in enumerate(sent[:-15]):
        assert np.array_equal(read["state"][step], frame.state) and read["prompt"][step] == frame.instruction
        assert np.array_equal(read["chunk"][step], actions[step : step + 16])
        for camera in CAMERAS:
            near = [getattr(other, camera) for other in sent[max(step - 1, 0) : step + 2]]
            assert_same_image(read[camera][step], getattr(frame, camera), near, False)
