"""The manifest of an export, `memobench.json`. It is worked out before anything is rendered."""

import hashlib
from pathlib import Path

import msgspec

from memobench.core.scene import POSITION_SCALE, RATE, ROTATION_SCALE
from memobench.core.settings import Settings
from memobench.core.suite import PlannedTask, package_versions
from memobench.datasets.collection import Collection
from memobench.datasets.demonstration import RECOLLECT_HINT
from memobench.datasets.export_episode import ACTION_NAMES, STATE_NAMES, ExportEpisode
from memobench.datasets.export_options import ExportOptions
from memobench.datasets.statistics import ColumnBuffer, DimensionStats
from memobench.errors import UsageError, option
from memobench.files import DamagedFile, read_stored
from memobench.text_format import counted

EXPORT_FORMAT = 1
MANIFEST = "memobench.json"
MAX_MANIFEST_BYTES = 1 << 30


class ManifestEntry(msgspec.Struct, frozen=True):
    """One demonstration in an export."""

    number: int
    """Its position in the export, from 0."""
    task: str
    index: int
    """Its index in the collection."""
    scene: int
    """Twins share this number."""
    start: int
    """How many frames come before it."""
    frames: int
    key_frames: tuple[int, ...]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = EXPORT_FORMAT
    options: ExportOptions
    conventions: dict[str, str]
    """Units and frames of reference, in words."""
    settings: Settings
    """The settings with which the demonstrations were collected."""
    tasks: tuple[PlannedTask, ...]
    versions: dict[str, str]
    renderer: str
    source: str
    """A SHA-256 digest of the demonstrations' files."""
    failed: tuple[str, ...]
    """The episodes that are left out because the expert failed them."""
    statistics: dict[str, tuple[DimensionStats, ...]]
    """The statistics of each dimension of `action` and `state`, over every frame."""
    prompts: tuple[str, ...]
    episodes: tuple[ManifestEntry, ...]
    files: dict[str, int] = {}
    """The size in bytes of each of the other files, once the export is finished."""

    @property
    def frames(self) -> int:
        return sum(entry.frames for entry in self.episodes)

    @property
    def summary(self) -> str:
        return f"{counted(len(self.episodes), 'demonstration')} of {counted(self.frames, 'frame')} in all"


def build_manifest(collection: Collection, options: ExportOptions, renderer: str) -> Manifest:
    """Returns the manifest. It reads every demonstration, so a damaged one is found before any writing."""
    entries, prompts, digest, start = list[ManifestEntry](), dict[str, None](), hashlib.sha256(), 0
    with (
        ColumnBuffer(ACTION_NAMES[options.actions]) as actions,
        ColumnBuffer(STATE_NAMES[options.actions]) as state,
    ):
        for number, record in enumerate(collection.demonstrations):
            episode = ExportEpisode(collection.trajectory(record, options.actions), options)
            path, stored = collection.path(record), episode.record
            if (stored.task, stored.index) != (record.task, record.index):
                raise UsageError(f"{path} holds {stored.task} {stored.index}. {RECOLLECT_HINT}")
            digest.update(path.read_bytes())
            actions.add(episode.actions)
            state.add(episode.state)
            prompts |= dict.fromkeys(episode.prompts)
            frames, keys = len(episode), tuple(episode.key_frames)
            entry = ManifestEntry(number, record.task, record.index, record.scene, start, frames, keys)
            entries.append(entry)
            start += frames
        statistics = {"action": actions.dimensions(), "state": state.dimensions()}
    return Manifest(
        options=options,
        conventions=_conventions(options),
        settings=collection.plan.settings,
        tasks=collection.plan.tasks,
        versions=package_versions(),
        renderer=renderer,
        source=digest.hexdigest(),
        failed=tuple(map(str, collection.failures)),
        statistics=statistics,
        prompts=tuple(prompts),
        episodes=tuple(entries),
    )


def read_manifest(path: Path, remedy: str = "") -> Manifest:
    try:
        return read_stored(path, Manifest, EXPORT_FORMAT, MAX_MANIFEST_BYTES)
    except DamagedFile as error:
        remedy = remedy or f"Give {option('overwrite', True)} to export anew, or another {option('out')}."
        raise UsageError(f"{path} is damaged ({error}). {remedy}") from error


def difference(first: Manifest, second: Manifest) -> str | None:
    """Describes how the contents of two exports would differ, or returns None if they would not."""
    old, new = msgspec.structs.asdict(first.options), msgspec.structs.asdict(second.options)
    fields = [
        *((name, old[name], value) for name, value in new.items()),
        *((f"the version of {name}", first.versions.get(name), now) for name, now in second.versions.items()),
        ("renderer", first.renderer, second.renderer),
    ]
    found = [f"{name} ({one} against {other})" for name, one, other in fields if one != other]
    if first.source != second.source:
        found.append("the demonstrations")
    return ", ".join(found) or None


def _conventions(options: ExportOptions) -> dict[str, str]:
    meanings = {"robomme": "+1 opens it", "groot": "1 opens it, and 0 closes it"}
    gripper = f"Then the gripper: {meanings.get(options.format, '+1 closes it')}."
    joint = options.actions == "joint"
    if options.format == "hdf5":
        orientation = "bottom row first, as LIBERO stores them"
    elif options.profile == "libero":
        orientation = "upright and mirrored left to right, as LIBERO's checkpoints expect"
    else:
        orientation = "upright and not mirrored"
    return {
        "time": f"{RATE} frames a second. A frame is the observation before its action.",
        "action": f"Seven absolute joint targets in radians. {gripper}"
        if joint
        else f"The hand's move and axis-angle turn in world axes, from -1 to 1, where 1 sets the goal "
        f"{POSITION_SCALE} m or {ROTATION_SCALE} rad ahead. {gripper}",
        "state": "Seven joint angles in radians, and a finger's position in metres."
        if joint
        else "The grip site in world metres, the hand's axis-angle in radians, and both fingers in metres.",
        "images": f"{options.resolution} pixels square, RGB, {orientation}.",
    }
