"""The job of an `export` worker: renders one episode at a time, and writes its parts."""

import shutil
import uuid
from pathlib import Path

from memobench.core.rollout import Stopwatch
from memobench.core.suite import package_versions
from memobench.datasets.collection import load_trajectory
from memobench.datasets.export_episode import ExportEpisode
from memobench.datasets.formats import format_class
from memobench.datasets.manifest import read_manifest
from memobench.datasets.partial_export import PartialExport, sync
from memobench.files import write_atomic, write_error
from memobench.folder_lock import check_claims, under_claim
from memobench.results.plan import EpisodeId, WorkerSetup
from memobench.runner.job import Job
from memobench.runner.process_backend import worker_main
from memobench.sim.gl import renderer


class ExportJob(Job[None]):
    """Writes an episode's parts and its metadata into the partial export of `out`."""

    result_type = None

    out: str
    sources: list[str]
    """The demonstration file of each of the manifest's episodes."""
    claim: str
    """The command's claim on the partial export's folder."""

    @property
    def source(self) -> str:
        return "export"

    def start(self) -> WorkerSetup:
        self._partial = PartialExport(Path(self.out))
        manifest = read_manifest(self._partial.manifest_path)
        self._format = format_class(manifest.options.format)(manifest)
        self._entries = {EpisodeId(entry.task, entry.index): entry for entry in manifest.episodes}
        return WorkerSetup(renderer(), package_versions())

    def run(self, key: EpisodeId, stopwatch: Stopwatch) -> None:
        entry, options = self._entries[key], self._format.options
        episode = ExportEpisode(load_trajectory(Path(self.sources[entry.number]), options.actions), options)
        folder = self._partial.parts_folder(entry)
        # Rendering takes long, so it goes to a folder whose name no other export can have.
        draft = folder.with_name(f"{folder.name}-{uuid.uuid4().hex}")
        with under_claim(self._partial.folder, self.claim):
            check_claims(folder)
            try:
                draft.mkdir(parents=True)
                metadata = self._format.write(episode, entry, draft)
                sync(list(draft.iterdir()))
                check_claims(folder)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
            except OSError as error:
                check_claims(folder)
                raise write_error(folder, error) from error
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            write_atomic(self._partial.metadata_path(entry), metadata)


if __name__ == "__main__":
    worker_main(ExportJob)
