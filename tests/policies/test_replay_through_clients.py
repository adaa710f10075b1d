"""A server that replays the expert's actions in its own convention succeeds, and gets the right history.

The history that it should get is worked out here from the expert's trace alone.
"""

import numpy as np
import pytest
from expert_replay import play, references, replaying
from openpi_server import OpenpiServer, digest
from stub_model_servers import memoryvla_server, oft_server, robomme_server, vla_eval_server

from memobench.core.settings import Settings


@pytest.mark.parametrize(
    ("start", "query", "buffer", "replan", "watched"),
    [
        (oft_server, "", {}, 8, 0),
        (memoryvla_server, "", {}, 8, 10),
        (vla_eval_server, "?chunk=8", {"chunk_size": 8}, 8, 8),
        (vla_eval_server, "", {"chunk_size": 1}, 1, 1),
    ],
    ids=["oft", "memoryvla", "vla-eval in chunks", "vla-eval by steps"],
)
def test_dialects_without_a_message_for_history(start, query, buffer, replan, watched):
    chunks = iter(replaying(replan, replan, watched))
    with start(lambda _: next(chunks), **buffer) as server:
        play(server.spec + query, replan if replan > 1 else Settings().replan)  # Single actions need no flag.
    queries = [(one, one.queries(replan, watched)) for one in references()]
    for field, camera in (("image", "agentview"), ("wrist", "wrist")):
        expected = [image for one, steps in queries for image in one.digests(steps, camera)]
        assert [digest(getattr(entry, field)) for entry in server.log] == expected
    if watched:
        assert [entry.first for entry in server.log] == [t == 0 for _, steps in queries for t in steps]


def test_robomme():
    chunks = iter(replaying(16, 20, mode="joint"))
    with robomme_server(lambda _: next(chunks)) as server:
        play(server.spec, 16, "joint")
    queries = [(one, step) for one in references("joint") for step in one.queries(16)]
    for entry, (one, step) in zip(server.log, queries, strict=True):
        assert list(map(digest, entry.memory)) == one.digests(range(step + 1))
        prompt_start = max(s.start for s in one.trace.timeline.instructions if s.start <= step)
        assert entry.video == prompt_start + np.argmin(one.watching[prompt_start:])
        assert np.array_equal(entry.state, one.trace.poses[step, :8])


@pytest.mark.parametrize("history", [0, 3])
def test_openpi(history, tmp_path):
    np.savez(tmp_path / "chunks.npz", *replaying(5, 10))
    with OpenpiServer("replay", chunks=tmp_path / "chunks.npz") as server:
        play(f"{server.spec}?history={history}", 5)
        requests = iter(server.requests())
    for one in references():
        past = []
        for step in one.queries(5):
            request = next(requests)
            assert request["observation/image"]["digest"] == one.digest(step, "agentview")
            if history:
                assert request["reset"] == (not past)
                past += zip(
                    request["history/image"]["rows"], request["history/watching"]["values"], strict=True
                )
                assert past == [
                    (one.digest(t, "agentview"), one.watching[t]) for t in range(0, step + 1, history)
                ]
    assert next(requests, None) is None
