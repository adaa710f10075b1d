"""A task that cannot be done is refused with its line and its cause, and one that can be done is not."""

import inspect
import re

import pytest
from PIL import Image, ImageDraw, ImageFont

from memobench import BenchmarkError, Settings, UsageError, make_env
from memobench.cli.main import main
from memobench.core.taxonomy import LEVELS
from memobench.envs.native.feasibility import check
from memobench.envs.native.feasibility.check import check_task, refuse_infeasible
from memobench.envs.native.feasibility.traced_script import SURE_X, SURE_Y
from memobench.kit import Bell, Cabinet, Fetch, Open, Panel, Press, Put, Shut, task
from memobench.sim.card_texture import card_fault, render_card
from memobench.tasks import registry

TEXT = ("The {answer}.", "It was the {answer}.")


def serving(x=0.04, y=0.0, gap=0.12, card="a", text=TEXT, question="it", order="Serve it.", **more):
    @task("object")
    def serve(s):
        items = s.items(s.row("spot", 2, -0.14, gap=gap))  # items
        plate = s.place("plate", x(s) if callable(x) else x, y)  # plate
        item = s.vary(items)
        cue = s.helper.show(card)  # card
        s.note("it", item.name, "A card named it.", cue)
        s.act(order)  # act
        s.checkpoint("item", "storage", question, [Fetch(i, plate) for i in items], text, **more)  # choice

    return serve


def stowing(fault):
    @task("spatial")
    def stow(s):
        drawers = s.add(Cabinet(2), x=-0.28).drawers
        plate, far = s.place("plate", 0.03, -0.2), s.place("spot", -0.1, 0.7, "far")
        start = {"shut in": drawers[1].inside, "off scene": None}.get(fault, s.place("spot", 0.03, 0.2))
        start = drawers[0].inside if fault in ("carton", "pan") else start
        item = s.item(fault if fault in ("carton", "pan") else "egg", start)  # item
        decoy = s.item("jam", far)
        buttons = s.add(Panel(["red", "blue"]), x=0.5 if fault == "button" else 0.05).buttons  # panel
        bell = s.add(Bell(), -0.1, 0.28).button
        drawer = s.vary(drawers)
        cue = s.helper.flash({"unseen": decoy.mark, "light": "red lmp"}.get(fault, bell.lamp))  # flash
        s.note("it", drawer.name, "A lamp lit.", cue)  # note
        s.act("Open it.")
        choose = Shut if fault == "shut twice" else Open
        options = {d.name: Press(bell) if fault == "same" else choose(d) for d in drawers}
        if fault == "button":
            options = dict(zip(options, map(Press, buttons), strict=True))
        s.checkpoint("drawer", "storage", "it", options, TEXT)  # choice
        rest = {
            "carton": [Open(drawers[0])] * (drawer is not drawers[0]) + [Put(item, plate)],
            "into shut": [Put(item, drawers[0].inside)],
        }
        rest["pan"] = rest["carton"]
        s.require(*rest.get(fault, [Put(item, plate)]))  # rest

    return stow


def refusal(broken, episodes=2):
    """Returns the comment on the line that the refusal names, and the refusal."""
    with pytest.raises(BenchmarkError) as raised:
        refuse_infeasible([broken], Settings(), episodes)
    assert "test_feasibility.py" in str(raised.value)
    line = int(re.search(r"line (\d+)", str(raised.value))[1])
    return inspect.findsource(broken.write)[0][line - 1].partition("# ")[2].strip(), str(raised.value)


CASES = {
    "far plate": (serving(x=0.6), "plate", "out of the robot's reach"),
    "overlap": (serving(gap=0.01), "items", "overlaps the"),
    "field": (serving(text=("The {anser}.", TEXT[1])), "choice", "no field {anser}"),
    "brace": (serving(text=(TEXT[0], "It was {answer.")), "choice", "malformed"),
    "notes": (serving(notes=("done", "It took {answr}.")), "choice", "no field {answr}"),
    "instruction": (serving(order="Serve the {item.name}."), "act", "f-string"),
    "fact": (
        serving(question=lambda log: [*log.history("its"), log.recall("it")][0]),
        "choice",
        "Did you mean 'it'?",
    ),
    "glyph": (serving(card="左"), "card", "has no '左'"),
    "small": (serving(card="quick brown fox jumps 38 lazy"), "card", "Break it into lines"),
    "long": (serving(card="word " * 40), "card", "Shorten it"),
    "shut in one twin": (stowing("shut in"), "rest", "right drawer, which is shut"),
    "into shut": (stowing("into shut"), "rest", "must go in the left drawer"),
    "off scene": (stowing("off scene"), "rest", "outside the scene"),
    "tall": (stowing("carton"), "item", "too tall for the left drawer"),
    "long pan": (stowing("pan"), "item", "too large for the left drawer"),
    "button": (stowing("button"), "panel", "button, at x = 0.5"),
    "unseen": (stowing("unseen"), "note", "cannot see the jam mark"),
    "light": (stowing("light"), "flash", "no light 'red lmp'"),
    "shut twice": (stowing("shut twice"), "choice", "leaves it that way"),
    "same": (stowing("same"), "choice", "was judged to have chosen"),
}


@pytest.mark.parametrize(("broken", "line", "words"), CASES.values(), ids=CASES)
def test_a_fault_is_refused_with_its_line_and_cause(broken, line, words):
    found, message = refusal(broken)
    assert found == line and words in message, message


def test_a_fault_of_some_scenes_is_refused_only_if_they_are_planned():
    sometimes = serving(x=lambda s: 0.6 if s.rng.random() < 0.2 else 0.04)
    index = int(re.search(r"test/(\d+)", refusal(sometimes, 100)[1])[1])
    assert index >= 2
    refuse_infeasible([sometimes], Settings(), index)


@pytest.mark.parametrize(
    "doable",
    [stowing(None), serving(x=0.18), serving(x=-0.3, y=0.45), serving(card="café → über die Straße")],
    ids=["drawers", "far", "wide", "accents"],
)
def test_what_the_expert_can_do_is_accepted(doable):
    check_task(doable, Settings(), 2)


@pytest.mark.full
@pytest.mark.parametrize("x", SURE_X)
@pytest.mark.parametrize("y", [-SURE_Y, 0, SURE_Y])
def test_the_expert_reaches_the_edge_of_the_range_that_is_not_doubted(x, y):
    check_task(serving(x=x, y=y), Settings(), 2)


@pytest.mark.full
@pytest.mark.parametrize("level", LEVELS)
def test_every_built_in_task_passes(level):
    for built_in in registry.select_tasks():
        check_task(built_in, Settings(level=level), 1)


def test_built_in_tasks_cost_nothing(monkeypatch):
    monkeypatch.setattr(check, "check_task", pytest.fail)
    assert refuse_infeasible(registry.select_tasks(), Settings(), 50) is None


def test_every_command_refuses_and_leaves_nothing(tmp_path, capfd):
    (path := tmp_path / "mine.py").write_text(
        f"from memobench.kit import *\nTEXT = {TEXT}\n{inspect.getsource(serving)}\nfar = serving(x=0.6)\n"
    )
    out = ["--out", str(tmp_path / "run")]
    expert = ["--policy", "expert", *out]
    for command in (
        ["eval", *expert],
        ["study", "oracle", "--policy", "expert", *out],
        ["collect", *out],
        ["play", *out],
        ["doctor"],
        ["audit"],
    ):
        assert main([*command, "--tasks", str(path)]) == 2
        assert f"{path}, line 7: " in capfd.readouterr().err
        assert not list((tmp_path / "run").glob("**/*.json"))
    with pytest.raises(UsageError, match="out of the robot's reach"):
        make_env(str(path))


@pytest.mark.parametrize("text", ["", "7", "change to\nbroccoli", "20 °c", "quick brown fox jumps 38 lazy"])
def test_a_card_that_fits_unwrapped_keeps_its_pixels(text):
    card = Image.new("RGB", (256, 128), "white")
    pen = ImageDraw.Draw(card)
    pen.rectangle((0, 0, 255, 127), outline="black", width=4)
    for font in map(ImageFont.load_default, range(96, 8, -4)):
        left, top, right, bottom = pen.multiline_textbbox(
            (0, 0), text.upper(), font, align="center", stroke_width=1
        )
        if right - left <= 232 and bottom - top <= 104:
            break
    corner = (256 - right - left) / 2, (128 - bottom - top) / 2
    pen.multiline_text(corner, text.upper(), "black", font, align="center", stroke_width=1)
    assert render_card(text).tobytes() == card.tobytes()


def test_long_and_non_ascii_cards_are_drawn_whole():
    texts = ["←", "→", "é", "è", "да", *(f"the guest at table seven wants snack {n}" for n in (1, 2))]
    assert len({render_card(text).tobytes() for text in texts}) == len(texts)
    for text in texts:
        margin = render_card(text)[4:-4, 4:-4].copy()
        margin[6:-6, 6:-6] = 255
        assert card_fault(text) is None and margin.min() == 255
    assert "right to left" in card_fault("שלום")
