import subprocess
import sys

import pytest

A = "pointed-out"


@pytest.mark.full
def test_pdb_works_in_a_chosen_episode(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import time\ndef policy(observation):\n    answer = 6 * 7\n    breakpoint()\n    time.sleep(0.3)\n"
    )
    flags = [
        "--policy",
        "py:mine:policy",
        "--tasks",
        A,
        "--index",
        "5",
        "--timeout",
        "0.01",
        "--resolution",
        "32",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "memobench", "eval", *flags],
        cwd=tmp_path,
        input="p answer\nc\n",
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert "(Pdb) 42" in done.stdout and f"{A} 5: policy_error" in done.stdout


@pytest.mark.parametrize("text", ["x", "-1", "5-2", "1.5", ",", "1" * 9])
def test_a_bad_index_flag_is_refused(command, text):
    code, _, error = command("eval", "--policy", "expert", f"--index={text}")
    assert code == 2 and "--index is" in error
