"""Runs one session, in which a person plays the episodes that a run folder does not hold yet."""

import random
from collections.abc import Callable
from pathlib import Path

from memobench.core.settings import Settings
from memobench.core.settings_check import check_settings
from memobench.envs.native.run_episode import run_episode
from memobench.envs.native.suite import NativeSuite
from memobench.play.channel import Channel, EndScreen
from memobench.play.human_policy import HumanPolicy
from memobench.play.score import score
from memobench.play.server import serve_page
from memobench.results.loading import load_runs
from memobench.results.plan import WorkerSetup, make_plan
from memobench.results.run import Run
from memobench.results.writer import open_run
from memobench.runner.task_versions import resume_selector
from memobench.sim.gl import renderer

PERSON = "person"
"""The policy's name in the run's plan."""
END_SCREEN_SECONDS = 5.0
"""How long the last screen waits to be fetched."""


def play(
    out: Path, tasks: str | None, episodes: int, settings: Settings, port: int, ready: Callable[[str], None]
) -> Run:
    """Serves the page until every episode is played, and returns the run.

    `ready` is called with the page's address, unless the run is complete already.
    """
    suite, channel = NativeSuite.select(resume_selector(tasks, [out])), Channel()
    person = HumanPolicy(channel)
    check_settings(person, settings)
    plan, setup = make_plan(PERSON, suite, episodes, settings), WorkerSetup(renderer(), suite.versions())
    suite.check_tasks(settings, episodes, progress=False)
    with open_run(out, plan) as writer:
        planned = len(plan.episode_keys())
        # In the plan's order twins follow one another, and each rules out an answer for the next.
        if keys := random.sample(writer.pending, len(writer.pending)):
            with serve_page(channel, port) as address:
                writer.accept(setup)
                ready(address)
                for done, key in enumerate(keys, len(writer.records)):
                    channel.progress = done, planned
                    record, trace = run_episode(suite.task(key.task), key.number, person, settings)
                    writer.store.write_episode(record, trace.to_bytes())
                    person.show_ending(trace, settings.resolution)
                channel.progress = planned, planned
                channel.present(EndScreen(score(load_runs([out])[0].records)), END_SCREEN_SECONDS)
        return load_runs([out])[0]
