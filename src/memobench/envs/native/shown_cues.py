"""Works out whether a policy was shown the cues of each checkpoint, and puts that in the episode's record."""

from collections.abc import Callable, Container

from msgspec.structs import replace

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.scene import Array, Scene
from memobench.envs.native.continuing_judge import ContinuingJudge
from memobench.envs.native.cue_timing import needed_events
from memobench.envs.native.env import NativeEnv
from memobench.sim import cameras
from memobench.sim.world import resting_pose
from memobench.tasks.event_log import Event

RESOLUTION = 224
MIN_PIXELS = 20
"""A thing is in view if it covers this many pixels at that resolution, or half as many as without the arm."""

ArmTest = Callable[[Scene, Array, tuple[str, ...]], bool]


def arm_hides(scene: Scene, pose: Array, things: tuple[str, ...]) -> bool:
    """Returns whether the arm keeps `agentview` from showing one of these bodies, parts or lights."""
    view = cameras.segment(scene, pose, "agentview", RESOLUTION)
    faint = {thing: pixels for thing in things if (pixels := view.mask(thing).sum()) < MIN_PIXELS}
    if not faint:
        return False
    clear, arm = pose.copy(), scene.layout.columns(["arm", "fingers"])
    clear[arm] = resting_pose(scene, {})[arm]
    view = cameras.segment(scene, clear, "agentview", RESOLUTION)
    return any(2 * pixels < view.mask(thing).sum() for thing, pixels in faint.items())


class ShownCues:
    """Notes, at each checkpoint of one episode, which of its cues were in the frames that were sent.

    Args:
        whole_history: Whether the frames are sent so often that none of the episode's cues can be missed.
        hides: Tests a pose as `arm_hides` does.
    """

    def __init__(self, env: NativeEnv, whole_history: bool, hides: ArmTest = arm_hides) -> None:
        self._env, self._whole_history, self._hides = env, whole_history, hides
        self._all: dict[str, bool] = {}
        self._any: dict[str, bool] = {}
        self._hidden: set[str] = set()
        self._was_hidden: dict[Event, bool] = {}

    def note(self, sent: Container[int]) -> None:
        """Looks at the active checkpoint. `sent` holds the steps whose `agentview` image the policy has."""
        judge = self._env.judge
        if (active := judge.active) is None or self._all.get(name := active.checkpoint.name):
            return
        evidence = active.checkpoint.evidence(active.events)
        steps = {e: [t for t in range(*judge.spans.get(e, (0, 0))) if t in sent] for e in evidence}
        self._all[name], self._any[name] = all(steps.values()), any(steps.values()) or not steps
        if isinstance(judge, ContinuingJudge):
            needed = needed_events(active.checkpoint, active.events)
            # That nothing was shown can be known only from the whole history.
            self._all[name] = all(steps[event] for event in needed) if needed else self._whole_history
            if any(self._is_hidden(e, steps[e]) for e in needed if e in judge.during_acts and steps[e]):
                self._hidden.add(name)

    def marked(self, record: EpisodeRecord) -> EpisodeRecord:
        """Returns the record with `cue_shown`, `any_cue_shown` and `cue_hidden`.

        A wrong choice after a hidden cue is not the episode's failure mode, since memory is not to blame.
        """
        record = replace(record, checkpoints=tuple(map(self._marked, record.checkpoints)))
        judge, excused = self._env.judge, {c.name for c in record.checkpoints if c.cue_hidden}
        if not isinstance(judge, ContinuingJudge) or record.status != "ok" or not judge.failures:
            return record
        blamed = (mode for name, mode in judge.failures if name not in excused or mode == "no_attempt")
        return replace(record, failure_mode=next(blamed, "execution_failure"))

    def _marked(self, verdict: CheckpointRecord) -> CheckpointRecord:
        if verdict.outcome == "unreached" or verdict.name not in self._all:
            return verdict
        hidden = verdict.cue_hidden or verdict.name in self._hidden
        shown = self._all[verdict.name] and not hidden
        return replace(verdict, cue_shown=shown, any_cue_shown=self._any[verdict.name], cue_hidden=hidden)

    def _is_hidden(self, event: Event, steps: list[int]) -> bool:
        if event not in self._was_hidden:
            assert event.cue is not None
            env, things = self._env, event.cue.visible
            self._was_hidden[event] = all(self._hides(env.scene, env.states[t].pose, things) for t in steps)
        return self._was_hidden[event]
