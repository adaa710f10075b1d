"""The timers, result types and table formatting that the speed benchmarks share."""

import platform
import re
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

LIBERO_TASK = "KITCHEN_SCENE3_turn_on_the_stove_and_put_the_moka_pot_on_it"
REPLAN = 5
PIXELS = 256
MODEL_PIXELS = 224


@dataclass
class Cost:
    """Seconds spent on `count` steps or resets."""

    cpu: float = 0.0
    """The CPU time of all threads, and of the child processes that ended during the measurement."""
    wall: float = 0.0
    count: int = 0

    @contextmanager
    def timing(self, count: int = 1) -> Iterator[None]:
        cpu, wall = cpu_seconds(), time.perf_counter()
        yield
        self.cpu += cpu_seconds() - cpu
        self.wall += time.perf_counter() - wall
        self.count += count

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cpu + other.cpu, self.wall + other.wall, self.count + other.count)

    def milliseconds(self, clock: str) -> float:
        """Returns the time of one step or reset, by the `cpu` or the `wall` clock."""
        return 1000 * getattr(self, clock) / self.count


@dataclass
class TaskCosts:
    step: Cost
    camera_step: Cost
    reset: Cost
    triangles: int
    """In the scene, as OpenGL counts them while it draws `agentview` in one pass."""
    contact: float
    """The share of steps in which the gripper touches something."""


@dataclass
class MujocoBaseline:
    """The cost of MuJoCo alone, on the states that memobench went through."""

    physics: Cost
    """`mj_step`, for one control step."""
    images: Cost
    """One pass for each camera, and reading it back."""
    small_images: Cost
    """The same at the size that the evaluation loop draws."""


@dataclass
class LookCosts:
    """The cost of one look, at the size that the evaluation loop draws."""

    frames: dict[str, Cost]
    """One image, by camera and by whether the robot watches or acts."""
    first_frames: Cost
    """Building a scene's visual model, and its first two images."""


@dataclass
class SimulatorCosts:
    """All that was measured of one simulator."""

    tasks: dict[str, TaskCosts]
    """By task, or by family."""
    loop: Cost
    peak_megabytes: float
    renderer: str
    versions: dict[str, str]
    floor: MujocoBaseline | None = None
    varied_loop: Cost | None = None
    looks: dict[str, LookCosts] | None = None

    def cost(self, name: str) -> Cost:
        """Returns the sum of one cost over all tasks."""
        if name == "loop":
            return self.loop
        if name == "varied_loop":  # LIBERO has only one look.
            return self.varied_loop or self.loop
        return sum((getattr(task, name) for task in self.tasks.values()), Cost())


def peak_megabytes(who: int) -> float:
    return resource.getrusage(who).ru_maxrss * 1024 / 1e6


@contextmanager
def counting_triangles() -> Iterator[list[int]]:
    """Yields a list that afterwards holds OpenGL's count of the triangles rendered in the block."""
    from OpenGL import GL

    (query,), counts = GL.glGenQueries(1), []
    GL.glBeginQuery(GL.GL_PRIMITIVES_GENERATED, query)
    yield counts
    GL.glEndQuery(GL.GL_PRIMITIVES_GENERATED)
    counts.append(int(GL.glGetQueryObjectuiv(query, GL.GL_QUERY_RESULT)))


def cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def figure(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 2 else 2}f}"


def table(rows: list[list[str]]) -> str:
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|---" + "|--:" * (len(rows[0]) - 1) + "|", *body])


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, Python {platform.python_version()}"
