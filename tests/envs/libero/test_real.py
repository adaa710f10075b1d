"""Evaluations and audits of task folders on the real LIBERO simulator."""

import json
import re
import shutil
from contextlib import closing
from fractions import Fraction

import av
import libero_policies as agents
import numpy as np
import pytest
from cli_process import episode_files
from libero_policies import TASKS, Replay, Scripted, edit

from memobench import Settings, evaluate, load_runs
from memobench.envs.libero.bddl import parse_problem
from memobench.envs.libero.goals import GoalProgress, advance
from memobench.envs.libero.installation import import_libero
from memobench.envs.libero.replay import open_libero_replay
from memobench.envs.libero.task import BDDL, META
from memobench.envs.libero.world import LiberoWorld
from memobench.report.video import encode

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("libero")]

STOVE, BUTTER = "temporal/warm_the_stove", "object/same_butter"


def play(policy, out, task, steps=None, root=TASKS, **options):
    run = evaluate(
        policy, out, libero_tasks=root, tasks=task, episodes=1, max_steps=steps, progress=False, **options
    )
    return run.records[0], run.trace(task, 0)


@pytest.mark.parametrize(
    ("task", "moves", "order", "failure"),
    [
        ("warm-the-stove", agents.WARM_THE_STOVE, [0, 1, 2], None),
        ("warm-the-stove", agents.LIGHT, [0], "stale_memory"),
        ("warm-the-stove", agents.carry(agents.LEFT, agents.FAR_PLATE), [2], "storage_failure"),
        ("there-and-back", agents.THERE + agents.BACK + agents.CHEESE, [0, 1], None),
        ("there-and-back", agents.THERE + agents.BACK, [0], "compression_collapse"),
        (
            "there-and-back",
            agents.CHEESE + agents.CHEESE_BACK + agents.THERE + agents.BACK,
            [1, 0],
            "execution_failure",
        ),
        ("same-butter", agents.CHEESE, [], "reference_drift"),
    ],
)
def test_scripted_agents_get_their_checkpoints_and_failure_class(tmp_path, task, moves, order, failure):
    policy = Scripted(moves)
    record, _ = play(policy, tmp_path, task, len(policy.targets) + 20)
    met = sorted((c.step, number) for number, c in enumerate(record.checkpoints) if c.outcome == "passed")
    assert ([number for _, number in met], record.failure_mode, record.success) == (
        order,
        failure,
        not failure,
    )
    if (
        task == "there-and-back" and record.success
    ):  # It goes on past the last checkpoint, until Then has held.
        assert record.steps >= met[-1][0] + 4


def test_an_episode_has_1200_steps(tmp_path):
    record, _ = play(Scripted(agents.THERE[:1]), tmp_path, "same-butter")
    assert (record.steps, record.failure_mode) == (1200, "storage_failure")


def test_the_oracle_gives_the_first_unmet_checkpoint_at_the_memory_level(tmp_path):
    policy = Scripted(agents.LIGHT)
    record, _ = play(
        policy, tmp_path, "warm-the-stove", 75, settings=Settings(memory=("oracle",)), memory_level=0
    )
    lit = record.checkpoints[0].step
    told = [prompt.partition(" on the plate Memory: ")[2] for prompt in policy.prompts]
    assert told == ["Nothing is done."] * lit + ["The stove was lit."] * (75 - lit)
    assert record.failure_mode == "storage_failure"


def test_frames_and_states_are_those_of_a_plain_loop(tmp_path, tasks):
    from libero_plain import run_plain_loop

    # LIBERO draws for this fact once for each model that it has built, which moves everything else.
    edit(tasks / STOVE / BDDL, "(:init", "(:init (TurnOff flat_stove_1)")
    record, trace = play(Scripted(agents.LIGHT), tmp_path / "script", "warm-the-stove", 72, tasks)
    assert record.checkpoints[0].step < 70  # So the flame appears in the pictures.
    stock = tmp_path / "stock.bddl"
    stock.write_text(re.sub(r"\(And .*", "(And (TurnOff flat_stove_1))", (tasks / STOVE / BDDL).read_text()))
    plain = run_plain_loop(stock, 8, trace.actions)
    plain["state"] = plain["state"].astype(np.float32)

    policy = Replay(trace.actions, history=1)
    options = {"tasks": "warm-the-stove", "episodes": 2, "shard": (1, 2), "max_steps": 72}
    run = evaluate(policy, tmp_path / "run", libero_tasks=tasks, **options)
    assert run.records[0].checkpoints[0].step < 70
    assert (len(policy.frames), len(policy.observations)) == (71, 15)
    for name in ("image", "wrist_image", "state"):
        assert np.array([getattr(f, name) for f in policy.frames]).tobytes() == plain[name][:71].tobytes()
        assert (
            np.array([getattr(o, name) for o in policy.observations]).tobytes() == plain[name][::5].tobytes()
        )
    with open_libero_replay(run.trace("warm-the-stove", 1), 224) as render:  # A trace has single precision.
        assert np.abs(render(70, "agentview").astype(int) - plain["image"][70]).mean() < 0.01


def test_all_stock_files_parse_as_libero_parses_them(libero, tmp_path):
    theirs = import_libero().bddl_utils.robosuite_parse_problem
    paths = sorted(libero.glob("bddl_files/*/*.bddl"))
    assert len(paths) == 130
    for path in paths:
        problem, truth = parse_problem(path.read_text(), path), theirs(path)
        assert problem.instruction.split() == truth["language_instruction"]
        assert [[atom.word, *atom.names] for atom in problem.goal.atoms()] == truth["goal_state"]
        (tmp_path / BDDL).write_text(problem.scene)
        assert theirs(tmp_path / BDDL) == truth | {"goal_state": truth["goal_state"][:1]}


def stock_tasks(libero):
    return [
        *sorted(libero.glob("bddl_files/libero_10/*.bddl")),
        *sorted(libero.glob("bddl_files/libero_goal/*.bddl"))[:2],
    ]


@pytest.mark.parametrize("number", range(12))
def test_our_verdict_on_a_stock_goal_is_libero_s(libero, number):
    """Each state is set in two environments: ours, and LIBERO's own with the untouched file."""
    path, rng = stock_tasks(libero)[number], np.random.default_rng(number)
    problem = parse_problem(path.read_text(), path)
    with closing(LiberoWorld(problem.scene, 7)) as world:
        world.reset()
        stock = import_libero().env_wrapper.ControlEnv(
            str(path), use_camera_obs=False, has_offscreen_renderer=False
        )
        stock.seed(7)
        stock.reset()
        ours, start, verdicts = world._env.sim, stock.get_sim_state(), []
        assert np.array_equal(ours.get_state().flatten(), start)
        for _ in range(150):
            stock.set_state(start)
            for atom in sorted(problem.goal.atoms(), key=lambda atom: len(atom.names)):
                stock.sim.forward()
                if rng.random() < 0.9:
                    move_towards(stock.env, atom, rng)
            stock.sim.forward()
            ours.set_state(stock.sim.get_state())
            ours.forward()
            world._truths.clear()
            verdicts.append(
                (advance(problem.goal, GoalProgress(), world.holds).holds, bool(stock.check_success()))
            )
        stock.close()
    print(path.name, sum(theirs for _, theirs in verdicts), "of", len(verdicts), "true")
    assert set(verdicts) == {(True, True), (False, False)}


def move_towards(env, atom, rng):
    """Put joints anywhere in or past their range, or an object near its target."""
    if len(atom.names) == 1:
        for joint in env.get_object(atom.names[0]).joints:
            low, high = env.sim.model.jnt_range[env.sim.model.joint_name2id(joint)]
            env.sim.data.set_joint_qpos(joint, rng.choice([low, high, rng.uniform(low, high)]))
        return
    joint = env.get_object(atom.names[0]).joints[-1]
    target = env.object_states_dict[atom.names[1]].get_geom_state()["pos"]
    place = target + rng.uniform([-0.02, -0.02, 0], [0.02, 0.02, rng.choice([0.02, 0.08])])
    env.sim.data.set_joint_qpos(joint, [*place, *env.sim.data.get_joint_qpos(joint)[3:]])


def test_workers_shards_and_resuming_give_the_same_episodes(tmp_path, tasks, command):
    flags = ["eval", "--libero-tasks", tasks, "--policy", "random", "--tasks", "object", "--episodes", 2]
    flags += ["--max-steps", 4, "--workers", 1]
    assert command(*flags, "--out", tmp_path / "whole")[0] == 0
    whole = episode_files(tmp_path / "whole", "*")
    assert command(*flags, "--out", tmp_path / "half", "--shard", "1/2")[0] == 0
    assert len(half := episode_files(tmp_path / "half", "*")) == 2 and half.items() <= whole.items()
    (run,) = load_runs([tmp_path / "whole"])
    assert not np.array_equal(*(run.trace("same-butter", index).poses[0] for index in (0, 1)))

    (tmp_path / "whole/episodes/same-butter/0000.json").unlink()
    (tasks / BUTTER / BDDL).write_bytes(b"\xef\xbb\xbf" + (tasks / BUTTER / BDDL).read_bytes().upper())
    (tasks / BUTTER).rename(tasks / "object" / "Same, Butter")
    code, out, err = command(*flags, "--out", tmp_path / "whole")
    assert (code, episode_files(tmp_path / "whole", "*")) == (0, whole)
    assert "holds 1 of 2 episodes already" in err and out.startswith("On LIBERO: 0 of 2 episodes succeeded")

    assert (
        "memory_level (1 against 2)" in command(*flags, "--out", tmp_path / "whole", "--memory-level", 2)[2]
    )
    edit(tasks / "object" / "Same, Butter" / META, "butter_1", "butter_2")
    assert "the version of same-butter" in command(*flags, "--out", tmp_path / "whole")[2]

    assert command("replay", tmp_path / "whole", "same-butter", 0, "--resolution", 128)[0] == 0
    with av.open(tmp_path / "whole/videos/same-butter-0.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == 24


def test_a_failing_model_is_never_scored_and_a_nan_is_no_memory_failure(tmp_path):
    class Failing(Scripted):
        episodes = 0

        def reset(self):
            self.episodes += 1

        def act(self, observation):
            if self.episodes == 1:
                raise MemoryError
            return [np.nan] * 7

    policy = Failing([])
    record, _ = play(policy, tmp_path, "same-butter")
    assert (policy.episodes, record.status, record.failure_mode) == (2, "policy_error", "policy_error")


def test_a_prompt_video_is_given_to_a_policy_that_takes_history(tmp_path, tasks):
    frames = np.zeros((7, 64, 64, 3), np.uint8) + 30 * np.arange(7, dtype=np.uint8)[:, None, None, None]
    (tasks / BUTTER / "prompt.mp4").write_bytes(encode(frames, Fraction(20)))
    watcher, blind = Replay(np.zeros((1, 7)), history=3), Replay(np.zeros((1, 7)))
    record, trace = play(watcher, tmp_path / "watcher", "same-butter", 6, tasks)
    assert [frame.watching for frame in watcher.frames] == [True, True, True, False, False]
    assert [frame.image.mean() for frame in watcher.frames[:3]] == pytest.approx([0, 90, 180], abs=4)
    assert (record.watch_steps, record.steps, trace.timeline.queries) == (7, 6, (7, 12))
    assert record.checkpoints[0].cue_shown is None
    assert play(blind, tmp_path / "blind", "same-butter", 1, tasks)[0].checkpoints[0].cue_shown is False
    assert not blind.frames and np.array_equal(blind.observations[0].image, watcher.observations[0].image)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            BDDL,
            "- plate",
            "- shell_cup",
            "line 15, column 15: .* no object class 'shell_cup'.* only the authors' fork",
        ),
        (BDDL, "LIBERO_Kitchen", "LIBERO_Garage", "line 2, column 9: The installed LIBERO has no problem"),
        (
            BDDL,
            "(And (On butter_1 plate_1))",
            "(WasOpen plate_1)",
            r"line 23, column 5: LIBERO cannot judge \(open",
        ),
        (META, '"on"', '"in"', r"subtask_goals\[0\]: LIBERO cannot judge \(in butter_1 plate_1\)"),
        (
            BDDL,
            "-0.104 0.116 -0.096 0.124",
            "-0.104 -0.084 -0.096 -0.076",
            "line 17, column 3: LIBERO cannot build",
        ),
    ],
)
def test_what_libero_cannot_build_or_judge_is_refused_before_the_first_episode(
    tasks, command, name, old, new, message
):
    edit(tasks / BUTTER / name, old, new)
    code, _, err = command("eval", "--libero-tasks", tasks, "--policy", "random", "--out", tasks / "run")
    assert code == 2 and re.search(f"{name}, {message}", err)
    assert not (tasks / "run").exists()


def test_the_expert_is_refused(tmp_path, command):
    code, _, err = command(
        "eval", "--libero-tasks", TASKS / BUTTER, "--policy", "expert", "--out", tmp_path, "--workers", 1
    )
    assert code == 2 and "can play only memobench's own tasks" in err


def test_the_audit_finds_each_planted_fault_and_eval_still_runs(tmp_path, tasks, command):
    def variant(name, file, *changes):
        folder = shutil.copytree(TASKS / BUTTER, tasks / "object" / name)
        edit(
            folder / BDDL, "put the butter", f"{name}: put the butter" if name != "twin" else "put the butter"
        )
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            edit(folder / file, old, new)
        return folder

    left, right = "(-0.104 -0.084 -0.096 -0.076)", "(-0.104 0.116 -0.096 0.124)"
    variant("twin", META, "butter_1", "butter_2")
    variant("shuffled", BDDL, right, "BOTH", left, "BOTH", "BOTH", left + right)
    variant("free", META, '["on", "butter_1", "plate_1"]', '{"not": ["on", "butter_1", "plate_1"]}')
    variant("ragged", META, "[0, 0, 0]", "[0, 0]")
    variant("unknown", META, "butter_1", "butter_9")
    (variant("bare", META) / META).unlink()
    flags = ["--libero-tasks", tasks, "--workers", 1]
    code, out, _ = command(
        "audit", *flags, "--tasks", "object", "--episodes", 4, "--out", tmp_path / "audit.json"
    )
    report = json.loads((tmp_path / "audit.json").read_text())
    failed = {
        task["task"]: [f["check"] for f in task["findings"] if not f["passed"]] for task in report["tasks"]
    }
    assert failed == {
        **{name: [] for name in ("same-butter", "twin", "shuffled")},
        **{name: ["files"] for name in ("ragged", "unknown", "bare")},
        "free": ["start", "answer"],
    }
    assert code == 1 and "3 of 7 tasks pass" in out
    run = ["--policy", "random", "--episodes", 1, "--max-steps", 2, "--out", tmp_path / "run"]
    code, out, _ = command("eval", *flags, "--tasks", "free", *run)
    assert code == 0 and "1 checkpoint held at the policy's first step" in out


def test_the_replan_study(tmp_path, command):
    flags = [
        "--libero-tasks",
        TASKS / STOVE,
        "--policy",
        "py:still_policies:Still",
        "--episodes",
        1,
        "--max-steps",
        8,
    ]
    code, out, _ = command("study", "replan", *flags, "--at", "2,4", "--out", tmp_path / "study")
    assert code == 0 and "MSR ordered" in out and (tmp_path / "study" / "plot.pdf").exists()
    runs = load_runs([tmp_path / "study" / f"replan-{count}" for count in (2, 4)])
    assert [run.trace("warm-the-stove", 0).timeline.queries for run in runs] == [(0, 2, 4, 6), (0, 4)]
    code, _, err = command("study", "order", *flags, "--out", tmp_path / "order")
    assert code == 2 and "The order study does not apply" in err
