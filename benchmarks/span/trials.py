"""One trial of the span study for several agents at once, without the physics that cannot change a choice.

A rung's episode has one question, so all that comes before it is the same for every agent. It is built, or
played, once. The agents' choices then go through the study's own rule.
"""

from functools import cache

from planted_limits import PadReader

from memobench import PolicyError, Settings
from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.envs.native.agents import AgentScheme
from memobench.envs.native.expert import choice_from_log
from memobench.envs.native.run_episode import run_episode
from memobench.studies.span.ladder import Ladder
from memobench.tasks.registry import find_task
from memobench.tasks.span.axes import AXES, task_name
from memobench.tasks.task import EpisodeKey
from memobench.tasks.timetable import timetable

MOST_EPISODES = 48
READER = "frames:window="
"""With a number of seconds, names a `PadReader` in place of a lesion."""


class _Recorder(PadReader):
    """Keeps all that it is sent, and ends the episode at its question."""

    def choose(self, observation):
        self.observation = observation
        raise PolicyError("The recording is complete.")


class Trial:
    """The study on the scenes of one seed."""

    def __init__(self, seed):
        self.settings = Settings(seed=seed, hands="scripted", observe="state")
        self._script, self._recording = cache(self._script), cache(self._recording)

    def span(self, agent, axis):
        """Returns the span that the study gives `agent`, which is a built-in SPEC or starts with `READER`."""
        return self.ladder(agent, axis).span(AXES[axis].unit)

    def ladder(self, agent, axis):
        records = {}
        while stage := (ladder := Ladder.of(AXES[axis].rungs, records, MOST_EPISODES)).next_stage:
            task = find_task(task_name(axis, stage[0]))
            records[stage[0]] = [self._record(agent, task, index) for index in range(stage[1])]
        return ladder

    def choice(self, agent, name, index):
        """Returns the label of the option that `agent` chooses in one episode."""
        task, key = find_task(name), EpisodeKey.of(name, index, self.settings)
        decision, last_seen, now, seed = self._script(task, index)
        if agent.startswith(READER):
            recorder, reader = self._recording(task, index), PadReader(window=int(agent.removeprefix(READER)))
            reader.reset()
            reader.frames.extend(recorder.frames)
            words = recorder.observation.options[reader.choose(recorder.observation)].words
            return next(label for label in decision.checkpoint.options if label in words)
        limit = _limit(agent)
        events = limit.kept(decision.events, last_seen, now, str(key)) if limit else decision.events
        return choice_from_log(decision.checkpoint, events, None, seed)

    def _record(self, agent, task, index):
        decision, _, now, _ = self._script(task, index)
        options, chosen = decision.checkpoint.options, self.choice(agent, task.name, index)
        right = chosen in decision.right
        question = CheckpointRecord(
            name="its-pad", operation="storage", outcome="passed" if right else "wrong",
            expected=decision.right, chosen=chosen, step=now, chance=1 / len(options),
        )  # fmt: skip
        return EpisodeRecord(
            task=task.name, family=task.family, index=index, scene=index // task.twins("standard"),
            success=right, steps=0, watch_steps=now, checkpoints=(question,),
        )  # fmt: skip

    def _script(self, task, index):
        key = EpisodeKey.of(task.name, index, self.settings)
        times = timetable(spec := task.episode_spec(key))
        last_seen = {event: stop for event, (_, stop) in times.spans.items()}
        return spec.decisions[0], last_seen, times.questions[0], task.scene_seed(key)

    def _recording(self, task, index):
        run_episode(task, index, recorder := _Recorder(), self.settings)
        return recorder


@cache
def _limit(spec):
    return AgentScheme().load(spec, 1, 1)._builtin_agent.limit
