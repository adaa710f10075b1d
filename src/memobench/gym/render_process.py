"""Renders images in a process that was forked after its parent rendered, as Gymnasium's vector envs are.

A GL driver does not survive a fork, so such a process starts a fresh child process to render for it.
"""

import os
import subprocess
import sys

import msgspec
import numpy as np

from memobench.core.scene import Array, Camera, Image, Scene
from memobench.envs.native.shown_cues import arm_hides
from memobench.errors import InfrastructureError
from memobench.sim import cameras, gl


class _RenderRequest(msgspec.Struct):
    scene: Scene
    pose: list[float]
    camera: Camera
    size: int
    time: int
    things: tuple[str, ...] | None = None
    """If given, the reply is not the image, but one byte that says whether the arm hides one of these."""


class _ForkSafeRenderer:
    """Renders in this process, or in a child process if the GL driver was inherited through a fork."""

    def __init__(self) -> None:
        self._inherited_driver = False
        self._process: subprocess.Popen[bytes] | None = None

    def after_fork(self) -> None:
        self._inherited_driver |= gl.is_open()
        self._process = None

    def __call__(self, scene: Scene, pose: Array, camera: Camera, size: int, time: int) -> Image:
        if not self._inherited_driver:
            return cameras.render(scene, pose, camera, size, time)
        image = self._ask(_RenderRequest(scene, pose.tolist(), camera, size, time), size * size * 3)
        return np.frombuffer(image, np.uint8).reshape(size, size, 3).copy()

    def arm_hides(self, scene: Scene, pose: Array, things: tuple[str, ...]) -> bool:
        if not self._inherited_driver:
            return arm_hides(scene, pose, things)
        return any(self._ask(_RenderRequest(scene, pose.tolist(), "agentview", 0, 0, things), 1))

    def _ask(self, request: _RenderRequest, length: int) -> bytes:
        if self._process is None:  # The child ends when this process does, since its stdin closes.
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        requests, images = self._process.stdin, self._process.stdout
        assert requests is not None
        assert images is not None
        requests.write(msgspec.json.encode(request) + b"\n")
        requests.flush()
        reply = images.read(length)
        if len(reply) < length:
            raise InfrastructureError(
                "The drawing process has ended. Give the vector environment context='spawn'."
            )
        return reply


render_image = _ForkSafeRenderer()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=render_image.after_fork)

if __name__ == "__main__":
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a GL driver prints goes to stderr, so that it does not corrupt the images.
    for line in sys.stdin.buffer:
        request = msgspec.json.decode(line, type=_RenderRequest)
        pose = np.array(request.pose)
        if request.things is None:
            output.write(
                render_image(request.scene, pose, request.camera, request.size, request.time).tobytes()
            )
        else:
            output.write(bytes([arm_hides(request.scene, pose, request.things)]))
        output.flush()
