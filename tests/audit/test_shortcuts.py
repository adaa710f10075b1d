"""The search finds each kind of shortcut in a task that is broken on purpose, and none once it is mended."""

import json
from contextlib import nullcontext

import pytest

from memobench import Settings
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.shortcuts import search
from memobench.kit import Cabinet, Fetch, Open, Panel, Press, Put, task
from memobench.tasks.registry import select_tasks

TEXT = ("The {answer}.", "The right one is the {answer}.")


@pytest.fixture
def few_scripts(monkeypatch):
    """A shortcut that always works needs few scripts to be found."""
    monkeypatch.setattr(search, "_LEAST_TRAINING_SCRIPTS", 0)
    monkeypatch.setattr(search, "_BATCH", 20)


def findings(audited, scripts=30):
    return {f.checkpoint: f for f in search.check_shortcuts(AuditedEpisodes(audited, Settings(), 1, scripts))}


def lamps_task(seconds=9, decoy="after", operation="update", padding=None):
    """Two lamps light in turn, and the second is the answer."""

    @task("temporal")
    def two_lamps(s):
        buttons = s.add(Panel(["red", "green", "blue"]), x=-0.03).buttons
        last = s.vary(buttons)
        pause = s.rng.randrange(400)
        s.helper.wait(pause if padding == "before" else 0)
        with nullcontext() if seconds is None else s.random_timing(seconds):
            for button in (s.rng.choice([b for b in buttons if b is not last]), last):
                s.note("lit", button.name, "It lit.", s.helper.flash(button.lamp))
            if decoy == "after":
                s.helper.point(s.rng.choice(buttons))
            elif decoy == "telltale":
                s.decoy(buttons)
                s.helper.point(last)
        s.helper.wait(pause if padding == "after" else 0)
        s.act("Press the button that lit last.")
        s.checkpoint("it", operation, "lit", map(Press, buttons), TEXT)

    return two_lamps


def glimpse_task(glimpse, before_landmark=None):
    """Amid random pointing, one glimpse gives the answer away: at a fixed step, or just before a landmark."""

    @task("object")
    def one_glimpse(s):
        spots, pads = s.row("spot", 3, x=-0.15), s.row("pad", 3, x=0.0)
        items, tray = s.items(spots), s.place("tray", 0.0, 0.27)
        base, upper = (s.item(f"{colour} block") for colour in ("red", "blue"))
        drawers = s.add(Cabinet(3), x=-0.45).drawers
        i = s.vary(range(3))
        options = [Fetch(item, tray) for item in items]
        if before_landmark:
            with s.random_timing(20):
                s.decoy(items)
        if glimpse == "card":
            s.helper.show(f"take the\n{items[i].name}")
        elif glimpse == "hand":
            s.helper.point(items[i])
        elif glimpse == "drawer":
            options = list(map(Open, drawers))
            s.helper.open(drawers[i])
            s.helper.shut(drawers[i])
        else:
            moves = {
                "displaced": [(items[i], s.off_scene(items[i]))],
                "place": [(items[i], tray), (items[i - 1], pads[0]), (items[i - 2], pads[1])],
                "height": [(items[i - 1], tray), (items[i], items[i - 1].top), (items[i - 2], items[i].top)],
                "under": [(base, pads[i]), (upper, pads[i - 1])],
                "empty": [(base, pads[i - 1]), (upper, pads[i - 2])],
            }[glimpse]
            if glimpse in ("under", "empty"):
                options = [Put(base, pad) for pad in pads]
            for arrangement in (moves, [(item, s.home(item)) for item, _ in moves]):
                with s.helper.screen([*spots, *pads]) as put:
                    for item, place in arrangement:
                        put(item, place)
                s.helper.wait(20)
        if before_landmark == "screen":
            with s.helper.screen(spots):
                pass
        elif before_landmark == "card":
            s.helper.show("wait")
        with s.random_timing(20 if before_landmark else 1):
            s.decoy(items)
        s.note("it", i, "It was shown.", s.helper.look())
        s.act("Choose it.")
        s.checkpoint("it", "update", lambda log: options[log.recall("it")].label, options, TEXT)

    return one_glimpse


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (lamps_task(seconds=None, padding="after"), "in watched step"),
        (lamps_task(seconds=None, padding="before"), "steps before the end of watch segment 1"),
        (lamps_task(decoy=None), "in the latest frame"),
        (lamps_task(decoy="telltale"), "pointed at, touched"),
        (lamps_task(operation="compression"), "is lit in the latest frame"),
        (glimpse_task("hand", "screen"), "before the screen comes in"),
        (glimpse_task("hand", "card"), "before a card comes in"),
        (glimpse_task("card"), "written on a card"),
        (glimpse_task("hand"), "pointed at, touched"),
        (glimpse_task("drawer"), "touched"),
        (glimpse_task("displaced"), "not as it is at the decision"),
        (glimpse_task("place"), "on the tray"),
        (glimpse_task("height"), "second from the bottom of a stack"),
        (glimpse_task("under"), "the place of the item to be put down"),
        (glimpse_task("empty"), "the only empty place"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_shortcut_is_found_and_named(few_scripts, broken, words):
    (finding,) = findings(broken).values()
    assert not finding.passed and finding.shortcut.accuracy > 0.9 and words in finding.shortcut.reader


def test_the_first_event_does_not_count_as_compression(few_scripts):
    finding = findings(select_tasks("newcomer@1")[0])["oldest"]
    assert not finding.passed and finding.shortcut.accuracy == pytest.approx(1)

    @task("temporal")
    def first_lamp(s):
        buttons = s.add(Panel(["red", "green", "blue"]), x=-0.03).buttons
        with s.random_timing(20):
            for button in (s.vary(buttons), s.rng.choice(buttons)):
                s.note("lit", button.name, "It lit.", s.helper.flash(button.lamp))
        s.act("Press the button that lit first.")
        s.checkpoint("it", "compression", lambda log: log.history("lit")[0], map(Press, buttons), TEXT)

    assert "in the first frame" in findings(first_lamp)["it"].shortcut.reader


def test_one_frame_may_answer_a_storage_question(few_scripts):
    (finding,) = findings(lamps_task(seconds=None, operation="storage")).values()
    assert finding.passed and finding.shortcut.accuracy == pytest.approx(1)


@pytest.mark.parametrize(("seconds", "passes"), [(4, False), (10, True)])
def test_few_scripts_neither_hide_a_weak_shortcut_nor_fail_a_sound_task(seconds, passes):
    """The lamp shows for 24 steps, at a time that is spread over the pause. Chance is a third."""
    (finding,) = findings(lamps_task(seconds), scripts=1).values()
    found, expected = finding.shortcut, 24 / (20 * seconds + 1) * 2 / 3
    assert finding.passed == passes and found.chance == pytest.approx(1 / 3)
    assert found.accuracy - found.chance == pytest.approx(expected, abs=found.margin)


@pytest.mark.parametrize(
    ("name", "failing"), [("lamp-order", {"second", "third", "last"}), ("assembly", {"upper-floor", "roof"})]
)
def test_version_1_fails_for_its_shortcuts(few_scripts, name, failing):
    found = findings(select_tasks(f"{name}@1")[0])
    assert {checkpoint for checkpoint, finding in found.items() if not finding.passed} == failing
    assert all(found[checkpoint].shortcut.accuracy == pytest.approx(1) for checkpoint in failing)


def test_the_command_prints_each_shortcut_beside_chance(few_scripts, command, tmp_path, monkeypatch):
    monkeypatch.setattr("memobench.audit.run_audit._CHECKS", (search.check_shortcuts,))
    flags = "--scripts", 60, "--episodes", 1, "--out", tmp_path / "audit.json"
    code, out, _ = command("audit", "--tasks", "lamp-order@1", *flags)
    assert code == 1 and "100% / 25%" in out and out.count("FAIL 100% / 33%") == 3
    (written,) = json.loads((tmp_path / "audit.json").read_text())["tasks"]
    found = written["findings"][-1]["shortcut"]
    assert (written["version"], found["accuracy"], found["chance"]) == pytest.approx((1, 1, 1 / 3))
