"""A task's prompt video: one frame for each step that the policy watches before it acts."""

import hashlib
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import av
import msgspec
import numpy as np
import PIL.Image
import PIL.ImageOps

from memobench.core.scene import Camera, Image
from memobench.envs.libero.text_files import TaskFileError, unreadable

MAX_BYTES = 256 << 20
MAX_FRAMES = 12_000
MAX_SIDE = 4096


class PromptVideo(msgspec.Struct, frozen=True):
    path: str
    frames: int
    digest: str


def read_prompt(path: Path) -> PromptVideo:
    """Checks a video and counts its frames. All are decoded, so damage is found before the first episode."""
    digest = _digest(path)
    frames = sum(1 for _ in _decode(path))
    if not frames:
        raise TaskFileError(path, "", "It has no frame. Replace or remove it.")
    return PromptVideo(str(path.resolve()), frames, digest)


class PromptVideoReader:
    """Decodes a prompt video once, in order. A frame twice as wide as high holds both cameras' images."""

    def __init__(self, prompt: PromptVideo, resolution: int) -> None:
        if _digest(Path(prompt.path)) != prompt.digest:
            raise TaskFileError(prompt.path, "", "It has changed since the run began. Restore it.")
        self._frames, self._resolution = _decode(Path(prompt.path)), resolution
        self._next = 0

    def views(self, number: int) -> dict[Camera, Image]:
        """Returns the images of a frame after the last one requested. A missing wrist image is black."""
        for _ in range(number - self._next):
            next(self._frames)
        image, self._next = next(self._frames).to_ndarray(format="rgb24").astype(np.uint8), number + 1
        front, wrist = np.hsplit(image, 2) if image.shape[1] == 2 * len(image) else (image, 0 * image)
        return {"agentview": self._resized(front), "wrist": self._resized(wrist)}

    def close(self) -> None:
        self._frames.close()

    def _resized(self, image: Image) -> Image:
        size = self._resolution, self._resolution
        return np.array(PIL.ImageOps.pad(PIL.Image.fromarray(image), size, PIL.Image.Resampling.BILINEAR))


def _digest(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise TaskFileError(
                path, "", f"This is not a file of up to {MAX_BYTES >> 20} MiB. Put the video there."
            )
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from error


def _decode(path: Path) -> Generator[av.VideoFrame]:
    count = 0
    too_long = f"It has more than {MAX_FRAMES:,} frames. Shorten it."
    try:
        # Force the format. Otherwise a playlist with this file name could open other files and URLs.
        with path.open("rb") as file, closing(av.open(file, "r", format="mp4")) as container:
            if not container.streams.video:
                raise TaskFileError(path, "", "It has no picture. Replace or remove it.")
            stream = container.streams.video[0]
            if stream.frames > MAX_FRAMES:
                raise TaskFileError(path, "", too_long)
            if max(stream.width, stream.height) > MAX_SIDE:
                raise TaskFileError(path, "", f"It is more than {MAX_SIDE} pixels across. Scale it down.")
            for count, frame in enumerate(container.decode(stream), 1):
                if count > MAX_FRAMES:
                    raise TaskFileError(path, "", too_long)
                yield frame
    except (av.FFmpegError, OSError) as error:
        raise TaskFileError(
            path, f"frame {count}", f"It cannot be decoded ({error.strerror}). Save it again as H.264 in MP4."
        ) from error
