"""Each study from one command, on an agent whose result is known. Four episodes are one set of twins."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cli_process import episode_files
from openpi_server import OpenpiServer
from predictable_policies import Carrier, Reader, Watcher

from memobench.cli.main import main
from memobench.core.policy_spec import load_policy
from memobench.core.settings import Settings
from memobench.errors import UsageError
from memobench.studies.folder import load_study
from memobench.studies.run_study import run_study
from memobench.studies.summary import summarize_study

SCRIPTED, STATE = ("--hands", "scripted"), ("--observe", "state")
SAMPLE = Path(__file__).parents[1] / "samples" / "study-v1"


def study(kind, agent, out, *flags, episodes=4):
    policy = agent if ":" in agent or agent == "expert" else f"py:predictable_policies:{agent}"
    common = ["--policy", policy, "--tasks", "pointed-out", "--episodes", str(episodes), "--out", str(out)]
    return main(["study", kind, *common, *flags])


@pytest.fixture(params=["objects", pytest.param("workers", marks=pytest.mark.full)])
def either_way(request, monkeypatch):
    """The command as it is, and with the agent kept in this process, which spares starting the workers."""
    if request.param == "objects":

        def here(kind, spec, *arguments, **flags):
            return run_study(kind, load_policy(spec), *arguments, **flags)

        monkeypatch.setattr("memobench.studies.run_study.run_study", here)


def in_process(kind, policy, out, episodes=4, at=None, **settings):
    staged = Settings(**settings)
    return summarize_study(
        run_study(kind, policy, out, tasks="pointed-out", episodes=episodes, settings=staged, at=at)
    )


def values(outcome, measure):
    return {name: condition.measures[measure].rate.value for name, condition in outcome.conditions.items()}


def shares(found):
    return {name: share.value for name, share in found.items()}


def test_the_oracle_closes_the_whole_gap_of_an_agent_that_reads_it(tmp_path, capfd):
    assert study("Oracle", "Reader", tmp_path, *SCRIPTED, "--granularity", "fine") == 0
    outcome = summarize_study(load_study(tmp_path))
    assert values(outcome, "msr") == {"baseline": 0.25, "oracle": 1}
    assert shares(outcome.gap_closed) == {"sr": 1, "msr": 1, "mur": 1}
    assert [c.settings.granularity for c in outcome.conditions.values()] == ["medium", "fine"]
    table = capfd.readouterr().out
    assert "Gap closed" in table and "Failures are not split" in table
    assert ElementTree.parse(tmp_path / "plot.svg").getroot().tag.endswith("svg")
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("agent", "split"),
    [(Carrier, {"memory": 1, "motor": 0, "rest": 0}), (Watcher, {"memory": 0, "motor": 1, "rest": 0})],
)
def test_failures_are_attributed_to_the_part_that_the_agent_lacks(tmp_path, agent, split):
    outcome = in_process("oracle", agent(), tmp_path, episodes=1, observe="state")
    assert shares(outcome.failure_split) == split
    assert outcome.gap_closed["sr"].value == split["memory"]


def test_an_agent_that_depends_on_order_is_detected(tmp_path, capfd, either_way):
    assert study("order", "Watcher", tmp_path, *SCRIPTED, *STATE) == 0
    outcome = summarize_study(load_study(tmp_path))
    assert values(outcome, "prefix_1") == {"in-order": 1, "shuffled": 1, "wiped": 0.25, "swapped": 0}
    second = values(outcome, "prefix_2")
    assert second["in-order"] == 1 > second["shuffled"]
    assert {name: m.rate.value for name, m in outcome.follows.items()} == {"swapped": 1, "true": 0}
    assert all("oracle" not in c.settings.memory for c in outcome.conditions.values())
    assert "Prefix completion" in capfd.readouterr().out


def test_with_no_history_the_order_study_alters_the_oracles_text(tmp_path):
    outcome = in_process("order", Reader(), tmp_path, hands="scripted")
    assert values(outcome, "prefix_2") == {"in-order": 1, "shuffled": 0, "wiped": 0, "swapped": 0}
    assert outcome.follows["swapped"].rate.value == 1 and "oracle's text" in outcome.notes[0]


def test_a_fixed_window_forgets_at_its_delay(tmp_path, capfd, either_way):
    assert study("forgetting", "twelve_seconds", tmp_path, *SCRIPTED, *STATE, "--at", "15, 5") == 0
    outcome = summarize_study(load_study(tmp_path))
    storage = values(outcome, "storage")
    assert [storage[name] for name in ("delay-5", "delay-15", "level-easy")] == [1, 0.25, 1]
    assert outcome.conditions["delay-15"].measures["storage"].change.value == -0.75
    assert outcome.conditions["level-easy"].measures["storage"].change is None
    assert outcome.conditions["level-easy"].measures["storage"].chance == pytest.approx(1 / 3)
    assert "By level" in capfd.readouterr().out


@pytest.mark.full
def test_the_whole_forgetting_curve_goes_out_to_two_minutes(tmp_path):
    assert study("forgetting", "twelve_seconds", tmp_path, *SCRIPTED, *STATE) == 0
    storage = values(summarize_study(load_study(tmp_path)), "storage")
    assert [storage[f"delay-{delay}"] for delay in (0, 5, 15, 30, 60, 120)] == [1, 1, *[0.25] * 4]


def test_an_agent_that_moves_in_only_five_actions_of_a_chunk_needs_replan_5(tmp_path, either_way):
    assert study("replan", "Carrier", tmp_path, *STATE, "--memory", "oracle", episodes=1) == 0
    outcome = summarize_study(load_study(tmp_path))
    assert values(outcome, "sr") == {"replan-5": 1, "replan-20": 0, "replan-35": 0, "replan-50": 0}
    assert outcome.conditions["replan-50"].measures["sr"].change.value == -1


@pytest.mark.full
@pytest.mark.parametrize(
    ("kind", "agent", "flags", "measure", "expected"),
    [
        ("replan", "Carrier", ("--memory", "oracle", "--at", "5,50"), "sr", {"replan-5": 1, "replan-50": 0}),
        ("forgetting", "twelve_seconds", (*SCRIPTED, "--at", "5,15"), "storage", {"delay-15": 0.25}),
        ("order", "Watcher", SCRIPTED, "prefix_1", {"in-order": 1, "wiped": 0.25, "swapped": 0}),
    ],
)
def test_a_study_finds_the_same_under_the_varied_look(tmp_path, kind, agent, flags, measure, expected):
    assert study(kind, agent, tmp_path, *STATE, "--look", "varied", *flags) == 0
    outcome = summarize_study(load_study(tmp_path))
    assert {condition.settings.look for condition in outcome.conditions.values()} == {"varied"}
    assert values(outcome, measure).items() >= expected.items()


def test_a_short_chunk_is_refused_before_any_episode_is_scored(tmp_path):
    with pytest.raises(UsageError, match=r"chunk of 10.*replan=50.*`at` gives"):
        in_process("replan", Carrier(chunk=10), tmp_path / "study", observe="state")
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    ("kind", "policy", "flags", "reason"),
    [
        ("replan", "expert", [], "acts anew"),
        ("oracle", "expert", [], "neither history nor a prompt"),
        ("order", "lesion:no-update", [], "neither history nor a prompt"),
        ("forgetting", "expert", ["--at", "0,9"], "never watches"),
        ("forgetting", "openpi://127.0.0.1:{port}", [], "no history"),
        ("forgetting", "openpi://127.0.0.1:{port}?history=5", ["--memory", "wiped"], "Leave out --memory"),
        ("forgetting", "openpi://127.0.0.1:{port}?history=5", ["--at", "0,nan"], "seconds from 0"),
        ("forgetting", "expert", ["--delay", "3"], "sets --delay itself"),
        ("replan", "Reader", SCRIPTED, "returns no actions"),
        ("replan", "openpi://127.0.0.1:{port}", ["--replan", "8"], "sets --replan itself"),
        ("replan", "openpi://127.0.0.1:{port}", ["--at", "2.5,5"], "whole counts"),
        ("replan", "openpi://127.0.0.1:{port}", ["--at", "5,5"], "nothing to compare"),
        ("replan", "openpi://127.0.0.1:{port}", ["--at", "five"], "Give numbers"),
        ("oracle", "openpi://127.0.0.1:{port}", ["--memory", "oracle"], "sets --memory itself"),
        ("oracle", "openpi://127.0.0.1:{port}", SCRIPTED, "no `choose`"),
        ("order", "openpi://127.0.0.1:{port}", ["--memory", "wiped"], "alters the history itself"),
        ("order", "openpi://127.0.0.1:{port}", ["--at", "1,2"], "has neither"),
        ("oracel", "expert", [], "Did you mean 'oracle'"),
    ],
)
def test_a_study_that_cannot_work_is_refused_with_the_reason(
    tmp_path, capfd, port, kind, policy, flags, reason
):
    assert study(kind, policy.format(port=port), tmp_path / "study", *flags) == 2
    assert reason in capfd.readouterr().err and not (tmp_path / "study").exists()


@pytest.fixture(scope="module")
def port():
    with OpenpiServer() as server:
        yield server.port
        assert not server.requests(), "A refused study asked the policy."


def test_a_study_resumes_and_refuses_to_mix_unlike_runs(tmp_path):
    def run(kind="oracle", episodes=2, **settings):
        return in_process(kind, Reader(), tmp_path, episodes, hands="scripted", **settings)

    whole, files = run(), episode_files(tmp_path / "oracle")
    kept = tmp_path / "oracle/episodes/pointed-out/0000.json"
    written = kept.stat().st_mtime_ns
    kept.with_name("0001.json").unlink()
    shutil.rmtree(tmp_path / "baseline")
    partial = summarize_study(load_study(tmp_path))
    assert not partial.complete and not any(c.measures for c in partial.conditions.values())
    for change, reason in [
        ({"episodes": 1}, "episodes"),
        ({"split": "val"}, "split"),
        ({"kind": "order"}, "holds the oracle study"),
    ]:
        with pytest.raises(UsageError, match=reason):
            run(**change)
        assert not (tmp_path / "baseline").exists() and summarize_study(load_study(tmp_path)) == partial
    assert run() == whole
    assert episode_files(tmp_path / "oracle") == files and kept.stat().st_mtime_ns == written
    with pytest.raises(UsageError, match="holds a run"):
        in_process("oracle", Reader(), tmp_path / "baseline", hands="scripted")


@pytest.mark.full
def test_a_policy_that_keeps_raising_leaves_the_study_incomplete(tmp_path, capfd):
    assert study("oracle", "Carrier", tmp_path, episodes=1) == 1  # It needs --observe state.
    table = capfd.readouterr().out
    assert table.startswith("Incomplete") and "Gave up" in table and not (tmp_path / "plot.svg").exists()


def test_report_shows_a_stored_study_in_every_format(tmp_path, capfd):
    def report(format, *flags):
        assert main(["report", str(SAMPLE), "--format", format, *flags]) == 0
        return capfd.readouterr().out

    found = json.loads(report("json"))
    assert (found["format_version"], found["study"], found["gap_closed"]["sr"]["value"]) == (1, "oracle", 1)
    assert "oracle,oracle,gap_closed_sr,1.0," in report("csv")
    assert all("Gap closed" in report(format) for format in ("table", "md", "latex"))
    page = report("html", "--videos", "0")
    assert "Gap closed" in page and 'download="the-oracle-study.svg"' in page
