"""The `openpi://` client against openpi's real server class."""

import os
import signal

import numpy as np
import pytest
from openpi_server import OpenpiServer, digest
from synthetic_frames import connected, frame, observation

from memobench.errors import InfrastructureError, PolicyError


def test_a_request_has_the_four_libero_keys_and_the_profile_mirrors_both_images():
    seen = observation(memory="It was the red one.")
    with OpenpiServer() as server:
        for query in ("", "?profile=libero"):
            with connected(server.spec + query) as policy:
                assert policy.act(seen).tolist() == [[0, 0, 0, 0, 0, 0, -1]] * 10
        upright, mirrored = server.requests()
    assert set(upright) == {"observation/image", "observation/wrist_image", "observation/state", "prompt"}
    assert upright["prompt"] == "Pick up the cube. It was the red one."
    assert upright["observation/state"]["values"] == seen.state.tolist()
    for key, image in (("observation/image", seen.image), ("observation/wrist_image", seen.wrist_image)):
        assert upright[key] == {"shape": [32, 32, 3], "dtype": "uint8", "digest": digest(image)}
        assert mirrored[key]["digest"] == digest(image[:, ::-1])


def test_history_is_sent_once_and_never_crosses_a_reset():
    with OpenpiServer() as server, connected(server.spec + "?history=2") as policy:
        policy.observe(frame(1, watching=True))
        policy.observe(frame(2))
        policy.act(observation(2))
        policy.act(observation(3))
        policy.observe(frame(4))
        policy.reset()
        policy.observe(frame(5))
        policy.act(observation(5))
        requests = server.requests()
    assert [request["reset"] for request in requests] == [True, False, True]
    assert [request["history/wrist_image"]["rows"] for request in requests] == [
        [digest(frame(seed).wrist_image) for seed in seeds] for seeds in ([1, 2], [], [5])
    ]
    assert requests[0]["history/watching"]["values"] == [True, False]
    assert requests[1]["history/image"]["shape"] == [0, 32, 32, 3]


@pytest.mark.parametrize(
    ("behaviour", "error", "message"),
    [
        ("raise", InfrastructureError, "reported an error: .*CUDA out of memory"),
        ("keyless", InfrastructureError, "replied without 'actions'"),
        ("oversized", InfrastructureError, "more than 16 MiB"),
        ("misshapen", PolicyError, r"shape \(10, 5\).*\(n, 7\)"),
    ],
)
def test_a_bad_reply_is_named_and_the_next_episode_works(behaviour, error, message):
    with OpenpiServer(behaviour, times=1) as server, connected(server.spec) as policy:
        with pytest.raises(error, match=message):
            policy.act(observation())
        policy.reset()
        assert policy.act(observation()).shape == (10, 7)


def test_a_late_reply_is_never_taken_for_the_next_one(tmp_path):
    np.savez(tmp_path / "chunks.npz", *(np.full((1, 7), turn) for turn in range(4)))
    with (
        OpenpiServer("replay", chunks=tmp_path / "chunks.npz") as server,
        connected(server.spec, 2) as policy,
    ):
        policy.act(observation())
        os.kill(server.process.pid, signal.SIGSTOP)
        with pytest.raises(InfrastructureError, match=r"did not reply within 2 s.*`timeout`"):
            policy.act(observation(1))
        os.kill(server.process.pid, signal.SIGCONT)
        policy.reset()
        turn = int(policy.act(observation(2))[0, 0])
        assert server.requests()[turn]["observation/image"]["digest"] == digest(observation(2).image)


def test_a_server_that_stops_reading_does_not_hang_a_large_request():
    with OpenpiServer() as server, connected(server.spec, 1) as policy:
        policy.act(observation())
        os.kill(server.process.pid, signal.SIGSTOP)
        with pytest.raises(InfrastructureError, match="did not reply within 1 s"):
            policy.act(observation(size=2500))


def test_a_slow_first_reply_is_waited_out():
    with OpenpiServer("block", seconds=1.5, times=1) as server, connected(server.spec, 1) as policy:
        assert policy.act(observation()).shape == (10, 7)


def test_only_a_stateless_server_is_reconnected_in_mid_episode():
    with (
        OpenpiServer() as server,
        connected(server.spec) as plain,
        connected(server.spec + "?history=1") as remembering,
    ):
        server.kill()
        server.start()
        assert plain.act(observation()).shape == (10, 7)
        with pytest.raises(InfrastructureError, match="closed the connection"):
            remembering.act(observation())
        server.kill()
        with pytest.raises(InfrastructureError, match="cannot be reached"):
            plain.act(observation())


@pytest.mark.full
def test_a_server_that_blocks_past_its_own_keep_alive_loses_no_episode():
    with OpenpiServer("block", after=1, times=1, seconds=45) as server:
        with connected(server.spec + "?history=1", timeout=60) as policy:
            shapes = [policy.act(observation(seed)).shape for seed in range(3)]
        assert shapes == [(10, 7)] * 3
        assert [request["reset"] for request in server.requests()] == [True, False, False]
