import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_runs import episode, episodes, run_of

from memobench.core.taxonomy import FAMILIES
from memobench.metrics.summary import summarize
from memobench.report.json_csv import to_json
from memobench.report.terminal import print_table
from memobench.text_format import percent


def as_json(run):
    return json.loads(to_json(summarize(run)))


def test_the_papers_stove_funnel():
    outcomes = (
        ["passed passed passed"] * 10 + ["wrong"] * 36 + ["passed stale"] * 63 + ["passed passed stale"] * 41
    )
    task = as_json(run_of(episodes(outcomes, ["storage", "update", "update"])))["tasks"]["t"]
    assert task["funnel"]["succeeded"] == 10
    assert [(stage["entered"], stage["lost"]) for stage in task["funnel"]["stages"]] == [
        (150, {"wrong": 36}),
        (114, {"stale": 63}),
        (51, {"stale": 41}),
        (10, {}),
    ]
    assert [rate["value"] for rate in task["prefix_completion"]] == pytest.approx(
        [114 / 150, 51 / 150, 10 / 150]
    )
    assert (task["mur"]["value"], task["mur"]["n"]) == (pytest.approx(61 / 300), 300)
    assert task["operations"]["update"]["given_reached"]["value"] == pytest.approx(61 / 165)


def test_the_papers_family_average(capsys):
    records = []
    for family, wins in zip(FAMILIES, (11, 0, 498, 98), strict=True):
        records += episodes(
            ["passed"] * wins + ["wrong"] * (500 - wins), ["storage"], task=family, family=family
        )
    report = as_json(run_of(records))
    assert [percent(report["families"][name]["sr"]["value"]) for name in FAMILIES] == [
        "2.2",
        "0.0",
        "99.6",
        "19.6",
    ]
    assert report["overall"]["sr"]["value"] == pytest.approx(0.3035)
    print_table([run_of(records)])
    assert ["overall", "30.4", "30.4", "–", "–"] in [
        re.sub(r"\[.*?\]", "", line).split() for line in capsys.readouterr().out.splitlines()
    ]


def test_tasks_count_alike_in_a_family_and_so_do_the_families_that_have_the_rate():
    records = [
        *episodes(["passed passed passed"] * 4, ["storage"] * 3, task="long"),
        *episodes(["wrong"] * 4, ["storage"], task="short"),
        *episodes(["passed passed"] * 4, ["storage", "update"], task="other", family="object"),
    ]
    report = as_json(run_of(records))
    assert report["families"]["temporal"]["msr"]["value"] == 0.5
    assert report["families"]["temporal"]["mur"] is None
    assert [
        report["overall"][name] and report["overall"][name]["value"] for name in ("msr", "mur", "mcr")
    ] == [0.75, 1, None]
    assert set(report["overall"]["sr"]) == {"value", "low", "high", "n"}


def test_what_stands_beside_a_rate():
    outcomes = ["passed passed", "passed fumbled", "passed stale", "passed wrong", "passed idle", "wrong"]
    report = as_json(run_of(episodes(outcomes)))
    update = report["overall"]["operations"]["update"]
    rates = report["overall"]["mur"], update["given_reached"], update["choice_accuracy"]
    assert [(rate["value"], rate["n"]) for rate in rates] == [(1 / 6, 6), (1 / 5, 5), (2 / 4, 4)]
    assert (update["chance"], update["storage_level"]) == pytest.approx((1 / 4, 1 / 3))
    assert set(update["outcomes"].values()) == {1}
    compression = report["overall"]["operations"]["compression"]
    assert (compression["given_reached"], compression["choice_accuracy"], compression["chance"]) == (
        None,
        None,
        0.25,
    )


def test_a_policy_error_fails_the_episode_and_is_counted_apart():
    broken = episode(1, "passed", status="policy_error", failure_mode="policy_error", error="NaN")
    report = as_json(run_of([episode(0, "passed passed passed"), broken]))
    assert report["overall"]["sr"]["value"] == 0.5
    assert {mode: n for mode, n in report["failure_modes"].items() if n} == {"policy_error": 1}
    assert report["tasks"]["t"]["funnel"]["stages"][1]["lost"] == {"policy_error": 1}
    assert report["overall"]["operations"]["update"]["choice_accuracy"]["value"] == 1


def test_a_missed_final_goal_is_the_last_stage_of_the_funnel():
    record = episode(0, "passed passed passed", success=False, failure_mode="execution_failure")
    funnel = summarize(run_of([record])).tasks["t"].funnel
    assert (funnel.stages[-1].name, funnel.stages[-1].lost, funnel.succeeded) == (
        "final goal",
        {"fumbled": 1},
        0,
    )


def test_missing_episodes_leave_no_average_that_lacks_them():
    records = episodes(["passed"] * 4) + episodes(["passed"] * 3, task="u", family="object")
    report = as_json(run_of(records, planned=4))
    assert (report["complete"], report["episodes"]) == (False, {"planned": 8, "scored": 7})
    for scores in report["overall"], report["families"]["object"]:
        assert [scores[name] for name in ("sr", "msr", "mur", "mcr")] == [None] * 4
    assert (report["families"]["temporal"]["msr"]["n"], report["tasks"]["u"]["msr"]["n"]) == (4, 3)


def test_a_probe_has_no_sr_and_no_funnel():
    report = as_json(run_of(episodes(["wrong passed passed"] * 4), probe=True))
    assert report["overall"]["sr"] is report["tasks"]["t"]["funnel"] is None
    assert report["overall"]["prefix_completion"] == []
    assert report["overall"]["mcr"]["value"] == 1
    assert "probed on its own" in report["notes"][0]


ending = st.sampled_from(["stale", "wrong", "fumbled", "idle", "unreached", "passed"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.builds(lambda k, end: "passed " * k + end, st.integers(0, 2), ending), min_size=1),
    st.randoms(),
)
def test_every_episode_is_accounted_for_in_any_order(outcomes, random):
    records = episodes(outcomes)
    summary = summarize(run_of(records))
    task, wins = summary.tasks["t"], sum(record.success for record in records)
    assert task.funnel.succeeded == wins == len(records) - sum(summary.failure_modes.values())
    assert task.sr == task.prefix_completion[-1]
    for operation, profile in task.operations.items():
        assert profile.given_reached is None or profile.given_reached.value >= task.of(operation).value
    random.shuffle(records)
    again = summarize(run_of(records))
    assert (again.diagnosis.headline, again.overall.sr.low) == (
        summary.diagnosis.headline,
        pytest.approx(task.sr.low),
    )
