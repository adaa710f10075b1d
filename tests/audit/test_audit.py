"""Each check of the audit fails on a task that is broken on purpose, and passes on the unbroken one."""

import json
import re

import pytest
from cli_process import memobench

from memobench import Settings
from memobench.audit.answer_balance import check_balance
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.cheats import check_cheats
from memobench.audit.cue_visibility import check_cues
from memobench.audit.expert_rollouts import check_expert, check_planted_faults, check_rest
from memobench.audit.failures import explain
from memobench.audit.memory_text_check import check_templates, check_texts
from memobench.audit.operation_labels import check_lesions
from memobench.audit.run_audit import audit
from memobench.audit.table import audit_sections
from memobench.audit.twins import check_twins
from memobench.core.audit_result import CheckResult, FolderAudit, TaskAudit, in_every_case
from memobench.envs.libero.audit import _FILES_CLAIM
from memobench.kit import Bell, Cabinet, Fetch, Open, Panel, Press, Put, task
from memobench.tasks.subtasks import Repeat

TEXT = ("The {answer}.", "The right one is the {answer}.")


def drawers_task(fault=None):
    """A tomato goes into a drawer, and the robot opens that drawer."""

    @task("spatial")
    def hidden_tomato(s):
        drawers = s.add(Cabinet(3), x=-0.28).drawers
        plate = s.place("plate", 0.05, 0.2)
        tomato = s.item("tomato", plate)
        buttons = s.add(Panel(["white"] * 3, gap=0.13), x=0.04, y=-0.1).buttons if fault == "arm" else []
        i = s.vary(range(3))
        i = {"constant": 0, "lopsided": min(i, 1)}.get(fault, i)
        s.helper.open(drawers[i])
        s.note(
            "tomato", drawers[i].name, "The tomato was put away.", s.helper.move(tomato, drawers[i].inside)
        )
        if fault != "left open":
            s.helper.shut(drawers[i])
        s.helper.wait(i if fault == "length" else 0)
        s.act(f"Open the drawer with the tomato{'.' * (i + 1 if fault == 'wording' else 1)}")
        if fault == "arm":
            s.require(Press(buttons[i]))
        operation = fault if fault in ("update", "compression") else "storage"
        text = {"mute": ("There.", "It is there."), "template": (f"{i} {{answer}}", TEXT[1])}.get(fault, TEXT)
        s.checkpoint("drawer", operation, "tomato", map(Open, drawers), text)

    return hidden_tomato


def pointing_task(
    question="it", operation="update", count=3, decoy=True, subtask=Fetch, x=-0.14, steps=24, seconds=0
):
    """Two items light up in turn."""

    @task("object")
    def lit_twice(s):
        items = [
            s.item(kind, spot)
            for kind, spot in zip(["can", "jam", "mug"], s.row("spot", count, x), strict=False)
        ]
        plate = s.place("plate", 0.04, 0)
        last = s.vary(items)
        with s.random_timing(seconds):
            for item in (s.vary(item for item in items if item is not last), last):
                s.helper.point(item)
                s.note("it", item.name, f"The {item.name} lit up.", s.helper.flash(item.mark, steps=steps))
            if decoy:
                s.helper.point(s.rng.choice(items))
        s.act("Put the item that lit up last on the plate.")
        s.checkpoint("item", operation, question, [subtask(item, plate) for item in items], TEXT)

    return lit_twice


def failed(check, broken, episodes=3, scripts=120):
    findings = list(check(AuditedEpisodes(broken, Settings(), episodes, scripts)))
    return " | ".join(
        f"{f.claim}: {f.detail} | {explain(f)}"
        for f in findings
        if not f.passed or (f.p is not None and f.p < 1e-5)
    )


@pytest.mark.parametrize("unbroken", [drawers_task(), pointing_task(seconds=40)], ids=["drawers", "pointing"])
def test_the_unbroken_tasks_pass(unbroken):
    result = audit([unbroken], Settings(), episodes=3, scripts=120)
    assert result.passed
    for finding in result.tasks[0].findings:
        if "may answer" not in finding.claim:  # That finding only informs, and cannot fail.
            assert re.fullmatch(r"[A-Z][^{}]+: .+\.", explain(finding))


@pytest.mark.parametrize(
    ("cards", "words"),
    [
        (["left", "middle", "right"], ""),
        (["left", "right", "RIGHT"], "look identical"),
        (["quick brown fox 6", "quick brown fox 8", "none"], "differ by at most"),
    ],
    ids=["different", "same in capitals", "one small digit"],
)
def test_twins_whose_videos_cannot_be_told_apart_are_found(cards, words):
    @task("object")
    def carded(s):
        items, plate = s.items(s.row("spot", 3, -0.14)), s.place("plate", 0.04, 0)
        n = s.vary(range(3))
        s.note("it", items[n].name, "A card named it.", s.helper.show(cards[n]))
        s.act("Serve it.")
        s.checkpoint("item", "storage", "it", [Fetch(each, plate) for each in items], TEXT)

    faults = failed(check_twins, carded, episodes=1)
    assert words in faults and ("shown different videos" in faults) == bool(words)


def test_every_failure_of_a_task_folder_is_explained():
    findings = [
        CheckResult("files", None, _FILES_CLAIM, False, "meta.json is missing"),
        CheckResult("answer", "first", "its answer varies", False, "it is the same in all episodes"),
        in_every_case("start", "first", "it is false at the start", 2, ["it is met in episode 0"]),
        in_every_case("start", None, "the goal is false at the start", 2, ["it is met in episode 1"]),
    ]
    result = FolderAudit(passed=False, episodes=2, tasks=(TaskAudit("butter", 1, False, tuple(findings)),))
    assert audit_sections(result)[1].sentences[:3] == (
        "butter: The task's files cannot be used: meta.json is missing.",
        "butter/first: The answer never varies: it is the same in all episodes.",
        "butter/first: The checkpoint's goal is met before the policy acts: it is met in episode 0 "
        "(1 fault in 2 cases).",
    )


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("constant", check_balance, "answers are evenly spread"),
        ("constant", check_twins, "no other history"),
        ("lopsided", check_balance, "take each answer alike"),
        ("left open", check_cues, "still shows the tomato"),
        ("left open", check_twins, "differ in agentview"),
        ("left open", check_balance, "the best guess without memory"),
        ("length", check_twins, "a video of another length"),
        ("length", check_balance, "the best guess without memory"),
        ("wording", check_twins, "the instruction"),
        ("wording", check_balance, "the best guess without memory"),
        ("arm", check_twins, "the nearest neighbour by state"),
        ("update", check_lesions, "the label update is earned: the lesions make it storage"),
        ("compression", check_lesions, "the label compression is earned: the lesions make it storage"),
        ("compression", check_lesions, "no-compression is at chance"),
        ("mute", check_texts, "lacks the answer"),
        ("template", lambda sample: [check_templates(sample)], "the same checkpoints"),
    ],
)
def test_a_leak_or_a_wrong_label_is_found(fault, check, words):
    assert words in failed(check, drawers_task(fault))


class Touch(Fetch):
    """Coming near is enough."""

    def committed(self, world, before):
        return bool(abs(world.hand - self.target(world))[:2].max() < 0.02)

    done = committed


class Sticky(Fetch):
    """Even the expert cannot finish it."""

    def done(self, world, before):
        return False


class Hasty(Fetch):
    steps = 50


class Vague(Fetch):
    """The script does not know where it leaves the item."""

    def perform(self, hands):
        return hands.put(self.item, self.place.spot(0.0, 0.04))

    def settle(self, stage):
        stage.put(self.item, self.place.spot(0.0, -0.04))


class Silent(Fetch):
    """An attempt goes unnoticed."""

    def attempted(self, world):
        return False

    missed = hovered = attempted


@pytest.mark.parametrize(
    ("changes", "check", "words"),
    [
        ({"operation": "storage"}, check_lesions, "the lesions make it update"),
        (
            {"operation": "compression", "question": lambda log: log.history("it")[-1]},
            check_lesions,
            "the lesions make it none of the three",
        ),
        ({"count": 2}, check_lesions, "three options or more"),
        ({"decoy": False}, check_lesions, "going to where the hand was last"),
        ({"steps": 10}, check_cues, "is clear for 10 steps"),
        ({"x": 0.27}, check_cues, "is clear for 0 steps"),
        ({"subtask": Touch}, check_cheats, "an empty-handed mime"),
        ({"subtask": Sticky}, check_expert, "the expert succeeds"),
        (
            {"subtask": Sticky},
            check_planted_faults,
            "the failures of no-compression are called memory failures",
        ),
        ({"subtask": Hasty}, check_expert, "time to spare"),
        ({"subtask": Silent}, check_planted_faults, "the failures of clumsy are called execution failures"),
    ],
)
def test_an_unfair_or_lax_task_is_found(changes, check, words):
    assert words in failed(check, pointing_task(**changes), episodes=6)


def test_a_question_that_does_not_need_the_log_is_found():
    @task("object")
    def all_knowing(s):
        items, plate = s.items(s.row("spot", 3, -0.14)), s.place("plate", 0.04, 0)
        item = s.vary(items)
        s.act("Serve it.")
        s.checkpoint("item", "storage", lambda log: item.name, [Fetch(each, plate) for each in items], TEXT)

    assert "no-storage is at chance" in failed(check_lesions, all_knowing)


def test_an_act_that_ends_otherwise_than_scripted_is_found():
    @task("object")
    def two_acts(s):
        pointing_task(subtask=Vague).write(s)
        s.act("Wait.")

    assert "each act ends as the script says" in failed(check_expert, two_acts)


@pytest.mark.parametrize("ruled_out", [False, True])
def test_an_answer_that_an_earlier_one_gives_away_is_found(ruled_out):
    @task("object")
    def one_then_another(s):
        items, plate = s.items(s.row("spot", 3, -0.14)), s.place("plate", 0.04, 0)
        one = s.vary(items)
        for fact, item in (("one", one), ("another", s.vary(item for item in items if item is not one))):
            s.note(fact, item.name, "The hand lifted it.", s.helper.lift(item))
            s.act(f"Serve {fact}.")
            gone = [one.name] if ruled_out and item is not one else []
            s.checkpoint(fact, "storage", fact, [Fetch(each, plate) for each in items], TEXT, ruled_out=gone)
            s.helper.move(item, s.home(item))
        s.act("Wait.")

    assert ("got here by luck" in failed(check_balance, one_then_another, scripts=480)) != ruled_out


def test_objects_that_overlap_are_found():
    @task("object")
    def crowded(s):
        spot = s.place("spot", 0.0, 0.25)
        s.item("egg", spot), s.item("bread", spot)
        pointing_task().write(s)

    assert "at rest" in failed(check_rest, crowded)


def buttons_task(options):
    @task("temporal")
    def lax(s):
        buttons, bell = (
            s.add(Panel(["red", "blue"]), x=-0.05, y=-0.1).buttons,
            s.add(Bell(), -0.05, 0.15).button,
        )
        n = s.vary([1, 2])
        s.note("n", n, "A card gave a number.", s.helper.show(str(n)))
        s.act("Do as the card said.")
        s.checkpoint("n", "storage", "n", options(buttons, bell, n), TEXT)

    return lax


def test_a_task_in_which_searching_pays_is_found():
    class Ignored(Press):
        def committed(self, world, before):
            return False

    def options(buttons, bell, n):
        return {str(i): (Press if i == n else Ignored)(button) for i, button in enumerate(buttons, start=1)}

    assert "trying every option in turn" in failed(check_cheats, buttons_task(options))


def test_a_task_that_passes_by_itself_is_found():
    class Instant(Press):
        def committed(self, world, before):
            return world.pose is not before._pose

    def options(buttons, bell, n):
        return {str(i): (Instant if i == n else Press)(button) for i, button in enumerate(buttons, start=1)}

    faults = failed(check_cheats, buttons_task(options), episodes=60)
    assert "standing still" in faults and "acting at random" in faults


def test_a_task_that_does_not_count_is_found():
    def options(buttons, bell, n):
        class Lax(Repeat):
            """Presses past the right number go to a button that is not counted."""

            def perform(self, hands):
                for press in range(self.times):
                    yield from hands.press(buttons[press >= n])
                yield from hands.press(bell)

        return [Lax(bell, buttons[0], times) for times in (1, 2)]

    assert "counting one too many" in failed(check_cheats, buttons_task(options))


def test_a_task_whose_order_does_not_matter_is_found():
    @task("object")
    def any_order(s):
        *items, spare = s.items(s.row("spot", 3, -0.14))
        plates = s.row("plate", 2, 0.04, gap=0.2)
        item = s.vary(items)
        s.note("it", item.name, "The hand pointed.", s.helper.point(item))
        s.act("Serve it, and only then the other.")
        s.checkpoint("item", "storage", "it", [Fetch(each, plates[0]) for each in items], TEXT)
        s.require(Put(spare, plates[1]))

    assert "acting out of order" in failed(check_cheats, any_order)


def test_the_command_exits_with_one_and_says_why(tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "from memobench.kit import *\n"
        "@task('object')\n"
        "def always_left(s):\n"
        "    items, plate = s.items(s.row('spot', 2, -0.14)), s.place('plate', 0.04, 0)\n"
        "    s.vary(items)\n"
        "    s.note('it', items[0].name, 'The hand pointed.', s.helper.point(items[0]))\n"
        "    s.act('Serve it.')\n"
        f"    s.checkpoint('it', 'storage', 'it', [Fetch(item, plate) for item in items], {TEXT})\n"
    )
    result = memobench("audit", "--tasks", path, "--episodes", 1, "--out", tmp_path / "audit.json")
    assert (
        result.returncode == 1
        and "FAIL" in result.stdout
        and "always-left/it: Among the twins of a scene, some options are right more often" in result.stdout
        and "not true" not in result.stdout
    )
    (written,) = json.loads((tmp_path / "audit.json").read_text())["tasks"]
    assert {f["check"] for f in written["findings"] if not f["passed"]} == {"balance", "twins"}
