"""The log, the notes and the record, where episodes share a model or their history is sent in pieces."""

import copy

import numpy as np
import pytest
from recording_policies import __file__ as POLICIES
from recording_policies import assert_same_frames
from server_process import serving
from synthetic_frames import connected

from memobench import BatchPolicy, Settings, evaluate

TASK = "pointed-out"


class RecordingBatches(BatchPolicy):
    history, batch_size = 30, 2

    def __init__(self):
        self.frames, self.sent = {}, {}

    def begin_episode(self, episode):
        self.frames[episode] = []

    def observe_batch(self, episodes, frames):
        for episode, new in zip(episodes, frames, strict=True):
            self.frames[episode] += copy.deepcopy(new)

    def choose_batch(self, episodes, observations):
        self.observe_batch(episodes, [[observation] for observation in observations])
        for episode, observation in zip(episodes, observations, strict=True):
            observation.notes["episode"] = str(episode)
        return [0] * len(episodes)

    def episode_scored(self, episode, record):
        self.sent[record.task, record.index] = episode, record, self.frames[episode]


@pytest.mark.full
def test_each_episode_of_a_batch_has_its_own_frames_notes_and_record(tmp_path):
    policy, settings = RecordingBatches(), Settings(hands="scripted", resolution=32, perturb=("noise",))
    run = evaluate(policy, tmp_path, tasks=[TASK, "newcomer", "which-bowl"], episodes=1, settings=settings)
    assert run.plan.declared.episode_ended and len(policy.sent) == 3
    for key, (episode, record, frames) in policy.sent.items():
        assert record == run.record(*key)
        assert {query.notes["episode"] for query in run.log(*key).queries} == {str(episode)}
        assert_same_frames(run.frames(*key), frames)
    again = evaluate(policy, tmp_path, tasks=TASK, index=0, settings=settings)
    assert again.records == (run.record(TASK, 0),) and not again.notes


@pytest.mark.full
def test_history_that_was_sent_in_pieces_is_mirrored_as_the_server_got_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SENT", str(tmp_path))
    monkeypatch.setattr("memobench.policies.clients.openpi_family.PIECE_BYTES", 10_000)
    with serving(f"py:{POLICIES}:Served") as spec, connected(f"{spec}&profile=libero") as client:
        run = evaluate(client, tmp_path / "run", tasks=TASK, episodes=1, settings=Settings(resolution=32))
    with np.load(tmp_path / "0.npz") as theirs:
        assert np.array_equal(theirs["images"], [frame.image for frame in run.frames(TASK, 0)])
