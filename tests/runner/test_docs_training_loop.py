"""The code of docs/training-loop.md, with a real TensorBoard and a real pandas."""

import io
import re
from pathlib import Path
from types import SimpleNamespace

import pandas
import pytest
from synthetic_runs import episodes, marked_up, run_of, stored

from memobench import summarize
from memobench.report.json_csv import checkpoint_rows, to_csv

PAGE = (Path(__file__).parents[2] / "docs" / "training-loop.md").read_text("utf-8")
LOOP, ACCURACY = re.findall(r"(?s)```python\n(.*?)```", PAGE)


def assert_accuracy(run, rows):
    names = {"run": SimpleNamespace(rows=lambda: rows)}
    exec(ACCURACY, names)
    reported = summarize(run).overall.operations.items()
    expected = {name: found.choice_accuracy.value for name, found in reported if found.choice_accuracy}
    assert expected and names["accuracy"].to_dict() == pytest.approx(expected)


def test_pandas_reproduces_the_reports_choice_accuracy_from_rows_and_from_csv(command, tmp_path):
    uneven = [
        "passed stale",
        "passed passed fumbled",
        "wrong",
        "passed idle",
        "fumbled",
        "passed passed wrong",
    ]
    run = run_of([*episodes(uneven), *episodes(["passed passed passed"] * 6, task="u", family="object")])
    assert_accuracy(run, run.rows())
    table = pandas.read_csv(io.StringIO(command("report", stored(run, tmp_path), "--format", "rows")[1]))
    assert_accuracy(run, table)
    assert list(table.columns) == ["run", *run.rows()[0]]
    assert table.success.tolist() == [row["success"] for row in run.rows()] and table.expected[0] == '["a"]'


def test_a_users_text_stays_text_in_the_rows():
    table = pandas.read_csv(io.StringIO(to_csv(*checkpoint_rows([marked_up()]))))
    assert len(table) == 12 and all(table[name][0].startswith("'=SUM") for name in ("run", "task", "chosen"))


@pytest.mark.full
def test_the_loop_logs_to_tensorboard(tmp_path, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.chdir(tmp_path)
    exec(LOOP, names := {"__name__": "loop"})
    run, events = names["run"], EventAccumulator("logs").Reload()
    assert [path.name for path in tmp_path.iterdir()] == ["logs"]
    assert [event.step for event in events.Scalars("overall/sr")] == [0, 1]
    scalars = summarize(run).scalars()
    assert {name: events.Scalars(name)[-1].value for name in scalars} == pytest.approx(scalars)
    assert_accuracy(run, run.rows())
