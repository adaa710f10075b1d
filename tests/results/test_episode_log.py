import shutil
import time
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recording_policies import CHUNK, Recording, assert_same_frames

from memobench import Frame, Observation, Settings, UsageError, evaluate, load_runs
from memobench.core.episode_log import decode_log, encode_log
from memobench.core.notes import MAX_EPISODE_BYTES
from memobench.core.recorder import FrameOrigin, Recorder, declaration_of
from memobench.npz import READ_ERRORS

SAMPLES = Path(__file__).parents[1] / "samples"
TASK = "pointed-out"
EVERYTHING = ("noise", "lighting", "camera", "occlusion", "drift", "slip", "jolt")


def play(policy, folder, task=TASK, chunks=False, **changes):
    changes = {"resolution": 32, **changes} if changes.get("observe") != "state" else changes
    return evaluate(
        policy, folder, tasks=task, episodes=1, settings=Settings(**changes), progress=False, chunks=chunks
    )


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    policy = Recording()
    return policy, play(policy, tmp_path_factory.mktemp("log") / "run", replan=7, chunks=True)


@pytest.mark.parametrize(
    "changes",
    [
        {"perturb": EVERYTHING, "memory": ("shuffled", "oracle")},
        {"perturb": ("noise", "drift"), "memory": ("swapped",), "open_book": 1},
        {"memory": ("wiped",), "hands": "scripted"},
        {"perturb": ("noise", "occlusion", "drift"), "probe": True},
        pytest.param({"observe": "state", "open_book": 1, "perturb": ("occlusion",)}, marks=pytest.mark.full),
        pytest.param({"probe": True, "memory": ("swapped",), "perturb": ("noise",)}, marks=pytest.mark.full),
        pytest.param({"probe": True, "memory": ("shuffled",), "hands": "scripted"}, marks=pytest.mark.full),
        pytest.param({"delay": 3, "cues": "long", "resolution": 224}, marks=pytest.mark.full),
    ],
)
def test_frames_are_those_that_the_policy_was_sent(tmp_path, changes):
    policy = Recording(history=30)
    play(policy, tmp_path / "run", **changes)
    (run,) = load_runs([tmp_path / "run"])
    assert_same_frames(run.frames(TASK, 0), policy.frames)
    log = run.log(TASK, 0)
    assert log.from_twin.any() == ("swapped" in changes.get("memory", ()))
    assert [query.step for query in log.queries] == list(run.trace(TASK, 0).timeline.queries)
    first = log.steps[log.queries[0].history].tolist()
    assert (first != sorted(first)) == ("shuffled" in changes.get("memory", ()))


def test_the_image_of_a_step_that_was_not_sent_is_the_one_that_would_have_been(tmp_path):
    changes = {"perturb": ("noise", "occlusion"), "probe": True}
    dense, sparse = Recording(history=45), Recording(history=0)
    steps = play(dense, tmp_path / "dense", **changes).log(TASK, 0).steps
    run = play(sparse, tmp_path / "sparse", **changes)
    for step, frame in list(zip(steps, dense.frames, strict=True))[-5:]:
        assert np.array_equal(run.image(TASK, 0, step, "wrist"), frame.wrist_image)
    shutil.rmtree(tmp_path / "sparse" / "logs")
    with pytest.raises(UsageError, match="where each of its probes began"):
        run.image(TASK, 0, 3)


def test_the_log_holds_the_declaration_the_queries_and_the_chunks(played):
    _, run = played
    log = run.log(TASK.upper(), 0)
    assert log.declared == run.plan.declared
    assert (log.declared.history, log.declared.cameras) == (20, ("agentview", "wrist"))
    assert [query.notes for query in log.queries] == [{"asked": 1}, {"asked": 2}, {"asked": 3}]
    assert [query.reset for query in log.queries] == [True, False, False]
    assert [query.chunk_length for query in log.queries] == [60, 60, None]
    assert np.array_equal(log.queries[0].chunk, CHUNK)
    assert np.diff([query.step for query in log.queries]).tolist() == [7, 7]
    assert log.steps[log.queries[0].history].tolist() == list(range(0, log.queries[0].step + 1, 20))


def test_latency_is_in_the_log_and_changes_no_byte_of_the_episode(played, tmp_path):
    class Slow(Recording):
        def act(self, observation):
            time.sleep(0.03)
            return super().act(observation)

    run = play(Slow(), tmp_path / "run", replan=7)
    queries = run.log(TASK, 0).queries
    assert all(query.seconds >= 0.03 and query.chunk is None for query in queries)
    assert queries[0].history_seconds > 0
    for path in (run.folders[0] / "episodes" / TASK).iterdir():
        assert path.read_bytes() == (played[1].folders[0] / "episodes" / TASK / path.name).read_bytes()


def test_a_frame_that_would_differ_is_refused(played, tmp_path):
    folder = shutil.copytree(played[1].folders[0], tmp_path / "run")
    trace = played[1].trace(TASK, 0)
    trace.poses[:, 9] += 0.1
    trace.poses[:, 1] += 0.3
    (folder / "episodes" / TASK / "0000.npz").write_bytes(trace.to_bytes())
    with pytest.raises(UsageError, match="does not come out as it was sent"):
        load_runs([folder])[0].frames(TASK, 0)[-1]
    plan = msgspec.structs.replace(played[1].plan, renderer="another card")
    (folder / "run.json").write_bytes(msgspec.json.encode(plan))
    for step in (0, 1):
        with pytest.raises(UsageError, match="rendered by another card"):
            load_runs([folder])[0].image(TASK, 0, step)


def test_bad_requests_and_missing_logs_get_a_clear_message(played):
    run = played[1]
    with pytest.raises(UsageError, match="no step -1"):
        run.image(TASK, 0, -1)
    with pytest.raises(UsageError, match="Unknown camera"):
        run.image(TASK, 0, 0, "top")
    with pytest.raises(IndexError, match="no frame 999"):
        run.frames(TASK, 0)[999]
    (old,) = load_runs([SAMPLES / "run-v1"])
    with pytest.raises(UsageError, match=r"has no log.*`index=0`"):
        old.frames(old.records[0].task, 0)


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_log_raises_only_what_the_store_catches(played, data):
    content = bytearray((played[1].folders[0] / "logs" / TASK / "0000.npz").read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        log = decode_log(bytes(content), "log")
    except READ_ERRORS:
        return
    assert [query.notes["asked"] for query in log.queries] == [1, 2, 3]


def observation(step, **notes):
    state = np.float32(np.sin(np.arange(8) + step / 50))
    frame = Frame(
        image=np.full((2, 2, 3), step % 251, np.uint8),
        wrist_image=None,
        state=state,
        joints=state,
        instruction="Watch.",
        watching=False,
    )
    return Observation(**vars(frame), prompt="Go.", notes=notes)


def test_the_earliest_notes_give_way_to_the_limit_of_an_episode():
    recorder, picture = Recorder(), np.zeros((256, 256), np.float32)
    for step in range(70):
        recorder.sent(seen := observation(step, map=picture), FrameOrigin(step))
        recorder.answered(seen, CHUNK, 0.01, 0)
    log = decode_log(encode_log(recorder.log(declaration_of(Recording(), Settings()), False)), "log")
    kept = MAX_EPISODE_BYTES // (picture.nbytes + len("map"))
    assert [bool(query.notes) for query in log.queries] == [False] * (70 - kept) + [True] * kept
    assert log.dropped_notes == 70 - kept


def test_a_frame_that_is_shuffled_or_sent_again_adds_only_its_number():
    recorder, sizes, frames = Recorder(), [], [observation(step) for step in range(2000)]
    for _ in range(2):
        for step in np.random.default_rng(len(sizes)).permutation(2000).tolist():
            recorder.sent(frames[step], FrameOrigin(step))
        sizes.append(len(encode_log(recorder.log(declaration_of(Recording(), Settings()), False))))
    assert sizes[1] - sizes[0] < 3 * 2000
    in_order = Recorder()
    for step, frame in enumerate(frames):
        in_order.sent(frame, FrameOrigin(step))
    assert sizes[0] - len(encode_log(in_order.log(declaration_of(Recording(), Settings()), False))) < 3 * 2000


def test_a_policy_is_told_each_record_once_and_cannot_undo_it(tmp_path):
    class Told(Recording):
        def episode_ended(self, record):
            self.records.append(record)
            raise RuntimeError("Play that one again.")

    policy = Told(history=0, cameras=())
    with pytest.warns(UserWarning, match="`episode_ended` failed, which changes no score.*RuntimeError"):
        run = evaluate(
            policy, tmp_path / "run", tasks=TASK, episodes=2, settings=Settings(probe=True), progress=False
        )
    assert run.complete and tuple(policy.records) == run.records
    assert any("was told each episode's record" in note for note in run.notes)


@pytest.mark.full
def test_a_policy_that_trains_on_its_records_is_pointed_out(tmp_path):
    import torch

    class Learns(Recording):
        def episode_ended(self, record):
            self.model.weight.data += 1

    with pytest.warns(UserWarning, match="its parameters change from episode to episode"):
        play(Learns(history=0, cameras=(), model=torch.nn.Linear(2, 2)), tmp_path / "run")


def test_an_attribute_of_the_same_name_is_not_called(tmp_path):
    run = play(Recording(history=0, episode_ended=False), tmp_path / "run")
    assert not run.plan.declared.episode_ended and not run.notes


def test_a_policy_that_comes_to_ask_for_other_frames_is_pointed_out(played, tmp_path):
    folder = shutil.copytree(played[1].folders[0], tmp_path / "run")
    plan = msgspec.structs.replace(played[1].plan, episodes=2)
    (folder / "run.json").write_bytes(msgspec.json.encode(plan))
    with pytest.warns(UserWarning) as caught:
        evaluate(Recording(history=0), folder, tasks=TASK, episodes=2, settings=plan.settings, progress=False)
    assert any("history (20 against 0)" in str(warning.message) for warning in caught)


def test_the_sample_of_a_grown_shard_with_logs_reads():
    (run,) = load_runs([SAMPLES / "grown-run-v1"])
    assert [record.index for record in run.records] == [0, 1] and not run.missing
    log = run.log(TASK, 0)
    assert (log.steps.tolist(), log.from_twin.tolist()) == ([0, 60, 109, 114], [True, True, False, False])
    first = log.queries[0]
    assert np.array_equal(first.chunk, CHUNK[:5]) and np.array_equal(first.notes["attention"], np.eye(3))
    assert (first.notes["belief"], first.notes["picture"].shape) == ("left", (2, 2, 3))


@pytest.mark.full
@pytest.mark.parametrize(
    "changes",
    [
        {"memory": ("shuffled", "oracle"), "perturb": ("noise", "drift"), "chores": "policy", "replan": 50},
        {"memory": ("swapped",), "hands": "scripted", "open_book": 1},
        {"hands": "scripted", "observe": "state"},
    ],
)
def test_frames_of_an_episode_with_visits_and_many_questions(tmp_path, changes):
    source = tmp_path / "day.py"
    source.write_text((SAMPLES.parent / "continuing_tasks.py").read_text().partition('@task("spatial"')[0])
    policy = Recording(history=15, queries=None)
    run = play(policy, tmp_path / "run", str(source), level="easy", **changes)
    assert_same_frames(run.frames("lamps-all-day", 0), policy.frames)
    assert policy.frames[-1].visit == 2
