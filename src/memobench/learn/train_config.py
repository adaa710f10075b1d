"""The settings of a training, with their defaults and limits."""

from typing import Annotated, Literal, get_args

import msgspec

from memobench.core.settings import ObserveMode, Settings
from memobench.core.taxonomy import GRANULARITIES, Granularity
from memobench.errors import UsageError, no_effect, option, unknown, warn

Head = Literal["choice", "flow", "l1"]
Align = Literal["none", "semantic", "contrastive", "framewise"]

MODULES = (
    "none", "window", "frames", "bank", "motion", "keyframes", "gru", "ssm", "episodic", "symbolic", "graph",
    "oracle",
)  # fmt: skip
ARCHITECTURES = dict.fromkeys(
    ("window", "frames", "bank", "motion", "keyframes", "gru", "ssm", "episodic"), 2
)
"""The latest architecture of each memory that has had more than one."""
RESOLUTIONS = (32, 64, 96, 128)
ENCODER_SIZES = range(32, 1025)
MAX_CELLS = 16
"""A finer map of pretrained features is averaged down to this many cells along each side."""
MAX_MINUTES = 60 * 24 * 30
MAX_STEPS = 10**8


class InputConfig(msgspec.Struct, frozen=True):
    """What the policy observes."""

    observe: ObserveMode
    every: int
    """Steps between the frames of history."""
    resolution: int
    """The side of the network's images in pixels. It is unused with state observations."""


class EncoderConfig(msgspec.Struct, frozen=True):
    """A frozen, pretrained image model. Its weights are not stored with a policy."""

    name: Annotated[str, msgspec.Meta(max_length=4096)]
    """A name on the Hugging Face Hub, or the absolute path of a folder."""
    digest: str
    """A SHA-256 digest of its weights and its normalisation."""
    layer: int
    """The stage or block whose output is taken."""
    size: Annotated[int, msgspec.Meta(ge=ENCODER_SIZES[0], le=ENCODER_SIZES[-1])]
    """The side of its images in pixels."""
    cells: Annotated[int, msgspec.Meta(ge=1, le=MAX_CELLS)]
    """The number of feature vectors along each side of an image."""
    channels: Annotated[int, msgspec.Meta(ge=1, le=1 << 16)]
    """The size of each."""

    @property
    def identity(self) -> tuple[str, int, int, int, int]:
        """All that decides the features. The name does not, so a model can be moved."""
        return self.digest, self.layer, self.size, self.cells, self.channels

    @property
    def drawn_at(self) -> int:
        """The side of the images that it is trained on, before they are resized: what `eval` would send."""
        return max(self.size, Settings().resolution)


class TrainConfig(msgspec.Struct, frozen=True, kw_only=True):
    """Every setting that affects the trained weights. The flags of `memobench train` have the same names."""

    module: str
    """The memory: one of `MODULES`, or `py:module:Class`."""
    head: Head
    inputs: InputConfig = msgspec.field(name="senses")
    align: Align
    weight: float
    """The weight λ of the alignment loss."""
    text_model: str
    centred: bool
    granularity: Granularity
    """The level of detail of the alignment loss's texts, and of the text that the oracle memory reads."""
    minutes: float | None
    steps: int | None
    """Exactly one of `minutes` and `steps` is set, and is the budget."""
    batch: int
    """Episodes in a step, rounded up to whole sets of twins."""
    rate: float
    """The peak learning rate."""
    width: int
    seed: int
    encoder: EncoderConfig | None = None
    """None stands for the small encoder, which is trained with the rest of the network."""
    architecture: int = 1
    """The version of the memory's design. A new training gets the latest, and a stored one keeps its own."""

    @property
    def moves_arm(self) -> bool:
        """Whether the head moves the arm."""
        return self.head != "choice"

    @property
    def uses_wrist(self) -> bool:
        """Whether the network is given the wrist camera's images."""
        return self.moves_arm and self.inputs.observe == "pixels"

    def __post_init__(self) -> None:
        for field, value, options in (
            ("head", self.head, get_args(Head)),
            ("observe", self.inputs.observe, get_args(ObserveMode)),
            ("align", self.align, get_args(Align)),
            ("granularity", self.granularity, GRANULARITIES),
            ("resolution", str(self.inputs.resolution), tuple(map(str, RESOLUTIONS))),
        ):
            if value not in options:
                raise unknown(option(field), value, options)
        if self.module not in MODULES and not self.module.startswith("py:"):
            raise unknown(option("module"), self.module, [*MODULES, "py:module:Class"])
        if not 1 <= self.architecture <= ARCHITECTURES.get(self.module, 1):
            raise UsageError(
                f"This memobench has no architecture {self.architecture} of {self.module}. Upgrade memobench."
            )
        if (self.minutes is None) == (self.steps is None):
            raise UsageError(f"Give either {option('minutes')} or {option('steps')}.")
        for field, number, least, most in (
            ("minutes", self.minutes, 0.01, MAX_MINUTES),
            ("steps", self.steps, 1, MAX_STEPS),
            ("every", self.inputs.every, 1, 100),
            ("weight", self.weight, 0, 1000),
            ("batch", self.batch, 1, 4096),
            ("rate", self.rate, 1e-8, 1),
            ("width", self.width, 8, 1024),
            ("seed", self.seed, 0, 2**31 - 1),
        ):
            if number is not None and not least <= number <= most:  # This refuses NaN too.
                raise UsageError(f"{option(field)} is {number}. Give a number from {least} to {most}.")
        if self.encoder and self.inputs.observe == "state":
            raise UsageError(
                f"{option('observe', 'state')} has no images to encode. Leave out {option('encoder')}."
            )
        if self.align != "none" and self.module == "none":
            raise UsageError(
                f"{option('module', 'none')} has no memory to align. Leave out {option('align')}."
            )


def make_train_config(
    *, module: str | None = None, head: str = "choice", observe: str = "pixels", every: int | None = None,
    resolution: int = 64, align: str = "none", weight: float | None = None, text_model: str | None = None,
    centred: bool = True, granularity: str = "medium", minutes: float | None = None, steps: int | None = None,
    batch: int | None = None, rate: float | None = None, width: int = 32, seed: int = 0,
    encoder: EncoderConfig | None = None,
) -> TrainConfig:  # fmt: skip
    """Builds a config from the arguments of `memobench train`, ignoring the case of names.

    An argument that is None gets the best value that was found for the given head and observation mode.
    """
    from memobench.learn.alignment_module import PAPER_WEIGHTS
    from memobench.learn.text_embeddings import SIGLIP

    head, observe, align, granularity = (word.strip().lower() for word in (head, observe, align, granularity))
    by_state = observe == "state"
    module = (module or ("symbolic" if by_state else "graph")).strip()
    if align == "none" and weight is not None:
        raise UsageError(
            f"{option('weight')} needs an alignment loss. Give {option('align')} too, or omit it."
        )
    config = TrainConfig(
        module=f"py:{module[3:]}" if module.lower().startswith("py:") else module.lower(),
        head=head,  # type: ignore[arg-type]
        inputs=InputConfig(observe, (5 if by_state else 10) if every is None else every, resolution),  # type: ignore[arg-type]
        align=align,  # type: ignore[arg-type]
        weight=PAPER_WEIGHTS.get(align, 0.0) if weight is None else weight,
        text_model=text_model or SIGLIP,
        centred=centred,
        granularity=granularity,  # type: ignore[arg-type]
        minutes=5.0 if minutes is None and steps is None else minutes,
        steps=steps,
        batch=(6 if head != "choice" else 16 if by_state else 8) if batch is None else batch,
        rate=(0.002 if head != "choice" else 0.006 if by_state else 0.003) if rate is None else rate,
        width=width,
        seed=seed,
        encoder=encoder,
        architecture=ARCHITECTURES.get(module.lower(), 1),
    )
    unaligned, reads_text = align == "none", config.module == "oracle" or config.module.startswith("py:")
    for field, idle, reason in (
        ("resolution", by_state and resolution != 64, "state observations have no images"),
        ("resolution", encoder and resolution != 64, f"{option('encoder_size')} sets an encoder's images"),
        ("text_model", unaligned and text_model, "only an alignment loss embeds texts"),
        ("embeddings", unaligned and not centred, "only an alignment loss embeds texts"),
        ("granularity", unaligned and not reads_text and granularity != "medium", "nothing reads the texts"),
        ("every", every is not None and config.module in ("none", "oracle"), "this memory takes no history"),
    ):
        if idle:
            warn(no_effect(field, reason))
    return config
