"""Measures memobench on every task. `speed.py` runs this in an empty folder, with its caches cold."""

import itertools
import resource
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import get_args

import msgspec
import mujoco
import numpy as np
from measuring import (
    MODEL_PIXELS,
    PIXELS,
    REPLAN,
    Cost,
    LookCosts,
    MujocoBaseline,
    SimulatorCosts,
    TaskCosts,
    counting_triangles,
    peak_megabytes,
)
from replay_server import HOST, in_turn, replaying

from memobench import Run, Settings, evaluate
from memobench.core.look import Look
from memobench.core.scene import CAMERAS, RATE
from memobench.core.taxonomy import FAMILIES
from memobench.core.trace import Trace
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.suite import NativeSuite
from memobench.runner.episode_order import spread_twins
from memobench.sim import cameras, gl
from memobench.sim.mujoco_models import TIMESTEP, physics_model
from memobench.sim.panda import FINGERS
from memobench.sim.renderer import SceneRenderer
from memobench.tasks.registry import select_tasks
from memobench.tasks.task import Task

EPISODES = 2
"""Episodes of each task in the evaluation loop. The other measurements use only the first."""
SAMPLED = 10
"""One step in this many is timed with cameras."""
SETTINGS = Settings(resolution=PIXELS)
LOOKS = get_args(Look)
WHOLE_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


def run(policy: str, out: str, look: Look, tasks: str | None = None, episodes: int = EPISODES) -> Run:
    """What `memobench eval --workers 1` does."""
    settings = Settings(replan=REPLAN, resolution=MODEL_PIXELS, look=look)
    done = evaluate(
        policy, f"{look}/{out}", tasks=tasks, episodes=episodes, settings=settings, workers=1, progress=False
    )
    if done.missing:
        raise RuntimeError(f"The run with {policy} is incomplete. {' '.join(done.notes)}")
    return done


def act_segments(trace: Trace) -> Iterator[np.ndarray]:
    """Yields the actions of each act segment."""
    return (trace.actions[start:stop] for start, stop in trace.acts)


def loop_cost(expert: Run) -> Cost:
    """Returns a whole run's cost for each controlled step, including start-up, resets and files."""
    keys = spread_twins(expert.plan.episode_keys(), NativeSuite.select(None).twins(expert.plan.settings))
    traces = [expert.trace(key.task, key.number) for key in keys]
    cost, driven = Cost(), sum(record.steps for record in expert.records)
    with replaying(in_turn(part for t in traces for part in act_segments(t))) as port, cost.timing(driven):
        replayed = run(f"openpi://{HOST}:{port}", "replayed", expert.plan.settings.look)
    ends = [[(r.task, r.index, r.steps, r.success) for r in one.records] for one in (expert, replayed)]
    if ends[0] != ends[1]:
        raise RuntimeError("The expert's actions, sent by the server, did not give the expert's episodes.")
    return cost


def replay(env: NativeEnv, trace: Trace) -> Iterator[np.ndarray]:
    """Steps through the watch segments, and yields each act's actions for the caller to execute."""
    for actions in act_segments(trace):
        while env.watching:
            env.step()
        yield actions
    if not env.record().success:
        raise RuntimeError(f"The expert's actions did not solve {env.key}.")


def time_steps(task: Task, trace: Trace, cost: Cost) -> None:
    """Like LIBERO's `step`: control, physics, the check for success, and the state."""
    env = NativeEnv(task, 0, SETTINGS)
    for actions in replay(env, trace):
        with cost.timing(len(actions)):
            for action in actions:
                env.step(action)
                env.frame(())


def time_bare_physics(task: Task, trace: Trace, cost: Cost) -> list[bool]:
    """Times MuJoCo on a copy of each step's state. Returns whether a finger had contact at each step."""
    env, touches = NativeEnv(task, 0, SETTINGS), []
    model, data = env.world.model, env.world._data
    fingers, spare = {model.body(finger).id for finger in FINGERS}, mujoco.MjData(model)
    state = np.empty(mujoco.mj_stateSize(model, WHOLE_STATE))
    for action in itertools.chain.from_iterable(replay(env, trace)):
        env.step(action)
        touches.append(not fingers.isdisjoint(model.geom_bodyid[data.contact.geom].flat))
        mujoco.mj_getState(model, data, state, WHOLE_STATE)
        mujoco.mj_setState(model, spare, state, WHOLE_STATE)
        with cost.timing():
            mujoco.mj_step(model, spare, round(1 / RATE / TIMESTEP))
    return touches


def time_rendering(task: Task, trace: Trace, costs: TaskCosts, floor: MujocoBaseline) -> None:
    """Times a cold reset, steps with cameras, and the same images rendered by MuJoCo alone."""
    physics_model.cache_clear()
    while cameras._cached_scenes:
        gl.run_on_gl_thread(cameras._cached_scenes.popitem()[1].renderer.free)
    with costs.reset.timing():
        env = NativeEnv(task, 0, SETTINGS)
        env.frame(CAMERAS)
    plain = {size: gl.run_on_gl_thread(lambda: SceneRenderer(env.scene)) for size in (PIXELS, MODEL_PIXELS)}

    def render_with_mujoco() -> None:
        for size, cost in ((PIXELS, floor.images), (MODEL_PIXELS, floor.small_images)):
            with cost.timing():
                plain[size].set_state(env.pose, "")
                for camera in CAMERAS:
                    plain[size].render_in_one_pass(camera, size)

    def count_triangles() -> None:
        with counting_triangles() as triangles:
            plain[PIXELS].render_in_one_pass("agentview", PIXELS)
        costs.triangles = max(costs.triangles, *triangles)

    for number, action in enumerate(itertools.chain.from_iterable(replay(env, trace)), 1):
        if number % SAMPLED:
            env.step(action)
            continue
        with costs.camera_step.timing():
            env.step(action)
            env.frame(CAMERAS)
        gl.run_on_gl_thread(render_with_mujoco)
    gl.run_on_gl_thread(count_triangles)
    for each in plain.values():
        gl.run_on_gl_thread(each.free)


def time_looks(experts: dict[Look, Run]) -> dict[str, LookCosts]:
    """Times images of each task's first episode under each look, in turn. No pose is drawn twice in a row."""
    costs = {look: LookCosts(defaultdict(Cost), Cost()) for look in LOOKS}
    for number, task in enumerate(select_tasks()):
        for look in LOOKS:
            trace = experts[look].trace(task.name, 0)
            scene, poses = trace.timeline.scene, trace.poses.astype(float)
            with costs[look].first_frames.timing() if number else nullcontext():  # The first loads code.
                cameras.render_cameras(scene, poses[0], CAMERAS, MODEL_PIXELS)
            moved = np.flatnonzero((poses[1:] != poses[:-1]).any(axis=1))[SAMPLED :: 2 * SAMPLED]
            new = [b for a, b in itertools.pairwise([-1, *moved]) if (poses[a + 1] != poses[b + 1]).any()]
            for step, camera in itertools.product(new, CAMERAS):
                segment = "watching" if trace.watching[step] else "acting"
                with costs[look].frames[f"`{camera}`, {segment}"].timing():
                    cameras.render(scene, poses[step + 1], camera, MODEL_PIXELS)
    return costs


def measure() -> SimulatorCosts:
    # The first worker on a machine also compiles our numba code and makes the meshes, so it is the largest.
    for look in reversed(LOOKS):
        with replaying(in_turn([np.zeros((REPLAN, 7))])) as port:
            run(f"openpi://{HOST}:{port}", "first", look, "pointed-out", 1)
    experts = {look: run("expert", "expert", look) for look in LOOKS}
    expert, loop, varied_loop = experts["plain"], loop_cost(experts["plain"]), loop_cost(experts["varied"])
    peak = peak_megabytes(resource.RUSAGE_CHILDREN)

    first = select_tasks()[0]  # This warms the present process up.
    time_steps(first, expert.trace(first.name, 0), Cost())
    NativeEnv(first, 0, SETTINGS).frame(CAMERAS)
    families, floor = {}, MujocoBaseline(Cost(), Cost(), Cost())
    for family in FAMILIES:
        costs, touches = TaskCosts(Cost(), Cost(), Cost(), 0, 0.0), []
        for task in select_tasks(family):
            trace = expert.trace(task.name, 0)
            time_steps(task, trace, costs.step)
            touches += time_bare_physics(task, trace, floor.physics)
            time_rendering(task, trace, costs, floor)
        costs.contact = float(np.mean(touches))
        families[family] = costs
    from OpenGL import GL

    renderer = gl.run_on_gl_thread(lambda: GL.glGetString(GL.GL_RENDERER)).decode()
    looks = time_looks(experts)
    return SimulatorCosts(families, loop, peak, renderer, expert.plan.versions, floor, varied_loop, looks)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(msgspec.json.encode(measure()))
