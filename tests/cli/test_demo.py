from memobench.cli import demo
from memobench.cli.main import main


def test_the_demo_runs_twice_and_keeps_other_files(tmp_path, capsys, monkeypatch):
    for name, value in {"AGENTS": ("expert",), "TASKS": "pointed-out", "EPISODES": 1, "VIDEOS": 0}.items():
        monkeypatch.setattr(demo, name, value)
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 0
    first = capsys.readouterr().out
    (tmp_path / "expert" / "run.json").write_text("from another version")
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out == first and str(tmp_path / "report.html") in first
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_demo_does_not_replace_a_users_run(tmp_path, capsys):
    (tmp_path / "expert").mkdir()
    assert main(["demo", "--out", str(tmp_path)]) == 2
    assert "is not from a demo" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [tmp_path / "expert"]
