import re
from pathlib import Path

import pytest
from cli_process import memobench

from memobench import BenchmarkError, UsageError
from memobench.kit import Fetch, Put, Script, task
from memobench.tasks import registry
from memobench.tasks.registry import find_task, select_tasks

GUIDE = Path(__file__).parents[2] / "docs" / "writing-tasks.md"
EXAMPLE = re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]


def names(selector):
    return [each.name for each in select_tasks(selector)]


def test_tasks_are_selected_by_name_family_or_glob_in_any_case():
    assert names(" Pointed_Out, STOVE-* ,,pointed-out") == ["stove-cycle", "pointed-out"]
    assert {each.family for each in select_tasks("Object")} == {"object"}


@pytest.mark.parametrize(
    ("selector", "words"),
    [("shel-game", "Did you mean 'shell-game'"), (" , ", "names nothing"), ("no.py", "no task file")],
)
def test_a_bad_selection_says_what_to_do(selector, words):
    with pytest.raises(UsageError, match=words):
        select_tasks(selector)


def test_the_guides_example_passes_the_audit_and_runs_on_workers(tmp_path):
    path = tmp_path / "My Tasks.py"
    path.write_bytes(b"\xef\xbb\xbf" + EXAMPLE.replace("\n", "\r\n").encode())
    audit = memobench("audit", "--tasks", path, "--episodes", 2, "--scripts", 60)
    assert audit.returncode == 0, audit.stdout + audit.stderr
    run = memobench(
        "eval",
        "--policy",
        "expert",
        "--tasks",
        path,
        "--episodes",
        2,
        "--workers",
        2,
        "--out",
        tmp_path / "run",
    )
    assert run.returncode == 0, run.stderr
    assert len(list(tmp_path.glob("run/episodes/favourite-snack/*.json"))) == 2


def test_an_installed_package_adds_tasks_without_changing_the_suite(tmp_path, monkeypatch):
    (tmp_path / "snack_tasks.py").write_text(EXAMPLE)
    (info := tmp_path / "snack_tasks-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: snack-tasks\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[memobench.tasks]\nsnacks = snack_tasks\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_installed", registry._installed.__wrapped__)
    assert names("favourite-snack") == [find_task("favourite-snack").name]
    assert "favourite-snack" not in names(None)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def (", "SyntaxError"),
        ("x = 1", "declares no task"),
        (EXAMPLE.replace("favourite_snack", "shell_game"), "Two tasks are called 'shell-game'"),
        (EXAMPLE.replace('@task("object")', '@task("objects")'), "Unknown family"),
    ],
    ids=["syntax", "empty", "name", "family"],
)
def test_a_bad_task_file_gets_one_message(tmp_path, text, words):
    (path := tmp_path / "bad.py").write_text(text)
    with pytest.raises(UsageError, match=words):
        select_tasks(str(path))


def test_a_task_written_with_the_earlier_method_names_gets_the_same_script():
    def script(off_scene, require):
        s = Script("standard", "scene", lambda call, count: 0)
        items, plate = s.items(s.row("spot", 3, x=-0.15)), s.place("plate", 0.03, 0)
        s.note("it", s.vary(items).name, "The hand lifted it.", s.helper.lift(items[0]))
        s.helper.move(items[2], off_scene(s, items[2]))
        s.act("Serve it.")
        require(s, Put(items[1], plate))
        s.checkpoint("it", "storage", "it", [Fetch(i, plate) for i in items[:2]], ("{answer}", "{answer}."))
        return s.finish().segments[-1].limit, [s.where(item) for item in items]

    assert script(Script.backstage, Script.chore) == script(Script.off_scene, Script.require)


def test_a_script_that_cannot_be_built_names_the_line_and_the_cause():
    @task("object")
    def off_the_menu(s):
        items, plate = s.items(s.row("spot", 2, x=-0.15)), s.place("plate", 0.03, 0)
        s.note("it", "soup", "A card said soup.", s.helper.show(s.vary(["soup", "stew"])))
        s.act("Serve it.")
        s.checkpoint("it", "storage", "it", [Fetch(item, plate) for item in items], ("{answer}", "{answer}."))

    with pytest.raises(
        BenchmarkError, match=r"line \d+ of test_registry.py.*'soup', which is not among its options"
    ):
        off_the_menu.templates()
