"""Writes that fail, special targets, and empty values."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import memobench
from memobench.cli.output import save
from memobench.errors import InfrastructureError, UsageError


def test_a_failed_write_through_a_link_leaves_the_earlier_file(tmp_path):
    file, link = tmp_path / "report.md", tmp_path / "latest.md"
    file.write_text("earlier")
    file.chmod(0o640)
    link.symlink_to(file.name)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InfrastructureError, match="File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            save(link, bytes(1000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert file.read_text() == "earlier" and set(tmp_path.iterdir()) == {file, link}
    save(link, b"later")
    assert link.is_symlink() and file.read_text() == "later" and file.stat().st_mode & 0o777 == 0o640


def test_pipes_and_descriptors_are_written_and_not_replaced(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(fifo.read_bytes)
        save(fifo, b"piped")
        assert read.result(30) == b"piped"
    with (tmp_path / "log").open("a+") as log:
        print("first", file=log, flush=True)
        save(Path(f"/dev/fd/{log.fileno()}"), b"second")
        log.seek(0)
        assert log.read() == "first\nsecond"


@pytest.mark.parametrize("redirect", ["> cut", "> /dev/full", "1< /dev/null", ">&-"])
@pytest.mark.parametrize("arguments", ["--help", "eval --help"])
def test_lost_output_exits_with_1_and_one_message(tmp_path, arguments, redirect):
    done = subprocess.run(
        f"ulimit -f 1; {sys.executable} -B -u -m memobench {arguments} {redirect}",
        shell=True, cwd=tmp_path, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "stdout" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["eval", "--policy", "expert", "--out", ""], "--out"),
        (["demo", "--out= "], "--out"),
        (["serve", "--policy", "random", "--host", ""], "--host"),
        (["report", "run", ""], "An argument"),
    ],
)
def test_an_empty_value_is_refused(command, arguments, name):
    code, _, errors = command(*arguments)
    assert code == 2 and f"{name} is empty" in errors


def test_an_empty_list_is_allowed_where_it_is_the_default(command):
    assert "Unknown policy" in command("eval", "--memory", "", "--perturb=", "--policy", "x", "--out", "x")[2]


@pytest.mark.parametrize(
    "call",
    [
        lambda: memobench.evaluate("expert", "", tasks="pointed-out", episodes=1),
        lambda: memobench.evaluate("random", "run", libero_tasks=" "),
        lambda: memobench.load_runs([""]),
        lambda: memobench.read_demo_labels(""),
    ],
)
def test_an_empty_path_is_refused_in_python(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="is empty"):
        call()
    assert not list(tmp_path.iterdir())
