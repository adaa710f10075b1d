"""Writes H.264 video for training, with little loss and quick seeking to any frame."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import av

from memobench.core.policy import Image
from memobench.core.scene import RATE

CODEC, PIXELS = "h264", "yuv420p"
# A key frame every half second. With no B-frames, packets are in order, and files can be joined by copying.
_OPTIONS = {"crf": "18", "preset": "veryfast", "g": "10", "bf": "0", "threads": "1"}


def write_video(images: Iterable[Image], size: int, path: Path) -> None:
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", RATE, options=_OPTIONS)
        stream.pix_fmt, stream.width, stream.height = PIXELS, size, size
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


def join_videos(parts: Sequence[Path], path: Path) -> None:
    """Concatenates videos without encoding them again."""
    with av.open(str(path), "w", format="mp4") as container:
        stream, frame = None, 0
        for part in parts:
            with av.open(str(part)) as source:
                video = source.streams.video[0]
                stream = stream or container.add_stream_from_template(video)
                for packet in source.demux(video):
                    if packet.size:
                        packet.pts = packet.dts = round(frame / (RATE * packet.time_base))
                        packet.stream, frame = stream, frame + 1
                        container.mux(packet)
