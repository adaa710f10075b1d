"""What `export` needs of a format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.manifest import Manifest, ManifestEntry


@dataclass(frozen=True)
class OutputFile:
    """One file of the export, and what it is made from: the part of that name of each of some episodes."""

    path: str
    part: str
    entries: Sequence[ManifestEntry]


class FormatWriter(ABC):
    """Workers write each episode's parts. The driver joins them into files, and adds the metadata."""

    server: str
    """The SPEC at which a model trained on this format is usually served."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.options = manifest, manifest.options

    @abstractmethod
    def write(self, episode: ExportEpisode, entry: ManifestEntry, folder: Path) -> bytes:
        """Write one episode's parts into `folder`. Returns a receipt: whatever `finish` must know of it."""

    @abstractmethod
    def output_files(self) -> list[OutputFile]: ...

    def join(self, output: OutputFile, parts: Sequence[Path], path: Path) -> None:
        """Make `path` from the parts, which must stay as they are. A lone part needs only a second name."""
        (part,) = parts
        try:
            path.hardlink_to(part)
        except OSError:  # Not every file system has hard links.
            path.write_bytes(part.read_bytes())

    def finish(self, root: Path, metadata: Callable[[ManifestEntry], bytes]) -> None:
        """Write what describes the whole set."""
        return

    @abstractmethod
    def training_commands(self, folder: str) -> list[str]:
        """Shell lines that train on the export. `folder` is its path, quoted for a shell."""

    def by_task(self) -> list[list[ManifestEntry]]:
        return [list(entries) for _, entries in groupby(self.manifest.episodes, lambda entry: entry.task)]


def write_json(path: Path, value: object) -> None:
    """In ASCII, since some loaders open such a file in the locale's encoding."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")
