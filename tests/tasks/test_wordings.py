import ast
import inspect
import re
from collections import defaultdict
from pathlib import Path

import pytest

from memobench import tasks
from memobench.core.look import Variation
from memobench.core.taxonomy import LEVELS
from memobench.envs.native.feasibility.check import InfeasibleTask, trace
from memobench.errors import BenchmarkError
from memobench.kit import Fetch, Script, task
from memobench.policies.prompt_length import SHORTEST_LIMIT, estimate_tokens
from memobench.tasks.episode_spec import Act
from memobench.tasks.long.recipe_from_yesterday import DISHES
from memobench.tasks.registry import all_versions, find_task, shipped_tasks
from memobench.tasks.span.rung_tasks import KINDS
from memobench.tasks.task import EpisodeKey
from memobench.tasks.wordings import built_in_wordings, pattern, templates

VARIED, UNSEEN = Variation("varied"), Variation("varied", ("wordings",))
PLAIN_UNSEEN = Variation("plain", ("wordings",))


def words(text):
    return set(re.findall(r"[a-z]+", re.sub(r"\{\w+\}", "", text.lower())))


def instructions(of, index, variation, level="easy"):
    spec = of.episode_spec(EpisodeKey(of.name, level, "test", index, variation=variation))
    return [segment.instruction for segment in spec.segments if segment.instruction]


def emitted(keys):
    """Returns the plain instructions of some episodes, and the lines of source that gave them."""
    texts, lines = set(), set()

    class Listening(Script):
        def _worded(self, instruction, *args, **kwargs):
            caller = inspect.currentframe().f_back.f_back
            lines.add((Path(caller.f_code.co_filename), caller.f_lineno))
            texts.add(instruction)
            return super()._worded(instruction, *args, **kwargs)

    for each, level, index in keys:
        each.episode_spec(EpisodeKey(each.name, level, "test", index), make_script=Listening)
    return texts, lines


def assert_covered(texts):
    matches = {text: [t for t in templates() if pattern(t).fullmatch(text)] for text in texts}
    assert {text: found for text, found in matches.items() if len(found) != 1} == {}
    assert {found[0] for found in matches.values()} == set(templates())
    assert all(built_in_wordings(text).seen[0] == text for text in texts)
    seen = {wording for text in texts for wording in built_in_wordings(text).seen}
    assert seen.isdisjoint(wording for text in texts for wording in built_in_wordings(text).held_out)


def test_every_line_that_gives_an_instruction_has_wordings():
    short = [version for each in shipped_tasks() if not each.continuing for version in all_versions(each)]
    long = [each for each in shipped_tasks() if each.continuing and not each.name.startswith("span-")]
    keys = [(each, "easy", 0) for each in (*short, *long, *map(find_task, ["span-delay-4", "span-load-2"]))]
    keys += [(find_task(name), "standard", 0) for name in ("restore-layout", "what-failed")]
    texts, lines = emitted(keys)
    assert_covered(texts)
    calls = {
        (path, node.lineno)
        for path in Path(tasks.__file__).parent.glob("*/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("act", "brief")
    }
    assert len(calls) > 100
    assert calls <= lines


@pytest.mark.full
def test_every_instruction_of_every_level_has_wordings():
    every = [version for each in shipped_tasks() for version in all_versions(each)]
    keys = [(t, level, 5 * n) for t in every for level in LEVELS for n in range(1 if t.continuing else 8)]
    assert_covered(emitted(keys)[0])


def test_every_drawn_name_fits_a_field():
    for name in (*KINDS, *DISHES):
        assert built_in_wordings(f"Put the {name} in the far left hatch.").seen[1] == (
            f"Place the {name} in the far left hatch."
        )
    with pytest.raises(BenchmarkError, match="has no wordings"):
        built_in_wordings("Put the cup that fell on the plate.")


@pytest.mark.parametrize("template", templates())
def test_the_wordings_differ_and_keep_every_name(template):
    found = templates()[template]
    every = [*found.seen, *found.held_out]
    assert len(found.seen) >= 3 and len(found.held_out) >= 2
    assert len({frozenset(words(text)) for text in every}) == len(every)
    nouns = {
        *KINDS,
        "cup",
        "pot",
        "pan",
        "bowl",
        "block",
        "roof",
        "oranges",
        "plate",
        "plates",
        "tray",
        "bin",
    }
    # A side or a colour that the instruction lacks would match some options' words and not others.
    hints = {"left", "right", "middle", "front", "top", "red", "green", "blue", "yellow", "white", "purple"}
    for text in every:
        assert set(re.findall(r"\{\w+\}", text)) == set(re.findall(r"\{\w+\}", template)), text
        assert words(text) & hints <= words(template), text
        assert (words(text) ^ words(template)) & nouns <= {"bowl"}, text


def test_no_wording_is_cut_short_by_a_model_that_reads_every_instruction():
    lengths = [
        [estimate_tokens(re.sub(r"\{\w+\}", "grape bunch", text)) for text in (*found.seen, *found.held_out)]
        for found in templates().values()
    ]
    assert max(map(max, lengths)) == max(first for first, *_ in lengths) < SHORTEST_LIMIT


def test_each_held_out_wording_has_a_word_that_no_training_scene_has():
    trained_on = set().union(*(words(text) for found in templates().values() for text in found.seen))
    assert [t for found in templates().values() for t in found.held_out if words(t) <= trained_on] == []


@pytest.mark.parametrize("name", ["stove-cycle", "stow-then-fetch", "span-delay-16"])
def test_twins_share_a_wording_and_scenes_use_them_all(name):
    of = find_task(name)
    twins = of.twins("easy")
    for variation, kind, count in (
        (VARIED, "seen", 3),
        (UNSEEN, "held_out", 2),
        (PLAIN_UNSEEN, "held_out", 2),
    ):
        used = defaultdict(set)
        for index in (twins * scene + twin for scene in range(10) for twin in range(2)):
            for plain, text in zip(
                *(instructions(of, index, v) for v in (Variation(), variation)), strict=True
            ):
                used[index // twins].add(getattr(built_in_wordings(plain), kind).index(text))
        assert all(len(numbers) == 1 for numbers in used.values())
        assert set().union(*used.values()) == set(range(count))


def test_only_the_words_change():
    of = find_task("put-away")
    seen, unseen = (
        of.episode_spec(EpisodeKey(of.name, "easy", "test", 1, variation=v)) for v in (VARIED, UNSEEN)
    )
    assert [s.steps for s in seen.segments] == [s.steps for s in unseen.segments]
    assert [d.right for d in seen.decisions] == [d.right for d in unseen.decisions]
    assert all((seen.start[name] == unseen.start[name]).all() for name in seen.start)
    for decision in unseen.decisions:
        act = unseen.segments[decision.segment]
        assert isinstance(act, Act) and decision.instruction == act.instruction


@pytest.mark.full
def test_a_trained_policy_gets_an_embedding_for_the_words_of_every_seen_wording():
    common_words = pytest.importorskip("memobench.learn.word_index").common_words
    asked = [built_in_wordings(f"Put the {k} in the canister that is empty.").seen for k in KINDS[:9]]
    plain = set(common_words(("t", [seen[0]]) for seen in asked))
    assert plain == words("Put the in the canister that is empty")
    varied = set(common_words(("t", [seen[number % 3]]) for number, seen in enumerate(asked)))
    assert varied == plain | words("Find and place inside. Move into has nothing it")


def snack_task(continuing=False, **wordings):
    @task("object", continuing=continuing)
    def snack(s):
        snacks, plate = s.items(s.row("spot", 2, x=-0.14)), s.place("plate", x=0.04, y=0.0)
        if continuing:
            s.helper.wait(1)
            s.brief("Mind the hand.", held_out=["Follow the hand."])
        shown = s.vary(snacks)
        s.note("lifted", shown.name, "It was lifted.", s.helper.lift(shown))
        s.act("Put the lifted snack on the plate.", **wordings)
        s.checkpoint("snack", "storage", "lifted", [Fetch(each, plate) for each in snacks], ("a", "b"))

    return snack


def asked(of, variation):
    return {instructions(of, index, variation)[-1] for index in range(0, 24, 2)}


def test_a_users_task_has_the_wordings_that_it_gives():
    own = "Put the lifted snack on the plate."
    worded = snack_task(seen=["Serve the lifted snack."], held_out=["Plate the lifted snack."])
    assert asked(worded, Variation()) == {own}
    assert asked(worded, VARIED) == {own, "Serve the lifted snack."}
    assert asked(worded, UNSEEN) == asked(worded, PLAIN_UNSEEN) == {"Plate the lifted snack."}
    assert asked(snack_task(), VARIED) == asked(snack_task(), UNSEEN) == {own}
    default, brief, _ = instructions(snack_task(continuing=True), 0, UNSEEN)
    assert default in templates()["Watch, and remember what happens."].held_out
    assert brief == "Follow the hand."


@pytest.mark.parametrize(
    ("wordings", "message"),
    [
        ({"seen": "Serve it."}, "Give a list of sentences"),
        ({"held_out": [" "]}, "Give a list of sentences"),
        ({"held_out": ["put the lifted snack on the plate"]}, "training scenes have it too"),
        ({"seen": ["Serve it."], "held_out": ["Serve it!"]}, "training scenes have it too"),
        ({"held_out": ["Serve the {snack}."]}, "Nothing fills in"),
    ],
)
def test_a_faulty_wording_is_refused_under_any_look(wordings, message):
    with pytest.raises(InfeasibleTask, match=message):
        trace(snack_task(**wordings), EpisodeKey("snack", "easy", "test", 0))
