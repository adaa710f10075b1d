"""The expert, and the same hands with a planted fault."""

import random
from collections.abc import Sequence

from memobench.core.policy import ActionMode
from memobench.core.scene import Array
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.judge import ActiveCheckpoint
from memobench.envs.native.scripted_executor import PrivilegedPolicy, ScriptedExecutor
from memobench.tasks.checkpoint import Checkpoint
from memobench.tasks.event_log import Event, Lesion

SLIP_CHANCE = 0.5


def choice_from_log(checkpoint: Checkpoint, events: Sequence[Event], lesion: Lesion | None, seed: str) -> str:
    """The choice that a reading of the log leads to, or a guess where it does not know."""
    if known := checkpoint.answer(events, lesion):
        return known[checkpoint.favourite % len(known)]
    return random.Random(f"{seed}/{checkpoint.name}/guess").choice(list(checkpoint.options))


class Expert(PrivilegedPolicy):
    """Reads the event log, through `lesion` if given. `clumsy` hands slip at half the checkpoints."""

    def __init__(
        self, lesion: Lesion | None = None, clumsy: bool = False, action_mode: ActionMode = "delta"
    ) -> None:
        self.lesion, self.clumsy, self.action_mode = lesion, clumsy, action_mode

    def attach(self, episode: NativeEnv) -> None:
        super().attach(episode)
        self._driver = ScriptedExecutor(episode, self.decide, self._slips)

    def action(self) -> Array:
        action = self._driver.action()
        return self.episode.world.joint_action(action) if self.action_mode == "joint" else action

    def decide(self, active: ActiveCheckpoint) -> str:
        return choice_from_log(active.checkpoint, active.events, self.lesion, self.episode.seed)

    def _slips(self, active: ActiveCheckpoint) -> bool:
        lot = random.Random(f"{self.episode.key}/{active.checkpoint.name}/slip")
        return self.clumsy and lot.random() < SLIP_CHANCE
