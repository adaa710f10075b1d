"""Each format holds what evaluation sends when it is given the same actions."""

import json
import re

import h5py
import msgspec
import numpy as np
import pyarrow.parquet as pq
import pytest
from demo_replay import assert_same_image, assert_same_values, evaluated
from export_readers import CAMERAS, LOSSLESS, READERS, example
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from memobench.datasets.collection import load_collection
from memobench.datasets.dataset_card import export_warnings
from memobench.datasets.export import export
from memobench.datasets.export_options import parse_options
from memobench.datasets.formats import lerobot_v3, tfrecord
from memobench.datasets.manifest import read_manifest

SIZE = 96


@pytest.fixture
def checked(demos, two_lamps, tmp_path):
    """Exports, compares with evaluation, and returns the folder and each episode's rows and truth."""

    def check(name, episodes=2, **flags):
        collection, options = (
            load_collection([demos], "two-lamps", episodes),
            parse_options(name, resolution=SIZE, **flags),
        )
        export(collection, tmp_path / "set", options, workers=1, progress=False)
        oracle = {"memory": ("oracle",), "granularity": options.granularity} if options.oracle else {}
        flip, found = -1 if options.profile == "libero" else 1, []
        for read, record in zip(READERS[name](tmp_path / "set"), collection.demonstrations, strict=True):
            trajectory = collection.trajectory(record, options.actions)
            truth = evaluated(
                two_lamps, record.index, trajectory, collection.plan.settings, True, resolution=SIZE, **oracle
            )
            steps = assert_same_values(read, truth, options.drop_watched)
            for camera in CAMERAS:
                sent = [getattr(truth.replay.sent[step], camera)[:, ::flip] for step in steps]
                for row, true in enumerate(sent):
                    assert_same_image(
                        read[camera][row], true, sent[max(row - 1, 0) : row + 2], name in LOSSLESS
                    )
            found.append((read, truth))
        return tmp_path / "set", found

    return check


def test_lerobot_v2_with_joint_actions_mirrored_and_without_watched_frames(checked):
    root, ((read, _),) = checked("lerobot-v2", 1, actions="joint", profile="libero", drop_watched=True)
    assert not any(read["watching"]) and sum(read["key_frame"]) == 2
    assert "openpi://localhost:8000?profile=libero&actions=joint" in (root / "README.md").read_text()


def test_groot_has_a_gripper_from_0_to_1_and_says_which_columns_are_which(checked):
    root, ((read, _),) = checked("groot", 1)
    assert np.all(np.array(read["timestamp"]) >= np.arange(len(read["timestamp"])) / 20)
    modality, stats = (json.loads((root / f"meta/{name}.json").read_text()) for name in ("modality", "stats"))
    assert modality["state"]["gripper"] == {"start": 6, "end": 8} and modality["action"]["yaw"]["start"] == 5
    assert (stats["action"]["min"][6], stats["action"]["max"][6]) == (0, 1)
    assert "--policy groot://localhost:5555 --replan 8" in (root / "README.md").read_text()


def test_lerobot_v3_over_several_files_with_statistics_of_the_whole(checked, demos, monkeypatch):
    lengths = [
        record.steps + record.watch_steps for record in load_collection([demos], "two-lamps").demonstrations
    ]
    monkeypatch.setattr(lerobot_v3, "FILE_FRAMES", sum(lengths[:2]))
    root, found = checked("lerobot-v3", 3, memory="oracle", granularity="fine")
    assert len(list(root.glob("data/*/*.parquet"))) == 2
    stats = json.loads((root / "meta/stats.json").read_text())
    for key, name in (("action", "action"), ("observation.state", "state")):
        rows = np.concatenate([read[name] for read, _ in found]).astype(float)
        expected = {
            "min": rows.min(0),
            "max": rows.max(0),
            "mean": rows.mean(0),
            "std": rows.std(0),
            "count": [len(rows)],
        }
        for part, values in (
            expected | {f"q{q:02}": np.percentile(rows, q, axis=0) for q in (1, 50, 99)}
        ).items():
            np.testing.assert_allclose(stats[key][part], values, atol=1e-9)
    episodes = pq.read_table(root / "meta/episodes").to_pylist()
    for row, (read, _) in zip(episodes, found, strict=True):
        actions = np.array(read["action"], float)
        np.testing.assert_allclose(row["stats/action/mean"], actions.mean(0), atol=1e-9)
        np.testing.assert_allclose(row["stats/action/q99"], np.percentile(actions, 99, axis=0), atol=1e-9)
        assert np.shape(row["stats/observation.images.image/std"]) == (3, 1, 1)
    card = (root / "README.md").read_text()
    assert "lerobot-train" in card and re.search(r"memobench eval --policy lerobot:.* --replan 10", card)
    manifest = read_manifest(root / "memobench.json")
    for words, warnings in ((40, 0), (50, 1)):
        prompts = ("Go.", "left " * words)
        assert len(export_warnings(msgspec.structs.replace(manifest, prompts=prompts))) == warnings
    pixels = np.array([frame.image for _, truth in found for frame in truth.replay.sent]) / 255
    for part in ("mean", "std"):
        expected = getattr(pixels, part)((0, 1, 2)).reshape(3, 1, 1)
        np.testing.assert_allclose(stats["observation.images.image"][part], expected, atol=0.02)
    features = json.loads((root / "meta/info.json").read_text())["features"]
    assert len([name for name in features if name.startswith(("observation", "action"))]) == 4


def test_hdf5_has_liberos_keys_and_the_papers_attribute(checked):
    root, found = checked("hdf5")
    with h5py.File(root / "two-lamps_demo.hdf5") as file:
        demo, (read, truth) = file["data/demo_1"], found[1]
        assert file["data"].attrs["total"] == sum(truth.trace.steps for _, truth in found)
        assert json.loads(file["data"].attrs["problem_info"])["language_instruction"].startswith("Press the")
        np.testing.assert_array_equal(demo["states"], truth.trace.poses[:-1])
        np.testing.assert_array_equal(
            demo["obs/joint_states"], [frame.joints[:7] for frame in truth.replay.sent]
        )
        np.testing.assert_allclose(
            demo["robot_states"][0, 5:], [1, 0, 0, 0], atol=0.05
        )  # Pointing down, as xyzw.
        assert list(np.flatnonzero(demo["dones"])) == [demo.attrs["num_samples"] - 1]
        assert demo["obs/agentview_image"] == demo["obs/agentview_rgb"]
        meta = json.loads(demo.attrs["meta_data"])
    assert meta["operating_type"] == [[0, 0, 0], [1, 1, 1]]
    assert meta["memory"] == [list(checkpoint.memory) for checkpoint in truth.record.checkpoints]
    assert meta["key_frame"] == list(np.flatnonzero(read["key_frame"]))
    assert meta["timestep_exec_start_idx"] == min(truth.replay.prompts)


def test_robomme_has_an_episode_for_each_prompt_and_stores_frames_once(checked):
    root, found = checked("robomme", memory="oracle")
    for read, truth in found:
        assert {step: read["subgoal"][step] for step in truth.replay.memories} == truth.replay.memories
    with h5py.File(root / "memobench_two-lamps.h5") as file:
        assert [file[f"episode_{n}"].attrs["episode_index"] for n in range(len(file))] == [0, 0, 1, 1]
        assert (
            file["episode_2/timestep_3/obs"]
            == file["episode_3/timestep_3/obs"]
            != file["episode_0/timestep_3/obs"]
        )
        assert file["episode_0/timestep_0/action/joint_action"][7] == 1  # Open.


def test_rlds(checked):
    root, _ = checked("rlds", memory="oracle", granularity="coarse")
    (split,) = json.loads((root / "memobench/1.0.0/dataset_info.json").read_text())["splits"]
    assert split["shardLengths"] == ["1", "1"]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.text(max_size=200), min_size=1),
    st.lists(st.integers(0, 2**31 - 1), min_size=1),
    arrays(np.float32, st.integers(1, 50)),
)
def test_protobuf_reads_back_what_is_encoded(tmp_path_factory, texts, integers, floats):
    path = tmp_path_factory.mktemp("record") / "record"
    columns = {"texts": np.array(texts, object), "integers": np.array(integers), "floats": floats}
    tfrecord.write_example({name: tfrecord.feature(values) for name, values in columns.items()}, path)
    read = example(path)
    assert [text.decode() for text in read["texts"]] == texts and read["integers"] == integers
    np.testing.assert_array_equal(read["floats"], floats)
