"""`memobench labels`. The filled-in sheets are made up here, to test the arithmetic and the reader."""

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats import inter_rater

from memobench.audit.labels.agreement import fleiss_kappa
from memobench.audit.labels.blank_sheet import COLUMNS, blind_sheet, sheet_items
from memobench.audit.labels.read_sheet import MAX_BYTES, read_sheet
from memobench.cli.main import main
from memobench.core.taxonomy import OPERATIONS
from memobench.errors import UsageError
from memobench.tasks.registry import select_tasks

TASKS = "pointed-out,buffered-swap"
SAMPLE = Path(__file__).parents[1] / "samples" / "labels-v1.csv"
IDS = ("v1-0000000a", "v1-00000012", "v1-1e500000")
LABELS = dict(zip(IDS, OPERATIONS, strict=True))
CLEAN = "id,what happened,label\n" + "".join(
    f'{name},"Café; one, two",{label}\n' for name, label in LABELS.items()
)


def labels(*arguments):
    return main(["labels", *map(str, arguments), "--tasks", TASKS])


def filled(path, **changes):
    """The stored sheet, of version 1, with the declared labels, except at the checkpoints named."""
    items = {item.id: item for item in sheet_items(select_tasks("pointed-out@1,buffered-swap@1"))}
    rows = list(csv.DictReader(io.StringIO(SAMPLE.read_text("utf-8"))))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        for row in rows:
            item = items[row["id"]]
            writer.writerow(row | {"label": changes.get(item.checkpoint.replace("-", "_"), item.declared)})
    return path


def read(tmp_path, data):
    (tmp_path / "sheet.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_sheet(tmp_path / "sheet.csv", IDS)


@settings(max_examples=60)
@given(
    st.integers(2, 7).flatmap(
        lambda raters: st.lists(st.tuples(*[st.integers(0, 2)] * raters), min_size=1, max_size=30)
    )
)
def test_kappa_is_that_of_statsmodels(votes):
    counts = [[item.count(category) for category in range(3)] for item in votes]
    if len({vote for item in votes for vote in item}) == 1:
        assert fleiss_kappa(counts) is None
    else:
        assert fleiss_kappa(counts) == pytest.approx(inter_rater.fleiss_kappa(counts))


def test_the_sheet_has_every_checkpoint_once_and_is_blind():
    tasks = select_tasks(None)
    items, sheet = sheet_items(tasks), blind_sheet(tasks)
    header, *rows = csv.reader(io.StringIO(sheet.removeprefix("\ufeff")))
    assert tuple(header) == COLUMNS and all(all(row[:-1]) and not row[-1] for row in rows)
    assert [row[0] for row in rows] == sorted({item.id for item in items}) and len(rows) == len(items)
    assert not any(operation in sheet.lower() for operation in OPERATIONS)
    assert len({tuple(row[1:]) for row in rows}) == len(rows), "A rater could not tell two rows apart."


def test_agreement_stands_beside_the_labels_inferred_from_the_lesions(tmp_path, capfd):
    sheets = [
        filled(tmp_path / "a.csv"),
        filled(tmp_path / "b.csv", second_carton="compression", way_back="update"),
        filled(tmp_path / "c.csv", second_carton="compression", partner=""),
    ]
    assert labels(*sheets, "--format", "json") == 0
    found = json.loads(capfd.readouterr().out)
    assert (found["raters"], found["rated"], found["left_out"], found["unanimous"]) == (3, 4, 1, 2)
    assert found["kappa"] == pytest.approx(inter_rater.fleiss_kappa([[3, 0, 0]] * 2 + [[0, 1, 2]] * 2))
    assert found["disputed"] == {"storage/update": 0, "storage/compression": 0, "update/compression": 2}
    assert found["majority_as_earned"] == 3
    assert {one["checkpoint"]: one["earned"] for one in found["checkpoints"]}["second-carton"] == "update"
    assert labels(*sheets) == 0
    assert "Fleiss' kappa is 0.455. 2 of 4 are unanimous." in capfd.readouterr().out
    assert labels(sheets[0], "--format", "csv") == 0
    assert "pointed-out,second-carton,update,update,update,0,1,0" in capfd.readouterr().out


def test_no_command_overwrites_a_raters_work_or_counts_it_twice(tmp_path, capfd):
    sheet = tmp_path / "sheet.csv"
    assert labels("--out", sheet) == labels("--out", sheet) == 0
    assert labels(sheet) == 2 and "has no label" in capfd.readouterr().err
    work = filled(sheet).read_bytes()
    for arguments, reason in [
        (["--out", sheet], "may hold a rater's labels"),
        ([sheet, "--out", sheet], "is a rater's sheet"),
        ([sheet, tmp_path / "." / "sheet.csv"], "given twice"),
        (["--format", "json"], "blank sheet is CSV"),
        ([tmp_path / "absent.csv"], "Cannot read"),
    ]:
        assert labels(*arguments) == 2 and reason in capfd.readouterr().err
    assert sheet.read_bytes() == work


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\xa0\n").replace("v1-", "v1–").replace("update", "update…").encode("cp1252"),
        CLEAN.replace("Café", "日本語、メモ").encode("cp932"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "My labels,,\n\n" + CLEAN.replace("\n", "\n,,\n") + "Done on Monday,,\n",
        CLEAN.upper().replace(",", " ,").replace("\n", "\xa0\n"),
        CLEAN + CLEAN,
        "Label (S/U/C),ID\n" + "".join(f"{label[0]},{name}\n" for name, label in LABELS.items()),
    ],
)
def test_a_sheet_is_read_as_spreadsheets_save_it(tmp_path, data):
    assert read(tmp_path, data) == LABELS


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (CLEAN.replace("update", "updtae"), "Row 3 .* 'updtae'"),
        (CLEAN.replace("Café", "").replace("update", "замена").encode("cp1251"), "Row 3 .* has the label"),
        (CLEAN.replace("update", "update/storage"), "Row 3 .* 'update/storage'"),
        (CLEAN.replace(IDS[0], "v1-ffffffff"), "Row 2 .* no checkpoint"),
        (CLEAN.replace(IDS[0], ""), "Row 2 .* no checkpoint"),
        (CLEAN.replace(IDS[1], f",{IDS[1]}"), "Row 3"),
        (CLEAN.replace('two",update', "two,update"), "Row 3"),
        (CLEAN + f"{IDS[0]},,update\n", "Row 5 .* earlier row"),
        (CLEAN.replace("what happened", "label"), "several `label` columns"),
        ("", "no header"),
        (b"PK\x03\x04", "workbook"),
        pytest.param(b" " * (MAX_BYTES + 1), "larger than", id="large"),
    ],
)
def test_a_sheet_that_is_in_doubt_is_refused_with_its_row(tmp_path, data, reason):
    with pytest.raises(UsageError, match=reason):
        read(tmp_path, data)


@settings(max_examples=100)
@given(st.binary(max_size=12), st.integers(0, len(CLEAN)))
def test_a_damaged_sheet_never_gives_another_label(tmp_path_factory, noise, place):
    data = CLEAN.encode()
    try:
        found = read(tmp_path_factory.getbasetemp(), data[:place] + noise + data[place:])
    except UsageError:
        return
    assert all(label in (None, LABELS[name]) for name, label in found.items())
