"""A worker of `export`: draws one episode at a time, and writes its parts."""

import shutil
import time
from pathlib import Path

import msgspec

from memobench.core.policy import Policy
from memobench.datasets.collection import load_trajectory
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.formats import format_class
from memobench.datasets.manifest import read_manifest
from memobench.datasets.staging import Staging, sync
from memobench.files import write_atomic, write_error
from memobench.results.plan import EpisodeId
from memobench.runner.job import Player, Ready, Scored, package_versions
from memobench.sim.gl import renderer


class Brief(msgspec.Struct, frozen=True):
    out: str
    sources: list[str]
    """The file of each of the manifest's episodes."""


class Exporter(Player):
    def _load(self) -> tuple[Policy, Ready]:
        self._brief = msgspec.json.decode(self._assignment.brief, type=Brief)
        self._staging = Staging(Path(self._brief.out))
        manifest = read_manifest(self._staging.plan)
        self._format = format_class(manifest.options.format)(manifest)
        self._entries = {EpisodeId(entry.task, entry.index): entry for entry in manifest.episodes}
        return Policy(), Ready(renderer(), package_versions())

    def _play(self, key: EpisodeId, policy: Policy, ready: Ready) -> Scored:
        start, entry, options = time.perf_counter(), self._entries[key], self._format.options
        clip = ExportEpisode(
            load_trajectory(Path(self._brief.sources[entry.number]), options.actions), options
        )
        folder = self._staging.part(entry)
        try:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            receipt = self._format.write(clip, entry, folder)
            sync(list(folder.iterdir()))
        except OSError as error:
            raise write_error(folder, error) from error
        write_atomic(self._staging.receipt(entry), receipt)
        return Scored(clip.record, b"", 0.0, time.perf_counter() - start, ready.renderer, ready.versions)
