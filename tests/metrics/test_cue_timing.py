from pathlib import Path

import pytest
from msgspec.structs import replace
from synthetic_runs import episodes, run_of, stored

from memobench import Settings, load_runs, summarize
from memobench.core.policy_spec import load_policy
from memobench.envs.native.run_episode import run_episode
from memobench.tasks.registry import find_task

OLD_RUN = Path(__file__).parents[1] / "samples" / "run-v1"


def timed(records, age, length):
    return [
        replace(r, checkpoints=(replace(r.checkpoints[0], cue_age=age, cue_length=length),)) for r in records
    ]


def forgetting():
    recent = timed(episodes(["passed"] * 8, ["storage"], task="recent"), 4.95, 0.5)
    return run_of(recent + timed(episodes(["passed", "wrong"] * 4, ["storage"], task="old"), 40, 0.5))


def test_a_record_has_the_age_of_the_cue_that_is_needed():
    def play(delay):
        return run_episode(find_task("pointed-out"), 0, load_policy("expert"), Settings(delay=delay))

    (record, trace), (delayed, _) = play(0), play(3)
    for checkpoint, later in zip(record.checkpoints, delayed.checkpoints, strict=True):
        cues = [cue for cue in trace.timeline.cues if cue.text in checkpoint.memory[-1]]
        assert checkpoint.cue_age == (checkpoint.opened - cues[-1].stop) / 20
        assert checkpoint.cue_length == later.cue_length == (cues[-1].stop - cues[-1].start) / 20
        assert later.cue_age == pytest.approx(checkpoint.cue_age + 3)


def test_choices_are_grouped_by_age_and_by_length():
    timing = summarize(forgetting()).cue_timing
    assert [(b.start, b.stop, b.accuracy.value, b.tasks) for b in (*timing.by_age, *timing.by_length)] == [
        (2.5, 5, 1, 1),
        (40, None, 0.5, 1),
        (0.5, 1, 0.75, 2),
    ]


@pytest.mark.parametrize("format", ["table", "md", "latex", "html", "csv"])
def test_each_format_shows_them(command, tmp_path, format):
    code, out, _ = command("report", stored(forgetting(), tmp_path), "--format", format, "--full")
    assert code == 0 and "40 s or more" in out and "0.5 to 1 s" in out and "not recorded" not in out


@pytest.mark.parametrize("format", ["table", "html"])
def test_an_older_run_says_that_they_are_not_recorded(command, format):
    flags = ["--videos", 0] if format == "html" else ["--full"]
    assert "not recorded for 2 choices" in command("report", OLD_RUN, "--format", format, *flags)[1]


def test_an_older_copy_of_a_shard_does_not_disagree_with_a_newer_one(tmp_path):
    old = run_of(episodes(["passed"] * 8, ["storage"]))
    folders = [stored(old, tmp_path / "old", (0, 2))]
    new = run_of(timed(old.records, 1, 1))
    folders += [stored(new, tmp_path / f"new-{part}", (part, 2)) for part in (0, 1)]
    (run,) = load_runs(folders)
    assert run.complete and not any("disagree" in note for note in run.notes)
