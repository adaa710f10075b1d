"""The `Policy` interface, and the observations that a policy is given."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memobench.core.record import EpisodeRecord
from memobench.core.scene import Camera as Camera
from memobench.core.scene import Image as Image

ActionMode = Literal["delta", "joint"]


@dataclass(frozen=True, order=True)
class VisibleObject:
    """An object that a camera can see. Under `Settings(observe="state")` these replace the images.

    Attributes:
        kind: What the object looks like, such as `carton`. Identical-looking objects have the same kind.
        position: World coordinates (x, y, z) in metres, rounded to the millimetre.
        text: The text on the object if it is a card, and otherwise empty.
    """

    kind: str
    position: tuple[float, float, float]
    text: str = ""


Sighting = VisibleObject
"""An older name of `VisibleObject`, which keeps working."""


@dataclass(frozen=True)
class Choice:
    """One option that a policy can choose under `Settings(hands="scripted")`.

    Attributes:
        words: The option in words, such as `take the carton`. Identical-looking targets get the same words.
        pixel: The row and column of its target in the `agentview` image. With state observations, that image
            is taken to be 224 pixels wide.
    """

    words: str
    pixel: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Frame:
    """What the robot observes at one control step, before that step's action. Steps are at 20 Hz.

    Attributes:
        image: The `agentview` camera's RGB image, uint8 of shape (resolution, resolution, 3), upright and not
            mirrored. None if the policy did not ask for this camera.
        wrist_image: The wrist camera's image, in the same form.
        state: float32 of shape (8,): the world position of the grip site in metres (3), the hand's axis-angle
            in radians (3) and the two finger positions in metres.
        joints: float32 of shape (8,): the seven joint angles in radians, and one finger's position in metres,
            from 0 (closed) to 0.04.
        instruction: The task's instruction. During a watch segment, it is that of the next act segment. A
            continuing task gives a standing instruction there instead, or that of the expert's chore.
        watching: True if the policy has no control at this step.
        objects: Under `Settings(observe="state")`, the visible objects, which replace the images. They are
            sorted, so their order reveals nothing. Otherwise None.
        visit: The number of the visit, from 0. It rises when the cameras of a continuing task come on again
            at a changed table. The policy is not reset then.
    """

    image: Image | None
    wrist_image: Image | None
    state: NDArray[np.float32]
    joints: NDArray[np.float32]
    instruction: str
    watching: bool
    objects: tuple[VisibleObject, ...] | None = None
    visit: int = 0


@dataclass(frozen=True, kw_only=True)
class Observation(Frame):
    """The `Frame` at which a policy is queried, with the text and the options of that query.

    Attributes:
        prompt: The text to give a model: the instruction, followed by `memory` if there is one.
        memory: Under `Settings(memory=("oracle",))`, what there is to remember, in words. Otherwise None.
        options: Under `Settings(hands="scripted")`, the options to choose from, from left to right.
        notes: Empty, for the policy to fill during the query: texts, numbers and small images by name.
            The run stores them, and `Run.log` returns them. docs/debugging.md gives their limits.
    """

    prompt: str
    memory: str | None = None
    options: tuple[Choice, ...] = ()
    notes: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)


class Origin(NamedTuple):
    """What `load_policy` notes on a policy, so that the object keeps the identity of its SPEC."""

    name: str
    """The SPEC's stored name."""
    weights: str | None
    """If that name stands for certain weights, their digest as they were loaded."""
    inner_name: str | None
    """If a `py:` factory got the policy from another kind of SPEC, the stored name of that."""


class Policy:
    """The base class of policies. Override `act`, or `choose` for `Settings(hands="scripted")`.

    Each episode starts with `reset`. Before each query, `observe` is called with the history frames since the
    last query, oldest first. Only the cameras that the attributes name are rendered.

    Attributes:
        history: 0 for no history, or n for every n-th frame, including watched frames and those in the middle
            of an action chunk. If a query falls on such a frame, `observe` is given that frame too.
        cameras: The images that a query includes: any of `agentview` and `wrist`.
        history_cameras: The images that a history frame includes.
        action_mode: `delta` for 6 end-effector deltas in [-1, 1] and the gripper, where 1 means 0.05 m or 0.5
            rad in world axes. `joint` for 7 absolute joint targets in radians and the gripper. In both, a
            positive last value closes the gripper and a negative one opens it.
        stepwise: True for a policy that buffers its own chunks and may answer a query with one action. It is
            then queried again at the next step, provided that `Settings.replan` is at its default.
        memobench_label: Your name for the checkpoint, as the `label` of `evaluate`. A run resumes, and its
            shards merge, only under the same label.

    Example:
        >>> class HoldStill(Policy):
        ...     def act(self, observation):
        ...         return np.tile([0, 0, 0, 0, 0, 0, -1.0], (5, 1))
        >>> run = evaluate(HoldStill(), "runs/still", tasks="pointed-out", episodes=4)
    """

    history: int = 0
    cameras: tuple[Camera, ...] = ("agentview", "wrist")
    history_cameras: tuple[Camera, ...] = ("agentview", "wrist")
    action_mode: ActionMode = "delta"
    stepwise: bool = False
    memobench_label: str | None = None

    _builtin_agent: "PrivilegedPolicy | None" = None
    _memobench_origin: Origin | None = None
    _memobench_profile: Literal["upright", "libero"] = "upright"
    """`libero` for a client that mirrors each image before it sends it."""
    _memobench_watched_only: bool = False
    """True for a client that sends its server only the watched frames of the history."""

    def reset(self) -> None:
        """Clears the policy's memory.

        It is called at the start of each episode. If `Settings.memory` alters the history, it is also called
        at each checkpoint, before the altered history is sent.
        """

    def observe(self, frame: Frame) -> None:
        """Receives one history frame. It is called only if `history` is above 0.

        Args:
            frame: The next frame, with the images of `history_cameras`.
        """

    def act(self, observation: Observation) -> ArrayLike:
        """Returns the next action chunk.

        Args:
            observation: The present frame, with the images of `cameras`, and the prompt.

        Returns:
            Actions of shape (n, 7) in `delta` mode or (n, 8) in `joint` mode, with n at least
                `Settings.replan`. The first `replan` of them are executed, one at each control step.
        """
        raise NotImplementedError

    def choose(self, observation: Observation) -> int:
        """Picks an option at a checkpoint, for the scripted expert to carry out.

        Args:
            observation: The present frame, the prompt and the options.

        Returns:
            An index into `observation.options`.
        """
        raise NotImplementedError

    def episode_ended(self, record: EpisodeRecord) -> None:
        """Receives the record of the episode that has just been scored, for the policy's own logging.

        The record holds the right answers, which rule out answers in the episode's twins. So nothing from it
        may affect a later episode. An exception here gives a warning, and leaves the score as it is.

        Args:
            record: The record, as the run stores it.
        """

    def close(self) -> None:
        """Releases connections and other resources."""

    def _memobench_wants_record(self) -> bool:
        """Returns whether `episode_ended` does anything."""
        method = self.episode_ended
        return callable(method) and getattr(method, "__func__", None) is not Policy.episode_ended

    def _memobench_metadata(self) -> dict[str, object] | None:
        """For a client, returns what its server says about itself. It connects if need be."""
        return None


class PrivilegedPolicy(Protocol):
    """A built-in agent. It reads the env's state in place of observations, and returns one action a step."""

    action_mode: ActionMode
    reads_event_log: bool
    """False for an agent that can act in any simulator."""

    def attach(self, env: Any) -> None:
        """Starts an episode in `env`."""

    def action(self) -> NDArray[np.float64]:
        """Returns the action for the present step, of shape (7,) or (8,)."""

    def decide(self, active: Any) -> str:
        """Returns the label of the option that it chooses at an `ActiveCheckpoint`."""


class BuiltinPolicy(Policy):
    """A `PrivilegedPolicy` as `load_policy` returns it and `evaluate` takes it. It asks for no image."""

    cameras = history_cameras = ()

    def __init__(self, agent: PrivilegedPolicy) -> None:
        self._builtin_agent, self.action_mode = agent, agent.action_mode


def privileged_agent(policy: Policy) -> PrivilegedPolicy | None:
    """Returns the built-in agent that `policy` stands for, or None for a policy that acts on observations."""
    return policy._builtin_agent
