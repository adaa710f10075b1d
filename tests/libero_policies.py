"""Scripted policies for the sample tasks on LIBERO. They know where things start, and use no camera."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from memobench import Policy

TASKS = Path(__file__).parent / "samples" / "libero-tasks"
OPEN, SHUT = -1, 1
ABOVE, ON_TABLE, ON_PLATE, AT_KNOB = 1.0, 0.912, 0.928, 0.935
LEFT, RIGHT, PLATE, FAR_PLATE, KNOB = (-0.1, -0.08), (-0.1, 0.12), (0.08, 0.02), (0.05, -0.2), (-0.15, 0.2)


def carry(source, target, pick=ON_TABLE, drop=ON_PLATE):
    """Returns the moves of a pick and place, each as (steps, xy, height, yaw, gripper)."""
    return [
        (22, source, ABOVE, 0, OPEN),
        (14, source, pick, 0, OPEN),
        (10, source, pick, 0, SHUT),
        (10, source, ABOVE, 0, SHUT),
        (22, target, ABOVE, 0, SHUT),
        (12, target, drop, 0, SHUT),
        (8, target, drop, 0, OPEN),
        (8, target, ABOVE, 0, OPEN),
    ]


LIGHT = [(22, KNOB, ABOVE, 0, OPEN), (12, KNOB, AT_KNOB, 0, OPEN), (10, KNOB, AT_KNOB, 0, SHUT)]
LIGHT += [(20, KNOB, AT_KNOB, 0.9, SHUT)]
PUT_OUT = [(20, KNOB, AT_KNOB, 0, SHUT), (8, KNOB, AT_KNOB, 0, OPEN), (8, KNOB, ABOVE, 0, OPEN)]
WARM_THE_STOVE = LIGHT + PUT_OUT + carry(LEFT, FAR_PLATE)
THERE, BACK = carry(LEFT, PLATE), carry(PLATE, LEFT, pick=0.918, drop=ON_TABLE + 0.003)
CHEESE, CHEESE_BACK = carry(RIGHT, PLATE), carry(PLATE, RIGHT, pick=0.918, drop=ON_TABLE + 0.003)


class Scripted(Policy):
    """Goes through its moves by the robot's state alone, and then holds still."""

    cameras = ()
    stepwise = True

    def __init__(self, moves):
        self.targets = [move[1:] for move in moves for _ in range(move[0])]

    def reset(self):
        self.prompts = []

    def act(self, observation):
        place, height, yaw, gripper = self.targets[min(len(self.prompts), len(self.targets) - 1)]
        self.prompts.append(observation.prompt)
        wanted = Rotation.from_euler("xz", [np.pi, yaw])
        turn = (wanted * Rotation.from_rotvec(observation.state[3:6]).inv()).as_rotvec()
        shift = np.array([*place, height]) - observation.state[:3]
        return [*np.clip(25 * shift, -1, 1), *np.clip(3 * turn, -1, 1), gripper]


class Replay(Policy):
    """Sends the given actions in chunks, and keeps what it is shown."""

    def __init__(self, actions, history=0, replan=5):
        self.actions, self.history, self.replan = actions, history, replan

    def reset(self):
        self.frames, self.observations = [], []

    def observe(self, frame):
        self.frames.append(frame)

    def act(self, observation):
        start = self.replan * len(self.observations)
        self.observations.append(observation)
        return np.take(self.actions, range(start, start + self.replan), axis=0, mode="clip")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
