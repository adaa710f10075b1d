"""Export a collection, or go on with an export that was cut short."""

import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rich.filesize import decimal

from memobench.datasets.collection import Collection
from memobench.datasets.dataset_card import dataset_card
from memobench.datasets.export_estimate import estimate
from memobench.datasets.export_job import ExportJob
from memobench.datasets.export_options import ExportOptions
from memobench.datasets.formats import format_class
from memobench.datasets.formats.base import Format, Target
from memobench.datasets.manifest import Entry, survey
from memobench.datasets.partial_export import Staging, sync
from memobench.datasets.statistics import faults
from memobench.errors import InfrastructureError, UsageError
from memobench.files import write_atomic
from memobench.phrasing import counted, duration
from memobench.process_pool import usable_cores
from memobench.results.plan import EpisodeId
from memobench.runner.allocation import check_workers
from memobench.runner.job import Finished
from memobench.runner.process_backend import ProcessBackend
from memobench.runner.run_progress import RunProgress
from memobench.runner.scheduler import Retry, Scheduler
from memobench.sim.gl import renderer


def export(
    collection: Collection,
    out: Path,
    options: ExportOptions,
    *,
    workers: int | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: bool = True,
) -> Format:
    """Returns the format with its manifest, whose `files` are empty only after a dry run.

    Raises:
        UsageError: if `out` holds anything but this export, or the disk is too small.
        InfrastructureError: if the export could not be finished. What was written is kept for the next call.
    """
    check_workers("export", workers, "local")
    kind, staging = format_class(options.format), Staging(out.expanduser().resolve())
    staging.check_target(collection.run.folders)
    with _scratch():
        writer = kind(survey(collection, options, renderer()))
    manifest, display = writer.manifest, _display(collection, [], progress)
    for fault in faults(manifest.statistics):
        display.say(f"Warning: {fault}")
    if not overwrite and (stored := staging.finished(manifest)):
        display.say(f"{out} holds this export already.")
        return kind(stored)
    workers = min(workers or usable_cores(), len(manifest.episodes))
    with _scratch():
        guess = estimate(collection, writer)
    display.say(
        f"{manifest.summary}: about {decimal(round(guess.size))} and "
        f"{duration(guess.seconds / min(workers, usable_cores()))} with {counted(workers, 'worker')}."
    )
    if dry_run:
        return writer
    _check_room(staging, guess.size)
    try:
        with staging.begun(manifest, overwrite):
            waiting = staging.waiting(writer.targets())
            if done := len(manifest.episodes) - len(waiting):
                display.say(f"{staging.folder} holds {done} of them already.")
            _write_episodes(collection, writer, staging, waiting, workers, progress)
            writer.finish(staging.root, lambda entry: staging.receipt(entry).read_bytes())
            write_atomic(staging.root / "README.md", dataset_card(collection, writer).encode())
            return kind(staging.publish(manifest))
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"The finished episodes are in {staging.folder}. Repeat the command to go on.")
        raise


@contextmanager
def _scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(
            f"Cannot use the temporary folder {tempfile.gettempdir()}: {error.strerror}. "
            "Make room there, or set TMPDIR to another."
        ) from error


def _display(collection: Collection, waiting: list[Entry], shown: bool) -> RunProgress:
    done = Counter(record.task for record in collection.run.records) - Counter(
        entry.task for entry in waiting
    )
    return RunProgress(collection.plan, done, shown)


def _check_room(staging: Staging, needed: float) -> None:
    held = sum(path.stat().st_size for path in staging.folder.rglob("*") if path.is_file())
    free = shutil.disk_usage(next(folder for folder in staging.out.parents if folder.exists())).free + held
    if needed > free:
        raise UsageError(
            f"The export needs about {decimal(round(needed))}, and {staging.out.parent} has "
            f"{decimal(free)} free. Give another --out, fewer --episodes or --tasks, or a LeRobot format, "
            "which is the smallest."
        )


def _write_episodes(
    collection: Collection, writer: Format, staging: Staging, waiting: list[Entry], workers: int, shown: bool
) -> None:
    joiner = _Joiner(writer, staging, waiting)
    if not waiting:
        return
    entries = {EpisodeId(entry.task, entry.index): entry for entry in waiting}
    job = ExportJob(str(staging.out), [str(collection.path(record)) for record in collection.demonstrations])
    with closing(ProcessBackend()) as backend, _display(collection, waiting, shown) as display:
        for event in Scheduler(list(entries), [job] * workers, workers, backend).run():
            if isinstance(event, Retry):
                display.say(event.message)
            elif isinstance(event, Finished):
                joiner.add(entries.pop(event.key))
                display.advance(event)
    if entries:
        raise InfrastructureError(
            f"{counted(len(entries), 'episode')} could not be exported, so {staging.out} was not made. "
            "Remove the cause given above, and repeat the command to go on."
        )


class _Joiner:
    """Makes each file as soon as its parts are there, and deletes those, so little is on disk twice."""

    def __init__(self, writer: Format, staging: Staging, waiting: list[Entry]) -> None:
        self._writer, self._staging, self._waiting = writer, staging, {entry.number for entry in waiting}
        self._targets: defaultdict[int, list[Target]] = defaultdict(list)
        for target in writer.targets():
            for entry in target.entries:
                self._targets[entry.number].append(target)
            self._join(target)

    def add(self, entry: Entry) -> None:
        self._waiting.remove(entry.number)
        for target in self._targets.pop(entry.number):
            self._join(target)

    def _join(self, target: Target) -> None:
        if any(entry.number in self._waiting for entry in target.entries):
            return
        path, draft = self._staging.root / target.path, self._staging.draft
        parts = [self._staging.part(entry) / target.part for entry in target.entries]
        if not path.exists():
            draft.unlink(missing_ok=True)
            self._writer.join(target, parts, draft)
            sync([draft])
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(path)
        for part in parts:
            part.unlink(missing_ok=True)
