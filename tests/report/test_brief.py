"""The terminal's output starts with the answer and fits a screen."""

import dataclasses
from pathlib import Path

import msgspec
import pytest
from synthetic_runs import episodes, run_of, stored
from synthetic_seeds import TASKS, seed_run, store_method

SCREEN = 80, 30


@pytest.fixture
def screen(command, monkeypatch):
    """Runs a command at a terminal, and returns the lines that it fills."""
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("COLUMNS", str(SCREEN[0]))

    def run(*arguments):
        lines = command(*arguments)[1].splitlines()
        return [line[at : at + SCREEN[0]] for line in lines for at in range(0, len(line) or 1, SCREEN[0])]

    return run


def test_each_command_starts_with_its_answer_and_fits(screen, tmp_path):
    tasks = {f"{name}-{n}": family for name, family in TASKS.items() for n in range(2)}
    store_method(tmp_path, "a", [0.6] * 3, tasks=tasks, count=8)
    store_method(tmp_path, "b", [1] * 3, tasks=tasks, count=8)
    for arguments, answer in (
        (["report", tmp_path / "a-0"], "Diagnosis: Fails at storage"),
        (["report", tmp_path], "Diagnoses"),
        (["report", tmp_path, "--by", "method=a"], "a: Fails at storage"),
        (["report", tmp_path, "--by", "method"], "2 groups"),
        (["compare", tmp_path / "a-0", tmp_path / "b-0"], "B is higher in SR"),
        (["compare", tmp_path, "--by", "method"], "b is higher than a in SR"),
    ):
        short, full = screen(*arguments), screen(*arguments, "--full")
        assert short[0].startswith(answer) and len(short) <= SCREEN[1] < len(full), "\n".join(short)
        assert "--full" in short[-1] and any("by task" in line.lower() for line in full)


def test_many_runs_are_cut_short_and_it_says_so(screen, tmp_path):
    for number in range(30):
        stored(seed_run(1, tasks={"t": "object"}, count=1), tmp_path / f"run-{number}")
    lines = screen("report", tmp_path)
    assert len(lines) <= SCREEN[1] and "Not shown: 18 more rows." in lines


def test_no_caveat_is_left_for_the_full_report(command, tmp_path):
    run = run_of(episodes(["wrong"] * 12, cue=False), open_book=0.5, memory=("shuffled",))
    broken = msgspec.structs.replace(
        run.records[0], status="policy_error", failure_mode="policy_error", error="NaN"
    )
    out = command("report", stored(dataclasses.replace(run, records=(broken, *run.records[1:])), tmp_path))[1]
    for caveat in (
        "never shown the cue at 12",
        "not a score of memory",
        "shuffled on purpose",
        "policy error",
    ):
        assert caveat in out


def test_the_worst_tasks_are_named(command, tmp_path):
    stale = {"bad": 40, "fine": 0, "poor": 30}
    records = [
        r
        for task, n in stale.items()
        for r in episodes(
            ["passed stale"] * n + ["passed passed"] * (40 - n), ["storage", "update"], task=task
        )
    ]
    assert (
        "Worst at update: bad (0 of 40) and poor (10 of 40)."
        in command("report", stored(run_of(records), tmp_path))[1]
    )


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_a_study_keeps_its_paired_changes_for_the_full_report(screen, flags):
    lines = screen("report", Path(__file__).parents[1] / "samples" / "study-v1", *flags)
    assert lines[0].startswith("The oracle study" if flags else "There is no clear change")
    assert (len(lines) > SCREEN[1]) == any("Holm" in line for line in lines) == bool(flags)
