"""Policies for `pointed-out` whose results are known in advance. They use only ordinary observations."""

from collections import deque

import numpy as np

from memobench.core.policy import Policy

SIDES = ("far left", "middle left", "middle right", "far right")
UP = np.array([0, 0, 1.0])
HOLD_STILL = [0, 0, 0, 0, 0, 0, -1.0]


def places(frame, kind):
    """Returns the positions of the visible objects of a kind, from left to right."""
    return sorted(
        (np.array(seen.position) for seen in frame.objects if seen.kind == kind), key=lambda p: p[1]
    )


def named_in(observation):
    """Returns the index of the carton that the prompt names last, or else 0."""
    return max(range(len(SIDES)), key=lambda index: observation.prompt.rfind(SIDES[index]))


class Reader(Policy):
    """Has no memory, and reads the oracle's text."""

    cameras = ()

    def choose(self, observation):
        return named_in(observation)


class Carrier(Reader):
    """A `Reader` that moves the arm, from state observations. Only a chunk's first 5 actions move it."""

    cameras = ("agentview",)

    def __init__(self, chunk=50):
        self._chunk = chunk

    def reset(self):
        self._route = deque()

    def act(self, observation):
        hand = observation.state[:3]
        if not self._route:
            carton, (plate,) = (
                places(observation, "carton")[named_in(observation)],
                places(observation, "plate"),
            )
            up, grip, rest = 0.12 * UP, carton + 0.01 * UP, plate + 0.05 * UP
            self._route += [(grip + up, -1), (grip, -1), (grip, 1), (grip, 1), (grip + up, 1)]
            self._route += [(rest + up, 1), (rest, 1), (rest, -1), (rest + up, -1)]
            self._home = hand.copy()
        elif np.array_equal(hand, self._home):  # The arm has been brought home for the next act.
            self.reset()
            return self.act(observation)
        goal, gripper = self._route[0]
        if np.linalg.norm(goal - hand) < 0.012 and len(self._route) > 1:
            self._route.popleft()
        chunk = np.tile([0, 0, 0, 0, 0, 0, float(gripper)], (self._chunk, 1))
        chunk[:5, :3] = np.clip(14 * (goal - hand), -1, 1)
        return chunk


def short_chunks():
    return Carrier(chunk=10)


class Watcher(Policy):
    """Picks the carton that it last saw lit within `seconds`, or else the leftmost, from state observations.

    Its choice therefore depends on the order of its history. Its `act` holds the arm still.
    """

    history = 20
    cameras = history_cameras = ("agentview",)

    def __init__(self, seconds=None):
        self._lights = deque(maxlen=seconds)

    def reset(self):
        self._lights.clear()

    def observe(self, frame):
        self._lights.append(places(frame, "carton light"))

    def choose(self, observation):
        lit = [light for lights in self._lights for light in lights]
        cartons = places(observation, "carton")
        return int(np.argmin([abs(carton[1] - lit[-1][1]) for carton in cartons])) if lit else 0

    def act(self, observation):
        return np.tile(HOLD_STILL, (100, 1))


def twelve_seconds():
    """A cue ends about 3 s before its choice, so this outlasts a delay of 5 s and not one of 15."""
    return Watcher(seconds=12)


class Recorder(Policy):
    """Records its queries, and its history frames in one list for each reset. It chooses `picks` in turn."""

    def __init__(self, picks=(0,), history=0, cameras=()):
        self.history, self.cameras, self.history_cameras = history, cameras, cameras
        self._picks = iter(picks)
        self.histories, self.queries = [], []

    def reset(self):
        self.histories.append([])

    def observe(self, frame):
        self.histories[-1].append(frame)

    def choose(self, observation):
        self.queries.append(observation)
        return next(self._picks, 0)

    def act(self, observation):
        self.queries.append(observation)
        return np.tile(HOLD_STILL, (1000, 1))
