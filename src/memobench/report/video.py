"""Renders an episode from its stored trace as an H.264 video."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import IO

import av
import numpy as np

from memobench.core.policy import Image
from memobench.core.record import EpisodeRecord
from memobench.core.scene import CAMERAS, RATE
from memobench.core.trace import Trace, render_changed_steps
from memobench.envs.suites import open_replay
from memobench.report.video_captions import Captions

FINAL_HOLD = RATE
"""Steps for which the last frame stays, so that its outcome can be read."""


def write_episode_video(
    file: IO[bytes], trace: Trace, resolution: int, every: int = 1, captioned: EpisodeRecord | None = None
) -> None:
    """Writes an MP4 file that shows both cameras side by side, in real time, one frame after another.

    Args:
        file: An empty file in which it can seek.
        trace: The episode's stored trace.
        resolution: The side of each camera's view, in pixels.
        every: The number of control steps from one frame to the next.
        captioned: The episode's record. If it is given, the instruction, cues, true memory and outcomes
            are written around the views.
    """
    frames = _views(trace, resolution, every)
    if captioned:
        captions = Captions(captioned, trace, len(CAMERAS) * resolution)
        frames = ((step, captions.around(view, step)) for step, view in frames)
    _encode_to(file, (image for _, image in frames), Fraction(RATE, every))


def _views(trace: Trace, resolution: int, every: int) -> Iterator[tuple[int, Image]]:
    steps = (min(tick, trace.steps) for tick in range(0, trace.steps + FINAL_HOLD, every))
    with open_replay(trace, resolution) as picture:
        yield from render_changed_steps(
            trace, steps, lambda step: np.hstack([picture(step, camera) for camera in CAMERAS])
        )


def encode(frames: Iterable[Image], rate: Fraction) -> bytes:
    """Encodes RGB images of shape (height, width, 3) as an MP4 file, at `rate` frames a second."""
    buffer = io.BytesIO()
    _encode_to(buffer, frames, rate)
    return buffer.getvalue()


def _encode_to(file: IO[bytes], frames: Iterable[Image], rate: Fraction) -> None:
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, options={"crf": "22", "preset": "veryfast"})
        stream.pix_fmt = "yuv420p"  # The one format that every player reads. It needs even sides.
        for number, image in enumerate(frames):
            even = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), "edge")
            if number == 0:
                stream.height, stream.width = even.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())
