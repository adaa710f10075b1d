import json

from memobench.cli.main import main
from memobench.core.taxonomy import FAMILIES, OPERATIONS
from memobench.tasks.registry import select_tasks


def test_json_has_every_task_with_three_texts_for_each_checkpoint(capsys):
    assert main(["tasks", "--json"]) == 0
    listing = json.loads(capsys.readouterr().out)
    assert [task["name"] for task in listing] == [task.name for task in select_tasks(None)]
    for task in listing:
        assert task["family"] in FAMILIES and task["checkpoints"]
        for checkpoint in task["checkpoints"]:
            assert checkpoint["name"] and checkpoint["operation"] in OPERATIONS
            assert [bool(text.strip()) for text in checkpoint["text"]] == [True] * 3


def test_the_table_shows_what_is_selected(capsys):
    assert main(["tasks", "--tasks", "Pointed-*"]) == 0
    table = capsys.readouterr().out
    assert "pointed-out" in table and "stove-cycle" not in table


def test_a_suite_is_sized_at_its_own_number_of_episodes(capsys):
    assert main(["tasks", "--tasks", "lite"]) == 0
    size = capsys.readouterr().out.splitlines()[-1]
    assert "144 episodes" in size and "queries" in size and "frames" in size and "(stow-then-fetch)" in size
