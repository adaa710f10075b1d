"""Measures the log of an episode of over an hour in which the policy is sent every frame.

Usage: python benchmarks/log_size.py [RESOLUTION]
"""

import hashlib
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from memobench import Frame, Observation, Policy, Settings, evaluate
from memobench.core.recorder import FrameOrigin, Recorder

TASK_FILE, TASK = Path(__file__).parents[1] / "tests" / "continuing_tasks.py", "lamps-all-day"
CHECKED_EVERY = 499


def digest(frame: Frame) -> bytes:
    assert frame.image is not None
    return hashlib.sha256(frame.image.tobytes() + frame.state.tobytes() + frame.joints.tobytes()).digest()


class EveryFrame(Policy):
    """Keeps a digest of some frames, and attaches a short note to each query."""

    history, cameras, history_cameras = 1, ("agentview",), ("agentview",)

    def reset(self) -> None:
        self.count, self.digests = 0, dict[int, bytes]()

    def observe(self, frame: Frame) -> None:
        if self.count % CHECKED_EVERY == 0:
            self.digests[self.count] = digest(frame)
        self.count += 1

    def act(self, observation: Observation) -> np.ndarray:
        self.observe(observation)
        observation.notes["frames"] = self.count
        return np.tile([0, 0, 0.02, 0, 0, 0, -1.0], (5, 1))


def main(resolution: int = 224) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "task.py")
        source.write_text(TASK_FILE.read_text().partition('@task("spatial"')[0])
        policy, settings = EveryFrame(), Settings(level="hard", resolution=resolution)
        start = time.process_time()
        run = evaluate(policy, f"{folder}/run", tasks=str(source), episodes=1, settings=settings)
        played = time.process_time() - start
        log, trace = (
            Path(folder, "run", kind, TASK, "0000.npz").stat().st_size for kind in ("logs", "episodes")
        )
        start, frames = time.process_time(), run.frames(TASK, 0)
        opened = time.process_time() - start
        same = sum(digest(frames[position]) == sent for position, sent in policy.digests.items())
        recorder, frame, start = Recorder(), frames[0], time.process_time()
        for step in range(len(frames)):
            recorder.sent(frame, FrameOrigin(step))
        recording = time.process_time() - start
    print(f"{len(frames):,} frames. Log {log / 1e3:.0f} kB ({log / len(frames):.1f} bytes a frame).")
    print(
        f"The log is {log / trace:.0%} of the trace, and recording {recording / played:.1%} of the CPU time."
    )
    print(f"It opens in {opened:.2f} s. {same} of {len(policy.digests)} frames are as they were sent.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
