"""Records what each condition of the causes study sends to a policy, and replays that to many policies.

With scripted hands, what a policy is sent does not depend on the policy until its first wrong choice, and
there the episode ends. So one recording of a policy that is always right serves every policy with its cameras
and its `history`.
"""

import random
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from planted_faults import Reader

import memobench
from memobench.core.policy import Choice, Frame, Observation, VisibleObject, privileged_agent
from memobench.core.record import FAILURE_OF, EpisodeRecord
from memobench.envs.native.run_episode import run_episode
from memobench.files import write_atomic
from memobench.studies.causes.rule import Inquiry
from memobench.studies.conditions import BASELINE, SCRIPTED, design
from memobench.tasks.registry import find_task

_NO_ARM = dict(image=None, wrist_image=None, state=np.zeros(8), joints=np.zeros(8))  # noqa: C408


class Call(msgspec.Struct, frozen=True, array_like=True):
    """One call of the policy. The arm's state is left out, since no planted fault reads it."""

    method: str
    objects: tuple[VisibleObject, ...] = ()
    instruction: str = ""
    watching: bool = False
    options: tuple[Choice, ...] = ()
    right: int = 0


class Recording(msgspec.Struct):
    record: EpisodeRecord
    calls: list[Call]
    """Each distinct call, once."""
    order: list[int]


class _Recorder(Reader):
    def __init__(self):
        super().__init__()
        self.calls = []

    def reset(self):
        super().reset()
        self.calls.append(Call("reset"))

    def observe(self, frame):
        super().observe(frame)
        self.calls.append(Call("observe", frame.objects, frame.instruction, frame.watching))

    def choose(self, observation):
        right = super().choose(observation)
        self.calls.append(
            Call("choose", observation.objects, observation.instruction, False, observation.options, right)
        )
        return right


class Trials:
    """Plays studies on the scenes of one split, and keeps what it has simulated in the folder `work`."""

    def __init__(self, work: Path, split="test"):
        self.work, self.split = work / split, split
        self._calls = cache(self._calls)

    def settings(self, policy):
        """Returns the settings that the real command would be given for this policy."""
        if privileged_agent(policy):
            return memobench.Settings(split=self.split)
        return memobench.Settings(split=self.split, hands="scripted", observe="state")

    def study(self, policy, name, episodes):
        """Returns the inquiry into a study of `episodes`, a list of task names and indices."""
        conditions = design("causes", policy, self.settings(policy)).conditions
        return Inquiry(
            {
                condition: [self._episode(policy, name, condition, settings, *key) for key in episodes]
                for condition, settings in conditions.items()
            }
        )

    def _episode(self, policy, name, condition, settings, task, index):
        if not privileged_agent(policy):
            return _replay(policy, *self._calls(condition, settings, task, index))
        if condition != BASELINE:  # With scripted hands, a fault of the hands is a policy without a fault.
            condition = BASELINE if condition == SCRIPTED else condition
            return self._calls(condition, replace(settings, observe="state"), task, index)[0]

        def play():
            return run_episode(find_task(task, None), index, policy, settings)[0]

        return self._kept(name, task, index, EpisodeRecord, play)

    def _calls(self, condition, settings, task, index):
        def record():
            recorder = _Recorder()
            record, _ = run_episode(find_task(task, None), index, recorder, settings)
            if not record.success:
                raise RuntimeError(f"The policy without a fault failed {task} {index} in {condition}.")
            numbers = {}
            order = [numbers.setdefault(call, len(numbers)) for call in recorder.calls]
            return Recording(record, list(numbers), order)

        recording = self._kept(condition, task, index, Recording, record)
        calls = [(call.method, _argument(call), call.right) for call in recording.calls]
        return recording.record, [calls[number] for number in recording.order]

    def _kept(self, name, task, index, kind, make):
        path = self.work / name / f"{task}-v{find_task(task, None).version}" / f"{index}.msgpack"
        if not path.exists():
            write_atomic(path, msgspec.msgpack.encode(make()))
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)


@cache
def _shared(objects):
    """Keeps one copy of equal lists of objects, of which a recording holds many."""
    return objects


def _argument(call):
    fields = dict(
        _NO_ARM, instruction=call.instruction, watching=call.watching, objects=_shared(call.objects)
    )
    if call.method == "choose":
        return Observation(**fields, prompt=call.instruction, options=call.options)
    return Frame(**fields)


def _replay(policy, record, calls):
    """Returns the recorded episode as it would have ended for this policy. A stale choice counts as wrong."""
    number = 0
    for method, argument, right in calls:
        if method == "observe":
            policy.observe(argument)
        elif method == "reset":
            policy.reset()
        elif policy.choose(argument) == right:
            number += 1
        else:
            failed, *later = record.checkpoints[number:]
            checkpoints = (
                *record.checkpoints[:number],
                replace(failed, outcome="wrong"),
                *(replace(c, outcome="unreached", chosen=None) for c in later),
            )
            return replace(
                record, success=False, failure_mode=FAILURE_OF[failed.operation], checkpoints=checkpoints
            )
    return record


def draw_episodes(tasks, pool, scenes, seed):
    """Returns every twin of `scenes` scenes of each task, drawn from its first `pool`."""
    rng, episodes = random.Random(f"scenes {seed}"), []
    for task in tasks:
        twins = find_task(task, None).twins("standard")
        episodes += [
            (task, scene * twins + n)
            for scene in sorted(rng.sample(range(pool), scenes))
            for n in range(twins)
        ]
    return episodes


def verdict(inquiry):
    """Returns the causes that were found, and those that were left open."""
    findings = inquiry.findings()
    return [f.cause for f in findings if f.found], [f.cause for f in findings if not f.found]
