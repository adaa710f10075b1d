"""Replays a stored demonstration through evaluation, and compares an export with what the policy was sent."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from memobench.core.policy import Policy
from memobench.envs.native.run_episode import run_episode

SMALL_TASKS = Path(__file__).parent / "datasets" / "small_tasks.py"
SAMPLE = Path(__file__).parent / "samples" / "demos-v1"
LUMA = np.float32([0.299, 0.587, 0.114])


class Replay(Policy):
    """Returns the given actions one at a time, and records the frame of every step."""

    history = 1
    cameras = ()

    def __init__(self, actions, mode, images=True):
        self.actions, self.action_mode, self.sent = actions, mode, []
        self.history_cameras = Policy.history_cameras if images else ()
        self.prompts, self.memories = {}, {}

    def observe(self, frame):
        self.sent.append(frame)

    def act(self, observation):
        step = len(self.sent) - 1
        self.prompts[step], self.memories[step] = observation.prompt, observation.memory
        return self.actions[step : step + 1]


@dataclass
class Evaluated:
    replay: Replay
    record: object
    trace: object


def evaluated(task, index, trajectory, settings, images=False, **changes):
    """Evaluate the trajectory's actions as a policy's."""
    replay = Replay(trajectory.actions, "joint" if trajectory.actions.shape[1] == 8 else "delta", images)
    settings = msgspec.structs.replace(settings, replan=1, **changes)
    return Evaluated(replay, *run_episode(task, index, replay, settings))


def assert_same_values(read, truth, drop_watched=False):
    """`read` maps `state`, `action`, `prompt` and the labels to a row for each frame. Returns their steps."""
    replay, checkpoints = truth.replay, truth.record.checkpoints
    assert truth.record.success
    steps = sorted(replay.prompts) if drop_watched else list(range(truth.trace.steps))
    sent = [replay.sent[step] for step in steps]
    joint = replay.action_mode == "joint"
    assert list(read["step"]) == steps
    np.testing.assert_array_equal(read["state"], [frame.joints if joint else frame.state for frame in sent])
    np.testing.assert_array_equal(read["action"], replay.actions[steps])
    assert list(read["prompt"]) == [replay.prompts.get(step, replay.sent[step].instruction) for step in steps]
    assert list(read["watching"]) == [frame.watching for frame in sent]
    for row, step in enumerate(steps):
        number = next((n for n, one in enumerate(checkpoints) if step < one.step), len(checkpoints) - 1)
        due = checkpoints[number]
        assert (read["checkpoint"][row], read["operation"][row]) == (number, due.operation)
        assert tuple(read[f"memory_{name}"][row] for name in ("coarse", "medium", "fine")) == due.memory
        assert read["key_frame"][row] == (step + 1 == due.step)
    return steps


def error(image, other):
    """Returns the mean squared luma error. Video keeps luma at full resolution, and colour at half."""
    return float(np.mean(((image.astype(np.float32) - other) @ LUMA) ** 2))


def assert_same_image(image, true, neighbours, lossless):
    """It is `true` up to compression, and less like each neighbouring frame that can be told from that."""
    assert image.shape == true.shape
    difference, own = np.abs(image.astype(np.int16) - true).mean(), error(image, true)
    assert difference == 0 if lossless else difference < 5 and own < 25
    for other in neighbours:
        assert error(other, true) <= own or error(image, other) > own
