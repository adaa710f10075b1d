"""The table and the figures for a paper, compiled by a real LaTeX."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image
from synthetic_runs import MARKUP, marked_up
from synthetic_seeds import seed_run, store_method

from memobench.metrics.group_summary import summarize_groups
from memobench.metrics.summary import summarize
from memobench.report import group_tables, latex
from memobench.report.group_figures import group_figure
from memobench.report.paper_table import paper_table
from memobench.report.run_figures import figure, figure_names
from memobench.results.groups import make_group
from memobench.text_format import percent

ROOT = Path(__file__).parents[2]
STUDY = ROOT / "tests" / "samples" / "study-v1"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return store_method(tmp_path_factory.mktemp("runs"), "gru", [0.6, 0.9], (1, 2), count=4)


def groups_named(*names):
    """Their numbers are as wide as numbers get: 100.0, and a spread of two digits."""
    seeds = {
        name: [seed_run(1 if n else k > 0, f"r{k}", count=1) for k in range(3)]
        for n, name in enumerate(names)
    }
    return summarize_groups([make_group(name, runs) for name, runs in seeds.items()])[0].groups


def cells(tabular, start):
    """The cells of the row that begins with `start`, and of the row below it."""
    lines = tabular.splitlines()
    at = next(number for number, line in enumerate(lines) if line.startswith(f"{start} &"))
    return [
        re.findall(r"[\d.]{3,}", line.rpartition("\\\\")[0].partition("&")[2]) for line in lines[at : at + 2]
    ]


def test_the_table_has_the_reports_numbers(command, runs):
    (group,) = json.loads(command("report", runs, "--by", "method", "--format", "json")[1])["groups"]
    order, scopes = ("msr", "mur", "mcr", "sr"), [*group["families"].values(), group["overall"]]
    compact = [*(scope["sr"] for scope in scopes[:-1]), *(group["overall"][rate] for rate in order)]
    for flags, numbers in (([], compact), (["--full"], [scope[rate] for scope in scopes for rate in order])):
        tabular = command("report", runs, "--by", "method", "--format", "tabular", *flags)[1]
        assert cells(tabular, "gru") == [[percent(n[key]) for n in numbers] for key in ("mean", "sd")]
        assert tabular.count(r"\begin{") == 1


def test_plain_runs_and_a_studys_conditions_are_rows_too(command, runs):
    tabular = command("report", runs / "gru-0-2", "--format", "tabular")[1]
    assert len(cells(tabular, "gru-0-2")[0]) == 8 and r"\pm" not in tabular
    assert re.search("(?ms)^baseline &.*^oracle &", command("report", STUDY, "--format", "tabular")[1])


def test_the_name_of_the_file_chooses_the_figures_format(command, runs, tmp_path):
    for name in ("a.pdf", "a.svg", "a.PNG"):
        assert command("report", runs, "--by", "method", "--out", tmp_path / name)[:2] == (0, "")
    pdf = (tmp_path / "a.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")
    assert Image.open(tmp_path / "a.PNG").width == 3.25 * 300


def test_a_name_stays_text_in_the_table_and_in_a_figure():
    groups = groups_named(MARKUP, "_$\\frac$")
    assert "\\input{x}" not in re.sub("(?m)^%.*", "", paper_table(groups, [MARKUP]))
    assert rb"<!-- _$\frac$ -->" in group_figure("seeds", groups, "svg")


@pytest.mark.full
def test_every_figure_is_drawn_the_same_twice(command, runs, tmp_path):
    for arguments in (
        [runs, "--by", "method", "--figure", "curves"],
        [STUDY],
        [STUDY, "--figure", "Failure-Modes"],
    ):
        for name in ("a.pdf", "b.pdf"):
            assert command("report", *arguments, "--out", tmp_path / name)[0] == 0
        assert (tmp_path / "a.pdf").read_bytes() == (tmp_path / "b.pdf").read_bytes()
    summaries = [summarize(marked_up()), summarize(seed_run(0.7)), summarize(seed_run(1, count=2, planned=4))]
    for name in figure_names(summaries):
        assert len(Image.open(io.BytesIO(figure(name, summaries, "png"))).getcolors(1 << 24)) > 50


def text_of(pdf):
    return subprocess.run(
        ["pdftotext", "-layout", pdf, "-"], capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.full
@pytest.mark.parametrize(
    "style", [r"\documentclass[twocolumn]{article}", r"\documentclass[twocolumn,12pt]{article}"]
)
def test_tables_fit_a_two_column_page(tmp_path, style):
    short, long = groups_named("symbolic", "MemER"), groups_named("π₀.₅ + memory_module & 50% [Δλ]", "*x")
    floats = [("table", paper_table(groups)) for groups in (short, long)]
    floats += [("table*", paper_table(groups, wide=True)) for groups in (short, long)]
    floats += [("table*", latex.table(group_tables.families(long).table))]
    body = "".join(
        rf"\begin{{{kind}}}\centering{{}}%" + f"\n{text}\\end{{{kind}}}\n" for kind, text in floats
    )
    (tmp_path / "paper.tex").write_text(
        rf"{style}\usepackage{{booktabs}}\begin{{document}}x{body}\end{{document}}", "utf-8"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode(errors="replace")[
        -2000:
    ]
    assert "& 50% [∆λ]" in text_of(tmp_path / "paper.pdf")


@pytest.mark.full
def test_the_docs_go_from_six_trainings_to_a_pdf(tmp_path, command):
    page = (ROOT / "docs" / "seeds.md").read_text("utf-8")
    section = page.partition("## From six trainings to a PDF")[2].partition("\n## ")[0]
    (tmp_path / "paper.tex").write_text(re.search(r"(?s)```latex\n(.*?)```", section)[1])
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", section))
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=env, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    assert "Overfull" not in done.stdout and "of 3 seeds" in done.stdout

    groups = json.loads(command("report", tmp_path / "runs", "--by", "method", "--format", "json")[1])[
        "groups"
    ]
    text = text_of(tmp_path / "paper.pdf")
    assert len(groups) == 2 and "Training step" in text and "mean and each seed" in text
    for group in groups:
        assert len(group["seeds"]) == 3 and [point["step"] for point in group["curve"]] == [20, 40]
        means = " +".join(percent(group["overall"][rate]["mean"]) for rate in ("msr", "mur", "mcr", "sr"))
        assert re.search(f"{group['name']} .*{means}", text), text
