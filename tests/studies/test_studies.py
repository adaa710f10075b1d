"""The numbers and sentences of studies, from records built by hand."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from statsmodels.stats.multitest import multipletests
from synthetic_runs import MARKUP, episode, episodes, run_of, stored

from memobench.errors import UsageError
from memobench.metrics.comparison import difference, shared_episodes
from memobench.metrics.rates import successes
from memobench.report.html import build_page
from memobench.studies.failure_shares import share_of_failures
from memobench.studies.folder import Study, StudyPlan, load_study, write_plan
from memobench.studies.plots import plot
from memobench.studies.summary import SPLIT_CONDITIONS, summarize_study
from memobench.studies.tables import COLUMNS, study_rows, study_sections


def passing(verdicts, **fields):
    return episodes(["passed" if verdict else "wrong" for verdict in verdicts], ["storage"], **fields)


def study_of(kind, runs, policy="policy"):
    conditions = {name: run.plan.settings for name, run in runs.items()}
    return Study(StudyPlan(study=kind, policy=policy, conditions=conditions), runs)


def oracle_study(*verdicts):
    return study_of(
        "oracle", {name: run_of(passing(v)) for name, v in zip(SPLIT_CONDITIONS, verdicts, strict=False)}
    )


def sentences(study):
    return " ".join(study_sections(summarize_study(study))[0].sentences)


def test_the_gap_closed_is_the_papers_formula():
    study = oracle_study(np.arange(1000) < 304, np.arange(1000) < 519)
    share = summarize_study(study).gap_closed["sr"]
    assert share.value == pytest.approx((51.9 - 30.4) / (100 - 30.4)) and share.n == 696
    assert 0 < share.low < share.value < share.high < 1
    assert "The oracle closes 30.9% of the gap in SR" in sentences(study)


def test_no_gap_gives_no_share_and_a_small_one_no_bound_and_no_claim():
    assert not summarize_study(oracle_study([1] * 40, [1] * 40)).gap_closed
    assert "no gap to close" in sentences(oracle_study([1] * 40, [1] * 40))
    small = oracle_study([0] + [1] * 39, [1] * 40)
    assert summarize_study(small).gap_closed["sr"].low is None and "closes" not in sentences(small)
    assert plot(summarize_study(small), "svg") == plot(summarize_study(small), "svg")


@pytest.mark.parametrize(("base", "closed"), [(0.3, 0.3), (0.05, 0.55), (0.7, 0.0)])
def test_the_gaps_interval_covers_the_truth_with_correlated_twins(base, closed):
    rng, templates, covered = np.random.default_rng(0), [passing([v] * 160) for v in (0, 1)], 0
    for _ in range(150):
        before = rng.random((40, 4)) < rng.beta(2 * base, 2 * (1 - base), (40, 1))
        chance = rng.beta(2, 2, (40, 1)) * 0.2
        kept = rng.random((40, 4)) > chance  # The oracle also spoils a tenth of the successes.
        gained = rng.random((40, 4)) < closed + 0.1 * base / (1 - base)
        runs = [
            [templates[v][i] for i, v in enumerate(a.ravel().tolist())]
            for a in (before, np.where(before, kept, gained))
        ]
        share = share_of_failures(runs, (1, -1), successes)
        covered += share.low <= closed <= share.high
    assert 0.91 <= covered / 150 < 1


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(*[st.booleans()] * 4), min_size=1, max_size=60))
def test_the_causes_add_up_and_a_share_is_clear_exactly_when_its_difference_is(rows):
    study = oracle_study(*zip(*rows, strict=True))
    outcome = summarize_study(study)
    if all(row[0] for row in rows):
        assert not outcome.failure_split
        return
    assert sum(share.value for share in outcome.failure_split.values()) == pytest.approx(1)
    change = difference(
        shared_episodes(study.runs["baseline"].records, study.runs["oracle"].records), successes
    )
    low = outcome.gap_closed["sr"].low
    assert (low is not None and low > 0) == (change.low > 0)
    assert all(len(row) == len(COLUMNS) for row in study_rows(outcome))


def test_an_episode_that_needs_both_remedies_counts_half_for_each():
    # In turn: memory, memory, motor, both, neither helps, and a success.
    rows = [(0, 1, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1), (0, 0, 0, 1), (0, 0, 0, 0), (1, 1, 1, 1)]
    split = summarize_study(oracle_study(*zip(*rows, strict=True))).failure_split
    assert {cause: share.value for cause, share in split.items()} == pytest.approx(
        {"memory": 0.5, "motor": 0.3, "rest": 0.2}
    )


def test_holms_p_is_over_all_the_changes_of_a_study():
    runs = {
        f"replan-{n}": run_of(passing(np.arange(80) >= lost), replan=n)
        for n, lost in [(5, 0), (20, 12), (35, 28), (50, 48)]
    }
    study = study_of("replan", runs)
    changes = [
        m.change for c in summarize_study(study).conditions.values() for m in c.measures.values() if m.change
    ]
    assert [c.p_holm for c in changes] == pytest.approx(
        multipletests([c.p for c in changes], method="holm")[1]
    )
    assert "In replan-50, against replan-5, SR is 60.0 points lower" in sentences(study)
    assert "no clear change from replan-5 in replan-20 and replan-35" in sentences(study)


@pytest.mark.parametrize(("picks", "uses"), [("bbbb", True), ("abcd", False), ("aaaa", False)])
def test_only_choices_that_follow_the_swap_above_chance_show_a_use_of_memory(picks, uses):
    def swapped(index, pick, other=("b",)):
        record = episode(index, "passed" if pick == "a" else "wrong", ["storage"])
        return replace(record, checkpoints=(replace(record.checkpoints[0], chosen=pick, swapped=other),))

    records = [swapped(i, pick) for i, pick in enumerate(picks * 10)] + [swapped(40, "a", ("a", "b"))]
    study = study_of("order", {"in-order": run_of(passing([1] * 41)), "swapped": run_of(records)})
    follows = summarize_study(study).follows
    assert (follows["swapped"].rate.value, follows["swapped"].rate.n) == (picks.count("b") / 4, 40)
    assert follows["true"].rate.value == picks.count("a") / 4
    assert ("So the policy uses" in sentences(study)) == uses


def test_delays_are_paired_on_the_checkpoints_with_a_choice_in_both():
    early = run_of(episodes(["passed passed passed"] * 8))
    late = run_of(episodes(["passed stale", "wrong", "idle", "fumbled"] * 2), delay=30)
    measures = (
        summarize_study(study_of("forgetting", {"delay-0": early, "delay-30": late}))
        .conditions["delay-30"]
        .measures
    )
    assert (measures["accuracy"].rate.value, measures["accuracy"].change.value) == (0.5, -0.5)
    assert measures["accuracy"].change.n == 8 and "compression" not in measures


def test_a_policy_that_never_chooses_still_gets_a_table_and_a_plot():
    idle = {"delay-0": {}, "delay-5": {"delay": 5}, "level-easy": {"level": "easy"}}
    runs = {name: run_of(episodes(["idle"] * 4), **staged) for name, staged in idle.items()}
    outcome = summarize_study(study_of("forgetting", runs))
    assert plot(outcome, "svg").startswith(b"<?xml") and "No choice" in sentences(
        study_of("forgetting", runs)
    )


def test_a_policy_name_full_of_markup_stays_text():
    study = oracle_study([0] * 4, [1] * 4)
    sections = study_sections(summarize_study(study_of("oracle", study.runs, MARKUP)))
    assert "<img src=x" not in build_page(list(study.runs.values()), 0, sections).html


def test_a_folder_whose_runs_do_not_fit_or_whose_plan_is_damaged_is_refused(tmp_path):
    study = oracle_study([0] * 4, [1] * 4)
    write_plan(tmp_path, study.plan)
    stored(study.runs["baseline"], tmp_path / "baseline")
    stored(run_of(passing([1] * 4), split="val"), tmp_path / "oracle")
    with pytest.raises(UsageError, match=r"differs from the rest of the study in split"):
        load_study(tmp_path)
    plan = json.loads((tmp_path / "study.json").read_text())
    for change, reason in [
        ({"conditions": {"../a": {}, "b": {}}}, "damaged"),
        ({"format_version": 2}, "Upgrade"),
    ]:
        (tmp_path / "study.json").write_text(json.dumps(plan | change))
        with pytest.raises(UsageError, match=reason):
            load_study(tmp_path)
