import numpy as np
import pytest
from openpi_client import msgpack_numpy
from recording_policies import CHUNK
from server_process import serving
from stub_model_servers import http_server, in_thread, memoryvla_server
from synthetic_frames import connected, frame, observation
from websockets.sync.server import serve

from memobench import Choice, PolicyError, Settings, evaluate

TASK = "pointed-out"
SERVED = f"py:{__file__.rsplit('/', 2)[0]}/recording_policies.py:Served"


def play(spec, folder, **changes):
    settings = Settings(resolution=32, **changes)
    with connected(spec) as policy:
        return evaluate(policy, folder, tasks=TASK, episodes=1, settings=settings, progress=False)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SENT", str(sent := tmp_path_factory.mktemp("sent")))
        with serving(SERVED) as spec:
            yield spec, sent


def test_a_served_policy_attaches_notes_and_is_told_its_record(served, tmp_path):
    spec, sent = served
    run = play(f"{spec}&profile=libero", tmp_path / "run", perturb=("noise",), memory=("shuffled",))
    queries = run.log(TASK, 0).queries
    assert [query.notes["asked"] for query in queries] == [1, 2]  # The second ends in a policy error.
    notes = queries[-1].notes
    assert notes["belief"] == "<b>left</b>" and notes["scores"].tolist() == [0.25, 0.75]
    assert np.array_equal(notes["attention"], np.eye(4))
    with np.load(sent / "0.npz") as theirs:
        assert str(theirs["record"]) == repr(run.records[0])
        assert np.array_equal(theirs["images"], [one.image for one in run.frames(TASK, 0)])
        assert np.array_equal(theirs["images"][-1], run.image(TASK, 0, queries[-1].step))
    assert run.plan.declared.episode_ended and run.plan.declared.profile == "libero"


def test_a_served_choice_has_notes(served, tmp_path):
    spec, sent = served
    run = play(f"{spec}&choices=true&profile=libero", tmp_path / "run", hands="scripted")
    first = run.log(TASK, 0).queries[0]
    assert (first.choice, first.notes) == (0, {"options": len(first.options)})
    with np.load(sent / "0.npz") as theirs:
        assert np.array_equal(theirs["images"], [one.image for one in run.frames(TASK, 0)])


@pytest.mark.full
def test_robommes_protocol_carries_notes_and_the_record(tmp_path, monkeypatch):
    monkeypatch.setenv("SENT", str(tmp_path))
    with serving(SERVED, "--protocol", "robomme") as spec:
        run = play(spec, tmp_path / "run")
    assert run.log(TASK, 0).queries[0].notes["belief"] == "<b>left</b>"
    with np.load(tmp_path / "0.npz") as theirs:
        assert str(theirs["record"]) == repr(run.records[0])


@pytest.mark.parametrize("greeting", [{}, {"episode_ended": True}])
def test_any_openpi_server_can_attach_notes_and_is_sent_a_record_only_if_it_asks(tmp_path, greeting):
    requests = []

    def converse(connection):
        connection.send(msgpack_numpy.packb(greeting))
        for data in connection:
            requests.append(msgpack_numpy.unpackb(data))
            notes = {"subgoal": "lift", "value": np.float32(0.5), "huge": np.zeros(10**5)}
            connection.send(msgpack_numpy.packb({"actions": CHUNK * np.nan, "notes": notes}))

    with in_thread(serve(converse, "127.0.0.1", 0, max_size=None)) as port:
        run = play(f"openpi://127.0.0.1:{port}", tmp_path / "run")
    notes = run.log(TASK, 0).queries[0].notes
    assert (notes["subgoal"], notes["value"], notes["huge"][:8]) == ("lift", 0.5, "Left out")
    told = [request["episode_ended"]["status"] for request in requests if "episode_ended" in request]
    assert told == ["policy_error"] * len(greeting)


def test_the_log_holds_only_the_frames_that_a_client_passes_on(tmp_path):
    def model(_):
        return CHUNK * (1 if len(server.log) < 60 else np.nan)

    with memoryvla_server(model) as server:
        run = play(f"{server.spec}?profile=libero", tmp_path / "run", replan=20)
    assert len(run.log(TASK, 0).queries) > 2
    assert np.array_equal([entry.wrist for entry in server.log], [f.wrist_image for f in run.frames(TASK, 0)])


def test_memoryvlas_reply_may_hold_a_note():
    reply = {"response": CHUNK.tolist(), "notes": "a text"}
    with http_server("memoryvla", lambda _: reply) as server, connected(server.spec) as policy:
        policy.act(asked := observation())
    assert asked.notes == {"notes": "a text"}


@pytest.mark.full
def test_vla_evals_real_server_passes_notes_on():
    from vla_eval.api import serve_background
    from vla_eval.model_servers.predict import PredictModelServer

    class Server(PredictModelServer):
        def predict(self, obs, ctx):
            return {"actions": CHUNK, "notes": {"step": ctx.step}}

        def get_action_spec(self):
            return {}

        get_observation_spec = get_action_spec

    with serve_background(Server()) as handle, connected(handle.url.replace("ws:", "vla-eval:")) as policy:
        policy.act(asked := observation())
    assert asked.notes == {"step": 0}


def test_chat_attaches_its_reply_also_when_it_picks_nothing(monkeypatch):
    monkeypatch.setenv("MEMOBENCH_API_KEY", "hunter2")
    options = (Choice("the cube", (5, 5)), Choice("the carton", (20, 8)))
    reply = {"choices": [{"message": {"content": "<think>Hm.</think>No idea, hunter2."}}]}
    with (
        http_server("chat", lambda _: reply) as server,
        connected(f"{server.spec}?model=m&frames=2") as policy,
    ):
        for seed in range(4):
            policy.observe(frame(seed))
        with pytest.raises(PolicyError):
            policy.choose(asked := observation(options=options))
    assert asked.notes == {"reply": "No idea, <key>.", "reasoning": "Hm.", "frames": [0, 3]}
