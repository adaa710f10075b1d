"""Exports a collection, or resumes an export that was interrupted."""

import shutil
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from rich.filesize import decimal

from memobench.datasets.collection import Collection
from memobench.datasets.dataset_card import dataset_card
from memobench.datasets.export_estimate import estimate_export
from memobench.datasets.export_job import ExportJob
from memobench.datasets.export_options import ExportOptions
from memobench.datasets.formats import format_class
from memobench.datasets.formats.base import FormatWriter, OutputFile
from memobench.datasets.manifest import ManifestEntry, build_manifest
from memobench.datasets.partial_export import PartialExport, sync
from memobench.datasets.statistics import normalisation_warnings
from memobench.errors import InfrastructureError, UsageError, option
from memobench.files import write_atomic
from memobench.folder_lock import check_claims, claim_of
from memobench.process_pool import usable_cores
from memobench.progress import ProgressDisplay
from memobench.results.plan import EpisodeId
from memobench.runner.allocation import check_workers
from memobench.runner.job import Finished
from memobench.runner.process_backend import ProcessBackend
from memobench.runner.run_progress import RunProgress
from memobench.runner.scheduler import Retry, Scheduler
from memobench.sim.gl import renderer
from memobench.spill import explain_temp_errors
from memobench.text_format import counted, duration


def export(
    collection: Collection,
    out: Path,
    options: ExportOptions,
    *,
    workers: int | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: bool = True,
) -> FormatWriter:
    """Renders a collection into the folder `out`.

    Returns:
        The format's writer. Its manifest's `files` are empty only after a dry run.

    Raises:
        UsageError: If `out` holds anything but this export, or the disk is too small.
        InfrastructureError: If the export could not be finished. What was written is kept for the next call.
    """
    check_workers("export", workers, "local")
    writer_type, partial = format_class(options.format), PartialExport(out.expanduser().resolve())
    partial.check_out(collection.run.folders)
    with explain_temp_errors():
        writer = writer_type(build_manifest(collection, options, renderer()))
    manifest, display = writer.manifest, ProgressDisplay(progress)
    for warning in (*normalisation_warnings(manifest.statistics), *writer.length_warnings()):
        display.say(f"Warning: {warning}")
    if not overwrite and (stored := partial.finished_manifest(manifest)):
        display.say(f"{out} holds this export already.")
        return writer_type(stored)
    workers = min(workers or usable_cores(), len(manifest.episodes))
    with explain_temp_errors():
        size, seconds = estimate_export(collection, writer)
    writer.check_episode_size(size * writer.most_frames / manifest.frames)
    display.say(
        f"{manifest.summary}: about {decimal(round(size))} and "
        f"{duration(seconds / min(workers, usable_cores()))} with {counted(workers, 'worker')}."
    )
    if dry_run:
        return writer
    _check_disk_space(partial, size)
    try:
        with partial.open_locked(manifest, overwrite):
            pending = partial.pending_episodes(writer.output_files())
            if done := len(manifest.episodes) - len(pending):
                display.say(f"{partial.folder} holds {done} of them already.")
            _write_episodes(collection, writer, partial, pending, workers, progress)
            check_claims(partial.folder)
            writer.finish(partial.root, lambda entry: partial.metadata_path(entry).read_bytes())
            write_atomic(partial.root / "README.md", dataset_card(collection, writer).encode())
            return writer_type(partial.publish(manifest))
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"The finished episodes are in {partial.folder}. Repeat the command to go on.")
        raise


def _check_disk_space(partial: PartialExport, needed: float) -> None:
    held = sum(path.stat().st_size for path in partial.folder.rglob("*") if path.is_file())
    free = shutil.disk_usage(next(folder for folder in partial.out.parents if folder.exists())).free + held
    if needed > free:
        raise UsageError(
            f"The export needs about {decimal(round(needed))}, and {partial.out.parent} has "
            f"{decimal(free)} free. Give another {option('out')}, fewer {option('episodes')} or "
            f"{option('tasks')}, or a LeRobot format, which is the smallest."
        )


def _write_episodes(
    collection: Collection,
    writer: FormatWriter,
    partial: PartialExport,
    pending: list[ManifestEntry],
    workers: int,
    shown: bool,
) -> None:
    joiner = _PartJoiner(writer, partial, pending)
    if not pending:
        return
    entries = {EpisodeId(entry.task, entry.index): entry for entry in pending}
    sources = [str(collection.path(record)) for record in collection.demonstrations]
    job = ExportJob(str(partial.out), sources, claim_of(partial.folder))
    done = Counter(record.task for record in collection.run.records) - Counter(e.task for e in pending)
    with closing(ProcessBackend()) as backend, RunProgress(collection.plan, done, shown) as display:
        for event in Scheduler(list(entries), [job] * workers, workers, backend).run():
            check_claims(partial.folder)
            if isinstance(event, Retry):
                display.say(event.message)
            elif isinstance(event, Finished):
                joiner.add(entries.pop(event.key))
                display.advance(event)
    if entries:
        raise InfrastructureError(
            f"{counted(len(entries), 'episode')} could not be exported, so {partial.out} was not made. "
            "Remove the cause given above, and repeat the command to go on."
        )


class _PartJoiner:
    """Joins each output file once its parts are written, and deletes them, so little is on disk twice."""

    def __init__(self, writer: FormatWriter, partial: PartialExport, pending: list[ManifestEntry]) -> None:
        self._writer, self._partial, self._pending = writer, partial, {entry.number for entry in pending}
        self._output_files: defaultdict[int, list[OutputFile]] = defaultdict(list)
        for output in writer.output_files():
            for entry in output.entries:
                self._output_files[entry.number].append(output)
            self._join(output)

    def add(self, entry: ManifestEntry) -> None:
        self._pending.remove(entry.number)
        for output in self._output_files.pop(entry.number):
            self._join(output)

    def _join(self, output: OutputFile) -> None:
        if any(entry.number in self._pending for entry in output.entries):
            return
        path, draft_file = self._partial.root / output.path, self._partial.draft_file
        parts = [self._partial.parts_folder(entry) / output.part for entry in output.entries]
        if not path.exists():
            draft_file.unlink(missing_ok=True)
            self._writer.join(output, parts, draft_file)
            sync([draft_file])
            check_claims(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft_file.rename(path)
        for part in parts:
            part.unlink(missing_ok=True)
