"""The scripted expert, which can be given a memory fault or a slipping grasp."""

import random
from collections.abc import Sequence

from memobench.core.policy import ActionMode
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.memory_limits import MemoryLimit
from memobench.envs.native.scripted_executor import ScriptedExecutor
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.event_log import Event, Lesion

SLIP_CHANCE = 0.5


def choice_from_log(checkpoint: Checkpoint, events: Sequence[Event], lesion: Lesion | None, seed: str) -> str:
    """Returns the option that the event log implies under `lesion`, or a seeded guess if it implies none."""
    if known := checkpoint.answer(events, lesion):
        return known[checkpoint.expert_choice % len(known)]
    return random.Random(f"{seed}/{checkpoint.name}/guess").choice(list(checkpoint.options))


class Expert:
    """A `PrivilegedPolicy` that reads the event log and moves the arm by scripted skills.

    Args:
        lesion: A planted memory fault, through which it reads the log.
        clumsy: Whether its grasp slips at half of the checkpoints.
        attempt: Picks other motions, for another try at the same episode.
        limit: A planted limit on how long, or how much, it remembers.
    """

    reads_event_log = True

    def __init__(
        self,
        lesion: Lesion | None = None,
        clumsy: bool = False,
        action_mode: ActionMode = "delta",
        attempt: int = 0,
        limit: MemoryLimit | None = None,
    ) -> None:
        self.limit = limit
        self.lesion, self.clumsy, self.action_mode, self.attempt = lesion, clumsy, action_mode, attempt

    def attach(self, env: NativeEnv) -> None:
        self.env, self._executor = env, ScriptedExecutor(env, self.decide, self._slips, self.attempt)

    def action(self) -> Array:
        action = self._executor.action()
        return self.env.world.joint_action(action) if self.action_mode == "joint" else action

    def decide(self, active: ActiveCheckpoint) -> str:
        env, events = self.env, active.events
        if env.open_book:  # With the answer in view it needs no memory.
            return choice_from_log(active.checkpoint, events, None, env.seed)
        if self.limit:
            last_seen = {event: stop for event, (_, stop) in env.judge.spans.items()}
            events = self.limit.kept(events, last_seen, env.time, str(env.key))
        return choice_from_log(active.checkpoint, events, self.lesion, env.seed)

    def _slips(self, active: ActiveCheckpoint) -> bool:
        rng = random.Random(f"{self.env.key}/{active.checkpoint.name}/slip")
        return self.clumsy and rng.random() < SLIP_CHANCE
