"""The manual's links, commands and Python blocks lead to real things, and each check can fail."""

import ast
import functools
import importlib
import inspect
import json
import re
import subprocess
import sys

import public
import pytest
from manual import PAGES, README, ROOT, blocks, prose, shell_commands

from memobench import UsageError
from memobench.cli import commands
from memobench.cli.main import COMMANDS, main
from memobench.kit import Script
from memobench.policies.server_spec import parse_address
from memobench.studies.conditions import KINDS
from memobench.tasks.helper_hand import Helper
from memobench.tasks.registry import select_tasks

FLAGS_OF_OTHER_PROGRAMS = {
    "--limit-mm-per-prompt",
    "--use-sim-policy-wrapper",
    "--fsdp-devices",
    "--env",
    "--model",
}
NOT_COMMANDS = {"COMMAND --help", "results card"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text("utf-8")


def anchors(page):
    """As GitHub makes them."""
    titles = re.findall(r"(?m)^#+ (.*)", prose(read(page)))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(read(page))):
        target = page.parent / file if file else page
        assert target.is_file() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_the_readme_lists_every_page_once():
    listed = re.findall(
        r"(?m)^\| \[.*?\]\(docs/([\w-]+\.md)\) \|", read(README).partition("## The manual")[2]
    )
    assert sorted([*listed, "index.md"]) == sorted(page.name for page in PAGES[1:])


@each_page
def test_every_source_file_that_a_page_names_exists(page):
    source = ROOT / "src" / "memobench"
    ours = {"tests", "benchmarks", "scripts", *(path.name for path in source.iterdir())}
    named = re.findall(r"(?<![\w/.-])(\w+)(/[\w/]+\.py)\b", prose(read(page)))
    paths = [folder + rest for folder, rest in named if folder in ours]
    assert [path for path in paths if not ((ROOT / path).exists() or (source / path).exists())] == []


def test_every_page_that_the_source_names_exists():
    named = {
        name for file in (ROOT / "src").rglob("*.py") for name in re.findall(r"docs/[\w-]+\.md", read(file))
    }
    assert named and [name for name in named if not (ROOT / name).exists()] == []


@pytest.fixture
def parses(monkeypatch):
    """Runs the real command line, with each command's work replaced by a check of its values."""

    def checking(command):
        @functools.wraps(command)
        def check(*positional, **named):
            given = inspect.signature(command).bind(*positional, **named).arguments
            if "settings_flags" in given:
                given["settings_flags"].settings()
            if "://" in (given.get("policy") or ""):
                parse_address(given["policy"])
            if given.get("tasks") and ".py" not in given["tasks"]:
                select_tasks(given["tasks"])
            if given.get("study", KINDS[0]) not in KINDS:
                raise UsageError(f"{given['study']} is not a study.")
            return 0

        return check

    for name in COMMANDS:
        monkeypatch.setattr(getattr(commands, name), "main", checking(getattr(commands, name).main))
    return lambda arguments: main(arguments) == 0


@each_page
def test_every_command_line_parses(page, parses):
    lines = [line for script in blocks(read(page), "sh") for line in shell_commands(script)]
    assert [" ".join(line) for line in lines if not parses(line)] == []


@pytest.mark.parametrize(
    "script",
    [
        "memobench evaluate",
        "A=1 memobench eval --policy expert \\\n  --folder runs  # A comment.",
        "memobench eval --out runs",
        "for level in easier; do\n  memobench eval --policy expert --level $level --out runs\ndone",
        "memobench eval --policy expert --perturb fog --out runs",
        "memobench eval --policy expert --tasks no-such-task --out runs",
        "memobench eval --policy 'openpi://localhost:8000?past=1' --out runs",
        "memobench study spam --policy expert --out runs",
    ],
)
def test_a_wrong_command_line_is_found(script, parses):
    (line,) = shell_commands(script)
    assert not parses(line)


@functools.cache
def flags_by_command():
    flags = {name: {"--help"} for name in COMMANDS}
    for name, flag in re.findall(r"(?m)^command (\w+) (--[a-z-]+)", "\n".join(public.flags())):
        flags[name].add(flag)
    return flags


def unknown_in_prose(text):
    """The code spans that name a command, a flag or a make target which does not exist."""
    flags, targets = flags_by_command(), re.findall(r"(?m)^([\w-]+):", read(ROOT / "Makefile"))
    any_flag = {"--version", *FLAGS_OF_OTHER_PROGRAMS}.union(*flags.values())
    for span in re.findall(r"`([^`]+)`", prose(text)):
        first, second, *_ = *span.removeprefix("memobench ").split(), "", ""
        used = set(re.findall(r"(?<!\S)--[a-z-]+(?!\S)", span))
        if first == "make":
            known = second in targets
        elif first in flags:
            known = used <= flags[first]
        elif first.startswith("--"):
            known = used <= any_flag
        else:
            known = not span.startswith("memobench ") or span.removeprefix("memobench ") in NOT_COMMANDS
        if not known:
            yield span


@each_page
def test_every_command_and_flag_in_the_prose_exists(page):
    assert list(unknown_in_prose(read(page))) == []


def test_a_wrong_name_in_the_prose_is_found():
    wrong = ["memobench evaluate", "report --policy x", "--histories 3", "make everything"]
    assert list(unknown_in_prose("` and `".join(["`report --full", *wrong, "make demo`"]))) == wrong


@functools.cache
def script_attributes():
    assigned = re.findall(r"self\.(\w+)", "".join(map(inspect.getsource, Script.__mro__[:-1])))
    return {*dir(Script), *assigned}


def unknown_in_python(code):
    """The imports, attributes and calls of memobench's names that do not fit. `s` is a task's `Script`."""
    nodes, ours = list(ast.walk(ast.parse(code))), {"memobench": importlib.import_module("memobench")}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "memobench":
            module = importlib.import_module(node.module)
            yield from (alias.name for alias in node.names if not hasattr(module, alias.name))
            ours |= {alias.asname or alias.name: getattr(module, alias.name, None) for alias in node.names}

    def resolve(node):
        if known := {"s": Script, "s.helper": Helper}.get(ast.unparse(node)):
            return known
        if isinstance(node, ast.Name):
            return ours.get(node.id)
        return getattr(resolve(node.value), node.attr, None) if isinstance(node, ast.Attribute) else None

    for node in nodes:
        if isinstance(node, ast.Attribute) and (owner := resolve(node.value)) is not None:
            if not (node.attr in script_attributes() if owner is Script else hasattr(owner, node.attr)):
                yield ast.unparse(node)
        elif isinstance(node, ast.Call) and callable(called := resolve(node.func)):
            try:
                inspect.signature(called).bind_partial(
                    **{word.arg: None for word in node.keywords if word.arg}
                )
            except TypeError:
                yield ast.unparse(node)


@each_page
def test_every_python_block_compiles_and_names_real_things(page):
    assert list(unknown_in_python("\n".join(blocks(read(page), "python")))) == []


def test_a_wrong_name_in_python_is_found():
    wrong = ["memobench.evalute", "s.perform", "s.helper.wave", "Settings(replans=3)", "s.item(colour=1)"]
    code = "\n".join(["from memobench import Settings, Setup", "Settings(replan=3)", "s.helper", *wrong])
    assert list(unknown_in_python(code)) == ["Setup", *wrong]


def test_no_python_block_uses_a_name_that_its_page_does_not_define(tmp_path):
    for page in PAGES:
        whole = [
            code for code in blocks(read(page), "python") if not code.startswith("s.")
        ]  # Not a task's lines.
        (tmp_path / f"{page.stem}.py").write_text("\n".join(whole), "utf-8")
    (tmp_path / "planted.py").write_text("np.zeros(3)")
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", "--output-format=json"]
    found = json.loads(subprocess.run(ruff, cwd=tmp_path, capture_output=True).stdout)
    assert [(one["filename"], one["message"]) for one in found] == [
        (str(tmp_path / "planted.py"), "Undefined name `np`")
    ]


def test_the_guides_task_with_an_update_is_one_that_the_audit_covers():
    source = read(ROOT / "src" / "memobench" / "tasks" / "object" / "pointed_out.py")
    guide = read(ROOT / "docs" / "writing-tasks.md")
    assert source.partition("(s: Script) -> None:")[2] in "".join(blocks(guide, "python"))
