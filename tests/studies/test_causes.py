"""The rule of the causes study, on records whose errors are set by hand for each condition."""

import json
import random
from itertools import product

import pytest
from msgspec.structs import replace
from synthetic_runs import episode, run_of, stored

from memobench.core.taxonomy import OPERATIONS
from memobench.studies.causes.evidence import Key, contrast
from memobench.studies.causes.rule import Inquiry
from memobench.studies.causes.statement import statement
from memobench.studies.folder import StudyPlan, write_plan

CONDITIONS = ("baseline", "open-book", "open-book-wiped", "long-cues", "recent-cues", "old-cues")
AGES = {
    "baseline": (2, 5, 14),
    "long-cues": (2, 5, 40),
    "recent-cues": (0.5, 0.5, 12),
    "old-cues": (21, 21, 32),
}
GUESS = 0.25


def records(name, accuracy, count=96, operations=OPERATIONS, failure="wrong", cue=True):
    """`accuracy` is one for all operations, or one for each."""
    rng, found = random.Random(name), []
    rates = accuracy if isinstance(accuracy, tuple) else (accuracy,) * 3
    ages = dict(zip(OPERATIONS, AGES.get(name, AGES["baseline"]), strict=True))
    for index in range(count):
        passed = next(
            (n for n, op in enumerate(operations) if rng.random() >= rates[OPERATIONS.index(op)]), None
        )
        words = "passed " * len(operations) if passed is None else "passed " * passed + failure
        record = episode(index, words, operations, cue=cue)
        checkpoints = tuple(replace(c, cue_age=ages[c.operation]) for c in record.checkpoints)
        found.append(replace(record, checkpoints=checkpoints))
    return found


def study(closed, opened=1, alone=None, long=None, recent=None, old=None, **fields):
    """A condition that is not given is like the baseline or, for `alone`, like the open book."""
    rates = closed, opened, alone or opened, long or closed, recent or closed, old or recent or closed
    return {name: records(name, rate, **fields) for name, rate in zip(CONDITIONS, rates, strict=True)}


def verdict(runs):
    inquiry = Inquiry(runs)
    findings = inquiry.findings()
    assert all(sentence.endswith(".") for sentence in statement(inquiry, findings))
    return [f.cause for f in findings if f.found], {f.cause for f in findings if not f.found}


@pytest.mark.parametrize(
    ("causes", "runs"),
    [
        (["grounding"], study(0.8, 0.8)),
        (["sampling"], study((0.9, 0.5, 0.3), long=(1, 0.9, 0.6), recent=(0.5, 0.3, 0.3))),
        (["horizon"], study((1, 0.4, GUESS), recent=(1, 1, GUESS), old=GUESS)),
        (["horizon"], study((1, 1, GUESS), old=GUESS) | {"baseline": records("long-cues", (1, 1, GUESS))}),
        (["storage"], study(GUESS)),
        (["update"], study((1, 0, GUESS))),
        (["compression"], study((1, 1, GUESS))),
        (["grounding", "update"], study((0.85, 0.1, 0.85), 0.85, count=400)),
    ],
)
def test_each_pattern_gets_its_cause(causes, runs):
    assert verdict(runs)[0] == causes


@pytest.mark.parametrize(
    ("left_open", "runs"),
    [
        pytest.param(
            {"grounding", "update"}, study((1, 0, 0), (1, 0, 0), GUESS), id="never learned the mark"
        ),
        pytest.param({"grounding", "storage"}, study(0.8, 0.8, GUESS), id="errs and ignores the mark"),
        pytest.param({"grounding"}, study((1, 0, 0), (1, 0.3, 0.3), 0.5), id="half learned the mark"),
        pytest.param(
            {"horizon", "compression"}, study((1, 1, GUESS), old=GUESS), id="forgets at an untested age"
        ),
        pytest.param(
            {"sampling", "compression"}, study((1, 1, GUESS), recent=(0.5, 0.5, GUESS)), id="thinned"
        ),
        pytest.param({"storage"}, study(0.4, recent=1), id="takes a decoy for the cue"),
        pytest.param(
            {"storage", "compression"}, study(GUESS, operations=OPERATIONS[2:]), id="no storage checkpoint"
        ),
        pytest.param({"sampling", "storage"}, study(GUESS, cue=False), id="never sent the cue"),
        pytest.param({"update"}, study((1, 0, 0), count=8), id="two scenes"),
    ],
)
def test_where_two_causes_look_alike_none_is_named(left_open, runs):
    found, undecided = verdict(runs)
    assert found == [] and undecided >= left_open


def test_a_policy_without_errors_has_no_cause_even_if_it_forgets_older_cues():
    runs = study(1, old=GUESS)
    assert verdict(runs) == ([], set())
    assert "older than these tasks need" in " ".join(statement(Inquiry(runs), []))


def test_a_policy_that_takes_no_history_has_a_storage_fault_whatever_it_makes_of_the_mark():
    runs = {name: records(name, GUESS, cue=False) for name in CONDITIONS[:2]}
    assert verdict(runs) == (["storage"], {"grounding"})


def test_hands_are_named_with_or_without_scripted_ones():
    clumsy = records("baseline", 0.7, failure="fumbled")
    assert verdict({"baseline": clumsy, "open-book": clumsy}) == (["hands"], set())
    scripted = {name: records(name, 1) for name in ("scripted", "open-book")}
    assert verdict({"baseline": clumsy} | scripted) == (["hands"], set())
    assert verdict({"baseline": records("baseline", 0.7)} | scripted) == ([], {"hands"})


def test_the_test_is_that_of_all_exchanges_within_scenes():
    rng = random.Random(0)
    keys = [Key("t", index // 4, index) for index in range(40)]
    first, second = ({key: rng.random() < rate for key in keys} for rate in (0.4, 0.7))
    gains = [sum(second[key] - first[key] for key in keys if key.scene == scene) for scene in range(10)]
    sums = [
        sum(sign * gain for sign, gain in zip(signs, gains, strict=True))
        for signs in product((1, -1), repeat=10)
    ]
    found = contrast("a", "b", "choices", first, second)
    assert found.p == pytest.approx(sum(total >= sum(gains) for total in sums) / len(sums))
    assert found.low < found.value == sum(gains) / 40 < found.high


def test_every_format_reports_the_study_and_an_incomplete_one_has_no_causes(tmp_path, command):
    runs = {name: run_of(found) for name, found in study((1, 0, 0), count=32).items()}
    conditions = {name: run.plan.settings for name, run in runs.items()}
    write_plan(tmp_path, StudyPlan(study="causes", policy="policy", conditions=conditions))
    for name, run in runs.items():
        stored(run, tmp_path / name)
    assert json.loads(command("report", tmp_path, "--format", "json")[1])["causes"] == ["update"]
    for flags in (["table"], ["md"], ["latex"], ["html", "--videos", 0]):
        assert "Cause: update." in command("report", tmp_path, "--format", *flags)[1]
    assert "update_against_baseline" in command("report", tmp_path, "--format", "csv")[1]
    (tmp_path / "old-cues" / "episodes" / "t" / "0003.json").unlink()
    code, out, _ = command("report", tmp_path, "--format", "json")
    assert code == 1 and json.loads(out)["causes"] is None
