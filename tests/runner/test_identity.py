"""A run holds the episodes of one model, and warns where it cannot tell."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from still_policies import Still
from websockets.sync.server import serve

from memobench import Settings, UsageError, evaluate, load_policy, load_runs
from memobench.core import weights
from memobench.core.identity_tracker import describe_served
from memobench.core.policy_spec import class_name, stored_name
from memobench.core.weights import digest_held
from memobench.policies.python_policy import FunctionPolicy
from memobench.policies.transport.codec import pack
from memobench.results.writer import open_run

pytestmark = pytest.mark.filterwarnings("error::UserWarning:memobench")
TRAINED = str(Path(__file__).parents[1] / "samples" / "policy-v1")
SCRIPTED = Settings(hands="scripted", level="easy")
UNKNOWN = "cannot tell whether"
TABLE = np.zeros(3)


def play(policy, out, **options):
    defaults = {"tasks": "pointed-out", "episodes": 2, "settings": SCRIPTED, "progress": False}
    return evaluate(policy, out, **defaults | options)


class First(Still):
    label = "a name that means something else"

    def choose(self, observation):
        return 0


class Recurrent(First):
    def __init__(self, model):
        super().__init__()
        self.model, self.hidden = model, np.random.default_rng().random(64)

    def choose(self, observation):
        self.hidden, self.last = self.hidden + 1, np.random.default_rng().random(64)
        return 0


def matrix(seed):
    return np.random.default_rng(seed).random((8, 8))


def test_a_loaded_agent_is_its_spec(tmp_path):
    play(load_policy("expert"), tmp_path)
    assert play("expert", tmp_path).complete
    with pytest.raises(UsageError, match="expert against lesion:no-storage"):
        play(load_policy("lesion:no-storage"), tmp_path)


def test_a_trained_policy_keeps_its_name_until_its_weights_change():
    policy = load_policy(TRAINED)
    assert stored_name(policy) == stored_name(TRAINED)
    next(policy.network.parameters()).data += 1
    assert stored_name(policy).startswith(f"{stored_name(TRAINED)}+")


@pytest.mark.parametrize("make", [lambda: torch.nn.Linear(2, 2).bfloat16(), lambda: {"a": [matrix(0)]}])
def test_a_training_loop_is_refused_and_episode_state_is_not(tmp_path, make):
    policy = Recurrent(model := make())
    play(policy, tmp_path)
    (tmp_path / "episodes/pointed-out/0001.json").unlink()
    assert play(Recurrent(model), tmp_path).complete and play(policy, tmp_path).complete
    (model["a"][0] if isinstance(model, dict) else model.bias.data)[0] += 1
    with pytest.raises(UsageError, match=r"weights \(model"):
        play(policy, tmp_path)


def test_a_finished_run_of_a_py_policy_checks_the_weights_that_it_would_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("checkpointed.py").write_text(
        "import memobench, numpy\nW = numpy.load('w.npy')\n"
        "class P(memobench.Policy):\n    cameras = ()\n    def choose(self, _): return int(W[0, 0] > 2)\n"
    )
    np.save("w.npy", matrix(0))
    play(load_policy("py:checkpointed:P"), "run")
    np.save("w.npy", matrix(1))
    with pytest.raises(UsageError, match="weights"):
        play("py:checkpointed:P", "run")


def test_shards_of_two_models_never_merge_even_through_an_older_shard(tmp_path):
    folders = [tmp_path / str(part) for part in range(3)]
    for part, folder in enumerate(folders):
        play(Recurrent(matrix(part // 2)), folder, episodes=3, shard=(part, 3))
    assert len(load_runs(folders[:2])[0].records) == 2
    as_first_release(folders[0])
    with pytest.warns(UserWarning, match="earlier version"):
        load_runs(folders[:2])
    with pytest.raises(UsageError, match=r"cannot be merged.*weights"):
        load_runs(folders)


def test_an_unknown_policy_is_warned_of_and_a_label_settles_it(tmp_path):
    policy = First()
    policy.chunk = np.zeros((50, 7))
    play(policy, tmp_path / "unknown")
    with pytest.warns(UserWarning, match=UNKNOWN):
        play(policy, tmp_path / "unknown")
    play(policy, tmp_path / "known", label="epoch 1")
    policy.memobench_label = "epoch 1"
    assert play(policy, tmp_path / "known").complete
    with pytest.raises(UsageError, match=r"label \(epoch 1 against epoch 2\)"):
        play(policy, tmp_path / "known", label="epoch 2")
    with pytest.raises(UsageError, match="label"):
        play(policy, tmp_path / "empty", label=" ")


def test_another_option_beside_the_same_weights_is_warned_of(tmp_path):
    policy = Recurrent(matrix(0))
    policy.temperature = 0.1
    play(policy, tmp_path)
    policy.temperature = 1.0
    with pytest.warns(UserWarning, match="differs in temperature"):
        play(policy, tmp_path)


def test_weights_are_found_in_closures_globals_and_jax_and_large_ones_are_sampled(monkeypatch):
    import jax.numpy as jnp

    held = {"layer": jnp.asarray(matrix(0), jnp.bfloat16)}
    policy = FunctionPolicy(lambda observation: (held, TABLE))
    found = digest_held(policy)
    assert (list(found.weights), list(found.arrays)) == (["_function.held.layer"], ["_function.TABLE"])
    monkeypatch.setattr(weights, "SAMPLE", 8)
    held["layer"] = large = matrix(0)
    before = digest_held(policy)
    large[0, 1] += 1
    assert digest_held(policy) == before
    large += 1
    assert digest_held(policy) != before


def test_serve_describes_its_weights():
    one, same, other = (describe_served(FunctionPolicy(partial(np.dot, matrix(seed)))) for seed in (0, 0, 1))
    assert one == same != other and "checkpoint" in one


@contextmanager
def greeting_server(greeting):
    """An openpi server that holds the arm still. Its greeting may be changed while it runs."""

    def converse(connection):
        connection.send(pack(greeting))
        for _ in connection:
            connection.send(pack({"actions": np.zeros((1000, 7))}))

    with serve(converse, "127.0.0.1", 0, max_size=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"


def test_a_server_is_known_by_its_metadata(tmp_path):
    greeting = {"checkpoint": "/ckpt/1000", "startedAt": 1.5, "session_id": "a", "api_key": "hunter2"}
    options = {"episodes": 1, "settings": Settings(replan=1000, resolution=32, level="easy")}
    with greeting_server(greeting) as address, greeting_server({"checkpoint": "/ckpt/2000"}) as other:
        spec = f"openpi://{address}"
        client = load_policy(spec)
        play(client, tmp_path / "run", **options)
        client.close()
        assert "api_key" not in (tmp_path / "run/run.json").read_text()
        greeting.update(startedAt=2.5, session_id="b", api_key="hunter3")
        assert play(spec, tmp_path / "run", **options).complete
        with pytest.raises(UsageError, match=r"metadata \(checkpoint\)"):
            play(f"openpi://{other}", tmp_path / "run", **options)
        with pytest.raises(UsageError, match="two models"):
            play(f"{spec},{other}", tmp_path / "both", **options)
    with pytest.warns(UserWarning, match=UNKNOWN):
        assert play(spec, tmp_path / "run", **options).complete


def as_first_release(folder, **fields):
    plan = json.loads((folder / "run.json").read_text()) | fields
    del plan["identity"]
    (folder / "run.json").write_text(json.dumps(plan))


def test_a_run_that_was_named_after_a_private_class_resumes(tmp_path):
    play(load_policy("lesion:no-update"), tmp_path)
    as_first_release(tmp_path, policy="py:memobench.policies.expert:Expert")
    (tmp_path / "episodes/pointed-out/0001.json").unlink()
    with pytest.warns(UserWarning, match="earlier version"):
        assert play(load_policy("lesion:no-update"), tmp_path).complete
    with pytest.raises(UsageError, match="policy"):
        play(load_policy("random"), tmp_path)
    assert class_name(load_policy("oft://localhost")) == "py:memobench.policies.dialects.oft:OftPolicy"


def test_a_robomme_run_from_before_its_inputs_were_corrected_is_warned_of(tmp_path):
    play("expert", tmp_path)
    as_first_release(tmp_path, policy="robomme://127.0.0.1:8000")
    plan = load_runs([tmp_path])[0].plan
    with open_run(tmp_path, plan) as writer, pytest.warns(UserWarning, match="other prompts"):
        writer.warn_of_unknown_identity()


def test_arguments_without_effect_say_so_and_a_lost_trace_is_noticed(tmp_path):
    with pytest.warns(UserWarning, match="`resolution` has no effect"):
        play(load_policy("random"), tmp_path, settings=Settings(hands="scripted", resolution=64))
    (tmp_path / "episodes/pointed-out/0001.npz").write_bytes(b"PK")
    with pytest.warns(UserWarning) as caught:
        assert play(
            "random", tmp_path, settings=Settings(hands="scripted", resolution=64), timeout=5
        ).complete
    timeout, trace = (str(warning.message) for warning in caught)
    assert "`timeout` has no effect" in timeout and "0001.npz is damaged" in trace
