"""One sitting: a person plays the episodes that a run folder does not hold yet."""

import random
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from memobench.core.compatibility import check_settings
from memobench.core.settings import Settings
from memobench.envs.native.run_episode import run_episode
from memobench.play.channel import Channel, End
from memobench.play.human_policy import HumanPolicy
from memobench.play.server import serving
from memobench.results.run import Run, load_runs
from memobench.results.store import Store
from memobench.runner.evaluate import check_worker, plan_for, resumed
from memobench.runner.job import Ready
from memobench.sim.gl import renderer
from memobench.tasks.registry import select_tasks

PERSON = "person"
"""The policy's name in the run's plan."""
FAREWELL = 5.0
"""Seconds for which the last screen waits to be fetched."""


def play(
    out: Path, tasks: str | None, episodes: int, settings: Settings, port: int, ready: Callable[[str], None]
) -> Run:
    """`ready` is given the page's address, unless the run is complete already."""
    selected = {task.name: task for task in select_tasks(tasks)}
    booth, store = Channel(), Store(out)
    person = HumanPolicy(booth)
    check_settings(person, settings)
    plan = replace(plan_for(PERSON, list(selected.values()), episodes, settings), renderer=renderer())
    with store.locked():
        stored = resumed(store, plan)
        planned, (records, _) = plan.episode_keys(), store.read_records(plan)
        if keys := [key for key in planned if key not in records]:
            check_worker(store, stored or plan, Ready(plan.renderer, plan.versions))
            # In the plan's order twins follow one another, and each rules out an answer for the next.
            random.shuffle(keys)
            try:
                with serving(booth, port) as address:
                    store.write_plan(plan)
                    ready(address)
                    for done, key in enumerate(keys, len(records)):
                        person.progress = done, len(planned)
                        record, trace = run_episode(selected[key.task], key.number, person, settings)
                        store.write_episode(record, trace.to_bytes())
                    booth.present(End(len(planned)), FAREWELL)
            except KeyboardInterrupt as interrupt:
                interrupt.add_note(f"The finished episodes are in {out}. Repeat the command to go on.")
                raise
        return load_runs([out])[0]
