"""`report` and `compare`, from the command line to the text that a reader or a parser gets."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from synthetic_runs import MARKUP, episodes, marked_up, run_of, stored

from memobench.cli.main import main
from memobench.markdown import to_markdown
from memobench.metrics.summary import summarize
from memobench.report import json_csv, run_tables
from memobench.report.latex import to_latex
from memobench.report.terminal import print_sections, print_table
from memobench.sections import Section, Table, printable

STALE = episodes(["passed stale"] * 36 + ["passed passed passed"] * 4)
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def command(capsys):
    def run(*arguments):
        code = main(list(map(str, arguments)))
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def stale(tmp_path):
    return stored(run_of(STALE), tmp_path / "stale")


@pytest.fixture
def sound(tmp_path):
    return stored(run_of(episodes(["passed passed passed"] * 40)), tmp_path / "sound")


@pytest.mark.parametrize("format", ["table", "md", "latex", "html", "JSON"])
def test_each_format_gives_the_diagnosis(command, stale, format):
    code, out, _ = command("report", stale, "--format", format, "--full")
    assert code == 0
    assert "Fails at update checkpoints" in out and "right in 4 of 40 choices" in out


def test_csv_and_json_hold_the_same_numbers(command, stale):
    report = json.loads(command("report", stale, "--format", "json")[1])
    rows = list(csv.DictReader(io.StringIO(command("report", stale, "--format", "csv")[1])))
    row = next(row for row in rows if (row["scope"], row["measure"]) == ("overall", "mur"))
    assert {key: float(row[key]) for key in ("value", "low", "high", "n")} == report["overall"]["mur"]
    assert {r["name"]: int(r["value"]) for r in rows if r["scope"] == "failure_mode"} == report[
        "failure_modes"
    ]


@pytest.mark.parametrize("format", ["table", "md", "latex"])
def test_an_incomplete_run_says_so_first_and_has_no_overall_row(command, tmp_path, format):
    code, out, _ = command("report", stored(run_of(STALE, planned=50), tmp_path / "run"), "--format", format)
    assert code == 1
    assert "Incomplete: run lacks 10 of its 50 episodes" in out.splitlines()[0]
    assert not re.search(r"(?m)^(\| \*\*|\\textbf\{)?overall", out)


@pytest.mark.parametrize("format", ["json", "csv", "html"])
def test_a_run_with_no_episode_is_reported_as_incomplete(command, tmp_path, format):
    folder = stored(run_of(STALE), tmp_path / "run")
    shutil.rmtree(folder / "episodes")
    code, out, err = command("report", folder, "--format", format)
    assert code == 1 and "lacks 40 of its 40" in err and out


def test_runs_stand_side_by_side(command, stale, sound):
    lines = command("report", stale, sound)[1].splitlines()
    assert lines[3].split()[:4] == ["stale", "Fails", "at", "update"]
    assert lines[4].split()[:4] == ["sound", "No", "fault", "found"]
    reports = json.loads(command("report", stale, sound, "--format", "json")[1])
    assert [report["overall"]["sr"]["value"] for report in reports] == [0.1, 1]


def test_the_name_of_the_file_chooses_the_format(command, stale, tmp_path):
    for name, opening in {
        "a.MD": "## ",
        "a.tex": "% ",
        "a.txt": "Diagnosis",
        "new/a.html": "<!doctype",
    }.items():
        assert command("report", stale, "--out", tmp_path / name)[:2] == (0, "")
        assert (tmp_path / name).read_text("utf-8").startswith(opening)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--format docx", "Choose from: table, json"),
        ("--out {}/paper.docx", "Add --format"),
        ("--out {}/run.json", "where a run keeps its results"),
        ("--out {}/episodes/t/0000.json", "where a run keeps its results"),
        ("--format md --out {}", "is a folder"),
        ("--out {}/run.json/a.md", "Cannot write"),
        ("--videos 3", "no effect"),
        ("--format html --videos -1", "from 0 to"),
    ],
)
def test_bad_flags_get_one_message_and_spoil_nothing(command, stale, flags, message):
    code, out, err = command("report", stale, *(word.format(stale) for word in flags.split()))
    assert (code, out, len(err.splitlines())) == (2, "", 1) and message in err
    assert command("report", stale)[0] == 0


def test_a_table_survives_an_ascii_terminal(stale, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["report", str(stale)]) == main(["compare", str(stale), str(stale)]) == 0
    assert b"Fails at update checkpoints" in sys.stdout.buffer.getvalue()


def test_compare(command, stale, sound):
    code, out, _ = command("compare", stale, sound)
    assert code == 0
    assert "B is higher in SR by 90.0 points, MUR by 90.0 points and MCR by 90.0 points." in out
    assert "no clear difference in MSR" in out
    assert "B is lower in SR" in command("compare", sound, stale, "--format", "md")[1]
    overall = json.loads(command("compare", stale, sound, "--format", "json")[1])["overall"]
    row = next(csv.DictReader(io.StringIO(command("compare", stale, sound, "--format", "csv")[1])))
    assert float(row["value"]) == overall["sr"]["value"] == 0.9


def test_shards_are_merged_by_report_and_by_a_pattern_in_compare(command, stale, tmp_path):
    shards = [stored(run_of(STALE), tmp_path / f"part-{part}", shard=(part, 2)) for part in (0, 1)]
    whole, merged = (
        json.loads(command("report", *runs, "--format", "json")[1]) for runs in ([stale], shards)
    )
    assert merged["complete"] and merged["overall"] == whole["overall"]
    assert "paired on 40 shared episodes" in command("compare", stale, tmp_path / "part-*")[1]
    code, _, err = command("compare", stale, tmp_path / "*")
    assert code == 2 and "matches several runs" in err


def test_markup_stays_text_in_the_terminal_and_in_json(capsys):
    print_table([marked_up(), marked_up()])
    print_table([marked_up()])
    print_sections(run_tables.all_sections([summarize(marked_up())] * 2))
    out = capsys.readouterr().out
    assert f"policy {printable(MARKUP)}" in out and "\x1b" not in out
    assert list(json.loads(json_csv.to_json(summarize(marked_up())))["tasks"]) == [MARKUP]


def test_markup_stays_text_in_csv():
    rows = list(
        csv.reader(
            io.StringIO(json_csv.to_csv(json_csv.COLUMNS, json_csv.rate_rows([summarize(marked_up())])))
        )
    )
    assert {len(row) for row in rows} == {len(json_csv.COLUMNS)}
    assert {row[0] for row in rows[1:]} == {"'" + printable(MARKUP)}


def plain_texts(markdown):
    """The text of each heading, paragraph and cell. Fails if anything but emphasis by us was parsed."""
    tokens = MARKDOWN.parse(markdown)
    assert {t.tag for t in tokens} <= {"", "h2", "p", "table", "thead", "tbody", "tr", "th", "td"}
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in inlines for part in parts} <= {"text", "strong_open", "strong_close"}
    return ["".join(part.content for part in parts) for parts in inlines]


def test_markup_stays_text_in_markdown():
    assert printable(MARKUP) in plain_texts(
        to_markdown(run_tables.all_sections([summarize(marked_up())] * 2))
    )


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("\\`*_{}[]()<>#+-=.!|:&~ 1a", min_size=1).map(str.strip).filter(bool))
def test_any_text_comes_through_markdown_unchanged(text):
    section = Section(title=text, sentences=(text,), table=Table((text,), ((text,),)))
    assert plain_texts(to_markdown([section])) == [text] * 4


def test_markup_stays_text_in_latex():
    latex = to_latex(run_tables.all_sections([summarize(marked_up())]))
    assert r"\textbackslash{}input\{x\} 50\% \$a\_b\$ \& \#1" in latex
    assert "\\input" not in latex


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs and longtable")
def test_latex_compiles(command, stale, sound, tmp_path):
    body = to_latex(run_tables.all_sections([summarize(marked_up()), summarize(run_of(STALE))]))
    body += command("compare", sound, stale, "--format", "latex")[1]
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", "utf-8")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout.decode()[-2000:]
