"""A seeded slice of `make calibration`: planted faults on eight scenes of one task, recorded once."""

import importlib
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "causes"
EPISODES = [("pointed-out", index) for index in range(32)]
# This task has no compression checkpoint.
SHOWN = ("left_bias", "stride", "window", "lost_cues", "keeps_first")


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """For each fault but those of the hands, its cause, and the causes that each of six trials named."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARK)
        faults, recorded = map(importlib.import_module, ("planted_faults", "recorded_trials"))
    trials = recorded.Trials(tmp_path_factory.mktemp("recordings"))

    def named(name, strength, seed):
        return recorded.verdict(trials.study(faults.planted(name, strength, seed), name, EPISODES))[0]

    return {
        name: (
            fault.cause,
            [named(name, strength, seed) for strength in faults.STRENGTHS for seed in range(3)],
        )
        for name, fault in faults.FAULTS.items()
        if fault.cause != "hands"
    }


def test_no_trial_names_a_wrong_cause_and_a_perfect_policy_gets_none(answers):
    for name, (cause, found) in answers.items():
        assert all(causes in ([], [cause]) for causes in found), name
    assert answers["perfect"] == (None, [[]] * 6)


def test_nine_in_ten_trials_name_a_strong_fault(answers):
    right = [causes == [answers[name][0]] for name in SHOWN for causes in answers[name][1][3:]]
    assert sum(right) >= 0.9 * len(right)
