import sys

import pytest
import tyro

from memobench.cli.flags import SettingsFlags
from memobench.cli.main import main
from memobench.core.settings import Settings
from memobench.results.loading import load_runs


def evaluate(out, *flags):
    return main(["eval", "--policy", "expert", "--tasks", "pointed-out", "--out", str(out), *flags])


def test_a_finished_shard_exits_0_with_the_table_alone_on_stdout(tmp_path, capfd, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    flags = ["--policy", "py:still_policies:talkative", "--episodes", "2", "--shard", "1/2", "--replan", "7"]
    assert evaluate(tmp_path, *flags) == 0
    table, progress = capfd.readouterr()
    assert table.startswith("Incomplete") and "Loading" not in table
    assert "Loading weights with 1 thread" in progress and "the simulator" in progress
    (run,) = load_runs([tmp_path])
    assert ([record.index for record in run.records], run.plan.settings.replan) == ([1], 7)


def test_each_setting_has_a_flag_in_any_letter_case():
    flags = (
        "--split VAL --level Hard --delay 2 --replan 8 --resolution 64 --memory Wiped,ORACLE --probe "
        "--granularity FINE --hands Scripted --observe STATE --perturb slip,Noise,"
    )
    assert tyro.cli(SettingsFlags, args=flags.split()).settings() == Settings(
        split="val",
        level="hard",
        delay=2,
        replan=8,
        resolution=64,
        memory=("oracle", "wiped"),
        probe=True,
        granularity="fine",
        hands="scripted",
        observe="state",
        perturb=("noise", "slip"),
    )
    assert SettingsFlags().settings() == Settings()
    assert set(vars(SettingsFlags())) == set(Settings.__struct_fields__)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--episodes 0", "--episodes is 0"),
        ("--episodes many", "many"),
        ("--tasks pointed-ot", "pointed-out"),
        ("--level extreme", "easy, standard, hard"),
        ("--perturb noise,fog", "'fog'"),
        ("--delay nan", "--delay is nan"),
        ("--shard 2/2", "--shard is 2/2"),
        ("--shard 1", "i/n"),
        ("--workers 0", "--workers is 0"),
        ("--timeout 0", "--timeout is 0"),
        ("--backend slurm", "local, ray"),
        ("--backend ray", "pip install '.[ray]'"),
        ("--policy exprt", "Did you mean 'expert'?"),
        ("--policy openpy://127.0.0.1:1", "Did you mean 'openpi'?"),
        ("--policy py:no_such_module:Policy", "no_such_module"),
        ("--policy py:still_policies:Still --memory wiped", "wiped"),
        ("--episode 3", "--episode"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_folder(tmp_path, capfd, monkeypatch, flags, words):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "memobench.runner.ray_backend", raising=False)
    assert evaluate(tmp_path / "run", "--workers", "1", *flags.split()) == 2
    out, errors = capfd.readouterr()
    assert words in errors and "Traceback" not in errors and not out
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("out", ["file", "file/run"])
def test_a_file_is_refused_as_the_output_folder(tmp_path, capsys, out):
    (tmp_path / "file").write_text("mine")
    assert evaluate(tmp_path / out) == 2
    assert "--out" in capsys.readouterr().err
    assert (tmp_path / "file").read_text() == "mine"
