"""What a policy is given, and what it returns."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from memobench.core.scene import Camera as Camera
from memobench.core.scene import Image as Image

ActionMode = Literal["delta", "joint"]


@dataclass(frozen=True, order=True)
class Sighting:
    """One thing that a camera can see, for `--observe state`. Look-alikes have the same `kind`."""

    kind: str
    position: tuple[float, float, float]
    """World coordinates in metres, to the millimetre."""
    text: str = ""
    """What is written on it, if it is a card."""


@dataclass(frozen=True)
class Choice:
    """One option, for `--hands scripted`."""

    words: str
    pixel: tuple[int, int]
    """Row and column of its target in the `agentview` image."""


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The robot's senses at one step, before that step's action."""

    image: Image | None
    """`agentview`: height × width × RGB, upright and not mirrored. None if the policy did not ask for it."""
    wrist_image: Image | None
    state: NDArray[np.float32]
    """The grip site's position (3), the hand's axis-angle (3) and the two finger positions."""
    joints: NDArray[np.float32]
    """The seven joint angles and one finger position, from 0 (shut) to 0.04."""
    instruction: str
    """While watching, the instruction of the act segment to come."""
    watching: bool
    """Whether the policy has no control at this step."""
    objects: tuple[Sighting, ...] | None = None
    """Under `--observe state`, in place of the images. Sorted, so the order says nothing."""


@dataclass(frozen=True, kw_only=True)
class Observation(Frame):
    """The frame at which the policy is asked what to do."""

    prompt: str
    """The text to give a model: the instruction, followed by `memory` if there is one."""
    memory: str | None = None
    """Under `--memory oracle`, the true memory in words."""
    options: tuple[Choice, ...] = ()
    """Under `--hands scripted`, what there is to choose from."""


class Policy:
    """Subclass this, and write `act`, or `choose` for scripted hands.

    `reset` starts each episode, and each altered past under `--memory`. Before each query, `observe` is
    called with the frames of history that have passed since the last query, oldest first. Only the images
    named here are drawn.
    """

    history: int = 0
    """0 for no history, or n for every n-th frame, watched and mid-chunk frames included. The frame of
    a query is given to `observe` as well when its turn falls there."""
    cameras: tuple[Camera, ...] = ("agentview", "wrist")
    """The images in a query."""
    history_cameras: tuple[Camera, ...] = ("agentview", "wrist")
    """The images in a frame of history."""
    action_mode: ActionMode = "delta"
    """`delta`: 6 end-effector deltas in [-1, 1] and the gripper. `joint`: 7 absolute joint targets in
    radians and the gripper. In both, a positive last value closes the gripper and a negative one opens it."""
    stepwise: bool = False
    """Set by a policy that keeps its own chunks and may answer each step with one action. It is then asked
    again at the next step, as long as `--replan` is left at its default."""

    _builtin_agent: "PrivilegedPolicy | None" = None

    def reset(self) -> None:
        """Forget the last episode."""

    def observe(self, frame: Frame) -> None:
        """Take in one frame of history."""

    def act(self, observation: Observation) -> ArrayLike:
        """Return a chunk of at least `--replan` actions, one to a row."""
        raise NotImplementedError

    def choose(self, observation: Observation) -> int:
        """Return an index into `observation.options`."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of connections and other resources."""


class PrivilegedPolicy(Protocol):
    """A built-in agent. It reads the env itself in place of observations, and acts anew at every step."""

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
