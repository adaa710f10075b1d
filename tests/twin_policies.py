"""Policies that exploit the order of twins, and similar ones that keep nothing across a reset."""

import random

import numpy as np

from memobench import Policy


class LastScene(Policy):
    """Sees no cue, and avoids the first answers of the episodes just before, if they were in this scene.

    It learns that a guess was right from being asked a second question.
    """

    cameras = ("agentview",)

    def __init__(self, seed=0):
        self.rng, self.ruled_out = random.Random(seed), {}

    def reset(self):
        self.questions = 0

    def choose(self, observation):
        self.questions += 1
        options = range(len(observation.options))
        if self.questions == 1:
            self.used = self.recall(observation.options)
            self.guess = self.pick([option for option in options if option not in self.used] or options)
            return self.guess
        self.used.add(self.guess)
        return self.pick(options)

    def recall(self, scene):
        self.ruled_out = {scene: self.ruled_out.get(scene, set())}
        return self.ruled_out[scene]

    def pick(self, options):
        return options[0]


class EveryScene(LastScene):
    def recall(self, scene):
        return self.ruled_out.setdefault(scene, set())


class EverySceneAtRandom(EveryScene):
    def pick(self, options):
        return self.rng.choice(options)


class EverySceneWithHistory(EveryScene):
    history, history_cameras = 4, ("agentview",)

    def observe(self, frame):
        assert frame.image is not None and frame.wrist_image is None


class OwnHands(Policy):
    """Moves a little farther for each earlier episode in this scene, under sampling noise."""

    cameras, leak = ("agentview",), 0.3

    def __init__(self, seed=0):
        self.rng, self.visits = np.random.default_rng(seed), {}

    def reset(self):
        self.scene = None

    def act(self, observation):
        if self.scene is None:
            self.scene = observation.image.tobytes()
            self.visits[self.scene] = self.visits.get(self.scene, 0) + 1
        return self.leak * min(self.visits[self.scene], 2) + self.rng.normal(0, 0.1, (10, 7))


class Forgetful(LastScene):
    def recall(self, scene):
        return set()


class Guesser(Forgetful):
    def pick(self, options):
        return self.rng.choice(options)


class BiasedGuesser(Forgetful):
    def pick(self, options):
        return options[0] if self.rng.random() < 0.6 else self.rng.choice(options)


class NoisyHands(OwnHands):
    leak = 0


class KeepsRecords(Guesser):
    """Is told each record, and only keeps them."""

    def episode_ended(self, record):
        self.ruled_out.setdefault("records", []).append(record)


class RulesOutRecords(Policy):
    """Ignores second questions, and avoids each answer that a record has called right in this scene."""

    cameras, outcome = ("agentview",), "passed"

    def __init__(self, seed=0):
        self.rng, self.avoided = random.Random(seed), {}

    def reset(self):
        self.first = None

    def choose(self, observation):
        used = self.avoided.setdefault(observation.options, set())
        options = range(len(observation.options))
        guess = self.rng.choice([option for option in options if option not in used] or options)
        self.first = self.first or (used, guess)
        return guess

    def episode_ended(self, record):
        if record.checkpoints[0].outcome == self.outcome:
            self.first[0].add(self.first[1])


class LearnsFromMistakes(RulesOutRecords):
    outcome = "wrong"
