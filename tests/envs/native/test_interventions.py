"""The open book and the retimed cues change one thing each, in any task."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from memobench import Policy, Settings, UsageError, load_policy
from memobench.core.settings_check import check_settings
from memobench.envs.native.animation import watch_poses
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.open_book import is_open_book
from memobench.envs.native.replay import render_step
from memobench.envs.native.retiming import LEAST_WAIT_STEPS, SLOWDOWN, TAIL_STEPS, retime
from memobench.envs.native.run_episode import run_episode
from memobench.sim.answer_mark import MAGENTA
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import Watch
from memobench.tasks.registry import find_task, select_tasks
from memobench.tasks.task import EpisodeKey

PAGE = (Path(__file__).parents[3] / "docs" / "causes.md").read_text("utf-8")
DOCUMENTED = {}
exec(re.search(r"(?s)```python\n(.*?)```", PAGE)[1], DOCUMENTED)
# An item, a place, a drawer, a button, a count, several right options, and traps of another kind.
KINDS = ["pointed-out", "put-back", "fetch-from-drawer", "lamp-order", "count-flashes", "stove-cycle"]


class FollowsTheDocs(Policy):
    cameras = ("agentview",)

    def choose(self, observation):
        return DOCUMENTED["marked_option"](observation)


def follows_the_mark(task):
    settings = Settings(open_book=1, hands="scripted", observe="state")
    return run_episode(task, 1, FollowsTheDocs(), settings)[0].success


@pytest.mark.parametrize("name", KINDS)
def test_the_documented_reading_of_the_mark_needs_no_memory(name):
    assert follows_the_mark(find_task(name, None))


@pytest.mark.full
def test_the_mark_gives_every_answer_of_every_task():
    assert [task.name for task in select_tasks(None) if not follows_the_mark(task)] == []


def test_the_circle_is_in_live_and_replayed_pixels_only_while_a_choice_is_due():
    images = []

    class Circled(Policy):
        cameras = ("agentview",)

        def choose(self, observation):
            images.append(observation.image)
            centre = np.argwhere((observation.image == MAGENTA).all(axis=2)).mean(axis=0)
            return int(np.argmin([np.linalg.norm(centre - option.pixel) for option in observation.options]))

    settings = Settings(open_book=1, hands="scripted", perturb=("noise", "occlusion", "camera"))
    record, trace = run_episode(find_task("pointed-out", None), 0, Circled(), settings)
    assert record.success and [c.cue_shown for c in record.checkpoints] == [None, None]
    for step, image in zip(trace.timeline.queries, images, strict=True):
        assert (render_step(trace, step, "agentview", 224) == image).all()
        assert not (render_step(trace, step - 1, "agentview", 224) == MAGENTA).all(axis=2).any()


def test_counts_differ_in_the_picture_and_an_open_book_changes_no_motion():
    task, banners = find_task("count-flashes", None), set()
    for index in range(task.twins("standard")):
        env = NativeEnv(task, index, Settings(open_book=1))
        while env.watching:
            env.step()
        banners.add(env.frame(("agentview",)).image[-22:].tobytes())
    assert len(banners) == task.twins("standard")
    plain, opened = (run_episode(task, 0, load_policy("expert"), Settings(open_book=n)) for n in (0, 1))
    assert plain[0] == opened[0] and (plain[1].actions == opened[1].actions).all()


@pytest.mark.parametrize(("share", "count"), [(0, 0), (0.1, 10), (0.29, 29), (0.5, 50), (1, 100)])
def test_a_share_of_open_books_is_exact(share, count):
    assert sum(is_open_book(index, share) for index in range(100)) == count


def videos(spec):
    rest = resting_pose(spec.scene, spec.start)
    watches = [segment for segment in spec.segments if isinstance(segment, Watch)]
    return [(w, [pose.tobytes() for pose in watch_poses(spec.scene, w, rest)]) for w in watches]


def without_repeats(poses):
    return [pose for pose, _ in groupby(poses)]


@pytest.mark.parametrize("task", select_tasks(None), ids=lambda task: task.name)
def test_retiming_keeps_every_needed_cue_and_the_scene_at_each_choice(task):
    spec = task.episode_spec(EpisodeKey(task.name, "easy", "test", 1))
    needed = {event for d in spec.decisions for event in d.checkpoint.evidence(d.events)}
    assert retime(spec, "normal", "scene") is spec
    timings = (videos(retime(spec, timing, "scene")) for timing in ("normal", "long", "recent", "old"))
    for (watch, poses), long, recent, old in zip(*timings, strict=True):
        for retimed, shown in (long, recent, old):
            assert len(shown) == retimed.steps and shown[-1] == poses[-1]
        assert without_repeats(long[1]) == without_repeats(poses)
        assert without_repeats(recent[1]) == without_repeats(old[1]) and len(recent[1]) == len(old[1])
        ages = []
        for events in zip(watch.events, long[0].events, recent[0].events, old[0].events, strict=True):
            if events[0] in needed:
                shown = [poses, long[1], recent[1], old[1]]
                usual, *others = (p[e.cue.start : e.cue.stop] for p, e in zip(shown, events, strict=True))
                assert others == [[pose for pose in usual for _ in range(SLOWDOWN)], usual, usual]
                ages.append([len(p) - e.cue.stop for p, e in zip(shown, events, strict=True)])
        if ages:
            usual, longer, sooner, later = min(ages)
            assert longer == usual and sooner <= TAIL_STEPS and later >= sooner + LEAST_WAIT_STEPS


def test_a_setting_that_cannot_affect_the_policy_is_refused():
    scripted, wrist = Settings(hands="scripted"), FollowsTheDocs()
    wrist.cameras = ("wrist",)
    with pytest.raises(UsageError, match="mark is in agentview"):
        check_settings(wrist, replace(scripted, open_book=0.5))
    with pytest.raises(UsageError, match="never watches a cue"):
        check_settings(FollowsTheDocs(), replace(scripted, cues="long"))
    for share in (-0.1, 2, float("nan")):
        with pytest.raises(UsageError, match="share from 0 to 1"):
            Settings(open_book=share)
