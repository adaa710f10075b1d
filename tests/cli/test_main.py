import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from memobench.cli.main import COMMAND_GROUPS, COMMANDS, main


def test_help_lists_the_commands_and_loads_nothing_heavy():
    code = "import sys; from memobench.cli.main import main; main(['-h']); print('@', *sys.modules)"
    text, modules = subprocess.check_output([sys.executable, "-c", code], text=True).split("@")
    assert all(name in text for name in COMMANDS)
    assert not {"numba", "mujoco", "scipy", "matplotlib", "OpenGL"} & set(modules.split())


def test_help_puts_each_command_once_under_its_job(command):
    blocks = re.findall(r"(?m)^(\w[\w ]+):\n((?:  .*\n)+)", command("--help")[1])
    listed = {job: re.findall(r"(?m)^  (\w+)", lines) for job, lines in blocks}
    assert listed == {job: list(commands) for job, commands in COMMAND_GROUPS.items()}
    assert [name for names in listed.values() for name in names] == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name, capsys):
    assert main([name, "--help"]) == 0
    assert f"memobench {name}" in capsys.readouterr().out


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"memobench {importlib.metadata.version('memobench')}\n"


@pytest.mark.parametrize(("arguments", "words"), [([], "usage:"), (["evl"], "Did you mean 'eval'?")])
def test_no_command_is_wrong_usage(arguments, words, capsys):
    assert main(arguments) == 2
    assert words in capsys.readouterr().err


def test_a_closed_pipe_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "memobench", "-h"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs the device that is always full")
def test_results_sent_to_a_full_disk_cause_one_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "memobench", "-h"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"No space left" in done.stderr
