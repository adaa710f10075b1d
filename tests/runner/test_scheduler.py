"""The scheduler's rules, on scripted workers. `test_faults.py` has real ones."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memobench.errors import BenchmarkError
from memobench.results.plan import EpisodeId, WorkerSetup
from memobench.runner import scheduler
from memobench.runner.allocation import allocate_workers
from memobench.runner.job import Failed, Finished


@pytest.fixture(autouse=True, scope="module")
def no_pauses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduler, "PAUSES", (0,) * len(scheduler.PAUSES))
        yield


class Scripted:
    """Workers that answer in a seeded order. `fault(server, key)` gives a `Failed`, or something false."""

    def __init__(self, fault, seed):
        self.fault, self.random = fault, random.Random(seed)
        self.servers, self.requests, self.played, self.most = {}, {}, [], 0

    def start(self, slot, job):
        assert slot not in self.servers
        self.servers[slot], self.requests[slot] = job.source, None
        self.most = max(self.most, len(self.servers))

    def submit(self, slot, key):
        assert slot in self.servers and slot not in self.requests
        self.requests[slot] = key
        self.played.append((self.servers[slot], key))

    def wait(self, seconds):
        slots = [slot for slot in self.requests if self.random.random() < 0.7]
        return [(slot, self.reply(slot, self.requests.pop(slot))) for slot in slots]

    def reply(self, slot, key):
        if key is None:
            return SETUP
        scored = Finished(key, None, 0, 0, SETUP)
        return self.fault(self.servers[slot], key) or scored

    def stop(self, slot):
        del self.servers[slot]


SETUP = WorkerSetup("none", {})
LOST = Failed("infrastructure", "No answer.")
KEYS = [EpisodeId(task, index) for task in "abc" for index in range(20)]


def play(servers, fault=lambda server, key: None, *, keys=KEYS, workers=None, seed=0):
    backend = Scripted(fault, seed)
    jobs = [SimpleNamespace(source=server) for server in servers]
    plan = scheduler.Scheduler(keys, jobs, workers or len(servers), backend)
    scored = sorted(e.key for e in plan.run() if isinstance(e, Finished))
    return scored, plan.notes(), backend


@settings(derandomize=True, deadline=None, max_examples=80)
@given(seed=st.integers(0, 999), workers=st.integers(1, 9), rate=st.sampled_from([0, 0.05, 0.3, 0.9]))
def test_under_any_faults_no_episode_is_scored_twice_or_silently_dropped(seed, workers, rate):
    rng = random.Random(seed)

    def fault(server, key):
        return rng.random() < rate and Failed("infrastructure", "Gone.", lost=rng.random() < 0.5)

    scored, notes, _ = play(["x"] * workers, fault, seed=seed)
    assert len(set(scored)) == len(scored)
    assert scored == KEYS or (rate and notes)


def test_twins_mostly_stay_with_one_worker():
    _, _, backend = play("wxyz")
    scenes = {(server, key.task, key.number // 4) for server, key in backend.played}
    assert len(scenes) < 25  # There are 15 scenes. Dealing episodes out in turn would compile 60.
    assert {server for server, _ in backend.played} == set("wxyz")


def test_a_dead_server_is_given_up_after_four_tries():
    scored, notes, backend = play("x", lambda server, key: LOST)
    assert (scored, len(backend.played)) == ([], 4)
    assert notes == ["Gave up on x after 4 faults in a row. The last: No answer."]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("keys", [KEYS, KEYS[:1]], ids=["many", "one"])
@pytest.mark.parametrize("workers", [1, 4])
def test_one_live_server_finishes_the_run(seed, keys, workers):
    scored, _, backend = play("wxyz", lambda s, key: s != "z" and LOST, keys=keys, workers=workers, seed=seed)
    assert scored == keys
    assert backend.most <= workers


def test_an_episode_that_always_fails_is_left_after_three_attempts():
    scored, notes, backend = play("xx", lambda server, key: key == ("b", 7) and LOST)
    assert set(KEYS) - set(scored) == {("b", 7)}
    assert Counter(key for _, key in backend.played)["b", 7] == 3
    assert notes == ["Gave up on episode b 7 after 3 attempts. The last: No answer."]


@pytest.mark.parametrize(
    ("keys", "fails"), [(KEYS, lambda key: key.task == "a"), (KEYS[:20], lambda key: key.number < 4)]
)
def test_a_task_or_scene_that_always_fails_does_not_hold_up_the_rest(keys, fails):
    scored, _, _ = play("x", lambda server, key: fails(key) and LOST, keys=keys)
    assert scored == [key for key in keys if not fails(key)]


def test_a_benchmark_error_stops_the_run():
    with pytest.raises(BenchmarkError, match="a 3"):
        play("x", lambda server, key: key.number == 3 and Failed("benchmark", str(key)))


def test_no_more_workers_start_than_there_are_episodes():
    assert play("x" * 9, keys=KEYS[:2])[2].most == 2
    assert play("x" * 9, keys=[])[2].most == 1


@pytest.mark.parametrize(
    ("spec", "asked", "workers", "ports"),
    [
        ("openpi://h:1?history=1", 8, 1, "1"),
        ("openpi://h:1,h:2,h:3?history=1", None, 3, "123"),
        ("openpi://h:1,h:2,h:3?history=1", 2, 2, "123"),
        ("openpi://h:1,h:2", 5, 5, "12121"),
    ],
)
def test_only_stateless_servers_are_shared(spec, asked, workers, ports):
    allocation = allocate_workers(spec, asked, "local")
    assert allocation.workers == workers
    assert "".join(one.removeprefix("openpi://h:")[0] for one in allocation.specs) == ports


def test_a_model_in_python_is_loaded_once_unless_more_are_asked_for():
    assert [allocate_workers("py:model:Big", asked, "local").workers for asked in (None, 3)] == [1, 3]
