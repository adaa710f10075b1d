import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.studies.span.ladder import Ladder
from memobench.studies.span.run_span import FEWEST_TO_FAIL, TWINS
from memobench.studies.span.statement import statement

RUNGS = (4, 8, 16, 32)
OUTCOMES = {"+": "passed", "-": "wrong", "f": "fumbled", ".": "idle"}
PERFECT, GUESSING, BORDERLINE = "+", "+---", "+++++---"


def records(pattern, count=48, **fields):
    def record(index):
        outcome = OUTCOMES[pattern[index % len(pattern)]]
        question = CheckpointRecord(
            name="q", operation="storage", outcome=outcome, expected=("a",), step=1, chance=0.25,
            chosen=None if outcome == "idle" else "a", **fields,
        )  # fmt: skip
        return EpisodeRecord(
            task="t", family="spatial", index=index, scene=index // 4, success=outcome == "passed", steps=1,
            watch_steps=1, checkpoints=(question,),
        )  # fmt: skip

    return [record(index) for index in range(count)]


def climb(*patterns, rungs=RUNGS, most=48, **fields):
    """Plays the stages that the rule asks for, and returns the ladder and each stage."""
    played, stages = {}, []
    while stage := (ladder := Ladder.of(rungs, played, most)).next_stage:
        stages.append(stage)
        played[stage[0]] = records(patterns[rungs.index(stage[0])], stage[1], **fields)
    return ladder, stages


def span(*patterns):
    found = climb(*patterns)[0].span("seconds")
    return found.value, found.low, found.high, found.capped


def test_a_perfect_policy_is_capped_after_the_fewest_episodes():
    assert span(*[PERFECT] * 4) == (32, 32, 32, True)
    assert climb(*[PERFECT] * 4)[1] == [(rung, 24) for rung in RUNGS]


def test_the_ladder_stops_at_the_first_rung_that_clearly_fails():
    assert span(PERFECT, PERFECT, GUESSING, PERFECT) == (8, 8, 8, False)
    assert climb(PERFECT, PERFECT, GUESSING, PERFECT)[1][-1] == (16, 24)


def test_there_is_no_span_if_the_lowest_rung_fails():
    assert span(GUESSING, *[PERFECT] * 3) == (None, None, None, False)


def test_a_rung_near_the_threshold_gets_more_episodes_and_widens_the_interval():
    assert span(PERFECT, BORDERLINE, PERFECT, GUESSING) == (16, 4, 16, False)
    assert [n for rung, n in climb(PERFECT, BORDERLINE, PERFECT, GUESSING)[1] if rung == 8] == [24, 48]
    assert span(PERFECT, "++++---", PERFECT, PERFECT) == (4, 4, 32, False)


def test_a_right_choice_that_was_dropped_counts_as_remembered():
    assert span(*["f"] * 4) == (32, 32, 32, True)


def test_a_policy_that_stops_choosing_has_no_upper_bound_and_is_not_said_to_forget():
    assert span(PERFECT, "+..", PERFECT, PERFECT) == (4, 4, 32, False)
    ladder, stages = climb(*["."] * 4)
    assert stages == [(4, 24)]
    headline, advice = statement({"delay": ladder.span("seconds")}, {"delay": ladder.rungs})
    assert headline == "Makes too few choices to measure delay." and "--hands scripted" in advice


@pytest.mark.parametrize(("delay", "blamed"), [((PERFECT, GUESSING), True), ((PERFECT,) * 4, False)])
def test_a_limit_that_the_cues_age_could_explain_is_not_put_down_to_its_axis(delay, blamed):
    ladders = {"delay": climb(*delay)[0], "load": climb(PERFECT, GUESSING, rungs=(1, 2), cue_age=7.0)[0]}
    spans = {axis: ladder.span("") for axis, ladder in ladders.items()}
    said = " ".join(statement(spans, {axis: ladder.rungs for axis, ladder in ladders.items()}))
    assert ("the limit may be that age, and not load" in said) == blamed


def test_a_cue_that_was_never_sent_is_pointed_out():
    ladder = climb(GUESSING, cue_shown=False)[0]
    assert "no frame that was sent held the cue in 24 of 24" in statement(
        {"delay": ladder.span("")}, {"delay": ladder.rungs}
    )[1]  # fmt: skip


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("+++-f.", min_size=1, max_size=9), min_size=4, max_size=4), st.integers(8, 48))
def test_the_span_lies_in_its_interval_and_extra_episodes_change_nothing(patterns, most):
    ladder = climb(*patterns, most=most)[0]
    found = ladder.span("seconds")
    assert (found.low or 0) <= (found.value or 0) <= (found.high or 0)
    assert Ladder.of(RUNGS, dict(zip(RUNGS, map(records, patterns), strict=True)), most) == ladder


@pytest.mark.parametrize(("most", "played"), [(FEWEST_TO_FAIL, 1), (FEWEST_TO_FAIL - TWINS, len(RUNGS))])
def test_the_study_warns_below_the_fewest_episodes_at_which_guessing_ends_a_ladder(most, played):
    assert len(climb(*[GUESSING] * len(RUNGS), most=most)[0].rungs) == played
