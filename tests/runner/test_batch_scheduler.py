"""The rules for many episodes on one model, on scripted workers. `test_batches.py` has real ones."""

import random
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memobench.errors import UsageError
from memobench.results.plan import EpisodeId, WorkerSetup
from memobench.runner import scheduler
from memobench.runner.batch_scheduler import BatchScheduler
from memobench.runner.job import Failed, Finished, Play, Played

TWINS = {"a": 3, "b": 4, "c": 5}
KEYS = [EpisodeId(task, index) for task in TWINS for index in range(40)]
DOWN = Failed("infrastructure", "No answer.")


@pytest.fixture(autouse=True, scope="module")
def no_pauses():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scheduler, "PAUSES", (0,) * len(scheduler.PAUSES))
        yield


class Scripted:
    """Workers whose episodes end in a seeded order. `fault(server, keys)` may fail all of a server's."""

    def __init__(self, sizes, fault=lambda *_: None, seed=0):
        self.sizes, self.fault, self.random = sizes, fault, random.Random(seed)
        self.servers, self.requests, self.playing = {}, {}, {}
        self.held, self.most_workers, self.begun = defaultdict(list), 0, []

    def start(self, slot, job):
        assert slot not in self.servers
        self.servers[slot], self.requests[slot], self.playing[slot] = job.source, None, ()
        self.most_workers = max(self.most_workers, len(self.servers))

    def submit(self, slot, request):
        assert slot in self.servers and slot not in self.requests
        keys = request.keys if isinstance(request, Play) else (request,)
        self.begun += [key for key in keys if key not in self.playing[slot]]
        self.requests[slot], self.playing[slot] = request, keys
        self.held[self.servers[slot]].append(len(self.on(self.servers[slot])))
        scenes = Counter((k.task, k.number // TWINS[k.task]) for held in self.playing.values() for k in held)
        assert max(scenes.values()) == 1 or not all(self.sizes.values()), "Twins are in play together."

    def on(self, server):
        return [key for slot, keys in self.playing.items() if self.servers[slot] == server for key in keys]

    def wait(self, seconds):
        slots = [slot for slot in self.requests if self.random.random() < 0.7]
        return [(slot, self.reply(slot, self.requests.pop(slot))) for slot in slots]

    def reply(self, slot, request):
        server, keys = self.servers[slot], self.playing[slot]
        setup = WorkerSetup("none", {}, batch_size=self.sizes[server])
        if request is None:
            return setup
        fault, self.playing[slot] = self.fault(server, self.on(server)), ()
        if not isinstance(request, Play):
            return fault or Finished(request, None, 0, 0, setup)
        if fault:
            return fault if fault.lost else Played([], [(key, fault) for key in keys])
        ended = [key for key in keys if self.random.random() < 0.2]
        self.playing[slot] = tuple(key for key in keys if key not in ended)
        return Played([Finished(key, None, 0, 0, setup) for key in ended], [])

    def stop(self, slot):
        del self.servers[slot], self.playing[slot]


def play(backend, clients=0):
    jobs = [SimpleNamespace(source=server) for server in backend.sizes]
    planner = BatchScheduler(KEYS, jobs, len(jobs), backend, TWINS, clients)
    scored = [event.key for event in planner.run() if isinstance(event, Finished)]
    assert len(scored) == len(set(scored))
    return set(scored), planner.notes()


def test_a_server_is_kept_full_by_all_the_workers_and_twins_keep_their_order():
    backend = Scripted({"one": 8})
    assert play(backend, clients=4) == (set(KEYS), [])
    assert backend.most_workers == 4 and max(backend.held["one"]) == 16
    for task, twins in TWINS.items():
        begun = [key.number for key in backend.begun if key.task == task]
        assert sorted(begun, key=lambda number: number // twins) == list(range(40))


def test_a_server_of_one_episode_is_given_one_beside_a_server_of_many():
    backend = Scripted({"many": 8, "plain": 0})
    assert play(backend, clients=4) == (set(KEYS), [])
    assert (max(backend.held["many"]), max(backend.held["plain"])) == (16, 1)


@settings(max_examples=25)
@given(
    st.sets(st.sampled_from(KEYS), max_size=6) | st.just({key for key in KEYS if key.task == "c"}),
    st.booleans(),
    st.sampled_from([1, 2, 16]),
    st.sampled_from([0, 3]),
    st.integers(0, 1000),
)
def test_episodes_that_fail_their_whole_batch_cost_no_other(culprits, lost, size, clients, seed):
    failure = Failed("infrastructure", "It crashed.", lost=lost)
    backend = Scripted({"one": size}, lambda _, keys: failure if culprits & set(keys) else None, seed)
    scored, notes = play(backend, clients)
    assert scored == set(KEYS) - culprits
    assert bool(notes) == bool(culprits)


def test_one_crash_slows_the_run_only_for_a_moment():
    faults = iter([None] * 5 + [Failed("infrastructure", "Killed.", lost=True)])
    backend = Scripted({"one": 8}, lambda *_: next(faults, None))
    assert play(backend) == (set(KEYS), [])
    assert backend.held["one"][6] == 4 and 16 in backend.held["one"][7:12]


def test_a_server_that_is_down_is_soon_given_up_and_another_takes_over():
    backend = Scripted({"down": 16}, lambda *_: DOWN)
    scored, notes = play(backend, clients=2)
    assert not scored and "Gave up on down" in notes[0] and len(backend.begun) < 70

    backend = Scripted({"down": 16, "up": 16}, lambda server, _: DOWN if server == "down" else None)
    assert play(backend, clients=4)[0] == set(KEYS)


def test_wrong_usage_stops_the_run():
    with pytest.raises(UsageError, match="Too short"):
        play(Scripted({"one": 4}, lambda *_: Failed("usage", "Too short")))
