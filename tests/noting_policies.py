"""Policies that attach notes, for tests of the pages that show them."""

import numpy as np
from synthetic_runs import MARKUP

from memobench import Policy


class AlwaysLeft(Policy):
    """Chooses the leftmost option, and notes which one that was."""

    history = 40
    history_cameras = ("agentview",)

    def reset(self):
        self.frames = 0

    def observe(self, frame):
        self.frames += 1

    def choose(self, observation):
        observation.notes["belief"] = f"I pick {observation.options[0].words} after {self.frames} frames"
        observation.notes["scores"] = np.linspace(0.7, 0.1, len(observation.options))
        observation.notes["attention"] = np.outer(np.hanning(14), np.hanning(14))
        observation.notes["<b>raw</b>"] = MARKUP
        return 0


class Sways(Policy):
    """Moves the arm from side to side, and notes the number of every other query."""

    cameras = ("wrist",)

    def reset(self):
        self.queries = 0

    def act(self, observation):
        self.queries += 1
        if self.queries % 2:
            observation.notes["query"] = self.queries
        return np.tile([0, 0.25 if self.queries % 4 < 2 else -0.25, 0, 0, 0, 0, -1], (8, 1))
