import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from memobench import load_runs
from memobench.cli.main import main

READERS = Path(__file__).parents[3] / "benchmarks" / "span" / "planted_limits.py"
SAMPLE = Path(__file__).parents[2] / "samples" / "span-v1"
SHORT = ("--axes", "delay", "--at", "4,16,32", "--episodes", 24, "--hands", "scripted", "--workers", 1)


def spans(command, *folders):
    code, out, err = command("report", *folders, "--format", "json")
    assert code == 0, err
    return json.loads(out)["spans"]


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    """The study of a policy that keeps 10 seconds of the frames that it is sent."""
    out = tmp_path_factory.mktemp("span") / "window"
    words = "study", "span", "--policy", f"py:{READERS}:window_10", "--observe", "state", *SHORT, "--out", out
    assert main(list(map(str, words))) == 0
    return out, words


def test_a_window_is_measured_and_the_ladder_stops_above_it(command, window):
    out, _ = window
    assert spans(command, out) == {
        "delay": {"value": 4, "low": 4, "high": 4, "unit": "seconds", "capped": False}
    }
    assert not (out / "delay-32").exists() and (out / "plot.pdf").read_bytes().startswith(b"%PDF")
    (run,) = load_runs([out / "delay-16"])
    assert {record.checkpoints[0].cue_age for record in run.records} == {16}


def test_a_study_that_lacks_an_episode_has_no_span_and_resumes_to_the_same(command, window, tmp_path):
    whole, words = window
    out = shutil.copytree(whole, tmp_path / "window")
    (out / "delay-16" / "episodes" / "span-delay-16" / "0003.json").unlink()
    code, text, _ = command("report", out, "--format", "json")
    assert (code, json.loads(text)["spans"]) == (1, {})
    assert command(*words[:-1], out)[0] == 0
    assert command("report", out, "--format", "json")[1] == command("report", whole, "--format", "json")[1]


def test_another_policy_is_refused_the_folder(command, window):
    out, _ = window
    before = (out / "study.json").read_bytes()
    code, _, err = command("study", "span", "--policy", "expert", "--axes", "visits", "--out", out)
    assert code == 2 and "differ in policy" in err and (out / "study.json").read_bytes() == before


def test_studies_are_set_side_by_side_in_every_format(command, window, tmp_path):
    other = shutil.copytree(SAMPLE, tmp_path / "$a_b$ <i>")
    rows = list(csv.DictReader(io.StringIO(command("report", window[0], other, "--format", "csv")[1])))
    assert {(row["study"], row["axis"]) for row in rows} == {("window", "delay"), (other.name, "visits")}
    for name in ("spans.svg", "spans.tex", "spans.html"):
        videos = ("--videos", 0) if name.endswith("html") else ()
        assert command("report", window[0], other, "--out", tmp_path / name, *videos)[0] == 0
        assert "$ <i>" not in (tmp_path / name).read_text("utf-8")


def test_a_stored_span_study_reads(command):
    assert spans(command, SAMPLE)["visits"] == {
        "value": 0,
        "low": None,
        "high": 0,
        "unit": "visits",
        "capped": True,
    }


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--axes", "dlay"), "delay"),
        (("--at", "4,8"), "rungs of one axis"),
        (("--axes", "load", "--at", "3"), "They are 1, 2, 4, 8, 16, 32"),
        (("--level", "hard"), "--level does not apply"),
        (("--tasks", "long"), "--tasks does not apply"),
        (("--episodes", "2"), "at least 8"),
        (("--memory", "shuffled"), "shuffled"),
    ],
)
def test_a_refused_command_leaves_no_study(command, tmp_path, flags, message):
    code, _, err = command("study", "span", "--policy", "expert", "--workers", 1, "--out", tmp_path, *flags)
    assert code == 2 and message in err and not (tmp_path / "study.json").exists()


@pytest.mark.full
@pytest.mark.parametrize(
    ("policy", "axis", "values"),
    [
        ("lesion:capacity=2", "load", (2, 4)),
        ("lesion:decay=25", "delay", (8, 16, 32)),
        (f"py:{READERS}:capacity_2", "load", (2, 4)),
        (f"py:{READERS}:visits_2", "visits", (1,)),
    ],
)
def test_the_command_measures_a_planted_limit(command, tmp_path, policy, axis, values):
    flags = "--axes", axis, "--hands", "scripted", *("--observe", "state") * policy.startswith("py:")
    assert command("study", "span", "--policy", policy, *flags, "--out", tmp_path)[0] == 0
    assert spans(command, tmp_path)[axis]["value"] in values


@pytest.mark.full
def test_the_calibrations_trials_give_what_the_command_gives(command, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(READERS.parent)
    from trials import Trial

    flags = "--axes", "delay", "--seed", 7, "--out", tmp_path
    assert command("study", "span", "--policy", "lesion:decay=25", *flags)[0] == 0
    trial = Trial(7)
    for run in load_runs(sorted(tmp_path.glob("delay-*"))):
        played = [record.checkpoints[0].chosen for record in run.records]
        assert played == [trial.choice("lesion:decay=25", r.task, r.index) for r in run.records]
    assert spans(command, tmp_path)["delay"]["value"] == trial.span("lesion:decay=25", "delay").value
