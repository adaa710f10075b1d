"""`memobench export`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli.flags import Demos, Granularity, Workers, optional


def main(
    demos: Demos,
    format: Annotated[str, tyro.conf.arg(metavar="{lerobot-v2,lerobot-v3,hdf5,robomme,rlds,groot}")],
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")],
    tasks: Annotated[str | None, optional("LIST", "all")] = None,
    episodes: Annotated[int | None, optional("N", "all")] = None,
    resolution: Annotated[int | None, optional("PIXELS", "224, and 256 for robomme")] = None,
    memory: Annotated[str, optional("{oracle}", "none")] = "",
    granularity: Granularity = "medium",
    drop_watched: bool = False,
    actions: Annotated[str | None, optional("{delta,joint}", "delta, and joint for robomme")] = None,
    profile: Annotated[str, tyro.conf.arg(metavar="{upright,libero}")] = "upright",
    workers: Workers = None,
    overwrite: bool = False,
    dry_run: bool = False,
) -> int:
    """Render demonstrations into the format that a trainer loads. The same command again resumes.

    Args:
        format: lerobot-v2 is for openpi, lerobot-v3 for LeRobot, rlds for OpenVLA-OFT, groot for GR00T.
            hdf5 is LIBERO's.
        out: A new or empty folder.
        tasks: Names, families or globs, separated by commas.
        episodes: Export only the first N episodes of each task.
        resolution: The width and height of each image.
        memory: oracle adds the true memory to each prompt, as it does in `eval`.
        granularity: The level of detail of the oracle's text.
        drop_watched: Leave out the frames in which the robot has no control, for a policy without memory.
        actions: End-effector deltas or joint targets. lerobot-v2 can hold either.
        profile: libero mirrors the images, as checkpoints trained on LIBERO expect.
        workers: How many episodes are rendered at once.
        overwrite: Replace an earlier export in DIR, once the new one is complete.
        dry_run: Only check the demonstrations, and estimate size and time.
    """
    from memobench.datasets.export_options import parse_options

    options = parse_options(
        format, actions=actions, resolution=resolution, profile=profile, memory=memory,
        granularity=granularity, drop_watched=drop_watched,
    )  # fmt: skip

    from rich.filesize import decimal

    from memobench.datasets.collection import load_collection
    from memobench.datasets.dataset_card import commands, export_warnings
    from memobench.datasets.export import export

    collection = load_collection(demos, tasks, episodes)
    writer = export(collection, out, options, workers=workers, overwrite=overwrite, dry_run=dry_run)
    manifest = writer.manifest
    for warning in export_warnings(manifest):
        print(f"Warning: {warning}", file=sys.stderr)
    if not dry_run:
        print(
            f"{out} holds {manifest.summary}: "
            f"{decimal(sum(manifest.files.values()))}. Its README.md describes them. To train:\n"
        )
        print("\n".join(commands(writer, shlex.quote(str(out.expanduser().resolve())))))
    return 0
