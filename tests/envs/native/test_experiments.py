"""What a policy is given under each experimental setting."""

import dataclasses
import itertools

import numpy as np
import pytest
from predictable_policies import HOLD_STILL, SIDES, Carrier, Reader, Recorder, Watcher, places

from memobench.core.policy_spec import load_policy
from memobench.core.settings import Settings
from memobench.core.settings_check import check_settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.run_episode import run_episode
from memobench.errors import UsageError
from memobench.tasks.registry import find_task, select_tasks

CARTONS, DRAWERS = "pointed-out", "moved-between-drawers"
QUICK = (CARTONS, "stove-cycle", "buffered-swap")
TASKS = [pytest.param(t.name, marks=() if t.name in QUICK else pytest.mark.full) for t in select_tasks(None)]
ONE_CAMERA, BOTH_CAMERAS = ("agentview",), ("agentview", "wrist")
PERTURBATIONS = ("noise", "lighting", "camera", "occlusion", "drift", "slip", "jolt")


def run(policy, index=0, task=CARTONS, hands="scripted", **settings):
    settings = Settings(hands=hands, **{"resolution": 64, **settings})
    check_settings(policy, settings)
    return run_episode(find_task(task), index, policy, settings)


def answers(index):
    """The right cartons of an episode, by their place in the list of options."""
    decisions = NativeEnv(find_task(CARTONS), index, Settings()).spec.decisions
    return [SIDES.index(decision.right[0].removesuffix(" carton")) for decision in decisions]


def outcomes(record):
    return [checkpoint.outcome for checkpoint in record.checkpoints]


def content(frame, *without):
    values = {field.name: getattr(frame, field.name) for field in dataclasses.fields(frame)}
    return repr(
        [v.tobytes() if isinstance(v, np.ndarray) else v for k, v in values.items() if k not in without]
    )


def images(frames):
    return [frame.image.tobytes() for frame in frames]


def first_query(index, task=CARTONS, cameras=BOTH_CAMERAS, **settings):
    recorder = Recorder([-1], cameras=cameras)  # No such option, which ends the episode.
    run(recorder, index, task, **settings)
    return recorder.queries[0]


def twins_of(task):
    return range(find_task(task).twins("standard"))


@pytest.mark.parametrize(("number", "granularity"), list(enumerate(("coarse", "medium", "fine"))))
def test_the_oracle_gives_the_memory_as_it_stands_at_the_chosen_granularity(number, granularity):
    recorder = Recorder(answers(0))
    record, _ = run(recorder, memory=("oracle",), granularity=granularity)
    assert [query.memory for query in recorder.queries] == [c.memory[number] for c in record.checkpoints]
    assert all(query.prompt == f"{query.instruction} Memory: {query.memory}" for query in recorder.queries)
    first, second = (SIDES[answer] for answer in answers(0))
    assert second not in recorder.queries[0].prompt
    assert (first in recorder.queries[1].prompt) == (granularity == "fine")
    assert run(Reader(), memory=("oracle",), granularity=granularity)[0].success


def test_without_the_oracle_the_prompt_is_the_instruction():
    query = first_query(0, cameras=())
    assert (query.prompt, query.memory) == (query.instruction, None)


def test_the_oracle_moves_on_between_checkpoints_of_one_act():
    recorder = Recorder()
    record, _ = run(recorder, task="buffered-swap", memory=("oracle",), probe=True)
    assert [query.memory for query in recorder.queries] == [c.memory[1] for c in record.checkpoints]
    assert len({query.memory for query in recorder.queries}) == 4


def test_a_shuffled_history_has_the_same_frames_in_another_order_and_is_seeded():
    def last_history(**settings):
        recorder = Recorder(answers(0), history=20, cameras=ONE_CAMERA)
        run(recorder, **settings)
        return images(recorder.histories[-1])

    true, shuffled = last_history(), last_history(memory=("shuffled",))
    assert shuffled != true and sorted(shuffled) == sorted(true)
    assert shuffled == last_history(memory=("shuffled",))


def test_a_shuffled_oracle_gives_the_events_out_of_order():
    recorder = Recorder(answers(0))
    run(recorder, memory=("oracle", "shuffled"), granularity="fine")
    first, second = (SIDES[answer] for answer in answers(0))
    assert recorder.queries[1].memory.startswith(f"The {second} carton lit up. The {first} carton lit up.")
    assert outcomes(run(Reader(), memory=("oracle", "shuffled"))[0]) == ["passed", "stale"]


@pytest.mark.parametrize("memory", [("wiped",), ("oracle", "wiped")])
def test_a_wiped_history_is_the_same_for_twins_and_shows_no_cue(memory):
    given = set()
    for index in twins_of(CARTONS):
        recorder = Recorder([(answers(index)[0] + 1) % 4], history=5, cameras=ONE_CAMERA)
        record, _ = run(recorder, index, memory=memory)
        assert record.checkpoints[0].cue_shown is False and recorder.queries[0].memory is None
        given.add(tuple(map(content, itertools.chain(*recorder.histories, recorder.queries))))
    assert len(given) == 1


def test_a_swapped_history_is_frame_for_frame_that_of_a_twin():
    def first_history(index, **settings):
        recorder = Recorder([(answers(index)[0] + 1) % 4], history=10, cameras=ONE_CAMERA)
        return run(recorder, index, **settings)[0].checkpoints[0], images(recorder.histories[-1])

    true = {
        verdict.expected: history_images for verdict, history_images in map(first_history, twins_of(CARTONS))
    }
    swapped = [first_history(index, memory=("swapped",)) for index in twins_of(CARTONS)]
    for verdict, history_images in swapped:
        assert verdict.swapped != verdict.expected and history_images == true[verdict.swapped]
    assert {verdict.swapped for verdict, _ in swapped} == set(true), "The swapped answers are not balanced."


@pytest.mark.parametrize(
    ("agent", "settings"),
    [(Reader, {"memory": ("oracle", "swapped")}), (Watcher, {"memory": ("swapped",), "observe": "state"})],
)
def test_an_agent_that_trusts_its_history_follows_the_swap_at_every_checkpoint(agent, settings):
    record, _ = run(agent(), probe=True, **settings)
    assert all((c.chosen,) == c.swapped != c.expected for c in record.checkpoints)


@pytest.mark.parametrize("task", TASKS)
def test_every_checkpoint_can_be_swapped(task):
    record, _ = run(Recorder(), task=task, probe=True, memory=("oracle", "swapped"))
    assert all(c.swapped and set(c.swapped) != set(c.expected) for c in record.checkpoints)


@pytest.mark.parametrize("mode", ["shuffled", "wiped", "swapped"])
def test_an_altered_history_reaches_a_policy_that_moves_the_arm(mode):
    plain, altered = Recorder(history=20, cameras=ONE_CAMERA), Recorder(history=20, cameras=ONE_CAMERA)
    run(plain, hands="policy", replan=1000)
    run(altered, hands="policy", replan=1000, memory=(mode,))
    assert images(altered.histories[-1]) != images(plain.histories[-1])
    assert content(altered.queries[0]) == content(plain.queries[0])


def test_a_probe_reaches_the_checkpoints_after_a_failed_one():
    picks = [(answers(0)[0] + 1) % 4, answers(0)[1]]
    assert outcomes(run(Recorder(picks))[0]) == ["wrong", "unreached"]
    record, trace = run(Recorder(picks), probe=True)
    assert outcomes(record) == ["wrong", "passed"] and not record.success
    assert (
        record.checkpoints[0].step < record.checkpoints[1].opened < record.checkpoints[1].step <= trace.steps
    )
    assert trace.steps == record.steps + record.watch_steps


def test_a_probe_shows_the_experts_lead_up_as_watched_history():
    whole, probed = (Recorder(answers(0), history=20, cameras=ONE_CAMERA) for _ in range(2))
    run(whole)
    record, _ = run(probed, probe=True)
    assert images(probed.histories[1]) == images(whole.histories[0])
    assert all(frame.watching for frame in probed.histories[1][:-1])
    assert all(checkpoint.cue_shown for checkpoint in record.checkpoints)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("hands", ["policy", "scripted"])
def test_the_expert_passes_every_probe(task, hands):
    assert set(outcomes(run(load_policy("expert"), task=task, hands=hands, probe=True)[0])) == {"passed"}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("observe", ["pixels", "state"])
def test_twins_get_the_same_options_and_observation(task, observe):
    queries = [first_query(index, task, observe=observe) for index in twins_of(task)]
    assert len(set(map(content, queries))) == 1
    assert len(set(queries[0].options)) == len(queries[0].options) > 1


def test_each_options_pixel_is_on_its_target_and_scripted_hands_carry_it_out():
    query = first_query(0, resolution=224)
    assert {option.words for option in query.options} == {"take the carton"}
    columns = [option.pixel[1] for option in query.options]
    assert columns == sorted(columns)
    for index, side in enumerate(SIDES):
        recorder = Recorder([index])
        assert run(recorder)[0].checkpoints[0].chosen == f"{side} carton"
    red, _, blue = np.mean(
        [
            query.image[row - 3 : row + 4, column - 3 : column + 4]
            for row, column in (o.pixel for o in query.options)
        ],
        axis=(0, 1, 2),
    )
    assert blue > red, "The cartons are blue and white, and the table is brown."


@pytest.mark.parametrize("reply", [4, -1, 1.0, True, "0", None])
def test_a_choice_that_is_no_index_is_the_policys_error(reply):
    record, _ = run(Recorder([reply]))
    assert record.status == "policy_error" and "from 0 to 3" in record.error
    assert outcomes(record) == ["unreached", "unreached"]


def test_a_state_observation_is_a_sorted_set_with_no_names_and_no_images():
    query = first_query(0, observe="state")
    assert query.image is None and query.wrist_image is None
    assert list(query.objects) == sorted(query.objects)
    assert [seen.kind for seen in query.objects] == ["carton"] * 4 + ["plate"]


def test_a_hidden_object_is_absent_from_the_state_and_a_card_can_be_read():
    drawers = Recorder([-1], history=10, cameras=BOTH_CAMERAS)
    run(drawers, task=DRAWERS, observe="state")
    assert places(drawers.histories[0][0], "tomato") and not places(drawers.queries[0], "tomato")
    stove = Recorder([-1], history=10, cameras=ONE_CAMERA)
    record, _ = run(stove, task="stove-cycle", observe="state")
    texts = {seen.text for frame in stove.histories[0] for seen in frame.objects if seen.text}
    (named,) = [text.removeprefix("heat\n") for text in texts if text.startswith("heat")]
    assert len(texts) == 3 and named in record.checkpoints[0].expected[0]
    assert not any(seen.text for seen in stove.queries[0].objects)


@pytest.mark.parametrize("kind", PERTURBATIONS[:5])
def test_an_observation_perturbation_has_an_effect_and_is_the_same_for_twins(kind):
    plain, perturbed = first_query(0), first_query(0, perturb=(kind,))
    if kind == "drift":
        assert 0.001 < np.abs(perturbed.state - plain.state).max() <= 0.0101
    else:
        assert np.abs(perturbed.image.astype(int) - plain.image).mean() > 2
        assert np.array_equal(perturbed.state, plain.state)
    assert {content(first_query(index, perturb=(kind,))) for index in twins_of(CARTONS)} == {
        content(perturbed)
    }


@pytest.mark.parametrize("kind", PERTURBATIONS[:4])
def test_scenes_get_different_camera_perturbations(kind):
    first, second = (NativeEnv(find_task(CARTONS), i, Settings(perturb=(kind,))).scene.optics for i in (0, 4))
    assert first != second


def test_a_moved_camera_moves_the_options_pixels_with_it():
    for index in (0, 4, 8):
        plain, moved = (first_query(index, resolution=224, perturb=kinds) for kinds in ((), ("camera",)))
        assert moved.options != plain.options
        before, after = (np.array([q.image[o.pixel] for o in q.options], int) for q in (plain, moved))
        assert np.median(np.abs(after - before)) < 25


@pytest.mark.parametrize("kind", ["drift", "jolt"])
def test_an_arm_that_is_told_to_hold_still_is_moved_alike_for_twins(kind):
    def hand_after_a_while(index, **settings):
        env = NativeEnv(find_task(CARTONS), index, Settings(**settings))
        while env.watching:
            env.step()
        for _ in range(40):
            env.step(HOLD_STILL)
        return env.world.hand

    drifted = hand_after_a_while(0, perturb=(kind,))
    assert np.linalg.norm(drifted - hand_after_a_while(0)) > 0.005
    assert np.allclose(drifted, hand_after_a_while(1, perturb=(kind,)), atol=1e-6)


def test_a_slip_fails_an_open_loop_grasp_in_some_scenes_and_for_all_their_twins():
    def passed(index, *kinds):
        record, _ = run(Carrier(), index, hands="policy", observe="state", memory=("oracle",), perturb=kinds)
        return record.checkpoints[0].outcome

    slipped = {index: passed(index, "slip") for index in range(0, 20, 4)}
    assert set(slipped.values()) == {"passed", "fumbled"}
    index = next(index for index, outcome in slipped.items() if outcome == "fumbled")
    assert passed(index) == "passed"
    assert {passed(index + twin, "slip") for twin in twins_of(CARTONS)} == {"fumbled"}


@pytest.mark.parametrize("task", TASKS)
def test_scripted_hands_recover_from_slip_and_drift(task):
    for index in (0, 5):
        assert run(load_policy("expert"), index, task, perturb=("slip", "drift"))[0].success


@pytest.mark.parametrize(
    ("policy", "settings", "reason"),
    [
        (Reader(), {"memory": ("wiped",)}, "no history"),
        (Reader(), {"granularity": "fine"}, r"`memory=\('oracle',\)`"),
        (Reader(), {"perturb": ("noise",)}, "no picture"),
        (Reader(), {"observe": "state"}, "looks at nothing"),
        (Reader(), {"replan": 20}, "no actions"),
        (Reader(), {"hands": "policy"}, "no `act`"),
        (Watcher(), {"observe": "state", "perturb": ("lighting",)}, "no pixels"),
    ],
)
def test_a_setting_that_cannot_affect_the_policy_is_refused(policy, settings, reason):
    with pytest.raises(UsageError, match=reason):
        check_settings(policy, Settings(**{"hands": "scripted", **settings}))
