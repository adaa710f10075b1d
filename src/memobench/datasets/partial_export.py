"""The folder `OUT.partial`, in which an export is built. It becomes `OUT` by one rename when complete."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from memobench.datasets.formats.base import OutputFile
from memobench.datasets.manifest import MANIFEST, Manifest, ManifestEntry, difference, read_manifest
from memobench.errors import UsageError, option
from memobench.files import PARTIAL, encode_stored, locked, names_in, remove_locked, write_atomic, write_error
from memobench.folder_lock import CLAIM, LOCK, check_claims


class PartialExport:
    """The paths of an unfinished export, and the steps that begin, resume and publish it."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.folder = out.parent / (out.name + PARTIAL)
        self.manifest_path = self.folder / "export.json"
        self.root = self.folder / "set"
        """The folder that becomes `out`."""
        self.draft_file = self.folder / "parts" / "draft"
        """The file that is being joined."""
        self._metadata_folder, self._replaced = self.folder / "receipts", self.folder / "replaced"

    def parts_folder(self, entry: ManifestEntry) -> Path:
        """Returns the folder for one episode's parts, before they are joined into the output files."""
        return self.folder / "parts" / str(entry.number)

    def metadata_path(self, entry: ManifestEntry) -> Path:
        """Returns the file of an episode's metadata. It is written last, and marks the episode finished."""
        return self._metadata_folder / str(entry.number)

    def pending_episodes(self, output_files: Sequence[OutputFile]) -> list[ManifestEntry]:
        """Returns the episodes that were never finished, or of which a file has gone since."""
        found = {
            entry
            for output in output_files
            for entry in output.entries
            if not self.metadata_path(entry).exists()
            or not ((self.root / output.path).exists() or (self.parts_folder(entry) / output.part).exists())
        }
        return sorted(found, key=lambda entry: entry.number)

    def check_out(self, sources: Sequence[Path]) -> None:
        """Raises `UsageError` unless `out` is safe to write. Only a memobench export is ever replaced."""
        out, inside = self.out, f"Give a new folder, such as {self.out / 'set'}."
        if out.exists() and not out.is_dir():
            raise UsageError(f"{out} is a file. Give {option('out')} a new or empty folder.")
        for folder in (out, self.folder):
            if any(source.resolve().is_relative_to(folder) for source in sources):
                raise UsageError(
                    f"{folder} holds the demonstrations themselves. Give another {option('out')}."
                )
        if os.path.ismount(out) or Path.cwd().is_relative_to(out):
            raise UsageError(
                f"{out} is a mount point or holds the working folder, so it cannot be renamed. {inside}"
            )
        if names_in(out) and not (out / MANIFEST).exists():
            raise UsageError(
                f"{out} holds files that are not an export, and they are never replaced. {inside}"
            )
        if (
            names_in(self.folder) - {LOCK, CLAIM, self.manifest_path.name + PARTIAL}
            and not self.manifest_path.exists()
        ):
            raise UsageError(
                f"{self.folder} is in the way, and is not ours. Move it, or give another {option('out')}."
            )

    def finished_manifest(self, wanted: Manifest) -> Manifest | None:
        """Returns the manifest in `out`, or None if it has none. Raises `UsageError` for another export."""
        if not (self.out / MANIFEST).exists():
            return None
        stored = self._matching(self.out / MANIFEST, wanted, "export")
        for name, size in stored.files.items():
            if not (path := self.out / name).is_file() or path.stat().st_size != size:
                raise UsageError(
                    f"{path} has gone or changed since it was exported. "
                    f"Give {option('overwrite', True)} to export anew."
                )
        return stored

    @contextmanager
    def open_locked(self, wanted: Manifest, overwrite: bool) -> Iterator[None]:
        """Locks the folder, and keeps what an earlier command finished of the same export."""
        with locked(self.folder):
            try:
                self._begin(wanted, overwrite)
                yield
            except OSError as error:
                check_claims(self.folder)
                raise write_error(Path(error.filename or self.folder), error) from error

    def publish(self, manifest: Manifest) -> Manifest:
        """Moves the export to `out`, and returns its manifest with the list of files.

        An older export stays until this moment.
        """
        paths = sorted(path for path in self.root.rglob("*") if path.is_file() and path.name != MANIFEST)
        sync(paths)
        files = {path.relative_to(self.root).as_posix(): path.stat().st_size for path in paths}
        manifest = msgspec.structs.replace(manifest, files=files)
        write_atomic(self.root / MANIFEST, encode_stored(manifest))
        if (self.out / MANIFEST).exists():
            shutil.rmtree(self._replaced, ignore_errors=True)
            self.out.rename(self._replaced)
        self.root.rename(self.out)
        self._empty()
        with suppress(OSError):
            remove_locked(self.folder)
        return manifest

    def _begin(self, wanted: Manifest, overwrite: bool) -> None:
        if not overwrite and (self.out / MANIFEST).exists():
            raise UsageError(f"Another command has just exported to {self.out}. Repeat this one to compare.")
        # The episodes' metadata marks them as finished only while their files are there too.
        if self.manifest_path.exists() and self.root.exists() and names_in(self._metadata_folder):
            try:
                self._matching(self.manifest_path, wanted, "unfinished export")
                return
            except UsageError:
                if not overwrite:
                    raise
        self._empty()
        write_atomic(self.manifest_path, encode_stored(wanted))
        self.root.mkdir()

    def _matching(self, path: Path, wanted: Manifest, what: str) -> Manifest:
        stored = read_manifest(path)
        if mismatch := difference(stored, wanted):
            raise UsageError(
                f"The {what} in {path.parent} and this command differ in {mismatch}. "
                f"Give {option('overwrite', True)} to replace it, or another {option('out')}."
            )
        return stored

    def _empty(self) -> None:
        """Deletes the contents, in an order that leaves a valid state wherever it is interrupted."""
        check_claims(self.folder)
        for folder in (self._metadata_folder, self.root, self.folder / "parts", self._replaced):
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
        self.manifest_path.unlink(missing_ok=True)


def sync(paths: Sequence[Path]) -> None:
    """Flushes the files to the disk, so that an episode marked as finished survives a power cut."""
    for path in paths:
        with path.open("rb+") as file:
            os.fsync(file.fileno())
