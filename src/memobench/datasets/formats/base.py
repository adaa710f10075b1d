"""The interface that each export format implements."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from memobench.core.settings import Settings
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.manifest import Manifest, ManifestEntry


@dataclass(frozen=True)
class OutputFile:
    """One file of the export, at `path`. It is joined from the part named `part` of each of `entries`."""

    path: str
    part: str
    entries: Sequence[ManifestEntry]


class FormatWriter(ABC):
    """Writes one format.

    Workers write each episode's parts, and the main process joins them into files and adds the metadata.
    """

    server: str
    """The SPEC at which a model trained on this format is usually served."""
    replan = Settings().replan
    """How many actions of each chunk such a model usually has executed."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.options = manifest, manifest.options
        self.most_frames = max(entry.frames for entry in manifest.episodes)

    def length_warnings(self) -> list[str]:
        """Returns a warning for each limit of the format's trainer that the longest episode is past."""
        return []

    def check_episode_size(self, size: float) -> None:
        """Raises `UsageError` if the format cannot hold an episode of about this many bytes."""
        return

    @abstractmethod
    def write(self, episode: ExportEpisode, entry: ManifestEntry, folder: Path) -> bytes:
        """Writes one episode's parts into `folder`, and returns the metadata that `finish` needs about it."""

    @abstractmethod
    def output_files(self) -> list[OutputFile]: ...

    def join(self, output: OutputFile, parts: Sequence[Path], path: Path) -> None:
        """Makes `path` from the parts, and leaves them unchanged. By default it hard-links the only part."""
        (part,) = parts
        try:
            path.hardlink_to(part)
        except OSError:  # Not every file system has hard links.
            shutil.copyfile(part, path)

    def finish(self, root: Path, metadata: Callable[[ManifestEntry], bytes]) -> None:
        """Writes the files that describe the whole set. `metadata` gives what `write` returned."""
        return

    @abstractmethod
    def training_commands(self, folder: str) -> list[str]:
        """Returns shell lines that train on the export. `folder` is its path, quoted for a shell."""

    def by_task(self) -> list[list[ManifestEntry]]:
        return [list(entries) for _, entries in groupby(self.manifest.episodes, lambda entry: entry.task)]


def write_json(path: Path, value: object) -> None:
    """Writes JSON in ASCII, since some loaders open such a file in the locale's encoding."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")
