"""The expert's episodes, as the chunks that a stand-in model replays and the frames that it should get."""

import functools
import itertools
from contextlib import closing

import numpy as np
from openpi_server import digest

from memobench.core.policy import BuiltinPolicy
from memobench.core.policy_spec import load_policy
from memobench.core.settings import Settings
from memobench.envs.native.expert import Expert
from memobench.envs.native.replay import render_step
from memobench.envs.native.run_episode import run_episode
from memobench.tasks.registry import find_task

TASK, EPISODES, SIZE = "pointed-out", (0, 1), 48


class RoundedExpert(Expert):
    """Its actions survive servers that cast to single precision."""

    def action(self):
        return super().action().astype(np.float32).astype(np.float64)


class Reference:
    def __init__(self, index, mode):
        self.record, self.trace = run_episode(
            find_task(TASK), index, BuiltinPolicy(RoundedExpert(action_mode=mode)), Settings()
        )
        self.watching = self.trace.watching

    def queries(self, replan, watched=0):
        """When a server is asked: every `replan` steps of acting, and every `watched` of watching."""
        steps = []
        for watching, group in itertools.groupby(range(self.trace.steps), self.watching.__getitem__):
            run = list(group)
            steps += [t for t in run if watched and t % watched == 0] if watching else run[::replan]
        return steps

    def chunks(self, steps, length):
        """Watched steps get actions that would wreck the episode if they were ever executed."""
        actions = np.where(self.watching[:, None], 1.0, self.trace.actions)
        return [actions[np.minimum(np.arange(t, t + length), len(actions) - 1)] for t in steps]

    def digests(self, steps, camera="agentview"):
        return [self.digest(t, camera) for t in steps]

    @functools.cache  # noqa: B019
    def digest(self, step, camera):
        return digest(render_step(self.trace, step, camera, SIZE))


@functools.cache
def references(mode="delta"):
    made = [Reference(index, mode) for index in EPISODES]
    assert all(reference.record.success for reference in made)
    assert np.count_nonzero(np.diff(made[0].watching)) > 2, "the task must watch again in mid-episode"
    return made


def play(spec, replan, mode="delta"):
    """Both episodes on one client, so that anything left of the first would show in the second."""
    with closing(load_policy(spec)) as policy:
        for index, reference in zip(EPISODES, references(mode), strict=True):
            record, trace = run_episode(
                find_task(TASK), index, policy, Settings(replan=replan, resolution=SIZE)
            )
            assert record.success, record
            assert np.array_equal(trace.poses, reference.trace.poses)


def replaying(replan, length, watched=0, mode="delta"):
    return [chunk for one in references(mode) for chunk in one.chunks(one.queries(replan, watched), length)]
