"""An episode with held-out objects is the seen episode with other things in it, which every text names."""

import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memobench import Settings
from memobench.audit.audited_episodes import AuditedEpisodes
from memobench.audit.memory_text_check import check_templates
from memobench.core.look import Variation
from memobench.core.policy import BuiltinPolicy
from memobench.core.scene import TABLE_HEIGHT, Scene
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.run_episode import run_episode
from memobench.errors import BenchmarkError
from memobench.kit import Cabinet, Fetch, Open, task
from memobench.sim import cameras, objects
from memobench.sim.card_texture import card_fault
from memobench.sim.groceries import GROCERIES
from memobench.sim.held_out_kinds import HELD_OUT
from memobench.sim.object_drawings import counterpart, kit_noun, redrawn
from memobench.sim.redrawn_kinds import REDRAWN
from memobench.sim.world import resting_pose
from memobench.tasks.episode_spec import Watch
from memobench.tasks.held_out_objects import asks_about_swapped_objects, swapped_kinds
from memobench.tasks.nouns import NounReplacer, article, mentions, plural
from memobench.tasks.registry import all_versions, find_task, select_tasks, shipped_tasks
from memobench.tasks.task import EpisodeKey

NEW_NOUNS = [each.noun for each in HELD_OUT.values()]
KINDS = [f"red {noun}" if noun in objects.COLOURED_KINDS else noun for noun in objects.KINDS]
QUICK = select_tasks("core,long,span-load-32,span-visits-3")
WITHOUT_OBJECTS = {"burner-left-on", "count-flashes", "lamp-order", "microwave-cycles", "trace-route"}


def pair(task, level="easy", index=0, look="plain", unseen=()):
    key = EpisodeKey(task.name, level, "test", index)
    return [
        task.episode_spec(replace(key, variation=Variation(look, sets)))
        for sets in (unseen, (*unseen, "objects"))
    ]


def watches(spec):
    return [each if isinstance(each, Watch) else each.meanwhile for each in spec.segments]


def texts(spec):
    """Returns what a policy, a trainer or a reader of the results is given in words."""
    found = [
        *spec.scene.cards,
        *spec.scene.layout.channels,
        *(each.instruction or "" for each in spec.segments),
    ]
    found += [f"{event.sentence} {event.value}" for event in spec.decisions[-1].events]
    for decision in spec.decisions:
        checkpoint = decision.checkpoint
        found += [decision.instruction, *checkpoint.text(checkpoint.evidence(decision.events))]
        found += [*checkpoint.choices, *(option[0].words for option in checkpoint.choices.values())]
    return found


def physical(body):
    return body.mass, [shape for shape in body.shapes if shape.solid], [part.joint for part in body.parts]


def assert_paired(seen, unseen):
    assert [physical(body) for body in seen.scene.bodies] == [physical(body) for body in unseen.scene.bodies]
    assert (seen.seed, seen.variant) == (unseen.seed, unseen.variant)
    assert [each.steps for each in seen.segments] == [each.steps for each in unseen.segments]
    channel = dict(zip(seen.scene.layout.channels, unseen.scene.layout.channels, strict=True))

    def assert_same(ours, theirs):
        assert {channel[name]: value.tobytes() for name, value in ours.items()} == {
            name: value.tobytes() for name, value in theirs.items()
        }

    assert_same(seen.start, unseen.start)
    for ours, theirs in zip(watches(seen), watches(unseen), strict=True):
        for a, b in zip(ours.animations, theirs.animations, strict=True) if ours else ():
            assert_same(a.at(0.5), b.at(0.5))
    for ours, theirs in zip(seen.decisions, unseen.decisions, strict=True):
        a, b = ours.checkpoint, theirs.checkpoint
        label = dict(zip(a.choices, b.choices, strict=True))
        assert (a.name, a.operation) == (b.name, b.operation)
        assert tuple(map(label.get, ours.right)) == theirs.right == b.right(theirs.events)
        assert [e.cue and e.cue.start for e in a.evidence(ours.events)] == [
            e.cue and e.cue.start for e in b.evidence(theirs.events)
        ]
        for lesion in ("no-update", "no-compression"):
            assert tuple(map(label.get, a.answer(ours.events, lesion))) == b.answer(theirs.events, lesion)
        for name, option in a.choices.items():
            assert np.array_equal(
                option[0].target(ours.values), b.choices[label[name]][0].target(theirs.values)
            )


def assert_swapped(seen, unseen):
    loose = [(a, b) for a, b in zip(seen.scene.bodies, unseen.scene.bodies, strict=True) if a.mass]
    for what in (lambda b: b.kind, lambda b: tuple(s for s in b.shapes if not s.light)):
        ours, theirs = ([what(bodies[side]) for bodies in loose] for side in (0, 1))
        assert [ours.index(each) for each in ours] == [theirs.index(each) for each in theirs]
        assert not set(ours) & set(theirs)
    before, after = " / ".join(texts(seen)), " / ".join(texts(unseen))
    assert not [noun for noun in NEW_NOUNS if mentions(before, noun)]
    for ours, theirs in loose:
        colour, noun = re.fullmatch("(red |green |blue |yellow |purple |white )?(.*)", ours.kind).groups("")
        assert theirs.kind == colour + HELD_OUT[noun].noun and mentions(theirs.name, HELD_OUT[noun].noun)
        assert not mentions(after, noun)
    assert not mentions(after, "carton") and not re.search(r"\b(a [aeiou]|an [^aeiou\W])", after.lower())
    assert not any(map(card_fault, unseen.scene.cards))


@pytest.mark.parametrize("task", QUICK, ids=lambda task: task.name)
def test_an_episode_pairs_with_its_held_out_one(task):
    seen, unseen = pair(task)
    assert_paired(seen, unseen)
    assert_swapped(seen, unseen)
    assert asks_about_swapped_objects(seen) == (task.name not in {*WITHOUT_OBJECTS, "what-failed"})


@pytest.mark.full
@pytest.mark.parametrize("latest", shipped_tasks(), ids=lambda task: task.name)
def test_every_version_level_and_look_pairs(latest):
    cases = [("easy", 1, "varied"), ("standard", 7, "varied", ("wordings", "rooms")), ("hard", 12, "plain")]
    for version in all_versions(latest):
        for case in cases[: 1 if latest.name.startswith("span") else None]:
            seen, unseen = pair(version, *case)
            assert_paired(seen, unseen)
            assert_swapped(seen, unseen)


def test_every_kind_has_a_counterpart_that_no_task_can_ask_for():
    assert set(HELD_OUT) == set(objects.KINDS) and len(set(NEW_NOUNS)) == len(NEW_NOUNS)
    for noun in NEW_NOUNS:
        assert not any(mentions(noun, kind) for kind in objects.KINDS)
        assert card_fault(f"change to\n{noun}") is None
        for kind in (noun, f"red {noun}"):
            with pytest.raises(BenchmarkError, match="Unknown object"):
                objects.item(kind, "it")


@pytest.mark.parametrize("name", ["which-bowl", "shell-game", "running-low"])
def test_the_expert_moves_in_the_same_way_and_the_stored_episode_names_what_is_shown(name):
    runs = []
    for unseen in ((), ("objects",)):
        settings = Settings(level="easy", unseen=unseen)
        runs.append(run_episode(find_task(name), 1, BuiltinPolicy(Expert()), settings))
    (seen, seen_trace), (record, trace) = runs
    assert seen.success and record.success and np.array_equal(seen_trace.poses, trace.poses)
    stored = msgspec.json.encode(
        [trace.timeline, [(c.expected, c.chosen, c.options) for c in record.checkpoints]]
    ).decode()
    for body in seen_trace.timeline.scene.bodies:
        assert not body.mass or not mentions(stored, body.kind.split()[-1])


def test_state_observations_have_the_held_out_kinds():
    env = NativeEnv(find_task("stack-order"), 0, Settings(observe="state", unseen=("objects",)))
    assert sorted(seen.kind.split()[-1] for seen in env.frame().objects) == ["crown"] * 4 + ["pad"]


def test_twins_look_the_same_with_held_out_objects():
    task, settings = find_task("track-the-carton"), Settings(unseen=("objects",))
    first, second, seen = (
        NativeEnv(task, 0, settings),
        NativeEnv(task, 1, settings),
        NativeEnv(task, 0, Settings()),
    )
    assert np.array_equal(first.frame().image, second.frame().image)
    assert not np.array_equal(first.frame().image, seen.frame().image)


def shown_pixels(bodies, camera="agentview"):
    scene, at = Scene(tuple(bodies)), np.array([-0.1, 0, TABLE_HEIGHT, 1, 0, 0, 0])
    view = cameras.segment(
        scene, resting_pose(scene, dict.fromkeys([b.name for b in bodies], at)), camera, 224
    )
    return view.mask(bodies[0].name).sum()


@pytest.mark.parametrize("camera", ["agentview", "wrist"])
def test_what_stands_for_a_cup_hides_what_stands_for_a_cube(camera):
    cube, cup = objects.item("red cube", "cube").body, objects.item("blue cup", "cup").body
    for small, cover in (
        (counterpart(cube.kind, "small"), counterpart(cup.kind, "cover")),
        (redrawn(cube), redrawn(cup)),
    ):
        assert shown_pixels([small], camera) > 30 and shown_pixels([small, cover], camera) == 0


def test_the_varied_look_changes_only_drawings():
    for kind in KINDS:
        body = objects.item(kind, "it").body
        new = redrawn(body)
        assert (new.kind, physical(new)) == (body.kind, physical(body))
        assert (new != body) == (kind.removeprefix("red ") in REDRAWN)


def users_task(kinds, names=None, instruction="Put what the hand lifted on the plate.", place="plate"):
    @task("object")
    def lifted(s):
        spots, goal = s.row("spot", len(kinds), x=-0.13), s.place(place, x=0.04, y=0.0)
        items = [s.item(*each) for each in zip(kinds, spots, names or kinds, strict=True)]
        shown = s.vary(items)
        s.note("tomato", {"item": shown, "name": [shown.name]}, "It was lifted.", s.helper.lift(shown))
        s.act(instruction)

        def question(log):
            value = log.recall("tomato")
            return (
                (names or kinds)[items.index(value["item"])] if value["name"][0] in (names or kinds) else None
            )

        options = [Fetch(item, goal) for item in items]
        s.checkpoint("it", "storage", question, options, ("{answer}", "Not {tomato}."), tomato="a tomato")

    return lifted


def test_a_question_still_reads_the_names_and_the_items_that_the_task_logged():
    seen, unseen = pair(users_task(["tomato", "pear"], instruction="Is it a Pear, or one of the TOMATOES?"))
    assert_paired(seen, unseen)
    (decision,) = unseen.decisions
    assert decision.instruction == "Is it an Avocado, or one of the BELL PEPPERS?"
    assert decision.checkpoint.text(decision.events)[1] == "Not a bell pepper."


@pytest.mark.parametrize(
    ("arguments", "swapped"),
    [
        ({"kinds": ["can", "egg"], "names": ["soda", "egg_1"]}, ["egg"]),
        ({"kinds": ["can", "egg"], "names": ["left item", "B"]}, ["can", "egg"]),
        ({"kinds": ["juice", "juice"], "names": ["juice", "carton"]}, []),
        ({"kinds": ["juice", "carton"], "names": ["left carton", "right carton"]}, ["carton"]),
        ({"kinds": ["red bowl", "egg"], "place": "bowl"}, ["egg"]),
        ({"kinds": ["apple", "egg"], "names": ["apple", "kiwi egg"]}, ["egg"]),
        ({"kinds": ["tomato", "blue pot"], "instruction": "Was the red fruit lifted?"}, ["pot"]),
        ({"kinds": ["tomato", "lemon"], "instruction": "Take the one that is yellow."}, []),
    ],
)
def test_a_kind_stays_where_a_text_would_become_false_or_unclear(arguments, swapped):
    seen, unseen = pair(users_task(**arguments))
    assert swapped_kinds(seen) == swapped and asks_about_swapped_objects(seen) == bool(swapped)
    assert_paired(seen, unseen)
    changed = [
        a.kind for a, b in zip(seen.scene.bodies, unseen.scene.bodies, strict=True) if a.kind != b.kind
    ]
    assert [kind.split()[-1] for kind in changed] == swapped


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("An orange, and a can.", "A peach, and a cocktail."),
        (
            "If you can, put the can in; the hand can see it.",
            "If you can, put the cocktail in; the hand can see it.",
        ),
        ("It can't fall. If you cannot, ring.", "It can't fall. If you cannot, ring."),
        ("cancel\ncan", "cancel\ncocktail"),
        ("can on day 1", "cocktail on day 1"),
        ("Do not block the lamp with blocks.", "Do not block the lamp with drums."),
        ("Take the red block the hand lifted.", "Take the red drum the hand lifted."),
        ("RED BLOCK:\nunblocked", "RED DRUM:\nunblocked"),
        ("The {can} and two strawberries", "The {can} and two cherries"),
    ],
)
def test_nouns_are_replaced_and_verbs_are_not(text, expected):
    assert NounReplacer({kind: each.noun for kind, each in HELD_OUT.items()})(text) == expected


@given(st.sampled_from(sorted(HELD_OUT)), st.sampled_from([str.lower, str.upper, str.capitalize]))
def test_a_replaced_noun_keeps_its_article_number_and_capitals(kind, case):
    def sentence(noun):
        return case(f"{article(noun)} {noun} is by the {plural(noun)}.")

    assert NounReplacer({kind: HELD_OUT[kind].noun})(sentence(kind)) == sentence(HELD_OUT[kind].noun)


def test_a_task_that_picks_food_by_its_colour_keeps_the_plain_drawings():
    plain = objects.item("can", "can").body
    for instruction, kept in (("Was the blue can lifted?", True), ("Was the can lifted?", False)):
        seen, _ = pair(users_task(["can", "egg"], instruction=instruction), look="varied")
        assert (plain in seen.scene.bodies) == kept


def test_a_users_own_object_is_neither_swapped_nor_redrawn():
    own = msgspec.structs.replace(objects.item("bread", "bread").body, custom=True)
    assert kit_noun(own) is None and redrawn(own) == own


@pytest.mark.parametrize("unseen", [0, 1])
def test_no_drawing_of_a_grocery_shows_through_a_shut_drawer(unseen):
    @task("spatial")
    def all_stowed(s):
        drawers = s.add(Cabinet(5), x=-0.29).drawers
        s.items([drawers[0].inside] * len(GROCERIES))
        s.note("it", (drawer := s.vary(drawers)).name, "That one.", s.helper.point(drawer))
        s.act("Open it.")
        s.checkpoint("it", "storage", "it", map(Open, drawers), ("{answer}", "{answer}"))

    spec = pair(all_stowed, look="varied")[unseen]
    for camera in ("agentview", "wrist"):
        view = cameras.segment(spec.scene, resting_pose(spec.scene, spec.start), camera, 448)
        assert not [body.kind for body in spec.scene.bodies if body.mass and view.mask(body.name).any()]


def test_the_audit_accepts_memory_texts_that_name_a_held_out_kind():
    sample = AuditedEpisodes(find_task("shell-game"), Settings(unseen=("objects",)), episodes=1, scripts=4)
    assert "star" in sample.specs[0].decisions[0].checkpoint.template.text[1]
    assert check_templates(sample).passed
    sample.specs[-1] = pair(sample.task, "standard")[0]
    assert not check_templates(sample).passed
