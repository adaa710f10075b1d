import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from memobench import BenchmarkError, InfrastructureError, Policy, PolicyError, Settings, UsageError
from memobench.core.actions import checked_chunk
from memobench.core.policy import BuiltinPolicy
from memobench.core.trace import Trace
from memobench.envs.native.expert import Expert
from memobench.envs.native.replay import render_step
from memobench.envs.native.run_episode import run_episode
from memobench.kit import Fetch, task
from memobench.sim import cameras
from memobench.tasks.registry import find_task

TASK = find_task("pointed-out")


class Still(Policy):
    def __init__(self, reply=None, **declared):
        vars(self).update(declared)
        self.reply, self.frames, self.queries = np.zeros((50, 7)) if reply is None else reply, [], []

    def observe(self, frame):
        self.frames.append(frame)

    def act(self, observation):
        self.queries.append(observation)
        return self.reply


class Replay(Policy):
    """Plays stored actions in chunks, and fills a chunk that runs past its act with nonsense."""

    cameras = history_cameras = ()
    history = 1

    def __init__(self, trace):
        self.trace, self.time = trace, -1
        self.action_mode = "joint" if trace.actions.shape[1] == 8 else "delta"

    def observe(self, frame):
        self.time += 1

    def act(self, observation):
        actions = np.where(self.trace.watching[:, None], 1.0, self.trace.actions)
        return np.pad(actions[self.time :], ((0, 50), (0, 0)), constant_values=1.0)


@pytest.mark.parametrize("mode", ["delta", "joint"])
def test_stored_actions_replay_exactly_and_pending_ones_are_dropped(mode):
    record, trace = run_episode(TASK, 1, BuiltinPolicy(Expert(action_mode=mode)), Settings())
    again, replayed = run_episode(TASK, 1, Replay(trace), Settings(replan=35))
    assert record.success and again.success
    assert np.array_equal(replayed.poses, trace.poses)


def test_an_episode_is_the_same_alone_and_after_others():
    alone = run_episode(TASK, 5, BuiltinPolicy(Expert()), Settings())
    for name in ("stove-cycle", "pointed-out"):
        run_episode(find_task(name), 4, BuiltinPolicy(Expert(clumsy=True)), Settings())
    after = run_episode(TASK, 5, BuiltinPolicy(Expert()), Settings())
    assert after[0] == alone[0] and np.array_equal(after[1].poses, alone[1].poses)


def test_only_frames_that_were_asked_for_are_rendered(monkeypatch):
    rendered = []

    def images(scene, pose, wanted, size, time):
        rendered.extend((time, camera) for camera in wanted)
        return {}

    monkeypatch.setattr(cameras, "render_cameras", images)
    run_episode(TASK, 0, BuiltinPolicy(Expert()), Settings())
    assert not rendered
    policy = Still(history=20, history_cameras=("agentview",), cameras=("wrist",))
    _, trace = run_episode(TASK, 0, policy, Settings(replan=50))
    queries = trace.timeline.queries
    assert queries[0] == trace.watching.sum() and np.diff(queries).tolist() == [50] * (len(queries) - 1)
    history = [(time, "agentview") for time in range(0, queries[-1] + 1, 20)]
    assert sorted(rendered) == sorted(history + [(time, "wrist") for time in queries])


def test_a_stored_trace_renders_what_the_policy_was_sent():
    policy = Still(np.full((50, 7), 0.1), history=25)
    _, trace = run_episode(TASK, 0, policy, Settings(replan=50, resolution=96))
    trace = Trace.from_bytes(trace.to_bytes())
    assert [frame.watching for frame in policy.frames] == trace.watching[::25][: len(policy.frames)].tolist()
    for n, frame in enumerate(policy.frames):
        assert np.array_equal(render_step(trace, 25 * n, "agentview", 96), frame.image)
        assert np.array_equal(render_step(trace, 25 * n, "wrist", 96), frame.wrist_image)


@pytest.mark.parametrize(("history", "shown"), [(0, False), (20, True), (100, False)])
def test_the_record_says_whether_the_cue_was_sent(history, shown):
    record, _ = run_episode(TASK, 0, Still(history=history), Settings(replan=50, resolution=32))
    assert [verdict.cue_shown for verdict in record.checkpoints] == [shown, None]


def test_a_delay_adds_watched_steps_and_takes_none_from_the_limit():
    plain, _ = run_episode(TASK, 0, BuiltinPolicy(Expert()), Settings())
    late, _ = run_episode(TASK, 0, BuiltinPolicy(Expert()), Settings(delay=3))
    assert (late.success, late.steps, late.watch_steps) == (True, plain.steps, plain.watch_steps + 2 * 60)


@pytest.mark.parametrize(
    ("reply", "words"),
    [(np.full((5, 7), np.nan), "NaN"), (np.zeros((5, 6)), "(5, 6)"), ("up", "str"), ([[0] * 7, [0]], "list")],
)
def test_a_bad_reply_is_a_policy_error_and_no_memory_failure(reply, words):
    record, _ = run_episode(TASK, 0, Still(reply, cameras=()), Settings())
    assert (record.status, record.failure_mode, record.success) == ("policy_error", "policy_error", False)
    assert words in record.error and {verdict.outcome for verdict in record.checkpoints} == {"unreached"}


@given(arrays(np.float32, array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=8)))
def test_a_chunk_is_accepted_exactly_when_it_is_finite_rows_of_seven(reply):
    if reply.ndim in (1, 2) and reply.shape[-1] == 7 and reply.size and np.isfinite(reply).all():
        assert np.array_equal(checked_chunk(reply, "delta"), reply.reshape(-1, 7))
    else:
        with pytest.raises(PolicyError):
            checked_chunk(reply, "delta")


@given(st.binary(max_size=200))
def test_random_bytes_are_refused_as_a_trace(junk):
    with pytest.raises(UsageError, match="damaged"):
        Trace.from_bytes(junk)


def test_a_short_chunk_is_wrong_usage():
    with pytest.raises(UsageError, match="`replan=3` or less"):
        run_episode(TASK, 0, Still(np.zeros((3, 7)), cameras=()), Settings())


def test_an_exception_in_the_policy_is_not_scored():
    class Broken(Still):
        def act(self, observation):
            raise MemoryError("out of memory")

    with pytest.raises(InfrastructureError, match="MemoryError: out of memory"):
        run_episode(TASK, 0, Broken(cameras=()), Settings())


def test_a_predicate_that_raises_is_a_benchmark_error_and_names_the_episode():
    class Faulty(Fetch):
        def done(self, world, before):
            raise ZeroDivisionError

    @task("object")
    def faulty(s):
        items, plate = s.items(s.row("spot", 2, x=-0.15)), s.place("plate", 0.03, 0)
        item = s.vary(items)
        s.note("it", item.name, "The hand pointed.", s.helper.point(item))
        s.act("Serve it.")
        s.checkpoint(
            "it", "storage", "it", [Faulty(item, plate) for item in items], ("{answer}", "{answer}.")
        )

    with pytest.raises(BenchmarkError, match=r"faulty/standard/test/3.*ZeroDivisionError"):
        run_episode(faulty, 3, BuiltinPolicy(Expert()), Settings())
