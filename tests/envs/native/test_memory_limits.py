import pytest

from memobench import Settings, load_policy
from memobench.core.policy_spec import stored_name
from memobench.envs.native.memory_limits import MemoryLimit
from memobench.envs.native.run_episode import run_episode
from memobench.errors import UsageError
from memobench.tasks.event_log import Event
from memobench.tasks.registry import find_task

EVENTS = [Event(fact, step, "") for step, fact in enumerate(["a", "b", "c", "a", "decoy"])]
LAST_SEEN = {event: 200 * number for number, event in enumerate(EVENTS)}


def kept(kind, size, now=800, seed=""):
    return [event.value for event in MemoryLimit(kind, size).kept(EVENTS, LAST_SEEN, now, seed)]


def test_a_window_keeps_the_events_that_ended_within_it():
    assert (kept("window", 20), kept("window", 19.9)) == ([2, 3, 4], [3, 4])


def test_a_capacity_keeps_the_facts_that_were_written_last_however_old_they_are():
    assert (kept("capacity", 1, now=10**6), kept("capacity", 2)) == ([0, 3], [0, 2, 3])


def test_a_decay_loses_half_of_the_events_in_each_half_life_and_never_gets_one_back():
    early, late = ([0 in kept("decay", 40, now, str(seed)) for seed in range(2000)] for now in (800, 1600))
    assert (sum(early) / 2000, sum(late) / 2000) == pytest.approx((0.5, 0.25), abs=0.03)
    assert all(before for before, after in zip(early, late, strict=True) if after)


def test_a_window_decides_what_the_agent_gets_right():
    def right(spec):
        settings, task = Settings(hands="scripted", delay=20), find_task("pointed-out")
        records = [run_episode(task, index, load_policy(spec), settings)[0] for index in range(4)]
        return sum(record.checkpoints[0].outcome == "passed" for record in records)

    assert (right("lesion:window=60"), right("lesion:window=10")) == (4, 1)


def test_specs_that_mean_the_same_are_stored_alike():
    assert stored_name("Lesion:Window=60.0") == stored_name("lesion:window=6e1") == "lesion:window=60"


@pytest.mark.parametrize(
    "limit", ["window", "window=", "window=-1", "decay=nan", "decay=inf", "capacity=2.5"]
)
def test_a_bad_limit_is_refused_with_an_example(limit):
    with pytest.raises(UsageError, match="above 0, as in lesion:"):
        load_policy(f"lesion:{limit}")
