"""The rules of the diagnosis, on records built by hand. `test_calibration` uses real agents."""

import random
import re

import pytest
from synthetic_runs import episode, episodes

from memobench.core.settings import Settings
from memobench.metrics.diagnosis import diagnose
from memobench.metrics.diagnosis_rules import judge_hands

PERFECT = "passed passed passed"


def simulated(right, hands=1.0, count=200, seed=0, **fields):
    """An agent whose choices are right at these rates, for storage, update and compression."""
    draw = random.Random(seed).random

    def outcomes():
        words = []
        for rate in right:
            words.append("wrong" if draw() >= rate else "fumbled" if draw() >= hands else "passed")
            if words[-1] != "passed":
                break
        return " ".join(words)

    return episodes([outcomes() for _ in range(count)], **fields)


def text(found):
    return " ".join((found.headline, *found.sentences))


@pytest.mark.parametrize(
    ("right", "hands", "faults", "headline"),
    [
        ((1, 1, 1), 1, "", "No fault found"),
        ((0.98, 0.98, 0.98), 0.98, "", "No fault found"),
        (
            (0.25, 0.25, 0.25),
            1,
            "storage",
            "Fails at storage(, update and compression| and update) checkpoints",
        ),
        ((0.6, 0.6, 0.6), 1, "storage", "Fails at storage, update and compression checkpoints"),
        ((1, 0, 0), 1, "update", "Fails at update checkpoints"),
        ((1, 0.3, 0.25), 1, "update", "Fails at update and compression checkpoints"),
        ((1, 1, 0.25), 1, "compression", "Fails at compression checkpoints"),
        ((1, 1, 1), 0.5, "hands", "Clumsy hands"),
        ((1, 1, 0.25), 0.5, "compression hands", "Fails at compression checkpoints; clumsy hands"),
        ((0.75, 0.1, 0.1), 1, "storage update", "Fails at storage, update and compression checkpoints"),
    ],
)
def test_the_headline_says_where_it_fails_and_faults_has_the_first(right, hands, faults, headline):
    for seed in range(5):
        found = diagnose(simulated(right, hands, seed=seed))
        assert found.faults == tuple(faults.split()) and re.fullmatch(headline, found.headline)


@pytest.mark.parametrize("right", [(0.5, 1, 1), (1, 0.5, 1), (1, 1, 0.5), (1, 1, 1)])
def test_no_cause_is_claimed_and_a_failure_points_to_the_study(right):
    words = text(diagnose(simulated(right)))
    assert not re.search("(?i)(storage|update|compression) fault|does not reliably", words)
    assert ("`memobench study causes`" in words) == (min(right) < 1)


def test_an_ok_says_how_many_tasks_it_rests_on():
    fine = [record for n in range(14) for record in episodes([PERFECT] * 20, task=f"fine-{n}")]
    assert "Update: no fault found, on 14 tasks." in text(diagnose(fine))
    guessed = [r for n in range(8) for r in simulated([0.25] * 3, count=20, seed=n, task=f"guessed-{n}")]
    found = diagnose(fine + guessed)
    update = found.operations["update"]
    assert (update.verdict, update.tasks, len(update.seldom_judged)) == ("holds", 22, 8)
    assert "Update: ok only where it could be judged." in text(found) and "14 of 22 tasks" in text(found)
    assert "Update: no fault found" not in text(found)


def test_tasks_that_are_seldom_judged_keep_the_headline_from_being_clean():
    found = diagnose(episodes(["wrong"] * 40, task="blind", cue=False) + episodes([PERFECT] * 40, cue=True))
    assert found.headline == "Storage, update and compression seldom judged in some tasks"


@pytest.mark.parametrize(
    ("count", "miss", "headline"),
    [
        (400, "wrong", "Borderline at storage checkpoints"),
        (400, "fumbled", "No fault found in storage; borderline hands"),
        (16, "wrong", "Too few episodes to tell"),
    ],
)
def test_a_rate_near_the_threshold_is_borderline_if_the_sample_is_large(count, miss, headline):
    found = diagnose(episodes([miss if n % 9 == 0 else "passed" for n in range(count)], ["storage"]))
    assert (found.headline, found.faults) == (headline, ())
    assert ("too few episodes" in text(found)) == (count < 100)
    assert "too_few" in (found.operations["storage"].verdict, found.hands.verdict)


def test_an_agent_on_the_line_is_seldom_blamed():
    blamed = [
        bool(diagnose(simulated([0.9], count=52, seed=seed, operations=["storage"])).faults)
        for seed in range(300)
    ]
    assert sum(blamed) / len(blamed) < 0.05


@pytest.mark.parametrize("outcome", [PERFECT, "wrong", "fumbled"])
@pytest.mark.parametrize("count", [0, 1, 4, 8])
def test_few_episodes_decide_nothing(outcome, count):
    found = diagnose(episodes([outcome] * count))
    assert (found.headline, found.faults) == ("Too few episodes to tell", ())


@pytest.mark.parametrize("outcome", [PERFECT, "wrong"])
def test_one_scene_decides_nothing_however_many_episodes_it_has(outcome):
    assert diagnose(episodes([outcome] * 40, twins=40)).headline == "Too few episodes to tell"


def test_an_operation_that_is_seldom_reached_points_to_probes():
    assert (
        "Compression: too few episodes to tell. It made no choice that can be judged. Most episodes"
        in text(diagnose(episodes(["passed stale"] * 40)))
    )


def test_a_fault_is_not_pinned_down_while_an_earlier_operation_is_unknown():
    found = diagnose(episodes(["wrong"] * 40, ["compression"]))
    assert found.operations["compression"].earlier == ("storage", "update")
    assert "also need storage and update, which this run could not confirm" in text(found)


def test_ruling_out_the_first_value_is_not_taken_for_updating():
    found = diagnose(simulated((1, 1 / 3), count=2000, operations=["storage", "update"]))
    assert found.faults == ("update",)
    assert "not clearly better than storage alone" in text(found)


def test_one_broken_task_among_many_is_named():
    records = [record for n in range(20) for record in episodes([PERFECT] * 40, task=f"fine-{n}")]
    found = diagnose(records + episodes(["wrong"] * 40, task="odd-one"))
    assert found.headline == "No general fault found, but some tasks fail"
    assert "It does fail in odd-one." in text(found)


def test_a_policy_that_never_saw_the_cue_has_no_memory_fault():
    found = diagnose(simulated((0.25, 0.25, 0.25), cue=False))
    assert (found.headline, found.faults) == ("Never shown the cue", ())
    assert found.sentences[0].startswith("The policy was never shown the cue")


def test_only_choices_whose_cue_was_shown_are_judged():
    blind = episodes(["wrong"] * 40, task="blind", cue=False)
    found = diagnose(blind + episodes([PERFECT] * 40, cue=True))
    assert found.faults == ()
    assert "never shown the cue at 40 of the 160 checkpoints" in text(found)


def test_standing_still_is_neither_memory_nor_hands():
    found = diagnose(episodes(["idle"] * 40))
    assert (found.headline, found.faults) == ("Often makes no attempt", ())


def test_failing_on_the_way_to_a_choice_is_the_hands():
    found = diagnose(episodes(["passed unreached"] * 40))
    assert found.headline == "Clumsy hands; too few episodes for update and compression"
    assert "40 came on the way to a choice" in text(found)


def test_policy_errors_are_no_fault_of_memory_or_hands():
    error = {"status": "policy_error", "failure_mode": "policy_error", "error": "The action is NaN."}
    found = diagnose([episode(index, "unreached", **error) for index in range(40)])
    assert (found.headline, found.faults) == ("Mostly policy errors", ())
    assert "The action is NaN." in text(found)


def test_the_conditions_of_an_experiment_are_said():
    found = diagnose(episodes(["wrong"] * 40), Settings(hands="scripted", memory=("swapped",)))
    assert found.hands.verdict == "untested"
    assert "The history was swapped on purpose" in text(found)


def test_many_moves_in_one_scene_do_not_show_that_the_hands_are_ok():
    verdicts = [judge_hands(episodes([PERFECT] * count)).verdict for count in (4, 8)]
    assert verdicts == ["too_few", "holds"]
