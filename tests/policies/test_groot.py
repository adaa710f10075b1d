import contextlib
import io
import pickle
from pathlib import Path

import msgpack
import numpy as np
import pytest
from expert_replay import play, references, replaying
from groot_checkouts import each_checkout
from groot_stub import FORMS, POSE, groot_server, modalities, zeromq_server
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from openpi_server import digest
from reader_venvs import python_of
from server_process import ServerProcess, free_port
from synthetic_frames import connected, frame, observation

from memobench.core.policy_spec import load_policy, scheme_of
from memobench.errors import InfrastructureError, PolicyError, UsageError
from memobench.policies.transport.groot_codec import pack_groot, unpack_groot

CHUNK = np.tile([0.5, 0.25, 0, 0, 0, -0.5, 1], (16, 1))
CHUNK[1, -1] = -1
VIDEO = [-600, -15, 0]
"""The first reaches before the episode at one checkpoint, and into it at the next."""


def steps_shown(reference, step):
    return [max(step + delta, 0) for delta in VIDEO]


@pytest.mark.parametrize("form", FORMS)
def test_each_version_gets_its_own_form_and_the_frames_of_its_delta_indices(form):
    config = modalities(video=(-4, -2, 0), state=(-1, 0))
    with (
        groot_server(lambda _: CHUNK, form, config) as server,
        connected(server.spec + "?profile=libero") as policy,
    ):
        assert (policy.history, policy.history_cameras) == (1, ("agentview", "wrist"))
        for steps in (range(4), range(4, 40)):
            for step in steps:
                policy.observe(frame(step))
            assert np.array_equal(policy.act(observation(steps[-1], memory="Red.")), CHUNK)
        assert len(policy._frames) == 5
        policy.reset()
        policy.observe(frame(7))
        policy.act(observation(7))
    for sent, video, state in zip(
        server.log, ((0, 1, 3), (35, 37, 39), (7, 7, 7)), ((2, 3), (38, 39), (7, 7)), strict=True
    ):
        assert np.array_equal(sent.image, [frame(step).image[:, ::-1] for step in video])
        assert np.array_equal(sent.wrist_image, [frame(step).wrist_image[:, ::-1] for step in video])
        assert np.array_equal(sent.state, [frame(step).state for step in state])
    assert server.log[0].prompt == "Pick up the cube. Red."
    assert ("video" in server.log[1].keys) != ("video.image" in server.log[1].keys)
    assert set(server.endpoints) == {"get_modality_config", "get_action"}


def test_notes_come_from_the_info_beside_the_actions():
    with groot_server(lambda _: CHUNK) as server, connected(server.spec) as policy:
        policy.act(asked := observation())
    assert asked.notes == {"belief": "red"}


def test_only_what_the_model_takes_is_drawn():
    config = modalities()
    config["video"]["modality_keys"] = ["image"]
    with groot_server(lambda _: CHUNK, config=config) as server, connected(server.spec) as policy:
        assert (policy.history, policy.cameras) == (0, ("agentview",))
        policy.act(observation())
        config["state"]["delta_indices"] = [-3, 0]
        policy.reset()
        assert (policy.history, policy.history_cameras) == (1, ())


def test_the_replayed_expert_succeeds_and_the_history_spans_watch_segments():
    chunks = iter(replaying(8, 16))
    with groot_server(lambda _: next(chunks), config=modalities(video=VIDEO)) as server:
        play(server.spec, 8)
    expected = [one.digests(steps_shown(one, step)) for one in references() for step in one.queries(8)]
    assert [list(map(digest, sent.image)) for sent in server.log] == expected


def test_a_server_with_a_memory_of_its_own_is_reset_and_not_shared():
    with groot_server(lambda _: CHUNK) as server, connected(spec := f"{server.spec}?reset=true"):
        assert server.endpoints.count("reset") == 1
    assert scheme_of(spec).is_stateful(spec)


def test_the_api_token(monkeypatch):
    with groot_server(lambda _: CHUNK, token="hush") as server:
        with pytest.raises(UsageError, match=r"refused access.*MEMOBENCH_API_KEY"), connected(server.spec):
            pass
        monkeypatch.setenv("MEMOBENCH_API_KEY", "hush")
        with connected(server.spec) as policy:
            assert len(policy.act(observation())) == 16


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("video", {"modality_keys": ["ego_view"]}, "takes the cameras ego_view"),
        ("state", {"modality_keys": ["x", "joint_position"]}, "takes the state joint_position"),
        ("video", {"delta_indices": [0, 5]}, "future steps"),
        ("action", {"modality_keys": ["left_arm"]}, "predicts left_arm"),
        ("action", {"delta_indices": [0, 2, 4]}, "not each step"),
    ],
)
def test_another_embodiment_is_refused(kind, change, message):
    config = modalities()
    config[kind] |= change
    with groot_server(None, config=config) as server, pytest.raises(UsageError, match=message):
        connected(server.spec)


def test_bad_numbers_are_scored_and_a_failing_server_is_not():
    def fail(_):
        raise RuntimeError("CUDA out of memory")

    good = dict.fromkeys([*POSE, "gripper"], np.zeros((1, 16, 1), np.float32))
    for model, error, message in (
        (lambda _: CHUNK * np.nan, PolicyError, "NaN"),
        (lambda _: good | {"z": np.zeros((1, 16, 2))}, PolicyError, "16 values"),
        (lambda _: good | {"z": None}, InfrastructureError, "without 'z'"),
        (lambda _: good | {"z": "oops"}, InfrastructureError, "no arrays of numbers"),
        (fail, InfrastructureError, "CUDA out of memory"),
    ):
        with (
            groot_server(model) as server,
            connected(server.spec) as policy,
            pytest.raises(error, match=message),
        ):
            policy.act(observation())


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (None, "did not reply within 0.3 s"),
        (b"ERROR", "cannot be read"),
        (msgpack.packb({}), "no modality config"),
        (msgpack.packb([1]), "no modality config"),
        (
            msgpack.packb({b"nd": True, b"kind": b"O", b"type": "|O", b"data": pickle.dumps(1)}),
            "cannot be read",
        ),
    ],
)
def test_a_server_that_hangs_or_speaks_otherwise(reply, message):
    with zeromq_server(lambda _: reply) as spec, pytest.raises(InfrastructureError, match=message):
        load_policy(spec, first_timeout=0.3 if reply is None else 30).reset()


def test_a_server_that_is_absent_or_stops_is_reported_without_waiting_for_the_timeout(command, tmp_path):
    flags = ["--tasks", "pointed-out", "--episodes", 1, "--workers", 1, "--out", tmp_path]
    code, _, err = command("eval", "--policy", f"groot://127.0.0.1:{free_port()}", *flags)
    assert code == 1 and "cannot be reached" in err and "Traceback" not in err
    with contextlib.ExitStack() as stack:
        with groot_server(lambda _: CHUNK) as server:
            policy = stack.enter_context(connected(server.spec))
        with pytest.raises(InfrastructureError, match="closed the connection"):
            policy.act(observation())


def test_tls_is_refused():
    with pytest.raises(UsageError, match="SSH tunnel"):
        load_policy("groot://127.0.0.1?tls=true")


@given(arrays(st.sampled_from(["<f4", ">f8", "u1"]), (2, 3, 1)), st.booleans(), st.booleans())
def test_arrays_survive_both_encodings(array, as_npy, by_columns):
    sent = np.asfortranarray(array) if by_columns else array
    np.testing.assert_array_equal(unpack_groot(pack_groot({"a": sent}, as_npy=as_npy))["a"], array)


@given(st.integers(0, 140), st.binary(max_size=4))
def test_a_damaged_array_is_read_or_refused(place, damage):
    np.save(file := io.BytesIO(), np.zeros((2, 2), np.float32))
    data = file.getvalue()[:place] + damage + file.getvalue()[place + len(damage) :]
    with contextlib.suppress(ValueError):
        assert unpack_groot(msgpack.packb({"__ndarray_class__": True, "as_npy": data})).nbytes == 16


@pytest.mark.full
@each_checkout
@pytest.mark.parametrize("wrapped", [False, True], ids=["plain", "wrapped"])
def test_the_real_server(checkout, wrapped, tmp_path, monkeypatch):
    n15 = (checkout / "gr00t/eval/robot.py").exists()
    if n15 and wrapped:
        pytest.skip("N1.5 has no wrapper.")
    video = [-30, -15, 0] if n15 else VIDEO  # N1.5 takes evenly spaced steps only.
    np.save(tmp_path / "chunks.npy", replaying(8, 16))
    monkeypatch.setenv("MEMOBENCH_API_KEY", "hush")
    config = {"checkout": checkout, "chunks": tmp_path / "chunks.npy", "wrapped": wrapped, "video": video}
    server = ServerProcess(Path(__file__).with_name("serve_groot.py"), "groot", token="hush", **config)
    server.command[0] = python_of("groot")
    with server:
        play(server.spec, 8)
        queries = [(one, step) for one in references() for step in one.queries(8)]
        for sent, (one, step) in zip(server.requests(), queries, strict=True):
            steps = [max(step + delta, 0) for delta in video]
            assert sent["image"] == one.digests(steps)
            assert sent["wrist_image"] == one.digests(steps, "wrist")
            assert sent["prompt"].startswith("Put the carton") and np.shape(sent["state"]) == (1, 8)
