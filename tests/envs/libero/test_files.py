"""Reading task folders. None of this needs LIBERO."""

import json
import math
import re
import subprocess
import sys
import time
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libero_goals import NAMES, goals
from libero_policies import TASKS, edit

from memobench import UsageError
from memobench.envs.libero.bddl import parse_problem
from memobench.envs.libero.meta_file import MetaFile
from memobench.envs.libero.prompt_video import PromptVideoReader
from memobench.envs.libero.task import BDDL, META, read_task
from memobench.envs.libero.task_folders import select_folders
from memobench.envs.libero.text_files import TaskFileError
from memobench.report.video import encode

STOVE = "temporal/warm_the_stove"
TEXT, FIELDS = (TASKS / STOVE / BDDL).read_text(), json.loads((TASKS / STOVE / META).read_text())
GOAL = re.search(r"\(And .*", TEXT)[0]


def meaning(root, selector=None):
    tasks = map(read_task, select_folders(root, selector))
    return [(task.name, task.family, task.version, task.problem.instruction) for task in tasks]


def test_a_sample_reads_as_written():
    task = read_task(*select_folders(TASKS / STOVE))
    assert (task.name, task.family, task.prompt) == ("warm-the-stove", "temporal", None)
    assert task.problem.instruction == "light the stove, put it out, and then put the butter on the plate"
    assert str(task.problem.goal) == GOAL.lower()
    assert str(task.checkpoints[1].goal) == "(and (wasturnedon flat_stove_1) (not (turnon flat_stove_1)))"
    assert task.checkpoints[2].memory.operations == ("update", "compression", "compression")
    assert "(:goal (and (turnon flat_stove_1)))" in task.problem.scene


@given(goals(), st.randoms(use_true_random=True))
@settings(max_examples=60)
def test_any_goal_reads_back_whatever_its_case_spacing_and_comments(goal, rng):
    plain = TEXT.replace(GOAL, str(goal))
    gaps = (" ", "\t", "\n\n", "  ; a (comment\n")
    words = re.findall(r"[()]|[^\s()]+", plain.partition("\n")[2])
    messy = "".join(rng.choice([word, word.upper(), word.title()]) + rng.choice(gaps) for word in words)
    problem = parse_problem(messy, "file")
    assert problem.goal == goal
    assert problem.scene == parse_problem(plain, "file").scene == parse_problem(problem.scene, "file").scene


@given(goals(("and", "or")))
@settings(max_examples=50)
def test_any_goal_of_a_meta_file_reads_back(goal):
    def as_json(goal):
        parts = list(map(as_json, goal.parts))
        return (
            {goal.word.title(): parts[0] if goal.word == "not" else parts}
            if parts
            else [goal.word.upper(), *goal.names]
        )

    text = json.dumps(FIELDS | {"subtask_goals": [as_json(goal)] * 3})
    assert MetaFile(text, "file").goals(NAMES) == (goal,) * 3


@given(st.randoms(use_true_random=True))
@settings(max_examples=200)
def test_a_corrupted_file_is_read_or_refused_with_its_place(rng):
    words = re.findall(r"[()]|[^\s()]+", TEXT.partition("\n")[2])
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(words))
        words[at : at + rng.randint(0, 2)] = rng.choice(
            [[], ["(", ")"], ["-"], ["1e999"], [rng.choice(words)]]
        )
    try:
        scene = parse_problem(" ".join(words), "file").scene
    except TaskFileError as error:
        assert re.match(r"file, line 1, column \d+: \S.*\.$", str(error))
    else:
        assert parse_problem(scene, "file").scene == scene


values = st.recursive(
    st.sampled_from([None, True, -2, 0, 1.5, math.nan, "", "on", "open", *NAMES]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["and", "not", "x"]), inner),
    max_leaves=6,
)


@given(st.sampled_from(list(FIELDS)), values, st.booleans())
@settings(max_examples=100)
def test_any_value_in_a_meta_file_is_read_or_refused_with_its_key(key, value, as_row):
    fields = FIELDS | {"subtask_goals": [["open", NAMES[0]]] * 3}
    fields[key] = [value, *fields[key][1:]] if as_row else value
    try:
        meta = MetaFile(json.dumps(fields), "file")
        assert len(meta.memories()) == len(meta.goals(NAMES)) == 3
    except TaskFileError as error:
        assert str(error).startswith("file, ") and key in str(error)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n\n" + text.replace("\n", " \n\n")).encode(),
    ],
)
def test_how_files_are_saved_changes_nothing(tasks, save):
    for path in tasks.glob("*/*/*"):
        path.write_bytes(save(path.read_text()))
    assert meaning(tasks) == meaning(TASKS)


def test_how_folders_are_named_changes_nothing(tasks):
    (tasks / STOVE / BDDL).write_text(TEXT.upper())
    (tasks / STOVE / META).rename(tasks / STOVE / META.upper())
    (tasks / STOVE).rename(tasks / "temporal" / "Warm, the - Stove ")
    (tasks / "temporal").rename(tasks / "1, Temporal Memory")
    (tasks / "object" / ".ipynb_checkpoints").mkdir()
    (tasks / "notes" / "old").mkdir(parents=True)
    assert meaning(tasks) == meaning(TASKS)
    for selector in ("Warm, the - Stove", "TEMPORAL", "warm*", "warm_the_stove,"):
        assert meaning(tasks, selector) == meaning(TASKS)[:1]
    assert meaning(tasks / "object") == meaning(tasks, "same-butter")


def test_a_change_of_meaning_changes_the_version(tasks):
    versions = {meaning(tasks, "temporal")[0][2]}
    for name, old, new in [
        (BDDL, "-0.154", "-0.155"),
        (BDDL, "(On butter_1 plate_1)", ""),
        (META, "lit", "on"),
    ]:
        edit(tasks / STOVE / name, old, new)
        versions.add(meaning(tasks, "temporal")[0][2])
    assert len(versions) == 4


def test_an_angle_is_evaluated_without_running_code():
    scene = parse_problem(TEXT.replace("((0 0))", "((-pi/2 0.5*np.pi))"), "file").scene
    assert f"(({-math.pi / 2!r} {math.pi / 2!r}))" in scene


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            BDDL,
            "(WasTurnedon",
            "(WasTurnOn",
            "line 24, column 10: Unknown predicate 'wasturnon'. Did you mean",
        ),
        (
            BDDL,
            "(On butter_1 plate_1)",
            "(On butter_2 plate_1)",
            "line 24, column 65: Unknown entity 'butter_2'",
        ),
        (
            BDDL,
            "(On butter_1 plate_1)",
            "(On butter_1)",
            "line 24, column 65: 'on' takes two names, and has 1",
        ),
        (BDDL, "(Not (TurnOn flat_stove_1))", "(Not)", "line 24, column 37: 'not' takes one goal, and has 0"),
        (BDDL, "(On plate_1 kitchen", "(WasOpen plate_1 kitchen", "line 21, column 5: Unknown predicate"),
        (BDDL, "plate_1 - plate\n  )", "plate_1 - plate", "line 14, column 3: This bracket is never closed"),
        (BDDL, "plate_1 - plate", "plate_1 - plate))", "line 17, column 3: This bracket closes nothing"),
        (
            BDDL,
            "plate_1 - plate",
            "plate_1 - butter",
            "line 16, column 15: The class 'butter' is listed twice",
        ),
        (BDDL, "plate_1 - plate", "plate_1", "line 16, column 5: 'plate_1' has no class"),
        (BDDL, "(:language", "(:langauge", "line 2, column 1: There is no (:language ...)"),
        (BDDL, "((0 0))", "((0 exit))", "line 6, column 101: 'exit' is not a number"),
        (BDDL, "((0 0))", "((0 9**9**9**9))", "line 6, column 101: '9**9**9**9' is not a number"),
        (META, "[0, 1, 1], ", "", "operating_type: Its length is 2, and that of memory is 3"),
        (META, "[0, 1, 1]", "[0, 1]", "operating_type[1]: It is [0, 1]. Give a list of three"),
        (META, "[0, 1, 1]", "[0, 1, 3]", "operating_type[1]: It is [0, 1, 3]. Give 0 (storage)"),
        (META, '"Nothing is done."', '"\\ud800"', "memory[0]: A \\u escape here is half of a character"),
        (
            META,
            '"not": ["turnon"',
            '"not": ["lit"',
            "subtask_goals[1].and[1].not[0]: Unknown predicate 'lit'",
        ),
        (META, '"subtask_goals"', '"goals"', "subtask_goals: This key is missing"),
        (META, '"key_frame"', '"Memory"', '"Memory": This key is given twice'),
        (META, "[-1, -1, -1]", "[-1, -1, -1] -", "line 13, column 29: This is not JSON"),
    ],
)
def test_a_broken_file_is_refused_with_its_name_the_place_and_the_cause(
    tasks, command, name, old, new, message
):
    edit(tasks / STOVE / name, old, new)
    code, out, err = command("eval", "--libero-tasks", tasks, "--policy", "random", "--out", tasks / "run")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith(f"memobench: {tasks / STOVE / name}, {message}")
    assert not (tasks / "run").exists()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (BDDL, "(" * 200_000, "nest more than 32 deep"),
        (BDDL, TEXT + " " * 300_000, "larger than 256 KiB"),
        (BDDL, TEXT.replace(GOAL, f"(Or {'(Up butter_1)' * 501})"), "more than 500 atoms"),
        (META, "[" * 200_000, "nest more than 32 deep"),
        (
            META,
            json.dumps(FIELDS).replace('["on", "butter_1", "plate_1"]', '{"not":' * 40 + "1" + "}" * 40),
            "32 deep",
        ),
        (META, "9" * 100_000, "absurdly long"),
        (META, json.dumps({"memory": [[]] * 101}), "101 checkpoints"),
    ],
    ids=range(7),
)
def test_absurd_size_or_nesting_is_refused_at_once(tasks, name, text, message):
    (tasks / STOVE / name).write_text(text)
    start = time.process_time()
    with pytest.raises(UsageError, match=message):
        meaning(tasks)
    assert time.process_time() - start < 1


@pytest.mark.parametrize("lost", [[META], [BDDL], [META, BDDL]])
def test_a_task_that_lacks_a_file_is_refused_and_not_skipped(tasks, lost):
    for name in lost:
        (tasks / STOVE / name).unlink()
    for root in (tasks, tasks / "temporal"):
        with pytest.raises(UsageError, match=f"{lost[-1]}: This file is missing"):
            meaning(root)
    assert meaning(tasks, "object") == meaning(TASKS, "object")


def test_folders_that_cannot_be_named_are_refused(tasks):
    with pytest.raises(UsageError, match="not a folder"):
        select_folders(tasks / "nowhere")
    with pytest.raises(UsageError, match="There is no task in"):
        select_folders(tasks.parent)
    with pytest.raises(UsageError, match="Did you mean 'same-butter'"):
        select_folders(tasks, "some-butter")
    (tasks / "object" / "warm the stove").symlink_to(tasks / STOVE)
    assert [folder.name for folder in select_folders(tasks, "*stove")] == [
        "temporal-warm-the-stove",
        "object-warm-the-stove",
    ]
    (tasks / "object" / "Same, butter").symlink_to(tasks / STOVE)
    with pytest.raises(UsageError, match="would both be the task same-butter"):
        select_folders(tasks)
    (tasks / "object").rename(tasks / "misc")
    with pytest.raises(UsageError, match="cannot be told from 'misc'"):
        select_folders(tasks)


@pytest.mark.parametrize(("width", "wrist"), [(64, 0), (128, 200)])
def test_a_prompt_video_gives_one_camera_or_two(tasks, width, wrist):
    frames = np.full((6, 64, width, 3), 200, np.uint8)
    frames[:, :, :64] = 30 * np.arange(6)[:, None, None, None]
    (tasks / STOVE / "prompt.mp4").write_bytes(encode(frames, Fraction(20)))
    task = read_task(*select_folders(tasks / STOVE))
    assert task.prompt.frames == 6 and task.version != meaning(TASKS)[0][2]
    screening = PromptVideoReader(task.prompt, 32)
    for number in (0, 1, 5):
        views = screening.views(number)
        assert views["agentview"].shape == views["wrist"].shape == (32, 32, 3)
        assert [view.mean() for view in views.values()] == pytest.approx([30 * number, wrist], abs=4)
    screening.close()
    (tasks / STOVE / "prompt.mp4").write_text("Not a video.")
    with pytest.raises(UsageError, match="has changed since the run began"):
        PromptVideoReader(task.prompt, 32)
    with pytest.raises(UsageError, match=r"prompt\.mp4, frame 0: It cannot be decoded"):
        meaning(tasks)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--level", "hard"], "--level does not apply to --libero-tasks"),
        (["--memory", "oracle,wiped"], "--memory wiped does not apply"),
        (["--memory", "oracle", "--granularity", "fine"], "--memory-level picks the oracle's text"),
        (["--memory-level", "3"], "--memory-level is 3"),
        (["--max-steps", "0"], "--max-steps is 0"),
    ],
)
def test_a_flag_without_a_meaning_on_libero_is_refused(command, tmp_path, flags, message):
    code, _, err = command("eval", "--libero-tasks", TASKS, "--policy", "random", "--out", tmp_path, *flags)
    assert code == 2 and message in err


def test_libero_s_flags_are_refused_without_it(command, tmp_path):
    code, _, err = command("eval", "--policy", "random", "--out", tmp_path, "--memory-level", "1")
    assert code == 2 and "--memory-level applies only to tasks on LIBERO" in err


def test_without_libero_the_flag_says_how_to_install_it(tmp_path):
    flags = ["--libero-tasks", str(TASKS)]
    run = [*flags, "--policy", "random", "--out", "run"]
    commands = [["eval", *run], ["study", "replan", *run], ["audit", *flags]]
    hidden = "import sys; sys.modules['libero'] = None; from memobench.cli.main import main"
    code = f"{hidden}; print(*map(main, {commands}))"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "2 2 2\n"
    assert result.stderr.count("not installed. In memobench's folder, run: pip install '.[libero]'") == 3
    assert not list(tmp_path.iterdir())
