"""Policies with one planted fault each, for the calibration of `memobench study causes`.

All but the two faults of the hands are ordinary policies: they see only the frames of `--observe state`. Each
can be named as a SPEC, by its fault, its strength and a seed:

    py:benchmarks/causes/planted_faults.py:window_strong_0
"""

import math
import random
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import memobench
from memobench.core.policy import BuiltinPolicy
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.scripted_executor import ScriptedExecutor

TASKS = ("pointed-out", "picked-up", "microwave-cycles")
FRAME_SECONDS = 0.5
LIFTED = 0.99
"""The height in metres above which a carton is off the table."""


class Cue(NamedTuple):
    """One thing that the policy saw happen."""

    value: int | tuple[float, float, float]
    """A card's number, or where a carton stands."""
    round: int
    """How many choices the policy had made before it."""
    age: float


def pixel(position):
    """Returns the row and column of a world position in agentview, as docs/causes.md gives them."""
    x, y, z = position[0] - 0.6586, position[1], position[2] - 1.6104
    depth = -0.778 * x - 0.6283 * z
    return 112 - 270.4 * (0.778 * z - 0.6283 * x) / depth, 112 + 270.4 * y / depth


class Reader(memobench.Policy):
    """Plays `TASKS` without a fault. Each subclass spoils one of its stages."""

    history, cameras, history_cameras = 10, ("agentview",), ("agentview",)
    reads_mark = True

    def __init__(self, strength=None, seed=0):
        self.strength, self.seed = strength, seed

    def reset(self):
        self.frames, self.round, self._objects, self._seen = [], 0, None, None

    def observe(self, frame):
        if frame.objects is not self._objects:
            self._objects, self._seen = frame.objects, self.perceive(frame.objects)
        self.frames.append((self._seen if frame.watching else None, self.round))

    def perceive(self, objects):
        """Returns the cue that one frame shows, or None."""
        for thing in objects:
            if thing.kind == "carton light" or (thing.kind == "juice" and thing.position[2] > LIFTED):
                return -0.12, round(thing.position[1], 2), 0.95
            if thing.kind == "card" and "time" in thing.text:
                return thing.text
        return None

    def choose(self, observation):
        options = observation.options
        mark = next((thing for thing in observation.objects if thing.kind == "answer"), None)
        # Its luck is new for each history, so the conditions of a study share none of it.
        self.rng = random.Random(f"{self.seed}/{options}/{mark}/{digest(self.frames)}")
        if mark and self.reads_mark:
            value = int(mark.text) if mark.text else mark.position
        else:
            value = self.answer(self.store(self.cues()), observation.instruction)
        self.round += 1
        return self.ground(self.option_for(value, options), len(options))

    def kept_frames(self):
        return range(len(self.frames))

    def cues(self):
        """Returns a cue for each stretch of kept frames that show the same thing."""
        cues, before = [], None
        for number in self.kept_frames():
            seen, round_ = self.frames[number]
            if seen is not None:
                age = (len(self.frames) - 1 - number) * FRAME_SECONDS
                value = int(seen.split()[-2]) if isinstance(seen, str) else seen
                cues[len(cues) - (seen == before) :] = [Cue(value, round_, age)]
            before = seen
        return cues

    def store(self, cues):
        return cues

    def answer(self, cues, instruction):
        if "add up" in instruction or "twice" in instruction:
            return self.combine([cue.value for cue in cues if cue.round == self.round], instruction)
        return self.latest([cue.value for cue in cues]) if cues else None

    def latest(self, values):
        return values[-1]

    def combine(self, values, instruction):
        if "add up" in instruction:
            return sum(values)
        twice = [value for value, times in Counter(values).items() if times == 2]
        return self.rng.choice(twice) if twice else None

    def option_for(self, value, options):
        if isinstance(value, tuple):
            return min(range(len(options)), key=lambda n: math.dist(options[n].pixel, pixel(value)))
        counted = [n for n, option in enumerate(options) if f" {value} time" in option.words]
        return counted[0] if counted else self.rng.randrange(len(options))

    def ground(self, index, count):
        return index


def digest(frames):
    """Returns what tells one history from another."""
    return len(frames), [(number, seen) for number, (seen, _) in enumerate(frames) if seen]


class Neighbour(Reader):
    def ground(self, index, count):
        beside = [other for other in (index - 1, index + 1) if 0 <= other < count]
        return self.rng.choice(beside) if self.rng.random() < self.strength else index


class LeftBias(Reader):
    def ground(self, index, count):
        return 0 if self.rng.random() < self.strength else index


class EvenFrames(Reader):
    def kept_frames(self):
        return np.unique(np.linspace(0, len(self.frames) - 1, self.strength).round().astype(int))


class Stride(Reader):
    def kept_frames(self):
        return range(0, len(self.frames), round(self.strength / FRAME_SECONDS))


class DroppedFrames(Reader):
    def kept_frames(self):
        return [number for number in range(len(self.frames)) if self.rng.random() >= self.strength]


class Window(Reader):
    def kept_frames(self):
        return range(len(self.frames))[-round(self.strength / FRAME_SECONDS) :]


class Decay(Reader):
    def store(self, cues):
        return [cue for cue in cues if self.rng.random() < 0.5 ** (cue.age / self.strength)]


class LostCues(Reader):
    def store(self, cues):
        return [cue for cue in cues if self.rng.random() >= self.strength]


class GarbledCues(Reader):
    def store(self, cues):
        def garbled(value):
            return (
                self.rng.randint(1, 4)
                if isinstance(value, int)
                else (-0.12, self.rng.uniform(-0.25, 0.25), 0.95)
            )

        return [
            cue._replace(value=garbled(cue.value)) if self.rng.random() < self.strength else cue
            for cue in cues
        ]


class KeepsFirst(Reader):
    def latest(self, values):
        return values[0] if self.rng.random() < self.strength else values[-1]


class Unordered(Reader):
    def latest(self, values):
        return self.rng.choice(values) if self.rng.random() < self.strength else values[-1]


class LatestOnly(Reader):
    def combine(self, values, instruction):
        if values and self.rng.random() < self.strength:
            return values[-1]
        return super().combine(values, instruction)


class SkipsWhenCounting(Reader):
    def combine(self, values, instruction):
        return super().combine([value for value in values if self.rng.random() >= self.strength], instruction)


class Slips(Expert):
    def __init__(self, strength):
        super().__init__()
        self.strength = strength

    def _slips(self, active):
        return random.Random(f"{self.env.key}/{active.checkpoint.name}/slip").random() < self.strength


class AimsOff(Expert):
    """Follows the expert's path without looking, shifted by an error that is drawn for each act."""

    def __init__(self, strength):
        super().__init__()
        self.strength = strength

    def attach(self, env):
        super().attach(env)
        self._paths, self._segment = None, None

    def action(self):
        env = self.env
        self._paths = self._paths or self._expert_paths()
        if self._segment != env.segment:
            rng = random.Random(f"{env.key}/{env.segment}/aim")
            self._error = np.array([rng.gauss(0, self.strength), rng.gauss(0, self.strength), 0])
            self._segment, self._path = env.segment, iter(self._paths[env.segment])
        action, hand = next(self._path, (np.array([0, 0, 0, 0, 0, 0, -1.0]), env.world.hand - self._error))
        return np.clip(action + np.pad((hand + self._error - env.world.hand) / 0.05, (0, 4)), -1, 1)

    def _expert_paths(self):
        env, paths = NativeEnv(self.env.task, self.env.key.index, self.env.settings), {}
        executor = ScriptedExecutor(env)
        while not env.done:
            action = None if env.watching else executor.action()
            paths.setdefault(env.segment, []).append((action, env.world.hand))
            env.step(action)
        return paths


def _agent(kind, strength, seed):
    return BuiltinPolicy(kind(strength))


class Fault(NamedTuple):
    cause: str | None
    words: str
    """What it does, with `{}` for its strength."""
    make: Callable[[float, int], memobench.Policy]
    mild: float | None
    strong: float | None


# The halves and the strengths were fixed before any trial was run. Only the first half shaped the rule.
DEVELOPMENT = {
    "neighbour": Fault(
        "grounding", "Takes a neighbouring option at {:.0%} of choices", Neighbour, 0.15, 0.35
    ),
    "even_frames": Fault("sampling", "Keeps {} evenly spaced frames", EvenFrames, 16, 8),
    "window": Fault("horizon", "Keeps the last {} s", Window, 10, 4),
    "lost_cues": Fault("storage", "Loses {:.0%} of cues", LostCues, 0.3, 1.0),
    "keeps_first": Fault("update", "Answers with the first value at {:.0%} of choices", KeepsFirst, 0.4, 1.0),
    "latest_only": Fault("compression", "Gives the latest cue for {:.0%} of sums", LatestOnly, 0.5, 1.0),
    "slips": Fault("hands", "Its grasp slips at {:.0%} of checkpoints", partial(_agent, Slips), 0.15, 0.5),
}
HELD_OUT = {
    "left_bias": Fault("grounding", "Takes the first option at {:.0%} of choices", LeftBias, 0.2, 0.5),
    "stride": Fault("sampling", "Keeps one frame in {} s", Stride, 2, 4),
    "dropped_frames": Fault("sampling", "Drops {:.0%} of frames at random", DroppedFrames, 0.6, 0.8),
    "decay": Fault("horizon", "Forgets cues with a half-life of {} s", Decay, 15, 5),
    "garbled_cues": Fault("storage", "Stores a random value for {:.0%} of cues", GarbledCues, 0.3, 0.7),
    "unordered": Fault(
        "update", "Takes any earlier or present value at {:.0%} of choices", Unordered, 0.6, 1.0
    ),
    "skips_when_counting": Fault(
        "compression", "Leaves {:.0%} of cues out of sums", SkipsWhenCounting, 0.25, 0.6
    ),
    "aims_off": Fault("hands", "Aims off by a deviation of {} m", partial(_agent, AimsOff), 0.015, 0.03),
}
FAULTS = DEVELOPMENT | HELD_OUT | {"perfect": Fault(None, "No fault", Reader, None, None)}
STRENGTHS = ("mild", "strong")


def planted(name, strength, seed):
    fault = FAULTS[name]
    return fault.make(getattr(fault, strength), seed)


def __getattr__(spec):
    name, strength, seed = [*spec.rsplit("_", 2), "", ""][:3]
    if name not in FAULTS or strength not in STRENGTHS or not seed.isdigit():
        raise AttributeError(spec)
    return planted(name, strength, int(seed))
