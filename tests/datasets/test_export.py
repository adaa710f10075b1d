"""`memobench export`: its messages, its refusals, and what it leaves when it is interrupted."""

import codecs
import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cli_process import running, wait_until
from demo_replay import SAMPLE
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memobench.datasets.demonstration import read_trajectory
from memobench.datasets.formats.rlds import Rlds
from memobench.datasets.statistics import ColumnBuffer, normalisation_warnings
from memobench.errors import UsageError

QUICK = ["--drop-watched", "--resolution", 32, "--workers", 1]
ARCHIVE = "episodes/two-lamps/0000.npz"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_killed_export_looks_unfinished_and_resumes_to_the_same_bytes(demos, command, tmp_path):
    flags = ["export", demos, "--tasks", "two-lamps", "--format", "lerobot-v3", *QUICK]
    out, partial = tmp_path / "set", tmp_path / "set.partial"
    with running(*flags, "--out", out) as process:
        wait_until(lambda: (partial / "receipts/0").exists() or process.poll() is not None)
        process.kill()
    assert not out.exists() and not list(partial.rglob("info.json"))

    code, _, err = command(*flags, "--out", out, "--memory", "oracle")
    assert code == 2 and "unfinished export" in err and "oracle (False against True)" in err
    code, _, err = command(*flags, "--out", out)
    assert code == 0 and "of them already" in err and not partial.exists()
    assert command(*flags, "--out", tmp_path / "whole", "--workers", 2)[0] == 0
    assert contents(out) == contents(tmp_path / "whole")


def test_an_export_is_replaced_only_when_asked_and_only_by_a_whole_one(command, tmp_path, monkeypatch):
    out = tmp_path / "my set"
    out.mkdir()
    first, second = (
        ["export", SAMPLE, "--out", out, *QUICK, "--format", name] for name in ("LeRobot-V2", "rlds")
    )
    code, stdout, err = command(*first)
    assert code == 0 and f"ln -sfn '{out}' " in stdout and "memobench eval --policy openpi" in stdout
    assert "about" in err and str(tmp_path) not in (out / "README.md").read_text()
    before = contents(out)
    assert command(*first)[:2] == (0, stdout)
    code, _, err = command(*second)
    assert code == 2 and "format (lerobot-v2 against rlds)" in err and "--overwrite" in err

    def full_disk(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Rlds, "finish", full_disk)
        code, _, err = command(*second, "--overwrite")
    assert code == 1 and "Make room" in err and contents(out) == before

    next((tmp_path / "my set.partial").rglob("*.tfrecord-*")).unlink()  # Its episode is written again.
    assert command(*second, "--overwrite")[0] == 0
    assert {path.name for path in out.iterdir()} == {"README.md", "memobench", "memobench.json"}
    assert list(tmp_path.iterdir()) == [out]
    next(out.rglob("*.tfrecord-*")).write_bytes(b"cut short")
    code, _, err = command(*second)
    assert code == 2 and "has gone or changed" in err


def test_the_printed_lines_link_the_set_where_its_trainer_looks(demos, command, tmp_path):
    flags = [
        "--tasks",
        "spatial",
        "--episodes",
        2,
        "--format",
        "rlds",
        "--out",
        tmp_path / "it's $HOME",
        *QUICK,
    ]
    code, stdout, err = command("export", demos, *flags)
    assert code == 0 and "holds 1 demonstration" in stdout
    for text in (err, (tmp_path / "it's $HOME/README.md").read_text()):
        assert "because the expert failed them: out-of-reach" in text
    subprocess.run(
        ["sh", "-c", next(line for line in stdout.splitlines() if "ln -s" in line)], cwd=tmp_path, check=True
    )
    assert (tmp_path / "memobench-data/libero_10_no_noops/1.0.0/features.json").exists()


def test_a_dry_run_warns_of_a_flat_dimension_and_writes_nothing(demos, command, tmp_path):
    copy = shutil.copytree(SAMPLE, tmp_path / "demos")
    arrays = dict(np.load(copy / ARCHIVE))
    arrays["delta_actions"][:, 3] = 0
    np.savez(copy / ARCHIVE, **arrays)
    for path in copy.rglob("*.json"):  # As an editor might save them.
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    code, stdout, err = command("export", copy, "--format", "hdf5", "--out", tmp_path / "set", "--dry-run")
    assert (code, stdout) == (0, "") and "The action drx is flat" in err and "MB and" in err
    assert list(tmp_path.iterdir()) == [copy]


@pytest.mark.parametrize("name", ["hdf5", pytest.param("robomme", marks=pytest.mark.full)])
def test_a_write_that_fails_under_hdf5_is_a_message_and_no_crash(name, tmp_path):
    flags = [sys.executable, "-m", "memobench", "export", SAMPLE, "--format", name, "--out", tmp_path / "set"]
    limited = subprocess.run(
        ["sh", "-c", 'ulimit -f 200 && exec "$@"', "sh", *flags], capture_output=True, text=True
    )
    assert limited.returncode == 1 and "File too large. Make room" in limited.stderr
    assert "Traceback" not in limited.stderr


def test_too_small_a_disk_is_reported_before_any_work(command, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    code, _, err = command("export", SAMPLE, "--format", "rlds", "--out", tmp_path / "set", *QUICK)
    assert code == 2 and "has 1.0 kB free" in err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--format", "lerobot"], "Choose from: lerobot-v2, lerobot-v3, hdf5, robomme, rlds"),
        (["--format", "rlds", "--actions", "joint"], "holds delta actions"),
        (["--format", "lerobot-v3", "--resolution", 225], "needs an even one"),
        (["--format", "rlds", "--resolution", 0], "--resolution is 0"),
        (["--format", "hdf5", "--profile", "libero"], "Leave out --profile"),
        (["--format", "rlds", "--memory", "shuffled"], "Choose from: oracle"),
        (["--format", "rlds", "--granularity", "fine"], "Add --memory oracle"),
        (["--format", "rlds", "--episodes", 2], "Give 1 to 1"),
        (["--format", "rlds", "--tasks", "two-lamp"], "Did you mean 'two-lamps'"),
        (["--format", "rlds", "--tasks", ","], "names nothing"),
        (["--format", "rlds", "--workers", 0], "--workers is 0"),
    ],
)
def test_bad_flags(command, tmp_path, flags, message):
    code, _, err = command("export", SAMPLE, "--out", tmp_path / "set", *flags)
    assert code == 2 and message in err and not list(tmp_path.iterdir())


def test_nothing_but_an_export_is_ever_replaced(command, tmp_path, monkeypatch):
    copy = shutil.copytree(SAMPLE, tmp_path / "home/demos")
    for name in ("mine/thesis.tex", "other.partial/thesis.tex"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("Mine.")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    before = contents(tmp_path)
    for out, message in {
        "mine": "never replaced",
        "mine/thesis.tex": "is a file",
        "mine/thesis.tex/set": "Cannot write",
        "other": "is not ours",
        "home": "the demonstrations themselves",
        "here": "working folder",
    }.items():
        code, _, err = command("export", copy, "--format", "rlds", "--out", tmp_path / out, "--overwrite")
        assert code == 2 and message in err
    assert contents(tmp_path) == before


def _newer(path):
    arrays = dict(np.load(path))
    header = json.loads(arrays["demonstration"].tobytes()) | {"format_version": 2}
    np.savez(path, **arrays | {"demonstration": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize(
    ("name", "harm", "message"),
    [
        (ARCHIVE, lambda path: path.write_bytes(path.read_bytes()[:5000]), "0000.npz is damaged"),
        (ARCHIVE, Path.unlink, "0000.npz cannot be read"),
        (ARCHIVE, _newer, "format version 2. Upgrade"),
        ("episodes/two-lamps/0000.json", Path.unlink, "lacks 1 of 1 episodes"),
        ("run.json", Path.unlink, "has no run.json"),
        (
            "run.json",
            lambda p: p.write_text(p.read_text().replace("demonstrations", "expert")),
            "an evaluation",
        ),
        ("", shutil.rmtree, "is not a folder"),
    ],
)
def test_bad_demonstrations(command, tmp_path, name, harm, message):
    harm(shutil.copytree(SAMPLE, tmp_path / "demos") / name)
    code, _, err = command("export", tmp_path / "demos", "--format", "rlds", "--out", tmp_path / "set")
    assert code == 2 and message in err and not list(tmp_path.glob("set*"))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.floats(0, 0.9999), st.integers(1, 255), st.sampled_from(["delta", "joint"]))
@example(0.2967204752314676, 4, "joint")  # In the header of an array.
def test_a_changed_byte_is_noticed_or_harmless(where, change, mode):
    sound = (SAMPLE / ARCHIVE).read_bytes()
    data = bytearray(sound)
    data[int(where * len(data))] ^= change
    try:
        trajectory = read_trajectory(bytes(data), mode, "It")
    except UsageError:
        return
    true = read_trajectory(sound, mode, "It")
    assert trajectory.labels == true.labels and np.array_equal(trajectory.actions, true.actions)
    assert np.array_equal(trajectory.trace.poses, true.trace.poses)


def test_a_missing_extra_gives_its_install_command(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.delitem(sys.modules, "memobench.datasets.formats.hdf5", raising=False)
    code, _, err = command("export", SAMPLE, "--format", "hdf5", "--out", tmp_path / "set")
    assert code == 2 and "needs h5py" in err and "[data]" in err


def test_only_flat_and_extreme_dimensions_get_a_warning():
    ramp = np.linspace(-1, 1, 1001, dtype=np.float32)
    rows = np.column_stack([ramp, 0.005 * ramp, 0.05 * ramp, 0.05 * ramp])
    rows[-1, 2:] = 14 * 0.049, 16 * 0.049
    with ColumnBuffer(["sound", "flat", "bearable", "extreme"]) as columns:
        for part in np.array_split(rows, 7):
            columns.add(part)
        flat, extreme = normalisation_warnings({"action": columns.dimensions()})
    assert (
        "action flat is flat" in flat and "action extreme has outliers" in extreme and "reaches 16" in extreme
    )
