"""Each dialect's conventions, without the simulator."""

import threading

import numpy as np
import pytest
from stub_model_servers import (
    closing_gripper,
    http_server,
    memoryvla_server,
    oft_server,
    robomme_server,
    vla_eval_server,
)
from synthetic_frames import connected, frame, observation

from memobench.errors import InfrastructureError, PolicyError, UsageError

SERVERS = [(oft_server, 7), (memoryvla_server, 7), (vla_eval_server, 7), (robomme_server, 8)]


@pytest.mark.parametrize(("start", "width"), SERVERS)
@pytest.mark.parametrize("profile", ["upright", "libero"])
def test_images_state_prompt_and_gripper(start, width, profile):
    seen = observation(memory="It was the “red” one.")
    with start(closing_gripper(width)) as server, connected(f"{server.spec}?profile={profile}") as policy:
        chunk = policy.act(seen)
    assert np.array_equal(np.sign(chunk), closing_gripper(width)(None))
    (entry,) = server.log
    columns = slice(None, None, -1 if profile == "libero" else 1)
    assert np.array_equal(entry.image, seen.image[:, columns])
    assert np.array_equal(entry.wrist, seen.wrist_image[:, columns])
    assert entry.prompt == (seen.prompt.lower() if start is robomme_server else seen.prompt)
    if start is not memoryvla_server:
        assert np.array_equal(entry.state, seen.joints if width == 8 else seen.state)


@pytest.mark.parametrize(("start", "width"), SERVERS)
def test_conversion_hides_neither_a_nan_gripper_nor_a_wrong_width(start, width):
    chunks = iter([[[0] * (width - 1) + [np.nan]] * 2, np.zeros((2, 5))])
    with start(lambda _: next(chunks)) as server, connected(server.spec) as policy:
        with pytest.raises(PolicyError, match="NaN"):
            policy.act(observation())
        with pytest.raises(PolicyError, match=rf"shape \(2, 5\).*\(n, {width}\)"):
            policy.act(observation())


@pytest.mark.parametrize("start", [memoryvla_server, vla_eval_server])
def test_watched_frames_become_queries_and_a_reset_is_passed_on(start):
    with start(closing_gripper(7)) as server, connected(server.spec) as policy:
        assert 1 <= policy.history <= 10
        for _ in range(2):
            policy.observe(frame(1, watching=True))
            policy.observe(frame(2))
            policy.act(observation(2))
            policy.reset()
    assert [entry.first for entry in server.log] == [True, False] * 2
    assert np.array_equal([entry.image for entry in server.log], [frame(1).image, frame(2).image] * 2)


def test_robomme_subgoals():
    with robomme_server(closing_gripper(8)) as server:
        for query in ("", "?subgoals=true"):
            with connected(server.spec + query) as policy:
                policy.act(observation(instruction="Go."))
                policy.act(observation(instruction="Go.", memory="Left."))
    sent = [(entry.prompt, entry.subgoal) for entry in server.log]
    assert sent == [("go.", None), ("go. left.", "left."), ("go.", "go."), ("go.", "left.")]


def test_robomme_is_told_that_all_before_a_new_prompt_is_its_video():
    with robomme_server(closing_gripper(8)) as server, connected(server.spec) as policy:
        for _ in range(2):
            for instruction, frames in (("Go.", 3), ("Go.", 2), ("Stop.", 4), ("Stop.", 1)):
                for _ in range(frames):
                    policy.observe(frame())
                policy.act(observation(instruction=instruction))
            policy.reset()
    assert [entry.video for entry in server.log] == [2, 2, 8, 8] * 2


@pytest.mark.parametrize(
    ("start", "width", "query", "words", "warnings"),
    [
        (vla_eval_server, 7, "", 30, 0),
        (vla_eval_server, 7, "", 50, 1),
        (robomme_server, 8, "", 50, 0),
        (robomme_server, 8, "", 70, 1),
        (robomme_server, 8, "?subgoals=true", 70, 0),
    ],
)
def test_an_oracle_text_that_the_model_may_cut_off_gets_one_warning(
    start, width, query, words, warnings, caplog
):
    with start(closing_gripper(width)) as server, connected(server.spec + query) as policy:
        for _ in range(2):
            policy.act(observation(memory="left " * words))
    assert caplog.text.count("token limit") == warnings


def test_memoryvla_may_answer_with_one_action():
    with memoryvla_server(lambda _: np.ones((1, 7))) as server, connected(server.spec) as policy:
        assert policy.act(observation()).tolist() == [[1] * 7]


@pytest.mark.parametrize(
    ("dialect", "reply", "message"),
    [
        ("oft", "error", "answered 'error'.*--num_images_in_input 2"),
        ("oft", [{"__numpy__": "AAAAAAAAAAA=", "dtype": "|O", "shape": [1]}], "not accepted"),
        ("oft", (200, {}, b"<html>"), "not JSON"),
        ("oft", (200, {}, b"[" * 100_000), "not JSON"),
        ("memoryvla", (400, {}, b'{"error": "No text provided"}'), "HTTP 400.*No text provided"),
        ("memoryvla", (503, {}, b"busy"), "HTTP 503"),
        ("memoryvla", {"actions": []}, "without 'response'"),
        ("memoryvla", (200, {}, b" " * (17 << 20)), "more than 16 MiB"),
    ],
    ids=range(8),
)
def test_an_error_reply_is_never_scored_nor_sent_twice(dialect, reply, message):
    with http_server(dialect, lambda _: reply) as server, connected(server.spec) as policy:
        with pytest.raises(InfrastructureError, match=message):
            policy.act(observation())
        assert len(server.requests) == 1


def test_a_hung_http_server_gets_the_long_wait_only_once():
    release = threading.Event()
    with http_server("oft", lambda _: release.wait(60)) as server, connected(server.spec, 0.05) as policy:
        for waited in ("0.5", "0.05"):
            with pytest.raises(InfrastructureError, match=f"did not reply within {waited} s"):
                policy.act(observation())
        release.set()


@pytest.mark.parametrize("dialect", ["openpi", "robomme", "vla-eval"])
def test_a_websocket_dialect_on_an_http_server_says_to_check_the_dialect(dialect):
    with (
        http_server(dialect, lambda _: (404, {}, b"")) as server,
        pytest.raises(InfrastructureError, match="dialect"),
    ):
        connected(server.spec)


def test_a_dialect_of_images_refuses_state_observations():
    blind = type(seen := observation())(**vars(seen) | {"image": None, "wrist_image": None})
    with oft_server(closing_gripper(7)) as server, connected(server.spec) as policy:
        with pytest.raises(UsageError, match="`observe='state'`"):
            policy.act(blind)
        assert not server.log
