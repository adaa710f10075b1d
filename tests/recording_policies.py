"""Policies that keep a copy of all that they are sent, and that attach notes."""

import copy
import dataclasses
import os
from pathlib import Path

import numpy as np

from memobench import Observation, Policy, PolicyError

CHUNK = np.tile([0.1, 0.02, -0.01, 0, 0, 0.3, -1.0], (60, 1))


class Recording(Policy):
    """Keeps each frame, and then scribbles on it. It gives up at the `queries`-th query after a reset."""

    def __init__(self, history=20, queries=3, **declared):
        self.history, self.queries = history, queries
        vars(self).update(declared)
        self.frames, self.records = [], []

    def reset(self):
        self.asked = 0

    def observe(self, frame):
        self.frames.append(copy.deepcopy(frame))
        for array in (frame.image, frame.wrist_image, frame.state, frame.joints):
            if array is not None:
                array[:] = 0

    def act(self, observation):
        self.observe(observation)
        self.asked += 1
        observation.notes["asked"] = self.asked
        if self.asked == self.queries:
            raise PolicyError("That is enough.")
        return CHUNK

    def choose(self, observation):
        self.observe(observation)
        observation.notes["options"] = len(observation.options)
        return 0


class Served(Recording):
    """Attaches a note of each kind. At an episode's end it saves what it was sent in the folder $SENT."""

    def __init__(self):
        super().__init__(history=40, queries=2)

    def act(self, observation):
        observation.notes.update(belief="<b>left</b>", attention=np.eye(4), scores=[0.25, 0.75])
        return super().act(observation)

    def episode_ended(self, record):
        images = np.array([frame.image for frame in self.frames])
        np.savez(Path(os.environ["SENT"]) / f"{record.index}.npz", images=images, record=repr(record))
        self.frames = []


def assert_same_frames(made, sent):
    assert len(made) == len(sent) > 0
    for ours, theirs in zip(made, sent, strict=True):
        assert isinstance(ours, Observation) == isinstance(theirs, Observation)
        for field in dataclasses.fields(theirs):
            one, other = getattr(ours, field.name), getattr(theirs, field.name)
            if isinstance(other, np.ndarray):
                assert (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes())
            elif field.name != "notes":
                assert one == other, field.name
