"""The frames of a stored episode on the real LIBERO simulator."""

from fractions import Fraction

import numpy as np
import pytest
from recording_policies import Recording, assert_same_frames

from memobench import Settings, UsageError, evaluate
from memobench.report.video import encode

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("libero")]


def test_frames_are_exact_and_those_of_a_prompt_video_are_refused(tmp_path, tasks):
    video = [np.full((64, 128, 3), 50 * step, np.uint8) for step in range(4)]
    (tasks / "object/same_butter/prompt.mp4").write_bytes(encode(video, Fraction(20)))
    policy, settings = Recording(history=4, queries=6), Settings(memory=("oracle",))
    run = evaluate(
        policy, tmp_path / "run", libero_tasks=tasks, tasks="same-butter", episodes=1, settings=settings
    )
    frames = run.frames("same-butter", 0)
    assert_same_frames(frames[1:], policy.frames[1:])
    step = run.log("same-butter", 0).queries[-1].step
    assert np.array_equal(run.image("same-butter", 0, step), policy.frames[-1].image)
    with pytest.raises(UsageError, match="does not give every pixel"):
        run.image("same-butter", 0, step - 2)
    with pytest.raises(UsageError, match="prompt video"):
        frames[0]
