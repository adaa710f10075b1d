"""One module for each export format. Each is imported only when used, with the libraries that it needs."""

import importlib
from typing import TYPE_CHECKING

from memobench.datasets.options import FormatName
from memobench.errors import UsageError, install_hint

if TYPE_CHECKING:
    from memobench.datasets.formats.base import Format

_CLASSES: dict[FormatName, str] = {
    "lerobot-v2": "lerobot_v2:LerobotV2",
    "lerobot-v3": "lerobot_v3:LerobotV3",
    "hdf5": "hdf5:Hdf5",
    "robomme": "robomme:Robomme",
    "rlds": "rlds:Rlds",
}


def format_class(name: FormatName) -> "type[Format]":
    module, _, attribute = _CLASSES[name].partition(":")
    try:
        found: type[Format] = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
    except ModuleNotFoundError as error:
        raise UsageError(f"--format {name} needs {error.name}. {install_hint('data')}") from error
    return found
