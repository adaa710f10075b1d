"""History that is too long for one message reaches each kind of server whole, in order and in pieces."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from openpi_server import OpenpiServer, digest
from server_process import serving
from stub_model_servers import closing_gripper, in_thread, robomme_server
from synthetic_frames import connected, frame, observation
from websockets.sync.server import serve

from memobench import Choice, PolicyError, UsageError, load_policy
from memobench.policies.clients import openpi_family, robomme
from memobench.policies.clients.chat_frames import KeptFrames
from memobench.policies.clients.chat_prompts import HistoryFrame, text
from memobench.policies.transport.codec import pack, unpack
from memobench.policies.transport.endpoint import Endpoint
from memobench.policies.transport.timeouts import ReplyTimeout

FRAMES = [frame(seed, watching=True) for seed in range(25)]
SOURCE = """
import zlib
import numpy as np
from memobench import Policy, PolicyError

class Digesting(Policy):
    history, history_cameras = 1, ("agentview",)

    def reset(self):
        self.memory = 0

    def observe(self, frame):
        if frame.instruction == "Give up.":
            raise PolicyError("It gave up.")
        words = repr((frame.instruction, frame.watching)).encode()
        for part in (frame.image, frame.state, frame.joints, words):
            self.memory = zlib.crc32(part, self.memory)

    def act(self, observation):
        return np.random.default_rng(self.memory).uniform(-1, 1, (5, 7))

    def choose(self, observation):
        return self.memory % len(observation.options)
"""


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """A piece holds ten synthetic frames."""
    monkeypatch.setattr(openpi_family, "PIECE_BYTES", 10 * (2 * 32 * 32 * 3 + 2048))


def shown(policy, frames=FRAMES):
    policy.reset()
    for one in frames:
        policy.observe(one)
    return policy


def test_openpis_real_server_gets_every_frame_once_and_one_reset():
    with OpenpiServer("nan", times=2) as server, connected(f"{server.spec}?history=1") as policy:
        assert np.isfinite(shown(policy).act(observation(24))).all()  # The pieces' actions are not judged.
        requests = server.requests()
    flags = [(r["reset"], r.get("history/more"), len(r["history/prompt"])) for r in requests]
    assert flags == [(True, True, 10), (False, True, 10), (False, None, 5)]
    for key in ("image", "wrist_image"):
        rows = [row for request in requests for row in request[f"history/{key}"]["rows"]]
        assert rows == [digest(getattr(one, key)) for one in FRAMES]


@pytest.mark.parametrize("protocol", ["openpi", "robomme"])
def test_a_served_policy_answers_as_it_does_locally(tmp_path, protocol):
    (tmp_path / f"pieces_{protocol}.py").write_text(SOURCE)
    local, options = f"py:{tmp_path}/pieces_{protocol}.py:Digesting", (Choice("it", (0, 0)),) * 1000
    with serving(local, "--protocol", protocol) as spec:
        with closing(load_policy(spec)) as policy:
            expected = shown(load_policy(local)).act(observation(24))
            assert np.array_equal(shown(policy).act(observation(24)), expected)
            with pytest.raises(PolicyError, match="gave up"):
                shown(policy, [replace(FRAMES[0], instruction="Give up."), *FRAMES]).act(observation(24))
            assert np.array_equal(shown(policy).act(observation(24)), expected)
        if protocol == "openpi":
            with closing(load_policy(f"{spec}&choices=true")) as policy:
                asked = observation(24, options=options)
                assert shown(policy).choose(asked) == shown(load_policy(local)).choose(asked)


def test_robommes_buffer_and_video_are_those_of_a_single_message():
    with robomme_server(closing_gripper(8)) as server, connected(server.spec) as policy:
        for _ in range(2):
            for one in FRAMES:
                policy.observe(one)
            policy.act(observation(24))
    assert np.array_equal(server.log[-1].memory, [one.image for one in FRAMES * 2])
    assert [entry.video for entry in server.log] == [24, 24]


def test_robommes_buffer_ends_at_the_present_when_frames_are_skipped():
    with robomme_server(closing_gripper(8)) as server, connected(f"{server.spec}?history=20") as policy:
        assert policy.history == 20
        shown(policy, FRAMES[:2]).act(observation(1))
        policy.observe(FRAMES[2])
        policy.act(observation(3))
        policy.act(observation(4))
    assert np.array_equal(server.log[-1].memory, [one.image for one in FRAMES[:5]])


def test_a_robomme_model_that_overflows_stops_the_run_with_the_remedy(monkeypatch, caplog):
    def converse(connection):
        connection.send(pack({}))
        for request in map(unpack, connection):
            confirmed = pack({"reset_finished": True, "add_buffer_finished": True})
            connection.send(
                "ValueError: all input arrays must have the same shape" if "prompt" in request else confirmed
            )

    monkeypatch.setattr(robomme, "FRAME_LIMIT", 15)
    with (
        in_thread(serve(converse, "127.0.0.1", 0)) as port,
        connected(f"robomme://127.0.0.1:{port}") as policy,
    ):
        shown(policy)
        assert "Add ?history=N" in caplog.text
        with pytest.raises(UsageError, match=r"Add \?history=N.*same shape"):
            policy.act(observation(24))


def test_a_first_release_server_gets_no_query_that_it_did_not_get_before():
    requests = []

    def converse(connection):
        connection.send(pack({"memobench": {"history": 1}}))
        for data in connection:
            requests.append(unpack(data))
            connection.send(pack({"actions": np.zeros((5, 7))}))

    with (
        in_thread(serve(converse, "127.0.0.1", 0)) as port,
        connected(f"openpi://127.0.0.1:{port}?history=1") as policy,
    ):
        shown(policy).act(observation(24))
    assert [len(request["history/image"]) for request in requests] == [25]


def test_a_reply_may_take_longer_only_for_much_history():
    timeout = ReplyTimeout(Endpoint(dialect="openpi", host="127.0.0.1", port=1), 60, 600)
    timeout.first = False
    for frames, seconds in ((5, 60), (640, 600)):
        with timeout.for_history(frames):
            assert timeout.seconds == seconds
    assert timeout.seconds == 60


def test_chat_drops_unchanged_frames_only_when_there_are_too_many():
    kept = KeptFrames()
    for step, words in enumerate("aaabbac"):
        kept.append(HistoryFrame(step, "Go.", text(words)))
    assert "".join(one.part["text"] for one in kept.sample(7)) == "aaabbac"
    assert [one.step for one in kept.sample(6)] == [0, 3, 5, 6]
    assert [one.step for one in kept.sample(2)] == [0, 6]
    assert KeptFrames().sample(3) == []
