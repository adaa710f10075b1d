import csv
import importlib
import json
import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from synthetic_runs import episode, run_of

from memobench import Policy, Settings, UsageError
from memobench.studies.conditions import design
from memobench.studies.content import study_content
from memobench.studies.folder import Study, StudyPlan, load_study
from memobench.studies.generalization.swaps import find_swaps
from memobench.studies.plots import plot
from memobench.studies.run_study import run_study
from memobench.studies.summary import summarize_study
from memobench.tasks.registry import find_task, select_tasks

ALL = "passed passed passed"
NAMES = ("storage-0", "update-1", "compression-2")
SAMPLE = Path(__file__).parents[1] / "samples" / "generalization-v1"


def perfect(index):
    return ALL


def guess(index):
    return "passed wrong" if index % 4 == 0 else "wrong"


def study_of(seen, unseen, swaps=None, episodes=48, **settings):
    """`seen` and `unseen` give, for each task, a function from an episode's index to its outcomes."""
    runs = {
        name: run_of(
            [episode(n, play(n), task=task) for task, play in plays.items() for n in range(episodes)],
            unseen=held_out,
            **settings,
        )
        for name, held_out, plays in (("seen", (), seen), ("unseen-objects", ("objects",), unseen))
    }
    plan = StudyPlan(
        study="generalization",
        policy="policy",
        conditions={name: run.plan.settings for name, run in runs.items()},
        swaps={"unseen-objects": swaps or dict.fromkeys(seen, NAMES)},
    )
    return Study(plan, runs)


def found(*args, **kwargs):
    summary = summarize_study(study_of(*args, **kwargs))
    return summary.held_out["objects"], " ".join(summary.statement)


def test_a_robust_policy_holds_and_what_was_not_played_is_untested():
    effect, text = found({"a": perfect}, {"a": perfect})
    assert effect.verdict == "holds"
    assert text.startswith(
        "The policy's choice accuracy holds with unseen objects. Unseen rooms and wordings"
    )
    assert list(effect.measures) == ["accuracy", "storage", "update", "compression", "sr"]


def test_only_checkpoints_that_came_up_in_both_are_paired():
    effect, text = found({"a": perfect}, {"a": guess})
    assert effect.verdict == "drops"
    counts = {name: (m.seen.n, m.unseen.n, m.change.n) for name, m in effect.measures.items()}
    assert counts == {"accuracy": (60,) * 3, "storage": (48,) * 3, "update": (12,) * 3, "sr": (48,) * 3}
    storage = effect.measures["storage"]
    assert (storage.seen.value, storage.unseen.value, storage.change.value) == (1, 0.25, -0.75)
    assert "No compression checkpoint had a choice in both conditions. With --probe" in text


def test_a_task_that_was_not_changed_does_not_dilute_the_drop():
    effect, text = found({"a": perfect, "b": perfect}, {"a": guess, "b": perfect}, {"a": NAMES})
    assert effect.measures == found({"a": perfect}, {"a": guess})[0].measures
    assert effect.tasks == ("a",) and "It leaves out b, since" in text


def test_a_checkpoint_that_was_not_changed_does_not_count():
    effect, _ = found({"a": perfect}, {"a": perfect}, {"a": NAMES[1:2]})
    assert list(effect.measures) == ["accuracy", "update", "sr"]


def test_a_policy_at_chance_is_not_called_robust():
    effect, text = found({"a": guess}, {"a": guess})
    assert effect.verdict == "at_chance" and "holds" not in text
    effect, text = found({"a": perfect, "b": guess}, {"a": perfect, "b": guess})
    assert effect.verdict == "holds" and "It says nothing of b," in text


def test_a_policy_that_stops_choosing_drops_though_its_choices_are_right():
    effect, text = found({"a": perfect}, {"a": lambda n: ALL if n % 2 else "idle"})
    assert (effect.verdict, effect.measures["accuracy"].change.value) == ("drops", 0)
    assert "how often a choice is made (from 100% to 75%)" in text.replace(".0%", "%")
    silent = study_of({"a": perfect}, {"a": lambda n: ""}, probe=True)
    assert summarize_study(silent).held_out["objects"].verdict == "drops"
    assert plot(summarize_study(silent), "svg")


@pytest.mark.parametrize(("episodes", "verdict"), [(48, "drops"), (16, "unclear")])
def test_an_average_does_not_hide_one_task_that_collapses(episodes, verdict):
    seen = dict.fromkeys("abcdefghijklmnop", perfect)
    effect, text = found(seen, seen | {"p": guess}, episodes=episodes)
    assert effect.verdict == verdict and re.search(r"drops? in [^.]*\bp\.", text)


def test_a_few_scenes_show_neither_a_drop_nor_its_absence():
    for unseen in (perfect, guess):
        effect, text = found({"a": perfect}, {"a": unseen}, episodes=8)
        assert effect.verdict == "unclear" and "With only 2 scenes" in text


def test_a_perfect_policy_is_not_said_to_be_at_chance_for_want_of_episodes():
    assert found({"a": perfect}, {"a": perfect}, episodes=1)[0].verdict == "unclear"


def test_the_csv_has_the_seen_rate_of_each_pair():
    content = study_content(study_of({"a": perfect}, {"a": guess}))
    values = {(row[1], row[2]): row[3] for row in content.rows}
    assert (values["seen", "storage_paired_with_unseen-objects"], values["unseen-objects", "storage"]) == (
        1,
        0.25,
    )
    assert values["unseen-objects", "accuracy_in_a"] == 0.2


class First(Policy):
    def choose(self, observation):
        return 0


def conditions(tasks, **settings):
    planned = design("generalization", First(), Settings(hands="scripted", level="easy", **settings))
    return find_swaps(planned, tasks)


def test_a_set_that_changes_nothing_is_left_out():
    planned, swaps = conditions(select_tasks("lamp-order,pointed-out"), look="varied")
    assert [(s.look, s.unseen) for s in planned.conditions.values()] == [
        ("varied", unseen) for unseen in ((), ("rooms",), ("objects",), ("wordings",))
    ]
    assert list(swaps["unseen-objects"]) == ["pointed-out"] and len(swaps["unseen-rooms"]) == 2
    planned, swaps = conditions([find_task("what-failed")], observe="state")
    assert list(planned.conditions) == ["seen", "unseen-wordings"] and len(planned.notes) == 2


def test_a_users_task_counts_where_it_has_held_out_wordings(tmp_path):
    source = Path(importlib.import_module("memobench.tasks.temporal.burner_left_on").__file__).read_text()
    (tmp_path / "a.py").write_text(source := source.replace("burner_left_on", "mine"))
    with pytest.raises(UsageError, match=r"nothing to compare.*no question there has a held-out wording"):
        conditions(select_tasks(str(tmp_path / "a.py")), observe="state")
    (tmp_path / "b.py").write_text(source.replace("act(instruction", "act(instruction, held_out=['Off.']", 1))
    swaps = conditions(select_tasks(str(tmp_path / "b.py")), observe="state")[1]
    assert swaps == {"unseen-wordings": {"mine": ("only-burner",)}}


@pytest.mark.parametrize(
    ("settings", "message"), [({"unseen": ("rooms",)}, "itself"), ({"split": "train"}, "held out")]
)
def test_settings_that_leave_nothing_held_out_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        conditions([], **settings)


def test_a_stored_study_is_reported_in_every_format(command, tmp_path):
    summary = json.loads(command("report", SAMPLE, "--format", "json")[1])
    assert {name: effect["tasks"] for name, effect in summary["held_out"].items()} == {
        "rooms": [], "objects": [], "wordings": ["lamp-order"],
    }  # fmt: skip
    rows = list(csv.DictReader(command("report", SAMPLE, "--format", "csv")[1].splitlines()))
    assert {row["condition"] for row in rows} == {"seen", "unseen-wordings"}
    assert "Seen against unseen" in command("report", SAMPLE, "--format", "markdown")[1]
    damaged = shutil.copytree(SAMPLE, tmp_path / "study") / "study.json"
    damaged.write_text(json.dumps(json.loads(damaged.read_text()) | {"swaps": {}}))
    with pytest.raises(UsageError, match="damaged"):
        load_study(damaged.parent)


@pytest.mark.full
def test_shards_grow_and_merge_to_the_whole(tmp_path):
    settings = Settings(hands="scripted", level="easy", observe="state", look="varied")

    def play(name, tasks, **options):
        return run_study(
            "generalization", First(), tmp_path / name, tasks=tasks, episodes=3, settings=settings, label="a",
            **options,
        )  # fmt: skip

    whole = summarize_study(play("whole", "lamp-order,pointed-out"))
    for tasks in ("lamp-order", "lamp-order,pointed-out"):
        for part in range(2):
            play(str(part), tasks, shard=(part, 2))
    assert whole.complete and summarize_study(load_study(tmp_path / "0", tmp_path / "1")) == whole
    settings = replace(settings, look="plain")
    with pytest.raises(UsageError, match="look"):
        play("whole", "lamp-order,pointed-out")
