"""The options that change what an export holds, and their checks."""

from typing import Literal, get_args

import msgspec

from memobench.core.policy import ActionMode
from memobench.core.settings import Settings
from memobench.core.taxonomy import Granularity
from memobench.errors import UsageError, option, unknown
from memobench.policies.clients.base import Profile

FormatName = Literal["lerobot-v2", "lerobot-v3", "hdf5", "robomme", "rlds", "groot"]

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
    """Checks the flags of `export`. Those that are not given default to what the format's trainer expects."""
    name = _one_of("format", format, get_args(FormatName))
    robomme = name == "robomme"
    default_actions = "joint" if robomme else "delta"
    if resolution is None:
        resolution = _ROBOMME_RESOLUTION if robomme else _EVALUATION.resolution
    fields = {
        "format": name,
        "actions": _one_of("actions", default_actions if actions is None else actions, get_args(ActionMode)),
        "resolution": Settings(resolution=resolution).resolution,
        "profile": _one_of("profile", profile, get_args(Profile)),
        "oracle": bool(memory.strip() and _one_of("memory", memory, ("oracle",))),
        "granularity": _one_of("granularity", granularity, get_args(Granularity)),
        "drop_watched": drop_watched,
    }
    options = msgspec.convert(fields, ExportOptions)
    if options.actions != default_actions and name != "lerobot-v2":
        raise UsageError(
            f"{option('format', name)} holds {default_actions} actions. "
            f"Leave out {option('actions', options.actions)}, "
            f"or give {option('format', 'lerobot-v2')}, which holds either."
        )
    if name.startswith(("lerobot", "groot")) and options.resolution % 2:
        raise UsageError(
            f"{option('resolution')} is {options.resolution}, and video needs an even one. Add or take 1."
        )
    if name == "hdf5" and options.profile != "upright":
        raise UsageError(
            f"{option('format', name)} stores images as LIBERO does, and its loaders turn them. "
            f"Leave out {option('profile')}."
        )
    if options.granularity != _EVALUATION.granularity and not (options.oracle or robomme):
        raise UsageError(
            f"{option('granularity', options.granularity)} changes nothing here: the labels hold all three. "
            f"Add {option('memory', 'oracle')} to put that text into the prompt."
        )
    return options


def _one_of(field: str, value: str, options: tuple[str, ...]) -> str:
    if (word := value.strip().lower()) not in options:
        raise unknown(option(field), value, options)
    return word
