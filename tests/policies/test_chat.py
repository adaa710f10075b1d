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
from memobench.policies.clients.chat import PARAMETERS
from memobench.policies.clients.chat_prompts import read_choice
from memobench.policies.server_spec import ServerScheme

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
        (None, InfrastructureError),
        ({"error": "overloaded"}, InfrastructureError),
        ({"choices": []}, InfrastructureError),
    ],
)
def test_a_useless_reply_is_a_policy_or_an_infrastructure_error(reply, error):
    with chat_server(reply) as server, connected(server.spec) as policy, pytest.raises(error):
        policy.choose(observation(options=OPTIONS))


def completion(content, reason="stop", *, usage=None, refusal=None, **choice):
    message = {"content": content, "refusal": refusal}
    return {"choices": [{"message": message, "finish_reason": reason, **choice}], "usage": usage}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (completion("Hm, the answer is B, but", "length"), "'length'.*answer is B.*Raise max_tokens"),
        (completion("Answer: B", "content_filter"), "content_filter"),
        (completion("Answer: B", "abort"), "abort"),
        (completion("B", error={"message": "Provider disconnected"}), "Provider disconnected"),
        (completion("B") | {"error": {"message": "Upstream failed"}}, "Upstream failed"),
        (completion(None, refusal="I cannot help."), "refused: I cannot help"),
        (completion([{"type": "refusal", "refusal": "I cannot help."}]), "refused: I cannot help"),
        (completion("The answer is B, or", usage={"completion_tokens": 9}), "at 9 tokens"),
        (completion("<think>Answer: B"), "within its reasoning"),
        (completion("<think>Answer: B</think> "), "empty"),
        (completion([{"type": "reasoning", "text": "Answer: B"}]), "empty"),
        (completion(" \n"), "empty"),
    ],
    ids=range(12),
)
def test_an_unfinished_reply_is_never_scored_and_loses_no_frames(reply, message):
    with (
        chat_server(reply, reply, "NOTE", "A") as server,
        connected(server.spec + "?max_tokens=9&memory=notes") as policy,
    ):
        with pytest.raises(InfrastructureError, match=message):
            policy.choose(observation(9, options=OPTIONS))
        policy.observe(frame(1))
        with pytest.raises(InfrastructureError, match=message):
            policy.choose(observation(9, options=OPTIONS))
        assert policy.choose(observation(9, options=OPTIONS)) == 0
    assert [seeds(request) for request in server.log] == [[9, None], [1], [1], [9, None]]


def test_reasoning_that_the_chat_template_opened_must_be_closed():
    with (
        chat_server("Is it A?</think>B", "So the answer is C. Wait,") as server,
        connected(server.spec) as policy,
    ):
        assert policy.choose(observation(options=OPTIONS)) == 1
        with pytest.raises(InfrastructureError, match="within its reasoning"):
            policy.choose(observation(options=OPTIONS))


def bad_request(message):
    return 400, {}, json.dumps({"error": {"message": message}}).encode()


NO_TEMPERATURE = bad_request("Unsupported value: 'temperature' does not support 0 with this model.")
NO_MAX_TOKENS = bad_request("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")


def parameters(server):
    return [{name: request[name] for name in PARAMETERS if name in request} for request in server.log]


def test_a_reasoning_model_is_sent_what_it_accepts_with_one_notice(caplog):
    with (
        chat_server(NO_MAX_TOKENS, NO_TEMPERATURE, "B") as server,
        connected(server.spec + "?max_tokens=9") as policy,
    ):
        assert [policy.choose(observation(options=OPTIONS)) for _ in range(2)] == [1, 1]
    assert parameters(server)[0] == {"temperature": 0, "max_tokens": 9}
    assert parameters(server)[2:] == [{"max_completion_tokens": 9}] * 2
    assert caplog.text.count("refuses temperature") == caplog.text.count("refuses max_tokens") == 1


@pytest.mark.parametrize(
    ("query", "replies", "message", "temperature"),
    [
        ("?temperature=0.5", [NO_TEMPERATURE], "temperature=null", 0.5),
        ("", [NO_TEMPERATURE, bad_request("No such model.")], "No such model", 0),
        ("", [bad_request('Bad input: {"temperature": 0.0}')], "Bad input", 0),
        ("", [bad_request("At most 1 image(s) may be provided.")], "At most 1.*\n.*held 2 images.*frames", 0),
    ],
)
def test_any_other_bad_request_changes_no_parameter(query, replies, message, temperature):
    with chat_server(*replies, "B") as server, connected(server.spec + query) as policy:
        with pytest.raises(InfrastructureError, match=message):
            policy.choose(observation(options=OPTIONS))
        policy.choose(observation(options=OPTIONS))
    assert parameters(server)[-1] == {"temperature": temperature}


def test_the_options_for_reasoning_models_reach_a_worker_and_the_server():
    query = "?temperature=null&max_completion_tokens=9&reasoning_effort=none"
    with chat_server("B") as server, connected(*ServerScheme().servers(server.spec + query)) as policy:
        policy.choose(observation(options=OPTIONS))
    assert parameters(server) == [{"max_completion_tokens": 9, "reasoning_effort": "none"}]
    with pytest.raises(UsageError, match="Give only one"):
        connected(f"{server.spec}{query}&max_tokens=9")


@pytest.mark.parametrize(
    ("status", "text", "requests"),
    [(408, "late", 4), (500, "broken", 4), (504, "late", 4), (429, "insufficient_quota", 1)],
)
def test_a_fault_is_retried_a_few_times_and_an_empty_quota_never(status, text, requests):
    with (
        chat_server((status, {"Retry-After": "0"}, text.encode())) as server,
        connected(server.spec) as policy,
        pytest.raises(InfrastructureError, match=f"HTTP {status}: {text}"),
    ):
        policy.choose(observation(options=OPTIONS))
    assert len(server.log) == requests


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
