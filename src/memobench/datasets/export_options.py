"""Every choice that changes what an export holds."""

from typing import Literal, get_args

import msgspec

from memobench.core.policy import ActionMode
from memobench.core.settings import Settings
from memobench.core.vocabulary import Granularity
from memobench.errors import UsageError, unknown
from memobench.policies.clients.base import Profile

FormatName = Literal["lerobot-v2", "lerobot-v3", "hdf5", "robomme", "rlds"]

_EVALUATION = Settings()
_ROBOMME_RESOLUTION = 256


class ExportOptions(msgspec.Struct, frozen=True, kw_only=True):
    format: FormatName
    actions: ActionMode
    resolution: int
    profile: Profile = "upright"
    oracle: bool = False
    """Whether prompts hold the true memory."""
    granularity: Granularity = _EVALUATION.granularity
    drop_watched: bool = False


def parse_options(
    format: str,
    *,
    actions: str | None = None,
    resolution: int | None = None,
    profile: str = "upright",
    memory: str = "",
    granularity: str = _EVALUATION.granularity,
    drop_watched: bool = False,
) -> ExportOptions:
    """From the flags of `export`. What is not given is as the format's trainer expects it."""
    name = _one_of("--format", format, get_args(FormatName))
    robomme = name == "robomme"
    default_actions = "joint" if robomme else "delta"
    default_resolution = _ROBOMME_RESOLUTION if robomme else _EVALUATION.resolution
    fields = {
        "format": name,
        "actions": _one_of(
            "--actions", default_actions if actions is None else actions, get_args(ActionMode)
        ),
        "resolution": Settings(
            resolution=default_resolution if resolution is None else resolution
        ).resolution,
        "profile": _one_of("--profile", profile, get_args(Profile)),
        "oracle": bool(memory.strip() and _one_of("--memory", memory, ("oracle",))),
        "granularity": _one_of("--granularity", granularity, get_args(Granularity)),
        "drop_watched": drop_watched,
    }
    options = msgspec.convert(fields, ExportOptions)
    lerobot = name.startswith("lerobot")
    if options.actions != default_actions and name != "lerobot-v2":
        raise UsageError(
            f"--format {name} holds {default_actions} actions. Leave out --actions {options.actions}, "
            "or give --format lerobot-v2, which holds either."
        )
    if lerobot and options.resolution % 2:
        raise UsageError(f"--resolution is {options.resolution}, and video needs an even one. Add or take 1.")
    if name == "hdf5" and options.profile != "upright":
        raise UsageError(
            "--format hdf5 stores images as LIBERO does, and its loaders turn them. Leave out --profile."
        )
    if options.granularity != _EVALUATION.granularity and not (options.oracle or robomme):
        raise UsageError(
            f"--granularity {options.granularity} changes nothing here: the labels hold all three. "
            "Add --memory oracle to put that text into the prompt."
        )
    return options


def _one_of(flag: str, value: str, options: tuple[str, ...]) -> str:
    if (word := value.strip().lower()) not in options:
        raise unknown(flag, value, options)
    return word
