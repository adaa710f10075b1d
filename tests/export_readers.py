"""Reads exports by their documented keys, with no code of memobench's.

Each reader yields, for each episode, a map from `state`, `action`, `prompt`, `image`, `wrist_image`
and the labels to a row for each frame. Images come upright.
"""

import io
import json
import struct
from pathlib import Path

import av
import google_crc32c
import h5py
import numpy as np
import PIL.Image
import pyarrow.parquet as pq
from google.protobuf import descriptor_pb2, empty_pb2, unknown_fields

CAMERAS = ("image", "wrist_image")


class Lazy:
    """Rows that are fetched only when asked for."""

    def __init__(self, fetch):
        self._fetch = fetch

    def __getitem__(self, row):
        return self._fetch(row)


def _lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _video(path):
    with av.open(str(path)) as container:
        return {
            round(frame.time * 20, 4): frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)
        }


def _lerobot_rows(table, prompts, state, action):
    rows = table.to_pydict()
    np.testing.assert_allclose(rows["timestamp"], np.arange(len(table)) / 20, atol=1e-5)
    assert rows["frame_index"] == list(range(len(table)))
    return {name.removeprefix("label."): values for name, values in rows.items()} | {
        "state": np.float32(rows[state]),
        "action": np.float32(rows[action]),
        "prompt": [prompts[index] for index in rows["task_index"]],
    }


def lerobot_v2(root, state="state", action="actions", video_prefix=""):
    info = json.loads((root / "meta/info.json").read_text())
    prompts = {row["task_index"]: row["task"] for row in _lines(root / "meta/tasks.jsonl")}
    for episode in _lines(root / "meta/episodes.jsonl"):
        place = {"episode_chunk": episode["episode_index"] // 1000, "episode_index": episode["episode_index"]}
        table = pq.read_table(root / info["data_path"].format(**place))
        videos = {
            key: _video(root / info["video_path"].format(video_key=video_prefix + key, **place))
            for key in CAMERAS
        }
        assert {len(table), *map(len, videos.values())} == {episode["length"]}
        yield _lerobot_rows(table, prompts, state, action) | videos


def groot(root):
    for read in lerobot_v2(root, "observation.state", "action", "observation.images."):
        assert set(read["action"][:, -1]) <= {0, 1}
        read["action"][:, -1] = 1 - 2 * read["action"][:, -1]
        yield read


def lerobot_v3(root):
    info = json.loads((root / "meta/info.json").read_text())
    prompts = pq.read_table(root / "meta/tasks.parquet")["task"].to_pylist()
    for row in pq.read_table(root / "meta/episodes/chunk-000/file-000.parquet").to_pylist():

        def path(kind, prefix, row=row, **more):
            place = {name: row[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
            return root / info[kind].format(**place, **more)

        table = pq.read_table(
            path("data_path", "data"), filters=[("episode_index", "=", row["episode_index"])]
        )
        assert table["index"].to_pylist() == list(range(row["dataset_from_index"], row["dataset_to_index"]))
        read = _lerobot_rows(table, prompts, "observation.state", "action")
        for camera, key in zip(
            CAMERAS, ("observation.images.image", "observation.images.image2"), strict=True
        ):
            frames = _video(path("video_path", f"videos/{key}", video_key=key))
            start = round(row[f"videos/{key}/from_timestamp"] * 20)
            read[camera] = [frames[start + frame] for frame in range(row["length"])]
        yield read


def _columns(group):
    return {name: (data.asstr() if data.dtype == object else data)[()] for name, data in group.items()}


def _in_order(root, pattern):
    tasks = dict.fromkeys(
        entry["task"] for entry in json.loads((root / "memobench.json").read_bytes())["episodes"]
    )
    return [root / pattern.format(task) for task in tasks]


def hdf5(root):
    for path in _in_order(root, "{}_demo.hdf5"):
        with h5py.File(path) as file:
            for number in range(file["data"].attrs["num_demos"]):
                demo = file[f"data/demo_{number}"]
                yield _columns(demo["labels"]) | {
                    "state": np.hstack([demo["obs/ee_states"], demo["obs/gripper_states"]]),
                    "action": demo["actions"][()],
                    "prompt": demo["prompt"].asstr()[()],
                    "image": Lazy(lambda row, demo=demo: demo["obs/agentview_rgb"][row][::-1]),
                    "wrist_image": Lazy(lambda row, demo=demo: demo["obs/eye_in_hand_rgb"][row][::-1]),
                }


def robomme(root):
    """The episodes of one demonstration are put together again, as far as they are not video."""
    for path in _in_order(root, "memobench_{}.h5"):
        with h5py.File(path) as file:
            prompts = []
            for number in range(len(file)):
                episode = file[f"episode_{number}"]
                steps = [
                    episode[f"timestep_{k}"] for k in range(sum(n.startswith("timestep_") for n in episode))
                ]
                video = [step["info/is_video_demo"][()] for step in steps]
                assert video == sorted(video, reverse=True) and len(prompts) <= sum(video) < len(steps)
                prompts += [
                    step["info/simple_subgoal"][()].decode() for step in steps[len(prompts) : sum(video)]
                ]
                watching = episode["labels/watching"][()]
                goal = episode["setup/task_goal"][()][0].decode()
                for step, watched in zip(steps[sum(video) :], watching[sum(video) :], strict=True):
                    prompts.append(step["info/simple_subgoal"][()].decode() if watched else goal)
                if steps[-1]["info/is_completed"][()]:
                    yield _robomme_rows(episode, steps) | {"prompt": prompts}
                    prompts = []
            assert not prompts


def _robomme_rows(episode, steps):
    return _columns(episode["labels"]) | {
        "state": [[*step["obs/joint_state"][()], step["obs/gripper_state"][0]] for step in steps],
        "action": np.array([step["action/joint_action"][()] for step in steps]) * np.float32([*[1] * 7, -1]),
        "subgoal": [step["info/simple_subgoal"][()].decode() for step in steps],
        "image": Lazy(lambda row: steps[row]["obs/front_rgb"][()]),
        "wrist_image": Lazy(lambda row: steps[row]["obs/wrist_rgb"][()]),
    }


def _fields(data):
    return [
        (field.field_number, field.data)
        for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))
    ]


def example(path):
    """The one `tf.train.Example` of a TFRecord file, parsed by protobuf itself."""
    data = Path(path).read_bytes()
    assert struct.unpack("<Q", data[:8]) == (len(data) - 16,)
    for payload, stored in ((data[:8], data[8:12]), (data[12:-4], data[-4:])):
        turned = (int.from_bytes(stored, "little") - 0xA282EAD8) % 2**32
        assert (turned >> 17 | turned << 15) % 2**32 == google_crc32c.value(payload)
    features = {}
    for _, entry in _fields(_fields(data[12:-4])[0][1]):
        (_, name), (_, feature) = _fields(entry)
        ((kind, values),) = _fields(feature)
        if kind == 1:
            features[name.decode()] = [value for _, value in _fields(values)]
        elif kind == 2:
            features[name.decode()] = np.frombuffer(_fields(values)[0][1], "<f4")
        else:  # This message, too, has packed integers for its first field.
            features[name.decode()] = list(descriptor_pb2.SourceCodeInfo.Location.FromString(values).path)
    return features


def rlds(root):
    for path in sorted(root.glob("memobench/1.0.0/memobench-train.tfrecord-*")):
        steps = {name.removeprefix("steps/"): values for name, values in example(path).items()}
        read = {
            name: [np.asarray(PIL.Image.open(io.BytesIO(data))) for data in steps.pop(f"observation/{name}")]
            for name in CAMERAS
        }
        for name, values in steps.items():
            read[name.removeprefix("label/")] = [v.decode() if isinstance(v, bytes) else v for v in values]
        assert read["is_last"] == read["is_first"][::-1] == [0] * (len(read["step"]) - 1) + [1]
        yield read | {
            "state": steps["observation/state"].reshape(-1, 8),
            "action": steps["action"].reshape(-1, 7),
            "prompt": read["language_instruction"],
        }


READERS = {
    "lerobot-v2": lerobot_v2,
    "lerobot-v3": lerobot_v3,
    "hdf5": hdf5,
    "robomme": robomme,
    "rlds": rlds,
    "groot": groot,
}
LOSSLESS = ("hdf5", "robomme")
