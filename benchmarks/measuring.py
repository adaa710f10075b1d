"""What both sides of the speed benchmark measure with."""

import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

REPLAN = 5
PIXELS = 256


@dataclass
class Cost:
    """Seconds spent on `count` steps or resets."""

    cpu: float = 0.0
    """Of all threads, and of the child processes that ended meanwhile."""
    wall: float = 0.0
    count: int = 0

    @contextmanager
    def timing(self, count: int = 1) -> Iterator[None]:
        cpu, wall = _cpu_seconds(), time.perf_counter()
        yield
        self.cpu += _cpu_seconds() - cpu
        self.wall += time.perf_counter() - wall
        self.count += count

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cpu + other.cpu, self.wall + other.wall, self.count + other.count)

    def milliseconds(self, clock: str) -> float:
        """For each step or reset, by the `cpu` or the `wall` clock."""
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
class Side:
    """All that was measured of one simulator."""

    tasks: dict[str, TaskCosts]
    loop: Cost
    peak_megabytes: float
    renderer: str
    versions: dict[str, str]

    def cost(self, name: str) -> Cost:
        """Over all tasks."""
        if name == "loop":
            return self.loop
        return sum((getattr(task, name) for task in self.tasks.values()), Cost())


def peak_megabytes(who: int) -> float:
    return resource.getrusage(who).ru_maxrss * 1024 / 1e6


@contextmanager
def counting_triangles(on_gl_thread: Callable = lambda job: job()) -> Iterator[list[int]]:
    """Afterwards the list holds the driver's own count of what was drawn in the block."""
    from OpenGL import GL

    (query,), counts = on_gl_thread(lambda: GL.glGenQueries(1)), []
    on_gl_thread(lambda: GL.glBeginQuery(GL.GL_PRIMITIVES_GENERATED, query))
    yield counts
    on_gl_thread(lambda: GL.glEndQuery(GL.GL_PRIMITIVES_GENERATED))
    counts.append(int(on_gl_thread(lambda: GL.glGetQueryObjectuiv(query, GL.GL_QUERY_RESULT))))


def _cpu_seconds() -> float:
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
