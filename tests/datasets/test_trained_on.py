"""`memobench doctor --trained-on`: what differs between a training set and an evaluation is named."""

import codecs
import json
import shlex
from contextlib import closing
from pathlib import Path

import pytest
from demo_replay import SAMPLE
from msgspec.structs import replace
from openpi_server import OpenpiServer

from memobench import Settings, load_policy
from memobench.core.suite import package_versions
from memobench.doctor.training_set_check import check_training_set, read_export
from memobench.sim.gl import renderer

RELEASED = Path(__file__).parents[1] / "samples" / "export-v1"


@pytest.fixture
def warnings(two_lamps):
    """Gives the warnings for a training set and an evaluation that match, except for the given changes."""

    def of(spec="openpi://127.0.0.1", options=None, settings=None, **fields):
        manifest = read_export(RELEASED)
        fitting = {"renderer": renderer(), "versions": package_versions()}
        options = replace(manifest.options, **{"resolution": 224} | (options or {}))
        manifest = replace(manifest, options=options, **fitting | fields)
        with closing(load_policy(spec)) as policy:
            checks = check_training_set(manifest, [two_lamps], Settings(**settings or {}), policy)
        return [check.detail for check in checks if check.status != "ok"]

    return of


ORACLE = {"memory": ("oracle",)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"renderer": "egl: another driver"}, "drawn by egl: another driver"),
        ({"versions": {"mujoco": "3.1.0"}}, "made with mujoco 3.1.0"),
        ({"settings": {"split": "train"}}, "from the train split too"),
        ({"settings": {"look": "varied"}}, "Give --look plain"),
        ({"options": {"resolution": 256}}, "--resolution 256"),
        ({"options": {"oracle": True}}, "Give --memory oracle"),
        ({"settings": ORACLE}, "lack the true memory"),
        ({"options": {"oracle": True, "granularity": "fine"}, "settings": ORACLE}, "--granularity fine"),
        ({"options": {"actions": "joint"}}, "actions=joint"),
        ({"spec": "openpi://127.0.0.1?history=10"}, "without --drop-watched"),
        ({"options": {"profile": "libero"}}, "profile=libero"),
        ({"spec": "openpi://127.0.0.1?profile=libero"}, "profile=upright"),
    ],
)
def test_each_mismatch_gives_its_own_warning(warnings, change, message):
    (warning,) = warnings(**change)
    assert message in warning


def test_a_task_that_has_changed_since_is_named(warnings):
    (warning,) = warnings(tasks=tuple(replace(task, version=7) for task in read_export(RELEASED).tasks))
    assert "another version of two-lamps" in warning


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"versions": {"memobench": "0.0.1"}},
        {"settings": {"level": "hard", "delay": 5.0}},
        {"settings": {"split": "train"}, "tasks": ()},
        {"options": {"format": "hdf5"}, "spec": "openpi://127.0.0.1?profile=libero"},
        {"options": {"actions": "joint"}, "spec": "expert"},
        {"options": {"format": "lerobot-v3"}, "spec": "vla-eval://127.0.0.1"},
        {
            "options": {"format": "robomme", "actions": "joint", "drop_watched": False},
            "settings": ORACLE,
            "spec": "robomme://127.0.0.1?subgoals=true",
        },
    ],
)
def test_allowed_differences_give_no_warning(warnings, change):
    assert not warnings(**change)


def test_the_command_that_an_export_prints_finds_that_it_fits(command, tmp_path):
    flags = ["--resolution", 32, "--profile", "libero", "--memory", "oracle", "--drop-watched"]
    stdout = command("export", SAMPLE, "--format", "lerobot-v2", "--out", tmp_path / "my set", *flags)[1]
    (line,) = (line for line in stdout.splitlines() if line.startswith("memobench doctor"))
    with OpenpiServer("echo") as server:
        printed = shlex.split(line.replace("openpi://localhost:8000", server.spec))[1:]
        code, out, _ = command(*printed, "--tasks", "pointed-out")
    assert code == 0 and "ok       data       This evaluation fits" in out

    code, out, _ = command("doctor", "--tasks", "pointed-out", "--trained-on", tmp_path / "my set")
    assert code == 0 and out.count("warning  data") == 2 and "--resolution 32" in out


def test_a_manifest_saved_on_windows_reads_the_same(tmp_path):
    text = (RELEASED / "memobench.json").read_bytes()
    (tmp_path / "copy.json").write_bytes(codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n"))
    assert read_export(tmp_path / "copy.json") == read_export(RELEASED)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "There is no"), ("{", "is damaged"), (json.dumps({"format_version": 1}), "is damaged")],
)
def test_a_folder_that_is_not_an_export_is_refused_before_any_check(command, tmp_path, content, message):
    if content:
        (tmp_path / "memobench.json").write_text(content)
    code, out, err = command("doctor", "--trained-on", tmp_path)
    assert (code, out) == (2, "") and message in err and "`memobench export` made" in err
