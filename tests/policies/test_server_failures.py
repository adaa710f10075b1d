"""A server's own failure is never scored in any dialect, and a model's bad numbers always are."""

import contextlib
import json

import numpy as np
import pytest
from stub_model_servers import http_server, in_thread
from synthetic_frames import connected, frame, observation
from websockets.sync.server import serve

from memobench.errors import InfrastructureError, PolicyError, UsageError
from memobench.policies.transport.codec import pack, unpack

STILL = [[0.0] * 7]
TRACEBACK = "".join(
    [
        "Traceback (most recent call last):\n",
        *(f'  File "layer_{number}.py", line 1, in forward\n    return block(x)\n' for number in range(30)),
        "OutOfMemoryError: CUDA out of memory. " + "See the documentation. " * 40,
    ]
)


@contextlib.contextmanager
def answering(dialect, reply):
    """Yields a client whose server gives `reply` to each query, with its actions under the dialect's key."""

    def converse(connection):
        if dialect != "vla-eval":
            connection.send(pack({}))
        for request in map(unpack, connection):
            if kind := {"hello": "hello", "observation": "action"}.get(request.get("type")):
                payload = reply if kind == "action" else {}
                connection.send(pack({"type": kind, "seq": request["seq"], "payload": payload}))
            elif dialect != "vla-eval":
                confirmation = {"reset_finished": True, "add_buffer_finished": True}
                connection.send(pack(reply if "prompt" in request else confirmation))

    def renamed():
        return {"response" if key == "actions" else key: value for key, value in reply.items()}

    with contextlib.ExitStack() as stack:
        if dialect == "memoryvla":
            spec = stack.enter_context(http_server(dialect, lambda _: renamed())).spec
        elif dialect == "oft":
            body = json.dumps(reply).encode()
            spec = stack.enter_context(http_server(dialect, lambda _: (200, {}, body))).spec
        else:
            spec = f"{dialect}://127.0.0.1:{stack.enter_context(in_thread(serve(converse, '127.0.0.1', 0)))}"
        yield stack.enter_context(connected(spec + "?actions=delta" * (dialect == "robomme")))


@pytest.mark.parametrize("dialect", ["openpi", "robomme", "vla-eval", "memoryvla"])
def test_a_failure_in_any_shape_is_not_scored_and_its_text_is_shown(dialect):
    reply = {}
    with answering(dialect, reply) as policy:
        for failure in (
            {"actions": None, "error": "no GPU"},
            {"actions": None, "message": "no GPU"},
            {"actions": "no GPU"},
            {"actions": {"error": "no GPU"}},
            {"actions": [[None] * 7], "detail": "no GPU"},
            {"actions": [], "detail": "no GPU"},
            {"actions": STILL, "error": {"message": "no GPU"}},
            {"actions": STILL, "status": "ERROR", "reason": "no GPU"},
            {"actions": STILL, "success": False, "message": "no GPU"},
            {"detail": "no GPU"},
        ):
            reply.clear()
            reply.update(failure)
            with pytest.raises(InfrastructureError, match="no GPU"):
                policy.act(observation())


@pytest.mark.parametrize("reply", [[{"error": "no GPU"}, 500], ["no GPU"], {"error": "no GPU"}, [], None])
def test_oft_sends_its_actions_under_no_key(reply):
    with (
        answering("oft", reply) as policy,
        pytest.raises(InfrastructureError, match="no GPU" if reply else "log"),
    ):
        policy.act(observation())


def test_a_failure_on_a_watched_frame_is_not_ignored():
    with answering("vla-eval", {"actions": "no GPU"}) as policy, pytest.raises(InfrastructureError):
        policy.observe(frame(watching=True))


@pytest.mark.parametrize("actions", [[[np.nan] * 7], [[0] * 7, [0] * 6], np.zeros((2, 3, 7))])
def test_wrong_numbers_are_scored(actions):
    with answering("openpi", {"actions": actions, "error": None}) as policy, pytest.raises(PolicyError):
        policy.act(observation())


@pytest.mark.parametrize("extra", [{"error": ""}, {"error": 0.03}, {"success": False}, {"status": "ok"}])
def test_other_keys_beside_the_actions_are_no_failure(extra):
    with answering("openpi", {"actions": STILL} | extra) as policy:
        assert policy.act(observation()).tolist() == STILL


@pytest.mark.parametrize(
    "reply",
    [
        {"error": TRACEBACK},
        (500, {}, TRACEBACK.encode()),
        (500, {}, json.dumps({"detail": TRACEBACK}).encode()),
    ],
    ids=range(3),
)
def test_a_long_traceback_is_shown_whole_after_its_exception(reply):
    with (
        http_server("memoryvla", lambda _: reply) as server,
        connected(server.spec) as policy,
        pytest.raises(InfrastructureError) as caught,
    ):
        policy.act(observation())
    summary, _, rest = str(caught.value).partition("\n")
    assert "CUDA out of memory" in summary and TRACEBACK.strip() in rest


def test_the_reason_for_refusing_access_is_shown():
    with (
        http_server("oft", lambda _: (403, {}, b"Region not supported")) as server,
        connected(server.spec) as policy,
        pytest.raises(UsageError, match="Region not supported"),
    ):
        policy.act(observation())
