"""Every setting that can change an episode's result."""

import math
from typing import Literal, NamedTuple, get_args

import msgspec

from memobench.core.look import HeldOut, Look
from memobench.core.taxonomy import GRANULARITIES, LEVELS, SPLITS, Granularity, Level, Split
from memobench.errors import UsageError, option, unknown

MemoryMode = Literal["oracle", "shuffled", "wiped", "swapped"]
HandsMode = Literal["policy", "scripted"]
ChoresMode = Literal["expert", "policy"]
ObserveMode = Literal["pixels", "state"]
CueTiming = Literal["normal", "long", "recent", "old"]
Perturbation = Literal["noise", "lighting", "camera", "occlusion", "drift", "slip", "jolt"]

MAX_DELAY = 600.0
MAX_REPLAN = 1000
MAX_SEED = 2**63 - 1
RESOLUTIONS = range(32, 1025)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """How episodes are set up, and what the policy is given. It is immutable.

    Args:
        split: `train`, `val` or `test`. No scene is in two splits.
        level: `easy`, `standard` or `hard`. It changes the numbers of options, moves and decoys.
        delay: Extra seconds between a cue and its use, from 0 to 600.
        replan: How many actions of each chunk are executed before the next query, from 1 to 1,000.
        resolution: The height and width of each image in pixels, from 32 to 1,024.
        memory: `oracle` adds the true memory to the prompt. At most one of `shuffled`, `wiped` and `swapped`
            alters the history frames and, together with `oracle`, the oracle's text.
        granularity: How much the oracle's text says: `coarse`, `medium` or `fine`.
        probe: Whether to test each checkpoint on its own, with the expert's steps up to it shown as history.
        hands: With `policy`, the policy moves the arm. With `scripted`, it only chooses among options, and
            the expert moves the arm.
        observe: `pixels` for images, or `state` for the positions of the visible objects.
        perturb: Any of `noise`, `lighting`, `camera` and `occlusion`, which disturb the images, and `drift`,
            `slip` and `jolt`, which disturb the arm. docs/experiments.md gives their sizes.
        seed: 0 gives the public scenes. Any other number gives private scenes of the same tasks.
        open_book: The share of episodes, from 0 to 1, in which a mark shows the right option at each choice.
        cues: `long` shows each cue for four times as long, `recent` shows the cues just before the choice,
            and `old` at least 20 seconds before it. docs/causes.md describes this and `open_book`.
        chores: Who does the chores of a continuing task, such as those of the `long` suite. With `expert`
            they are shown as history, and the policy drives only at questions.
        look: With `plain`, every scene has the same table, light and wording. With `varied`, each draws its
            own kitchen, a wider layout and one of several wordings.
        unseen: Any of `rooms`, `objects` and `wordings`. Each replaces that one thing with one that no
            training scene has, under either look.

    Raises:
        UsageError: for a value that is unknown or out of range.

    Example:
        >>> Settings(replan=10, memory=("oracle",), perturb=("noise", "lighting"))
    """

    split: Split = "test"
    level: Level = "standard"
    delay: float = 0.0
    replan: int = 5
    resolution: int = 224
    memory: tuple[MemoryMode, ...] = ()
    granularity: Granularity = "medium"
    probe: bool = False
    hands: HandsMode = "policy"
    observe: ObserveMode = "pixels"
    perturb: tuple[Perturbation, ...] = ()
    seed: int = 0
    open_book: float = 0.0
    cues: CueTiming = "normal"
    chores: ChoresMode = "expert"
    look: Look = "plain"
    unseen: tuple[HeldOut, ...] = ()

    def __post_init__(self) -> None:
        for field, values, options in (
            ("split", (self.split,), SPLITS),
            ("level", (self.level,), LEVELS),
            ("memory", self.memory, get_args(MemoryMode)),
            ("granularity", (self.granularity,), GRANULARITIES),
            ("hands", (self.hands,), get_args(HandsMode)),
            ("observe", (self.observe,), get_args(ObserveMode)),
            ("perturb", self.perturb, get_args(Perturbation)),
            ("cues", (self.cues,), get_args(CueTiming)),
            ("chores", (self.chores,), get_args(ChoresMode)),
            ("look", (self.look,), get_args(Look)),
            ("unseen", self.unseen, get_args(HeldOut)),
        ):
            for value in values:
                if value not in options:
                    raise unknown(option(field), str(value), options)
        if not (math.isfinite(self.delay) and 0 <= self.delay <= MAX_DELAY):
            raise UsageError(f"{option('delay')} is {self.delay}. Give seconds from 0 to {MAX_DELAY:g}.")
        if not 0 <= self.open_book <= 1:
            raise UsageError(f"{option('open_book')} is {self.open_book}. Give a share from 0 to 1.")
        if not 1 <= self.replan <= MAX_REPLAN:
            raise UsageError(f"{option('replan')} is {self.replan}. Give a count from 1 to {MAX_REPLAN}.")
        if self.resolution not in RESOLUTIONS:
            least, most = RESOLUTIONS[0], RESOLUTIONS[-1]
            raise UsageError(f"{option('resolution')} is {self.resolution}. Give {least} to {most} pixels.")
        if not (hasattr(self.seed, "__index__") and 0 <= self.seed <= MAX_SEED):
            raise UsageError(
                f"{option('seed')} is {self.seed!r}. Give a whole number from 1 to 2**63 - 1, or 0 for the "
                "public scenes."
            )
        if len(set(self.memory) - {"oracle"}) > 1:
            raise UsageError(
                f"{option('memory', tuple(self.memory))} alters the history twice. "
                "Give one of shuffled, wiped and swapped, with or without oracle."
            )
        if self.unseen and self.split == "train":
            raise UsageError(
                f"{option('unseen', tuple(self.unseen))} is held out from training, so no scene of the train "
                f"split has it. Leave it out, or give {option('split', 'val')} or test."
            )
        # Normalize the values, so that settings which mean the same compare equal.
        msgspec.structs.force_setattr(self, "memory", tuple(sorted(set(self.memory))))
        msgspec.structs.force_setattr(self, "perturb", tuple(sorted(set(self.perturb))))
        msgspec.structs.force_setattr(self, "unseen", tuple(sorted(set(self.unseen))))
        msgspec.structs.force_setattr(self, "delay", float(self.delay))
        msgspec.structs.force_setattr(self, "seed", int(self.seed))
        msgspec.structs.force_setattr(self, "open_book", float(self.open_book))


class Modes(NamedTuple):
    """The mode fields of `Settings`, decoded. Use this instead of comparing those fields with strings."""

    oracle: bool
    """Whether the prompt holds the true memory."""
    history_change: MemoryMode | None
    """`shuffled`, `wiped` or `swapped`, or None if the history is as it happened."""
    scripted_hands: bool
    """Whether the policy only chooses, and the expert moves the arm."""
    state_observations: bool
    """Whether the policy is given object positions in place of images."""
    own_chores: bool
    """Whether the policy does the chores of a continuing task."""

    @classmethod
    def of(cls, settings: Settings) -> "Modes":
        return cls(
            "oracle" in settings.memory,
            next((mode for mode in settings.memory if mode != "oracle"), None),
            settings.hands == "scripted",
            settings.observe == "state",
            settings.chores == "policy",
        )
