"""Policies with a planted limit that see only what is sent to them, for `memobench study span`.

They need `--observe state --hands scripted`. Each can be named as a SPEC, by its limit and its size:

    py:benchmarks/span/planted_limits.py:window_60
"""

import math
import random
import re
from collections import deque
from functools import partial

import memobench

FRAME_SECONDS = 2


def stands_on(thing, pad):
    """Returns whether the centre of a thing is just above that of a pad. Both are in metres."""
    return math.dist(thing[:2], pad[:2]) < 0.02 and thing[2] - pad[2] < 0.05


class PadReader(memobench.Policy):
    """Notes what stands on a pad in each frame, and answers from the frames that it still has.

    Args:
        window: The seconds of frames that it keeps.
        capacity: How many things it holds, which are those that it saw last.
        visits: How many visits before the present one it keeps.
    """

    history, cameras, history_cameras = 20 * FRAME_SECONDS, ("agentview",), ("agentview",)

    def __init__(self, window=None, capacity=None, visits=math.inf):
        self.window, self.capacity, self.visits = window, capacity, visits

    def reset(self):
        self.frames = deque(maxlen=self.window and self.window // FRAME_SECONDS)

    def observe(self, frame):
        pads = [thing for thing in frame.objects if thing.kind.endswith(" pad")]
        standing = {
            thing.kind: pad.kind
            for thing in frame.objects
            for pad in pads
            if thing is not pad and stands_on(thing.position, pad.position)
        }
        self.frames.append((frame.visit, standing))

    def choose(self, observation):
        held = {}
        for visit, standing in reversed(self.frames):
            if observation.visit - visit <= self.visits:
                held |= {kind: pad for kind, pad in standing.items() if kind not in held}
        asked = re.match("Put the (.+) on the pad", observation.instruction)[1]
        pad = dict(list(held.items())[: self.capacity]).get(asked)
        known = [number for number, option in enumerate(observation.options) if pad and pad in option.words]
        return (
            known[0] if known else random.Random(str(observation.options)).randrange(len(observation.options))
        )


def __getattr__(name):
    limit, _, size = name.partition("_")
    if limit not in ("window", "capacity", "visits") or not size.isdigit():
        raise AttributeError(name)
    return partial(PadReader, **{limit: int(size)})
