"""Policies for tests of runs. They ask for no image, so their episodes are quick."""

import os
import time
from pathlib import Path

import numpy as np

from memobench.core.policy import Policy


class Still(Policy):
    """Holds the arm still. `before_episode` is given the number of episodes begun so far."""

    cameras = ()

    def __init__(self, before_episode=lambda count: None):
        self.before_episode = before_episode
        self.episodes = 0

    def reset(self):
        self.episodes += 1
        self.before_episode(self.episodes)

    def act(self, observation):
        return np.tile([0, 0, 0, 0, 0, 0, -1.0], (100, 1))


def gated():
    """Each copy waits before its second episode, with its pid in the folder $GATE, for a file `open`."""
    gate = Path(os.environ["GATE"])

    def wait(count):
        if count == 2:
            (gate / f"{os.getpid()}.pid").touch()
            while not (gate / "open").exists():
                time.sleep(0.02)

    return Still(wait)


def talkative():
    print("Loading weights with", os.environ["OMP_NUM_THREADS"], "thread")
    return Still()
