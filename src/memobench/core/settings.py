"""Every setting that can change an episode's result."""

import math
from typing import Literal, NamedTuple, get_args

import msgspec

from memobench.core.vocabulary import GRANULARITIES, LEVELS, SPLITS, Granularity, Level, Split
from memobench.errors import UsageError, unknown

MemoryMode = Literal["oracle", "shuffled", "wiped", "swapped"]
HandsMode = Literal["policy", "scripted"]
ObserveMode = Literal["pixels", "state"]
Perturbation = Literal["noise", "lighting", "camera", "occlusion", "drift", "slip", "jolt"]

MAX_DELAY = 600.0
MAX_REPLAN = 1000
RESOLUTIONS = range(32, 1025)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """How episodes are staged and what the policy is given."""

    split: Split = "test"
    level: Level = "standard"
    delay: float = 0.0
    """Extra seconds between a cue and its use."""
    replan: int = 5
    """How many actions of each chunk are executed."""
    resolution: int = 224
    memory: tuple[MemoryMode, ...] = ()
    """`oracle` adds the true memory to the prompt. At most one of the others alters the history: the
    frames, and with `oracle` its text too."""
    granularity: Granularity = "medium"
    """Which of a checkpoint's three texts the oracle gives."""
    probe: bool = False
    hands: HandsMode = "policy"
    observe: ObserveMode = "pixels"
    perturb: tuple[Perturbation, ...] = ()

    def __post_init__(self) -> None:
        for flag, values, options in (
            ("split", (self.split,), SPLITS),
            ("level", (self.level,), LEVELS),
            ("memory", self.memory, get_args(MemoryMode)),
            ("granularity", (self.granularity,), GRANULARITIES),
            ("hands", (self.hands,), get_args(HandsMode)),
            ("observe", (self.observe,), get_args(ObserveMode)),
            ("perturb", self.perturb, get_args(Perturbation)),
        ):
            for value in values:
                if value not in options:
                    raise unknown(f"--{flag}", str(value), options)
        if not (math.isfinite(self.delay) and 0 <= self.delay <= MAX_DELAY):
            raise UsageError(f"--delay is {self.delay}. Give seconds from 0 to {MAX_DELAY:g}.")
        if not 1 <= self.replan <= MAX_REPLAN:
            raise UsageError(f"--replan is {self.replan}. Give a count from 1 to {MAX_REPLAN}.")
        if self.resolution not in RESOLUTIONS:
            raise UsageError(
                f"--resolution is {self.resolution}. Give {RESOLUTIONS[0]} to {RESOLUTIONS[-1]} pixels."
            )
        if len(set(self.memory) - {"oracle"}) > 1:
            raise UsageError(
                f"--memory {','.join(self.memory)} alters the history twice. "
                "Give one of shuffled, wiped and swapped, with or without oracle."
            )
        # One spelling for one experiment, so that runs compare equal.
        msgspec.structs.force_setattr(self, "memory", tuple(sorted(set(self.memory))))
        msgspec.structs.force_setattr(self, "perturb", tuple(sorted(set(self.perturb))))
        msgspec.structs.force_setattr(self, "delay", float(self.delay))


class Modes(NamedTuple):
    """What the mode fields of `Settings` mean. Read these instead of comparing the fields' words."""

    oracle: bool
    """Whether the prompt holds the true memory."""
    history_change: MemoryMode | None
    """`shuffled`, `wiped` or `swapped`, or None if the history is as it happened."""
    scripted_hands: bool
    """Whether the policy only chooses, and the expert moves the arm."""
    state_observations: bool
    """Whether the policy is given object positions in place of images."""

    @classmethod
    def of(cls, settings: Settings) -> "Modes":
        return cls(
            "oracle" in settings.memory,
            next((mode for mode in settings.memory if mode != "oracle"), None),
            settings.hands == "scripted",
            settings.observe == "state",
        )
