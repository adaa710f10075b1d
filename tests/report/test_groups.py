"""`report` and `compare` on groups of runs."""

import csv
import io
import json
import shutil
import statistics

import pytest
from synthetic_runs import stored
from synthetic_seeds import seed_run, store_method

from memobench import UsageError
from memobench.metrics.group_summary import summarize_groups
from memobench.results.groups import make_group, select_groups

SMALL = {"tasks": {"t": "object"}, "count": 1}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`gru` goes stale in its first seed and is perfect in two. `window` passes nothing."""
    root, size = tmp_path_factory.mktemp("runs"), {"tasks": {"t": "object"}, "count": 32}
    store_method(root, "gru", [(1, 0, 1), 1, 1], (50, 100), **size)
    return store_method(root, "window", [0, 0, 0], (100,), **size)


def as_json(command, *arguments):
    code, out, err = command(*arguments, "--format", "json")
    assert code == 0, err
    return json.loads(out)


def test_a_report_gives_the_mean_the_spread_each_seed_and_the_count_of_each_fault(command, runs):
    gru, window = as_json(command, "report", runs, "--by", "method")["groups"]
    assert gru["overall"]["sr"] == {
        "mean": pytest.approx(2 / 3),
        "sd": pytest.approx(3**-0.5),
        "values": [0, 1, 1],
    }
    assert [(seed["seed"], seed["step"], seed["run"]) for seed in gru["seeds"]][2] == ("2", 100, "gru-2-100")
    assert gru["diagnosis"] == {
        "headline": "Fails at update checkpoints in 1 of 3 seeds; no fault found in 2 of 3 seeds",
        "faults": {"update": ["0"]},
    }
    assert window["diagnosis"]["headline"] == "Fails at storage checkpoints in 3 of 3 seeds"
    early = [
        as_json(command, "report", runs / f"gru-{seed}-50")["overall"]["msr"]["value"] for seed in range(3)
    ]
    assert [point["step"] for point in gru["curve"]] == [50, 100] and window["curve"] == []
    assert gru["curve"][0]["overall"]["msr"]["sd"] == pytest.approx(statistics.stdev(early))


@pytest.mark.parametrize("format", ["table", "md", "latex", "html"])
def test_each_format_says_in_how_many_seeds(command, runs, format):
    flags = ["--videos", 0] if format == "html" else []
    code, out, _ = command("report", runs, "--by", "method", "--format", format, *flags)
    assert code == 0 and "update checkpoints in 1 of 3 seeds" in out and "57.7" in out


def test_csv_has_each_seeds_value(command, runs):
    rows = csv.DictReader(io.StringIO(command("report", runs, "--by", "method", "--format", "csv")[1]))
    found = [row for row in rows if (row["group"], row["scope"], row["measure"]) == ("gru", "overall", "sr")]
    assert [(row["seed"], float(row["value"])) for row in found] == [("0", 0), ("1", 1), ("2", 1)]


def test_names_and_tags_give_the_same_comparison(command, runs):
    tagged = as_json(command, "compare", runs, "--by", "method=window,gru")
    named = as_json(
        command, "compare", f"window={runs}/window-*", *(f"gru={runs}/gru-{n}-*" for n in range(3))
    )
    assert tagged == named == as_json(command, "compare", *sorted(runs.iterdir())[::-1], "--by", "method")
    assert (tagged["a"], tagged["overall"]["msr"]["value"]) == ("window", 1)
    out = command("compare", runs, "--by", "method=window,gru")[1]
    assert out.startswith("gru is higher than window in MSR by 100.0 points\n")
    assert "No clear difference between window and gru in SR, MUR and MCR." in out
    rows = csv.DictReader(
        io.StringIO(command("compare", runs, "--by", "method=window,gru", "--format", "csv")[1])
    )
    assert float(next(rows)["p"]) == tagged["overall"]["sr"]["p"]


def test_a_difference_that_the_correction_removes_is_pointed_out(command, tmp_path):
    for method, skill in (("a", 0), ("b", 1)):
        store_method(tmp_path, method, [skill] * 3, tasks={"t": "object"}, count=24)
    out = command("compare", tmp_path, "--by", "method")[1]
    assert out.startswith("No clear difference") and "only before Holm's" in out and "too few scenes" in out


def test_one_run_against_a_group_gets_no_verdict(command, runs):
    out = command("compare", runs / "window-0-100", f"gru={runs}/gru-*")[1]
    assert out.startswith("Too few seeds to tell") and "needs 3 training seeds of each" in out


def test_a_tag_can_pick_a_step(runs):
    groups = select_groups([str(runs)], ["method", "step=50"])
    assert [(group.name, [run.name for run in group.runs]) for group in groups] == [
        ("gru", ["gru-0-50", "gru-1-50", "gru-2-50"])
    ]
    assert [group.name for group in select_groups([f"g={runs}/gru-*"], ["step"])] == [
        "g, step=50",
        "g, step=100",
    ]


def test_folders_may_be_nested_sharded_and_have_equals_signs(command, tmp_path):
    for seed in (10, 9):
        run = seed_run(1, tasks={"t": "object"}, count=2, tags={"seed": seed})
        for part in (0, 1):
            stored(run, tmp_path / "lr=0.1" / f"seed={seed}" / str(part), (part, 2))
    (tmp_path / "lr=0.1" / "report.html").touch()
    (group,) = as_json(command, "report", f"a={tmp_path}/lr=0.1/*")["groups"]
    assert group["complete"] and [seed["seed"] for seed in group["seeds"]] == ["9", "10"]
    for words in ([tmp_path], [tmp_path / "lr=0.1" / "*"], (tmp_path / "lr=0.1").iterdir()):
        code, out, err = command("report", *words, "--format", "json")
        assert (code, len(json.loads(out)), err) == (0, 2, "")


def test_runs_and_groups_that_share_a_name_stay_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("x/seed-0", "y/seed-0", "a"):
        stored(seed_run(1, folder, **SMALL), tmp_path / folder)
    groups = select_groups(["a=x/*", "b=y/*", "a"])
    assert [[run.name for run in group.runs] for group in groups] == [["x/seed-0"], ["y/seed-0"], ["a"]]


def test_an_unfinished_seed_leaves_no_mean_and_a_seed_that_never_began_is_named(command, tmp_path):
    store_method(tmp_path, "a", [1, 1, 0], tasks={"t": "object"}, count=2)
    shutil.rmtree(tmp_path / "a-2" / "episodes")
    (tmp_path / "a-3").mkdir()
    code, out, err = command("report", f"a={tmp_path}/a-*", "--format", "json")
    (group,) = json.loads(out)["groups"]
    assert (code, group["overall"], group["families"]["object"], group["tasks"]["t"]) == (1, {}, {}, {})
    assert "a-2 lacks episodes" in err and "a-3 matches" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report {} --by lr", "has no tag 'lr'. Its tags are method, seed and step."),
        ("report {} --by method=gur", "Did you mean 'gru'?"),
        ("report all={}", "are both tagged seed 0 and step 100. Add --by method"),
        ("report a={}/lstm-*", "No folder matches"),
        ("report ={}", "lacks a name"),
        ("report {} --figure seeds", "needs a file"),
        ("report {} --figure seeds --format svg", "Choose from: rates"),
        ("report w={}/window-* --figure curves --format svg", "no curves to draw"),
        ("compare {} --by seed,method", "a comparison takes two"),
        ("compare {}", "There must be two runs"),
        ("compare {0}/gru-* {0}/window-*", "give it a name"),
        ("compare a={0}/gru-* b={0}/gru-1-*", "is in both a and b"),
    ],
)
def test_bad_groups_get_one_message(command, runs, arguments, message):
    code, out, err = command(*(word.format(runs) for word in arguments.split()))
    assert (code, out, len(err.splitlines())) == (2, "", 1) and message in err


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"replan": 9}, "differ in replan"),
        ({"tasks": {"u": "object"}}, "differ in tasks"),
        ({"tags": {"step": 5}}, "b has the tag step and a does not"),
    ],
)
def test_runs_that_are_not_seeds_of_one_method_are_refused(other, message):
    with pytest.raises(UsageError, match=message):
        make_group("g", [seed_run(1, "a", **SMALL), seed_run(1, "b", **SMALL | other)])


def test_checkpoints_of_one_training_are_not_counted_as_seeds():
    group = make_group(
        "g", [seed_run(1, f"r{step}", tags={"step": step}, **SMALL) for step in ("1e3", 200, 30)]
    )
    assert [[run.name for run in seed.runs] for seed in group.seeds] == [["r30", "r200", "r1e3"]]
    with pytest.raises(UsageError, match="Correct it to a number"):
        make_group("g", [seed_run(1, tags={"step": "last"}, **SMALL)])


def test_what_could_mislead_is_said():
    same = [seed_run(1, name, policy=f"trained:{name}@12ab", **SMALL) for name in "ab"]
    assert "are of the same model" in make_group("g", same).notes[0]
    uneven = [seed_run(1, f"r{n}", tags={"seed": n, "step": n + 1, "lr": n}, seed=n, **SMALL) for n in (0, 1)]
    steps, varied = make_group("g", uneven).notes
    assert "different training steps: 1 and 2" in steps and "the tag lr and their scenes" in varied
    groups = [make_group(level, [seed_run(1, level=level, **SMALL)]) for level in ("easy", "hard")]
    assert "differ in level, so their means cannot be compared" in summarize_groups(groups)[0].warnings[0]
