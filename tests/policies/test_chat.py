import base64
import contextlib
import io
import json

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stub_model_servers import http_server
from synthetic_frames import connected, frame, observation

from memobench.core.policy import Choice
from memobench.errors import InfrastructureError, PolicyError, UsageError
from memobench.policies.clients.chat_prompts import read_choice

OPTIONS = (Choice("the red cube", (5, 5)), Choice("a carton", (20, 8)), Choice("a carton", (20, 24)))


@contextlib.contextmanager
def chat_server(*replies, models=("small",)):
    """Gives `replies` in turn, the last for ever. `log` has each request's `text` and `images`."""
    replies = list(replies)

    def respond(request):
        if request.path == "/v1/models":
            return {"data": [{"id": name} for name in models]}
        assert (request.method, request.path) == ("POST", "/v1/chat/completions")
        body = json.loads(request.body)
        parts = [part for message in body["messages"] for part in message["content"]]
        urls = [
            part["image_url"]["url"].removeprefix("data:image/png;base64,")
            for part in parts
            if "image_url" in part
        ]
        images = [np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(url)))) for url in urls]
        server.log.append(
            body | {"text": "\n".join(part.get("text", "") for part in parts), "images": images}
        )
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        return reply if isinstance(reply, tuple | dict) else {"choices": [{"message": {"content": reply}}]}

    with http_server("chat", respond) as server:
        yield server


def seeds(request):
    """Which made-up frames a request shows. The one with letters drawn on it is None."""
    return [
        next((s for s in range(10) if np.array_equal(image, frame(s).image)), None)
        for image in request["images"]
    ]


def test_frames_are_sampled_in_order_and_forgotten_at_a_reset():
    with chat_server("Answer: C") as server, connected(server.spec + "?frames=3") as policy:
        for seed in (0, 0, 0, 0, 0, 0, 1, 2, 3, 4):
            policy.observe(frame(seed, watching=True))
        assert policy.choose(observation(9, options=OPTIONS, memory="It was on the left.")) == 2
        policy.reset()
        policy.choose(observation(8, options=OPTIONS))
    assert [seeds(request) for request in server.log] == [[0, 2, 4, 9, None], [8, None]]
    assert server.log[0]["model"] == "small"
    for words in ("At 3.5 s", "It was on the left.", "C. a carton (row 20, column 24)"):
        assert words in server.log[0]["text"]


def test_notes_are_all_that_is_kept():
    replies = ["<think>hm</think>NOTE-A", "NOTE-B", "A"]
    with chat_server(*replies) as server, connected(server.spec + "?memory=notes&frames=2") as policy:
        for seed in (1, 2, 3):
            policy.observe(frame(seed))
        assert policy.choose(observation(9, options=OPTIONS)) == 0
        policy.reset()
        policy.choose(observation(9, options=OPTIONS))
    assert [seeds(request) for request in server.log] == [[1, 2], [3], [9, None], [9, None]]
    notes = [request["text"].split("Your notes so far: ")[1].split("\n")[0] for request in server.log]
    assert notes == ["none.", "NOTE-A", "NOTE-B", "none."]


@pytest.mark.parametrize(("limits", "queries"), [(2, 3), (20, 9)])
def test_rate_limits_are_retried_a_bounded_number_of_times(limits, queries):
    replies = [(429, {"Retry-After": "0"}, b"slow down")] * limits
    expectation = (
        pytest.raises(InfrastructureError, match="HTTP 429")
        if limits >= queries
        else contextlib.nullcontext()
    )
    with chat_server(*replies, "B") as server, connected(server.spec) as policy, expectation:
        assert policy.choose(observation(options=OPTIONS)) == 1
    assert len(server.log) == queries


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ("I cannot tell.", PolicyError),
        (None, PolicyError),
        ({"error": "overloaded"}, InfrastructureError),
        ({"choices": []}, InfrastructureError),
    ],
)
def test_a_useless_reply_is_a_policy_or_an_infrastructure_error(reply, error):
    with chat_server(reply) as server, connected(server.spec) as policy, pytest.raises(error):
        policy.choose(observation(options=OPTIONS))


def test_a_server_with_several_models_needs_one_named():
    with chat_server("A", models=("a", "org/b")) as server:
        with pytest.raises(UsageError, match=r"\?model=NAME.*a, org/b"):
            connected(server.spec)
        with connected(server.spec + "?model=org/b&max_tokens=9") as policy:
            policy.choose(observation(options=OPTIONS))
    assert (server.log[0]["model"], server.log[0]["max_tokens"]) == ("org/b", 9)


@pytest.mark.parametrize(
    ("reply", "index"),
    [
        ("B", 1),
        (" a.\n", 0),
        ("Option C", 2),
        ("B. a carton (row 20, column 8)", 1),
        ("The lamp flashed 3 times.\n**Answer:** A", 0),
        ("Answer: A. No, wait. Final answer: option B.", 1),
        ('```json\n{"choice": "C"}\n```', 2),
        ("The answer is (B), a carton.", 1),
        ("<think>Answer: A</think>B", 1),
        ("The red cube.", 0),
        ("Answer: the red cube", 0),
        ("<think>Answer: A", None),
        ("A carton.", None),
        ("Answer: A carton", None),
        ("The answers vary.", None),
        ("Answer: D", None),
        ("Answer: 1", None),
        ("Answer: B or C", None),
        ("Answer: A, B", None),
        ("Answer: Both", None),
        ("A. the red cube\nB. a carton\nC. a carton", None),
        ("", None),
    ],
)
def test_reading_a_choice(reply, index):
    assert read_choice(reply, OPTIONS) == index


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(), st.integers(0, 2))
def test_a_final_answer_wins_over_any_text(preamble, index):
    assert read_choice(preamble, OPTIONS) in (None, 0, 1, 2)
    assert read_choice(f"{preamble}\nAnswer: {'ABC'[index]}", OPTIONS) == index
