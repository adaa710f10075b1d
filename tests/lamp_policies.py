"""Policies for the task `two-lamps`, from state observations, each with one fault for a study to name."""

import numpy as np

from memobench import Policy


class KeepsTheFirstLamp(Policy):
    """Takes the button that the mark shows, or else the one whose lamp lit first."""

    history = 10
    cameras = history_cameras = ("agentview",)

    def reset(self):
        self.lamp = None

    def observe(self, frame):
        lit = [thing.position for thing in frame.objects if thing.kind.endswith("light")]
        self.lamp = self.lamp or (lit[0] if lit and frame.watching else None)

    def choose(self, observation):
        marks = [thing.position for thing in observation.objects if thing.kind == "answer"]
        return int((marks or [self.lamp])[0][1] > 0)


class PressesFromNoMemory(Policy):
    """Moves the arm itself, and takes no history. It presses the marked button, or else the left one."""

    cameras = ("agentview",)

    def reset(self):
        self.left, self.down = None, False

    def act(self, observation):
        things, hand = observation.objects, observation.state[:3]
        buttons = [thing.position for thing in things if thing.kind.endswith("button")]
        self.left = self.left or min(buttons, key=lambda position: position[1])
        target = np.array(next((thing.position for thing in things if thing.kind == "answer"), self.left))
        self.down = not self.down and np.linalg.norm((target - hand)[:2]) < 0.008 and hand[2] > target[2]
        goal = target + np.array([0, 0, -0.03 if self.down else 0.035])
        return np.tile([*np.clip(14 * (goal - hand), -1, 1), 0, 0, 0, 1], (5, 1))
