"""Random frames and observations, for testing a policy without the simulator."""

from contextlib import closing

import numpy as np

from memobench.core.policy import Frame, Observation
from memobench.core.policy_spec import load_policy


def frame(seed=0, *, watching=False, size=32, instruction="Pick up the cube."):
    rng = np.random.default_rng(seed)
    image, wrist_image = rng.integers(0, 256, (2, size, size, 3), np.uint8)
    state, joints = rng.normal(size=(2, 8)).astype(np.float32)
    return Frame(
        image=image,
        wrist_image=wrist_image,
        state=state,
        joints=joints,
        instruction=instruction,
        watching=watching,
    )


def observation(seed=0, *, memory=None, options=(), **keywords):
    fields = vars(frame(seed, **keywords))
    prompt = " ".join(filter(None, [fields["instruction"], memory]))
    return Observation(**fields, prompt=prompt, memory=memory, options=options)


def connected(spec, timeout=30):
    policy = load_policy(spec, timeout)
    policy.reset()
    return closing(policy)
