"""`memobench replay`."""

import tempfile
from pathlib import Path
from typing import Annotated

import tyro

from memobench.cli.output import check_target, save
from memobench.errors import UsageError

RESOLUTIONS = range(128, 1025)


def main(
    run: Annotated[Path, tyro.conf.arg(metavar="RUN")],
    task: Annotated[str, tyro.conf.arg(metavar="TASK")],
    index: Annotated[int, tyro.conf.arg(metavar="INDEX")],
    /,
    out: Annotated[
        Path | None, tyro.conf.arg(metavar="FILE", help_behavior_hint="(default: RUN/videos/TASK-INDEX.mp4)")
    ] = None,
    resolution: Annotated[int, tyro.conf.arg(metavar="PIXELS")] = 384,
) -> int:
    """Make an annotated video of one episode from its stored trace, and print where it is.

    Args:
        run: A folder made by `memobench eval`.
        task: The task's name.
        index: The episode's number, from 0.
        out: The MP4 file to write.
        resolution: The side of each camera's view.
    """
    if resolution not in RESOLUTIONS:
        raise UsageError(f"--resolution is {resolution}. Give {RESOLUTIONS[0]} to {RESOLUTIONS[-1]} pixels.")
    if out and out.suffix.lower() != ".mp4":
        raise UsageError(f"--out is {out}, but the video is an MP4 file. Give a name that ends in .mp4.")
    check_target(out)

    from memobench.results.loading import load_runs

    (loaded,) = load_runs([run])
    record = loaded.record(task, index)
    trace = loaded.trace(task, index)

    from memobench.report.video import write_episode_video
    from memobench.spill import MEMORY_BYTES, explain_temp_errors

    out = out or run / "videos" / f"{record.task}-{index}.mp4"
    with tempfile.SpooledTemporaryFile(MEMORY_BYTES) as video:
        with explain_temp_errors():
            write_episode_video(video, trace, resolution, captioned=record)
        save(out, video)
    print(out)
    return 0
