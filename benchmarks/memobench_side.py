"""Measures memobench on one task of each family. `speed.py` runs this in an empty folder, caches cold."""

import itertools
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from measuring import PIXELS, REPLAN, Cost, Side, TaskCosts, counting_triangles, peak_megabytes
from replay_server import HOST, replaying

from memobench.rollout.episode import Episode
from memobench.rollout.settings import Settings
from memobench.rollout.trace import Trace
from memobench.runs.evaluate import evaluate
from memobench.runs.results import Run
from memobench.sim import cameras
from memobench.sim.models import physics_model
from memobench.sim.scene import Camera
from memobench.tasks.registry import find_task

TASKS = ("stove-cycle", "moved-between-drawers", "pointed-out", "buffered-swap")
EPISODES = 4
"""Of each task, in the loop and without cameras. With cameras, one is played."""
RESETS = 8
BOTH: tuple[Camera, ...] = ("agentview", "wrist")
SETTINGS = Settings(resolution=PIXELS)


def run(policy: str, out: str, tasks: tuple[str, ...] = TASKS, episodes: int = EPISODES) -> Run:
    """What `memobench eval --workers 1` does."""
    done = evaluate(
        policy, out, tasks=",".join(tasks), episodes=episodes, settings=Settings(replan=REPLAN), workers=1,
        progress=False,
    )  # fmt: skip
    if done.missing:
        raise RuntimeError(f"The run with {policy} is incomplete. {' '.join(done.notes)}")
    return done


def stretches(trace: Trace) -> Iterator[np.ndarray]:
    """The actions between one watch segment and the next."""
    for watching, steps in itertools.groupby(range(trace.steps), trace.watching.__getitem__):
        if not watching:
            yield trace.actions[list(steps)]


def loop_cost(expert: Run) -> Cost:
    """A whole run, the worker's start, resets, watched steps and files included, over the driven steps."""
    traces = [expert.trace(key.task, key.number) for key in expert.plan.episode_keys()]
    cost, driven = Cost(), sum(record.steps for record in expert.records)
    with replaying(part for trace in traces for part in stretches(trace)) as port, cost.timing(driven):
        replayed = run(f"openpi://{HOST}:{port}", "replayed")
    ends = [[(r.task, r.index, r.steps, r.success) for r in one.records] for one in (expert, replayed)]
    if ends[0] != ends[1]:
        raise RuntimeError("The expert's actions, sent by the server, did not give the expert's episodes.")
    return cost


def replay(episode: Episode, trace: Trace) -> Iterator[np.ndarray]:
    """Lets the watch segments pass, and leaves each stretch of actions to the caller."""
    for actions in stretches(trace):
        while episode.watching:
            episode.advance()
        yield actions
    if not episode.record().success:
        raise RuntimeError(f"The expert's actions did not solve {episode.key}.")


def step_cost(expert: Run, name: str, episodes: int, wanted: tuple[Camera, ...]) -> Cost:
    """Like LIBERO's `step`: control, physics, the check for success, and the observation."""
    cost = Cost()
    for index in range(episodes):
        episode = Episode(find_task(name), index, SETTINGS)
        episode.frame(wanted)
        for actions in replay(episode, expert.trace(name, index)):
            with cost.timing(len(actions)):
                for action in actions:
                    episode.advance(action)
                    episode.frame(wanted)
    return cost


def reset_costs() -> dict[str, Cost]:
    """Up to the first pair of pictures. Nothing is kept, so every reset compiles and uploads a scene."""
    costs = {name: Cost() for name in TASKS}
    for index, name in itertools.product(range(RESETS), TASKS):
        task = find_task(name)
        physics_model.cache_clear()
        with costs[name].timing():
            while cameras._studios:
                cameras._painter().submit(cameras._studios.popitem()[1].free).result()
            episode = Episode(task, index, SETTINGS)
            episode.frame(BOTH)
    return costs


def weigh(expert: Run, name: str) -> tuple[int, float]:
    """The most triangles at the start of an act segment, and the share of steps with a finger in contact."""
    episode, counts, touches = Episode(find_task(name), 0, SETTINGS), [], []
    model = episode.world.model
    fingers = {model.body(finger).id for finger in ("leftfinger", "rightfinger")}
    episode.frame(BOTH)
    for actions in replay(episode, expert.trace(name, 0)):
        with counting_triangles(lambda job: cameras._painter().submit(job).result()) as triangles:
            episode.frame(("agentview",))
        counts += triangles
        for action in actions:
            episode.advance(action)
            touches.append(not fingers.isdisjoint(model.geom_bodyid[episode.world._data.contact.geom].flat))
    return max(counts), float(np.mean(touches))


def measure() -> Side:
    # The first worker on a machine also compiles the controller and makes the meshes, so it is the largest.
    with replaying([np.zeros((REPLAN, 7))]) as port:
        run(f"openpi://{HOST}:{port}", "first", ("pointed-out",), 1)
    expert = run("expert", "expert")
    loop = loop_cost(expert)
    peak = peak_megabytes(resource.RUSAGE_CHILDREN)

    weights = {name: weigh(expert, name) for name in TASKS}  # This also warms the present process up.
    resets = reset_costs()
    tasks = {
        name: TaskCosts(
            step_cost(expert, name, EPISODES, ()),
            step_cost(expert, name, 1, BOTH),
            resets[name],
            *weights[name],
        )
        for name in TASKS
    }
    from OpenGL import GL

    renderer = cameras._painter().submit(GL.glGetString, GL.GL_RENDERER).result().decode()
    return Side(tasks, loop, peak, renderer, expert.plan.versions)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(measure()))
