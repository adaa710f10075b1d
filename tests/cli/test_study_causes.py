"""`memobench study causes` from one command, for built-in, Python and served policies."""

import json
from xml.etree import ElementTree

import pytest
from cli_process import episode_files
from demo_replay import SMALL_TASKS
from lamp_policies import PressesFromNoMemory
from server_process import serving

from memobench import Settings, load_policy
from memobench.studies.run_study import run_study
from memobench.studies.summary import summarize_study


@pytest.fixture(scope="module")
def lamps(tmp_path_factory):
    """A user's file with the task `two-lamps` alone. Two episodes are one scene."""
    source = tmp_path_factory.mktemp("task") / "lamps_for_causes.py"
    source.write_text(SMALL_TASKS.read_text().partition('@task("spatial")')[0].replace("two_lamps", "two"))
    return str(source)


def study(policy, lamps, out, episodes=16, **settings):
    done = run_study("causes", policy, out, tasks=lamps, episodes=episodes, settings=Settings(**settings))
    return summarize_study(done)


@pytest.mark.parametrize(
    ("spec", "causes"),
    [
        ("expert", ()),
        ("lesion:no-storage", ("storage",)),
        pytest.param("lesion:clumsy", ("hands",), marks=pytest.mark.full),
    ],
)
def test_a_built_in_agent_gets_the_cause_of_its_lesion(lamps, tmp_path, spec, causes):
    summary = study(load_policy(spec), lamps, tmp_path)
    assert summary.causes == causes and list(summary.conditions) == ["baseline", "scripted", "open-book"]
    assert "Sampling and horizon were not tested" in " ".join(summary.notes)


def test_a_policy_with_only_its_own_hands_is_judged_with_them(lamps, tmp_path):
    summary = study(PressesFromNoMemory(), lamps, tmp_path, episodes=8, observe="state")
    assert summary.causes == ("storage",) and list(summary.conditions) == ["baseline", "open-book"]
    assert summary.conditions["open-book"].measures["accuracy"].rate.value == 1
    assert "Scripted hands were not tried" in " ".join(summary.notes)


@pytest.mark.full
def test_a_served_policy_gets_its_cause_and_the_command_resumes(lamps, tmp_path, command):
    flags = [
        "--tasks",
        lamps,
        "--episodes",
        32,
        "--hands",
        "scripted",
        "--observe",
        "state",
        "--out",
        tmp_path,
    ]
    with serving(f"py:{SMALL_TASKS.parents[1] / 'lamp_policies.py'}:KeepsTheFirstLamp") as spec:
        code, out, _ = command("study", "causes", "--policy", spec, *flags)
        assert code == 0 and "Cause: update." in out
        whole = episode_files(tmp_path / "old-cues")
        next((tmp_path / "old-cues").rglob("0003.json")).unlink()
        assert command("study", "causes", "--policy", spec, *flags)[:2] == (0, out)
    assert episode_files(tmp_path / "old-cues") == whole
    assert json.loads(command("report", tmp_path, "--format", "json")[1])["causes"] == ["update"]
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    "flags", [("--open-book", 1), ("--cues", "long"), ("--memory", "oracle"), ("--at", "1,2")]
)
def test_a_flag_that_the_study_sets_is_refused(tmp_path, command, flags):
    code, _, err = command("study", "causes", "--policy", "expert", "--out", tmp_path / "study", *flags)
    assert code == 2 and flags[0] in err and not (tmp_path / "study").exists()
