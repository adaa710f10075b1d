import pickle
import random

import numpy as np
import pytest
from continuing_tasks import LAMP_TEXT, lamps_all_day, one_drawer_opens

from memobench import Policy, Settings, UsageError, evaluate, load_runs, make_env, summarize
from memobench.core.policy import BuiltinPolicy
from memobench.core.rollout import step_until_done
from memobench.envs.native.continuing_settings import check_continuing_settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.expert import Expert
from memobench.envs.native.feasibility.check import check_task
from memobench.envs.native.playback import segment_poses
from memobench.envs.native.run_episode import run_episode
from memobench.envs.native.scripted_executor import ScriptedExecutor, demonstrate_until
from memobench.errors import BenchmarkError
from memobench.kit import NOT_SHOWN, Hold, Open, Panel, Press, Put, TouchPad, task
from memobench.sim.world import World, resting_pose
from memobench.studies.run_study import run_study
from memobench.tasks.registry import find_task
from memobench.tasks.skills import SkillController
from memobench.tasks.task import EpisodeKey
from memobench.tasks.timetable import timetable
from memobench.tasks.twins import find_twin

EASY = Settings(level="easy", resolution=32)
CHOOSING = Settings(level="easy", resolution=32, hands="scripted")
OWN_CHORES = Settings(level="easy", resolution=32, chores="policy")


class Still(Policy):
    cameras = ()

    def act(self, observation):
        return np.tile([0, 0, 0, 0, 0, 0, -1.0], (5, 1))


class Watcher(Policy):
    """Keeps one frame a second, and takes the option with certain words."""

    history, cameras, history_cameras = 20, ("agentview",), ("agentview",)

    def __init__(self, words="red"):
        self.words, self.resets, self.frames, self.queries = words, 0, [], []

    def reset(self):
        self.resets += 1
        self.frames = []

    def observe(self, frame):
        self.frames.append(frame)

    def choose(self, observation):
        self.queries.append(observation)
        return next(n for n, option in enumerate(observation.options) if self.words in option.words)


def spec_of(of, index=0, level="easy"):
    return of.episode_spec(EpisodeKey(of.name, level, "test", index))


def play(of, index, agent, settings=EASY):
    return run_episode(of, index, agent if isinstance(agent, Policy) else BuiltinPolicy(agent), settings)


def test_every_policy_meets_each_question_at_the_same_step_and_table():
    spec = spec_of(lamps_all_day, 1)
    steps = timetable(spec).questions
    agents = [(Expert(), EASY), (Expert(), OWN_CHORES), (Expert("no-storage"), EASY), (Still(), OWN_CHORES)]
    outcomes = set()
    for agent, settings in [*agents, (Expert(clumsy=True), EASY)]:
        record, trace = play(lamps_all_day, 1, agent, settings)
        assert tuple(c.opened for c in record.checkpoints) == steps
        for step, decision in zip(steps, spec.decisions, strict=True):
            assert (trace.poses[step] == resting_pose(spec.scene, decision.values).astype(np.float32)).all()
        outcomes |= {c.outcome for c in record.checkpoints}
        assert record.success == all(c.outcome == "passed" for c in record.checkpoints)
    assert outcomes == {"passed", "wrong", "fumbled", "idle"}


def test_the_timetable_and_the_poses_without_physics_are_those_of_the_episode():
    env = NativeEnv(lamps_all_day, 1, Settings())
    step_until_done(env, ScriptedExecutor(env).action)
    spec, table, trace = env.spec, timetable(env.spec), env.trace()
    assert table.spans == env.judge.spans and table.visits == trace.timeline.visits != ()
    after_question = {d.segment + n for d in spec.decisions for n in (0, 1)}
    for number in set(range(len(spec.segments))) - after_question:
        start, stop = table.starts[number : number + 2]
        poses = np.array(list(segment_poses(spec, number, start)), np.float32)
        assert (poses == trace.poses[start + 1 : stop + 1]).all()
    assert [trace.watching[c.start : c.stop].all() for c in trace.timeline.chores] == [True, True]


@pytest.mark.parametrize("seconds", [1, 4, 7.35, 16, 64])
def test_busy_time_is_exact_and_never_still(seconds):
    @task("temporal", continuing=True)
    def waits(s):
        buttons = s.add(Panel(["red", "green"]), x=0.0).buttons
        pads = s.row("pad", 2, x=-0.2)
        s.busy_with(block := s.item("blue block", pads[0]), pads)
        lit = s.vary(buttons)
        s.note("lit", lit.name, "It lit.", s.helper.flash(lit.lamp))
        s.busy(seconds, since="lit")
        assert s.where(block) == pads[0]
        s.act("Press it.")
        s.checkpoint("lit", "storage", "lit", map(Press, buttons), LAMP_TEXT)

    record, trace = play(waits, 0, Expert())
    (question,) = record.checkpoints
    assert question.cue_age == seconds and record.success
    each_second = trace.poses[question.cue_spans[0][1] : question.opened : 20]
    assert (each_second[1:] != each_second[:-1]).any(axis=1).all()
    assert trace.timeline.chores or seconds < 64


@pytest.mark.parametrize("of", [lamps_all_day, one_drawer_opens], ids=lambda of: of.name)
def test_each_question_has_a_twin_that_is_byte_identical(of):
    key = EpisodeKey.of(of.name, 2, EASY)
    spec = of.episode_spec(key)
    for number, decision in enumerate(spec.decisions):
        twin = find_twin(of, key, spec, number)
        assert twin.same_subtasks and set(twin.right).isdisjoint(decision.right)
        ours, theirs, skipping = (NativeEnv(of, 2, EASY, variant) for variant in (None, twin.variant, None))
        assert demonstrate_until(ours, number) and demonstrate_until(theirs, number)
        skipping.skip_to(decision.segment)
        assert theirs.judge.active.right == twin.right and skipping.judge.active.right == decision.right
        seen = [(e.time, e.pose.tobytes(), e.state.instruction) for e in (ours, theirs, skipping)]
        assert seen[0] == seen[1] == seen[2]


def test_a_policy_is_told_of_visits_and_chores_but_not_of_the_next_question():
    policy = Watcher()
    record, _ = play(lamps_all_day, 1, policy, CHOOSING)
    assert policy.resets == 1 and [query.visit for query in policy.queries] == [0, 0, 2]
    visits = [frame.visit for frame in policy.frames]
    assert visits == sorted(visits) and set(visits) == {0, 1, 2}
    assert sum(not frame.image.any() for frame in policy.frames) == 2
    told = {frame.instruction for frame in policy.frames if frame.watching}
    assert told == {"Watch, and remember what happens.", "Put the block on the right pad."}
    assert all(c.cue_shown and not c.cue_hidden for c in record.checkpoints)


def test_false_memories_and_needless_rings_are_reported_apart(tmp_path):
    lamps = tmp_path / "lamps.py"
    lamps.write_text("from continuing_tasks import lamps_all_day\n")
    for words, false_memories, rings in (("red", 1.0, 0.0), ("bell", 0.0, 1.0)):
        policy = Watcher(words)
        policy.history = 0
        evaluate(policy, tmp_path / words, tasks=str(lamps), episodes=4, settings=CHOOSING, progress=False)
        (run,) = load_runs([tmp_path / words])
        summary = summarize(run)
        found = summary.overall.not_shown
        assert run.complete and (found.false_memories.n, found.needless_rings.n) == (3, 9)
        assert (found.false_memories.value, found.needless_rings.value) == (false_memories, rings)
        assert summary.overall.operations["storage"].choice_accuracy.value == 0.25
        assert summary.diagnosis.headline == "Never shown the cue"
        assert any(sentence.startswith("False memories") for sentence in summary.diagnosis.sentences)


def test_a_lesion_without_storage_guesses_and_does_not_simply_ring():
    decisions = [d for index in range(4) for d in spec_of(lamps_all_day, index).decisions]
    unanswerable = [d for d in decisions if d.right == (NOT_SHOWN,)]
    assert len(unanswerable) == 3
    assert {d.checkpoint.answer(d.events, "no-storage") for d in unanswerable} == {()}


def cue_behind_the_arm(covered):
    @task("temporal", continuing=True)
    def lamp_during_work(s):
        buttons = s.add(Panel(["red", "green"], gap=0.06), x=-0.1, y=0.0 if covered else -0.27).buttons
        pad = s.add(TouchPad("pad"), x=-0.0).button
        s.act("Touch the pad.")
        s.require(Hold(pad))
        with s.meanwhile():
            s.helper.wait(40)
            lit = s.vary(buttons)
            s.note("lit", lit.name, "It lit.", s.helper.flash(lit.lamp))
        s.act("Press the button that lit.")
        s.checkpoint("lit", "storage", "lit", map(Press, buttons), LAMP_TEXT)

    return lamp_during_work


@pytest.mark.parametrize("covered", [True, False])
def test_memory_is_not_blamed_for_a_cue_that_the_arm_hid(covered):
    of = cue_behind_the_arm(covered)
    wrong = "red" if spec_of(of).decisions[0].right == ("green button",) else "green"
    record, _ = play(of, 0, Watcher(wrong), CHOOSING)
    (question,) = record.checkpoints
    assert (question.outcome, question.cue_hidden, question.cue_shown) == ("wrong", covered, not covered)
    assert record.failure_mode == ("execution_failure" if covered else "storage_failure")


def test_a_failed_chore_is_counted_and_its_event_was_not_shown():
    record, _ = play(one_drawer_opens, 0, Still(), OWN_CHORES)
    assert (record.chores, record.chores_failed, record.failure_mode) == (4, 4, "execution_failure")
    assert [(c.outcome, c.cue_hidden) for c in record.checkpoints] == [("idle", True)] * 2


def test_a_stuck_drawer_stays_shut_and_a_tug_at_it_is_the_choice():
    env = NativeEnv(one_drawer_opens, 0, EASY)
    decision = env.spec.decisions[0]
    env.skip_to(decision.segment)
    stuck = next(label for label in decision.checkpoint.options if label not in decision.right)
    executor, widest = ScriptedExecutor(env, lambda active: stuck), 0.0
    while not env.watching:
        env.step(executor.action())
    assert (env.judge.verdicts[0].outcome, env.judge.verdicts[0].committed) == ("wrong", True)
    for action in Open(decision.checkpoint.options[stuck][0].control).perform(skills(env.world)):
        env.world.step(action)
        widest = max(widest, env.world[stuck][0])
    assert 0.005 < widest < 0.012


def skills(world):
    return SkillController(world, random.Random(0))


def test_a_dead_button_goes_down_and_stays_dark():
    spec = spec_of(lamps_all_day)
    button = spec.decisions[0].checkpoint.options["red button"][0].button
    world = World(spec.scene)
    for broken, lit in (([button.part.name], 0), ([], 1)):
        world.alter(broken)
        world.load(resting_pose(spec.scene, spec.start))
        seen = []
        for action in Hold(button).perform(skills(world)):
            world.step(action)
            seen.append((world[button.part.name][0] > 0.004, world[button.lamp][0]))
        assert seen.count((True, lit)) > 30 and (True, 1 - lit) not in seen


@pytest.mark.parametrize("memory", ["oracle", "wiped", "shuffled", "swapped"])
def test_each_memory_mode_acts_at_each_question(memory):
    policy = Watcher()
    settings = Settings(level="easy", hands="scripted", resolution=32, memory=(memory,))
    policy.history = 200
    record, _ = play(lamps_all_day, 1, policy, settings)
    assert policy.resets == (1 if memory == "oracle" else 4)
    for query, question in zip(policy.queries, record.checkpoints, strict=True):
        assert query.memory == (question.memory[1] if memory == "oracle" else None)
        assert (question.swapped not in (None, question.expected)) == (memory == "swapped")


def test_an_open_book_marks_each_question_and_nothing_else():
    record, trace = play(lamps_all_day, 1, Expert("no-storage"), Settings(level="easy", open_book=1.0))
    marked = trace.poses[:-1, trace.timeline.scene.layout.channels["open-book mark"]].any(axis=1)
    assert record.success and (marked == ~trace.watching).all()


@pytest.mark.parametrize(
    ("of", "settings", "words"),
    [
        (lamps_all_day, Settings(probe=True), "already judged"),
        (lamps_all_day, Settings(delay=5), "study span"),
        (lamps_all_day, Settings(cues="old"), "study span"),
        (lamps_all_day, Settings(chores="policy", hands="scripted"), "scripted hands do every chore"),
        (find_task("pointed-out"), Settings(chores="policy"), "none of these tasks has chores"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(of, settings, words):
    with pytest.raises(UsageError, match=words):
        check_continuing_settings([of], settings)


@pytest.mark.parametrize("kind", ["causes", "forgetting"])
def test_a_study_that_retimes_cues_is_refused_before_it_starts(kind, tmp_path):
    with pytest.raises(UsageError, match="what-failed is a continuing task"):
        run_study(kind, "expert", tmp_path / "study", tasks="what-failed", episodes=1, settings=EASY)
    assert not (tmp_path / "study").exists()


def test_a_chore_that_cannot_be_done_is_refused_with_its_line():
    @task("temporal", continuing=True)
    def far_chore(s):
        buttons = s.add(Panel(["red", "green"]), x=0.0).buttons
        block, far = s.item("blue block", s.place("pad", -0.2, 0)), s.place("plate", 0.6, 0)
        lit = s.vary(buttons)
        s.note("lit", lit.name, "It lit.", s.helper.flash(lit.lamp))
        s.act("Put the block on the plate.")
        s.require(Put(block, far))
        s.act("Press it.")
        s.checkpoint("lit", "storage", "lit", map(Press, buttons), LAMP_TEXT)

    with pytest.raises(UsageError, match=r"line \d+: .* The plate, .* is out of the robot's reach"):
        check_task(far_chore, EASY, 1)


@pytest.mark.full
def test_gymnasium_goes_on_and_tells_of_visits():
    env, visits = make_env(lamps_all_day, level="easy", resolution=32), []
    _, info = env.reset(seed=1)
    while "record" not in info:
        if info["visit"] == 1 and 1 not in visits:
            env = pickle.loads(pickle.dumps(env))
        visits.append(info["visit"])
        *_, info = env.step(np.zeros(7))
    assert sorted(set(visits)) == [0, 1, 2] and not info["is_success"]
    assert [(c.outcome, c.cue_shown) for c in info["record"].checkpoints] == [("idle", True)] * 3


def two_in_one_act(s, buttons, block, pads):
    s.checkpoint("other", "storage", "lit", map(Press, buttons), LAMP_TEXT)


def too_little_time(s, buttons, block, pads):
    s.busy(0.5)


def shared_item(s, buttons, block, pads):
    s.act("Put the block on the right pad.")
    s.require(Put(block, pads[1]))
    with s.meanwhile():
        s.helper.lift(block)


def card_in_a_question(s, buttons, block, pads):
    with s.meanwhile():
        s.helper.show("HELLO")


def ends_with_a_chore(s, buttons, block, pads):
    s.act("Put the block on the right pad.")
    s.require(Put(block, pads[1]))


@pytest.mark.parametrize(
    ("mistake", "continuing", "words"),
    [
        (two_in_one_act, True, "an `act` of its own"),
        (too_little_time, True, "would have to end 1.25 s ago"),
        (too_little_time, False, "continuing=True"),
        (shared_item, True, "moves the blue block while the robot may need it"),
        (card_in_a_question, True, "cover the table"),
        (ends_with_a_chore, True, "must end with a question"),
    ],
)
def test_a_mistake_in_a_script_is_named(mistake, continuing, words):
    @task("temporal", continuing=continuing)
    def faulty(s):
        buttons, pads = s.add(Panel(["red", "green"]), x=0.0).buttons, s.row("pad", 2, x=-0.2)
        block, lit = s.item("blue block", pads[0]), s.vary(buttons)
        s.note("lit", lit.name, "It lit.", s.helper.flash(lit.lamp))
        s.act("Press it.")
        s.checkpoint("lit", "storage", "lit", map(Press, buttons), LAMP_TEXT)
        mistake(s, buttons, block, pads)

    with pytest.raises(BenchmarkError, match=words):
        spec_of(faulty)
