"""One module for each export format. Each is imported only when used, with the libraries that it needs."""

from memobench.datasets.export_options import FormatName
from memobench.datasets.formats.base import FormatWriter
from memobench.errors import UsageError, install_hint, option


def format_class(name: FormatName) -> type[FormatWriter]:
    """Returns the writer of a format. Raises `UsageError` if a library that it needs is missing."""
    try:
        match name:
            case "lerobot-v2":
                from memobench.datasets.formats.lerobot_v2 import LerobotV2

                return LerobotV2
            case "lerobot-v3":
                from memobench.datasets.formats.lerobot_v3 import LerobotV3

                return LerobotV3
            case "hdf5":
                from memobench.datasets.formats.hdf5 import Hdf5

                return Hdf5
            case "robomme":
                from memobench.datasets.formats.robomme import Robomme

                return Robomme
            case "rlds":
                from memobench.datasets.formats.rlds import Rlds

                return Rlds
            case "groot":
                from memobench.datasets.formats.groot import Groot

                return Groot
    except ModuleNotFoundError as error:
        raise UsageError(f"{option('format', name)} needs {error.name}. {install_hint('data')}") from error
