"""Each check fails on a continuing task that is broken on purpose, and passes on the unbroken one."""

import itertools

import pytest

from memobench import Settings
from memobench.audit.answer_balance import check_balance
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.cheats import check_cheats
from memobench.audit.cue_visibility import check_cues
from memobench.audit.expert_rollouts import check_expert, check_planted_faults, check_timetable
from memobench.audit.failures import explain
from memobench.audit.given_away import check_given_away
from memobench.audit.limited_readers import measure_limited_readers
from memobench.audit.operation_labels import check_lesions
from memobench.audit.run_audit import audit
from memobench.audit.shortcuts.search import check_shortcuts
from memobench.audit.table import audit_sections
from memobench.audit.twins import check_twins
from memobench.kit import Cabinet, Open, Panel, Press, Put, task

TEXT = ("The {answer}.", "The right one is the {answer}.")


class Untouchable(Press):
    def done(self, world, before):
        return False


class Nearby(Press):
    def committed(self, world, before):
        return bool(abs(world.hand - self.target(world))[:2].max() < 0.02)


class Unnoticed(Press):
    def attempted(self, world):
        return False


def lamps(fault=None, press=Press):
    """Twice, a lamp lights and the robot presses its button. Only the second question has the fault."""
    builds = itertools.count()

    @task("temporal", continuing=True)
    def two_lamps(s):
        buttons = s.add(Panel(["red", "green", "blue"]), x=-0.1).buttons
        pads = s.row("pad", 2, x=0.04, gap=0.3)
        block = s.item("white block", pads[0])

        def flash(fact, button, steps=24, lamp=None):
            cue = s.helper.flash((lamp or button).lamp, steps=steps)
            s.note(fact, button.name, f"The {button.name} lit.", cue)

        flash("one", first := s.vary(buttons))
        s.act("Press the button that lit.")
        s.checkpoint("lamp-1", "storage", "one", map(Press, buttons), TEXT)

        pools = {"repeats": [first] * 2, "never repeats": [b for b in buttons if b is not first]}
        i = buttons.index(second := s.vary(pools.get(fault, buttons)))
        if fault == "behind the arm":
            s.act("Hold the middle button.")
            s.require(Put(block, pads[1]), Press(buttons[1]))
            with s.meanwhile():
                s.helper.wait(130)
                flash("two", second)
        else:
            flash("two", second, 10 if fault == "brief" else 24, buttons[0] if fault == "same lamp" else None)
        if fault in ("left on the table", "another script each time"):
            s.helper.move(block, pads[i % 2 if fault == "left on the table" else next(builds) % 2])
        s.busy(2 + i * (fault == "length"))
        s.act("Press the button that lit.")
        operation = "update" if fault == "label" else "storage"
        s.checkpoint("lamp-2", operation, "two", map(press, buttons), TEXT)

    return two_lamps


def failed(check, broken, episodes=1):
    findings = check(AuditedEpisodes(broken, Settings(), episodes, 60))
    bad = [f for f in findings if not f.passed or (f.p is not None and f.p < 1e-5)]
    return " | ".join(f"{f.checkpoint}: {f.claim}: {f.detail} | {explain(f)}" for f in bad)


def test_the_unbroken_task_passes_and_its_questions_share_a_row():
    result = audit([lamps()], Settings(), episodes=1, scripts=60)
    checks, readers, verdict = audit_sections(result)
    assert result.passed and verdict.title == "Passed"
    assert [row[0] for row in checks.table.rows] == ["two-lamps", "· lamp-1 to lamp-2"]
    assert readers.table.rows == (("two-lamps", "33%", "100%", "100%", "100%"),)


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("repeats", check_given_away, "lamp-2: guessing from the earlier answers"),
        ("never repeats", check_given_away, "lamp-2: ruling an option out"),
        ("brief", check_cues, "lamp-2: each cue is clear for a second"),
        ("behind the arm", check_cues, "lamp-2: each cue is clear for a second"),
        ("same lamp", check_twins, "lamp-2: twins with different answers are shown different videos"),
        ("length", check_twins, "lamp-2: there is a twin, with the same video length"),
        ("length", check_twins, "differ in the steps passed"),
        ("left on the table", check_balance, "lamp-2: the best guess without memory"),
        ("label", check_lesions, "lamp-2: the label update is earned"),
    ],
)
def test_a_fault_in_a_later_question_is_found(fault, check, words):
    found = failed(check, lamps(fault), episodes=4 if fault == "behind the arm" else 1)
    assert words in found and "lamp-1:" not in found


def test_a_question_that_does_not_start_as_scripted_is_found():
    sample = AuditedEpisodes(lamps("another script each time"), Settings(), 1, 1)
    assert [finding.passed for finding in check_timetable(sample)] == [True, False]


@pytest.mark.parametrize(
    ("press", "check", "words"),
    [
        (Untouchable, check_expert, "1 of 2 questions succeed, and lamp-2 of episode 0"),
        (Nearby, check_cheats, "an empty-handed mime passes no checkpoint: it passes lamp-2"),
        (Untouchable, check_planted_faults, "the failures of no-update are called memory failures"),
        (Unnoticed, check_planted_faults, "the failures of clumsy are called execution failures"),
    ],
)
def test_an_unfair_or_lax_later_question_is_found(press, check, words):
    assert words in failed(check, lamps(press=press), episodes=7 if press is Unnoticed else 1)


def test_a_question_that_uncovers_the_item_of_a_later_one_is_found():
    @task("spatial", continuing=True)
    def shared_drawers(s):
        drawers = s.add(Cabinet(2), x=-0.29).drawers
        items = {s.item("egg"): -0.04, s.item("jam"): 0.04}
        for item, x in items.items():
            with s.helper.opened(drawer := s.vary(drawers)):
                cue = s.helper.move(item, drawer.inside.spot(x, 0))
            s.note(item.name, drawer.name, "It was put away.", cue)
        for item in items:
            s.act(f"Open the drawer with the {item.name}.")
            s.checkpoint(item.name, "storage", item.name, map(Open, drawers), TEXT)
            if item.name == "egg":
                s.helper.shut(drawers[0]), s.helper.shut(drawers[1])

    assert "egg shows the jam" in failed(check_given_away, shared_drawers, episodes=12)


def updates(timing):
    """After each question one lamp lights, then another, and then the hand points at a button."""

    @task("temporal", continuing=True)
    def relit(s):
        buttons = s.add(Panel(["red", "green", "blue"]), x=-0.1).buttons
        for n in (1, 2, 3):
            s.busy(s.rng.uniform(2, 2 + 12 * (timing != "after the question")))
            last = s.vary(buttons)
            for button in (s.rng.choice([other for other in buttons if other is not last]), last):
                s.note(f"lit {n}", button.name, "It lit.", s.helper.flash(button.lamp))
            s.decoy(buttons)
            s.busy(s.rng.uniform(2, 2 + 12 * (timing != "before the question")))
            s.act("Press the button that lit last.")
            s.checkpoint(f"lit-{n}", "update", f"lit {n}", map(Press, buttons), TEXT)

    return relit


@pytest.mark.parametrize(
    ("timing", "words"),
    [
        ("before the question", "steps before the question is right 100%"),
        ("after the question", "steps after the question that is 1 back is right 100%"),
    ],
)
def test_a_cue_at_a_fixed_time_from_a_question_is_found(timing, words):
    assert words in failed(check_shortcuts, updates(timing))


def reader_accuracies(between, ask_twice=False):
    @task("temporal", continuing=True)
    def one_lamp(s):
        buttons = s.add(Panel(["red", "green", "blue", "yellow"]), x=-0.1).buttons
        s.busy(s.rng.uniform(100, 300))
        button = s.vary(buttons)
        s.note("lit", button.name, "It lit.", s.helper.flash(button.lamp))
        between(s)
        for n in range(1 + ask_twice):
            s.act("Press the button that lit.")
            s.checkpoint(f"lit-{n + 1}", "storage", "lit", map(Press, buttons), TEXT)

    found = measure_limited_readers(AuditedEpisodes(one_lamp, Settings(), 1, 40))
    return [finding.shortcut.accuracy for finding in found]


def test_the_limited_readers_get_what_their_frames_hold():
    window, _, changed = reader_accuracies(lambda s: s.busy(40))
    assert window == changed == 1
    window, _, changed = reader_accuracies(lambda s: s.helper.wait(20 * 200))
    assert (window, changed) == (0.25, 1)
    window, spaced, changed = reader_accuracies(lambda s: s.busy(200))
    # The cue can be read for 2.2 s, and the frames are about 8.5 s apart.
    assert window == changed == 0.25 and spaced == pytest.approx(0.25 + 0.75 * 2.2 / 8.5, abs=0.15)


def test_a_limited_reader_learns_from_an_earlier_question():
    assert reader_accuracies(lambda s: s.busy(200), ask_twice=True)[0] == (0.25 + 1) / 2
