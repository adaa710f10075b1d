"""The HTML report in a real browser, and the videos of real episodes."""

import base64
import csv
import dataclasses
import io
import shlex
import shutil
from contextlib import nullcontext
from pathlib import Path

import av
import numpy as np
import PIL.Image
import pytest
from browser import Page, browser, console_errors  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from synthetic_runs import MARKUP, episodes, marked_up, run_of

from memobench.cli.main import main
from memobench.core.policy import Policy
from memobench.envs.native.replay import render_step
from memobench.report import episode_details
from memobench.report.episode_viewer import in_display_order
from memobench.report.html import build_page
from memobench.report.page_files import table_csv
from memobench.results.loading import load_runs
from memobench.runner.evaluate import evaluate
from memobench.sections import Section, Table, printable

PASSED = "passed passed passed"
CELLS = st.text('=+-−@.1\n[], n"\r', max_size=12)
BLANK = np.zeros((128, 128, 3), np.uint8)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "a run"
    return evaluate("lesion:no-update", folder, tasks="pointed-out", episodes=2, workers=1, progress=False)


def three_tasks(name="run"):
    """Update fails always in `bad`, half the time in `poor` and never in `good`."""
    outcomes = {"good": [PASSED] * 40, "poor": [PASSED, "passed stale"] * 20, "bad": ["passed stale"] * 40}
    return run_of([r for task, words in outcomes.items() for r in episodes(words, task=task)], name=name)


class Report(Page):
    def __init__(self, driver, path):
        super().__init__(driver)
        self.path = path

    def open(self, runs, videos=0, extra=(), **options):
        self.path.write_text(build_page(runs, videos, extra, **options).html, "utf-8")
        self.visit(self.path.as_uri())

    def saved(self, name):
        url = self.all(f"a[download='{name}']")[0].get_attribute("href")
        return base64.b64decode(url.partition(",")[2])


@pytest.fixture
def page(browser, tmp_path):  # noqa: F811
    yield Report(browser, tmp_path / "report.html")
    assert console_errors(browser) == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.execute_script("return [...document.images].every((image) => image.naturalWidth > 0)")


def test_the_page_opens_with_the_diagnosis_and_has_every_part(page):
    page.open([run_of(episodes(["passed stale"] * 36 + [PASSED] * 4))])
    assert page.texts("h1") == ["Fails at update checkpoints"]
    assert page.texts("h2") == [
        "Rates by family",
        "Rates by task",
        "Operations against chance",
        "Accuracy by the cue's age and length",
        "Failure modes",
        "Funnels",
        "Episodes",
    ]
    assert page.texts(".card .verdict") == ["ok", "FAILS", "too few", "ok"]
    assert page.texts(".funnel .count") == ["40 of 40", "4 of 40", "4 of 4"]
    assert page.texts("#families .strong td")[1].startswith("10.0")
    assert page.texts("#operations output") == ["100%", "100%", "10%", "10%", "100%", "100%"]


def test_a_fault_names_its_worst_tasks_which_lead_to_their_episodes(page):
    page.open([run_of(episodes([PASSED] * 40), name="sound"), three_tasks("a&b=c")])
    assert page.texts(".verdicts .worst li") == ["bad 0/40", "poor 20/40"]
    page.click(".verdicts .worst a", 1)
    for _ in ("clicked", "reloaded"):
        page.until_texts("#matches, .episode h3, .run-name", ["20 of 160 episodes", "poor 1", "a&b=c"])
        assert page.texts(".now .badge") == ["stale"]
        assert 0 <= page.run("return $('episodes').getBoundingClientRect().top") < 100
        page.reload()
    page.driver.back()
    page.until_texts("#matches", ["160 of 160 episodes"])


def test_the_tasks_are_ranked_marked_sorted_and_filtered(page):
    def tasks():
        return page.texts("#tasks tbody tr:not([hidden]) td:first-child")

    page.open([three_tasks()])
    assert tasks() == ["bad", "poor", "good"]
    assert [len(page.all(f"#tasks tr:nth-child({n}) .alert")) for n in (1, 2, 3)] == [3, 3, 0]
    for expected in (["bad", "poor", "good"], ["good", "poor", "bad"]):  # As text, 100.0 is less than 50.0.
        page.click("#tasks th button", 3)
        assert tasks() == expected
    page.click("#tasks-failing")
    page.reload()
    assert tasks() == ["poor", "bad"]
    copied = "getSelection().selectAllChildren(document.querySelector('#tasks tbody tr:not([hidden])')); "
    assert len(page.run(copied + "return getSelection().toString()").strip().splitlines()) == 1


@pytest.mark.usefixtures("saved_figures")
def test_every_table_and_figure_can_be_saved(page):
    page.open([three_tasks()])
    bad, poor, _ = csv.DictReader(io.StringIO(page.saved("rates-by-task.csv").decode()))
    assert (bad["Task"], bad["MUR"], poor["MUR"], poor["MUR n"]) == ("bad", "0.0", "50.0", "40")
    assert float(poor["MUR low"]) < 50 < float(poor["MUR high"])
    for name in ("rates-by-task.tex", "table-one-column.tex"):
        assert rb"\begin{tabular}" in page.saved(name)
    assert len(page.all("a[download$='.csv']")) == len(page.all("table")) + 1  # The funnels have no table.
    for name in ("rates", "operations-against-chance", "failure-modes", "funnels"):
        assert page.saved(f"{name}.pdf").startswith(b"%PDF") and b"<svg" in page.saved(f"{name}.svg")
        assert np.asarray(PIL.Image.open(io.BytesIO(page.saved(f"{name}.png")))).std() > 5


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3))
def test_no_cell_of_a_saved_table_is_a_formula(rows):
    _, *read = csv.reader(io.StringIO(table_csv(Table(("Name", "Rate"), tuple(rows)))))
    assert len(read) == len(rows)
    for cell in (cell for row in read for cell in row if cell.lstrip().startswith(tuple("=+-@"))):
        assert float(cell) <= 0


def test_a_mean_and_its_spread_are_saved_as_two_numbers():
    table = Table(("Group", "SR"), (("a ± b", "5.2 ± 7.4"), ("c", "−1.0\n1 of 2 seeds"), ("d", "–")))
    assert table_csv(table) == "Group,SR,SR sd,SR detail\na ± b,5.2,7.4,\nc,-1.0,,1 of 2 seeds\nd,,,\n"


def test_a_run_that_is_scored_by_goals_names_its_worst_tasks(page):
    page.open(load_runs([Path(__file__).parents[1] / "samples" / "libero-run-v1"]))
    assert page.texts(".worst li:has(a)") == ["warm-the-stove 0/1"]
    assert page.texts(".checkpoint-card .badge") == ["unmet"] * 3


def test_a_low_rate_without_a_fault_is_explained(page):
    page.open([run_of(episodes(["fumbled"] * 30 + [PASSED] * 10))])
    (note,) = page.texts("#families .note")
    assert note.startswith("run has an MSR of 25.0, yet no fault") and note.endswith("30 fumbled.")


def test_the_viewer_filters_and_pages_through_every_episode(page):
    page.open([run_of(episodes(["passed stale"] * 150 + ["wrong"] * 3))])
    page.click("#list .more")
    assert len(page.all("#list button")) == 153
    page.click("#list .row", 140)
    page.reload()
    assert page.texts("#list [aria-current] span")[0] == "t 140" and len(page.all("#list .row")) < 100
    page.click("#list .earlier")
    assert len(page.all("#list button")) == 153
    page.choose("#filter-checkpoint", "update-1")
    page.choose("#filter-outcome", "unreached")
    page.click("#list button", 2)
    for _ in ("clicked", "reloaded"):
        page.until_texts("#matches, .episode > header > *", ["3 of 153 episodes", "t 152", "storage failure"])
        assert page.texts(".checkpoint-card.wrong :is(.badge, dd)") == ["wrong", "a", "c"]
        page.reload()
    page.choose("#filter-outcome", "wrong")
    page.until_texts("#panels", ["No episode matches these filters."])


def test_only_the_same_episode_is_offered_side_by_side(page):
    runs = [
        run_of(episodes(["wrong"] * 4), name=name, seed=seed)
        for name, seed in zip("abcd", (0, 0, 1, 0), strict=True)
    ]
    plan = structs.replace(runs[3].plan, tasks=(structs.replace(runs[3].plan.tasks[0], version=2),))
    page.open([*runs[:3], dataclasses.replace(runs[3], plan=plan)])
    assert page.texts("#beside option") == ["nothing", "b"]


def test_a_real_episode_has_a_video_that_follows_its_timeline(page, real, monkeypatch, tmp_path):
    page.open([real], videos=1)
    record = real.records[0]
    trace = real.trace(record.task, record.index)
    video = "document.querySelector('video')"
    page.until(f"{video}.readyState >= 2")
    assert page.run(f"return [{video}.videoWidth, {video}.videoHeight]") == [512, 256]
    assert page.run(f"return {video}.duration") == pytest.approx(trace.steps / 20 + 1, abs=0.2)
    assert page.texts(".cue-row span") == [cue.text for cue in trace.timeline.cues]
    stale = next(c for c in record.checkpoints if c.outcome == "stale")
    assert page.texts(".checkpoint-card.stale dd") == [stale.memory[1], stale.expected[0], stale.chosen]
    assert page.steps() == [stale.step]
    page.click(".stale .opened")
    assert page.steps() == [stale.opened]

    cue = trace.timeline.cues[-1]
    page.click(".lane .cue", -1)
    page.until(f"!{video}.seeking")
    assert cue.start <= 20 * page.run(f"return {video}.currentTime") <= cue.stop
    assert cue.text in page.texts(".now .cue")[0]
    page.click(".play")
    page.until(f"viewer.leader.step > {cue.stop}")

    page.click("#list button", 1)
    page.until_texts(".episode h3", ["pointed-out 1"])
    assert page.all(".cue-row") and not page.all("video")
    view, replay = map(shlex.split, page.texts(".no-video code"))
    assert view == ["memobench", "view", str(real.folders[0])]
    monkeypatch.setattr("memobench.report.video.FINAL_HOLD", 1)
    monkeypatch.setattr("memobench.report.video.open_replay", lambda *_: nullcontext(lambda *_: BLANK))
    assert main([*replay[1:], "--out", str(tmp_path / "pasted.mp4"), "--resolution", "128"]) == 0


def test_an_episode_beyond_the_pages_limit_says_why_it_has_no_cues(page, real, monkeypatch):
    monkeypatch.setattr(episode_details, "TIMELINE_STEPS", 1)
    page.open([real])
    assert page.all(".cue-row")
    page.click("#list button", 1)
    page.until("document.querySelector('.present .note')?.textContent.startsWith('To stay small')")


def test_a_policy_without_history_is_told_so_and_its_queries_are_shown(page, tmp_path):
    class Still(Policy):
        cameras = ()

        def act(self, observation):
            return np.zeros((5, 7))

    run = evaluate(Still(), tmp_path / "run", tasks="pointed-out", episodes=1, progress=False)
    page.open([run])
    assert page.texts("h1") == ["Never shown the cue"]
    assert "never shown the cue" in page.texts(".checkpoint-card")[0]
    strokes = page.all(".lane.queries path")[0].get_attribute("d").count("M")
    assert strokes == len(run.trace("pointed-out", 0).timeline.queries) > 10


def test_runs_side_by_side_get_the_papers_table(page):
    page.open([run_of(episodes([words] * 40), name=words) for words in ("wrong", "passed stale")])
    assert page.texts(".leaderboard tr:last-child td") == [
        "passed stale",
        *["0.0", "100.0", "0.0", "0.0"] * 2,
    ]
    assert set(page.texts("#diagnosis code")) == {"memobench study causes"}
    assert page.texts("#diagnosis .alert > :is(span, small)") == ["FAILS", "0/40"] * 2


def test_markup_stays_text(page):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">'
    svg += "<script>top.document.title=1</script></svg>"
    extra = Section(title=MARKUP, sentences=(MARKUP,), table=Table((MARKUP,), ((MARKUP,),)), figure=svg)
    page.open([marked_up(), run_of(episodes(["wrong"] * 4))], extra=[extra], lead=True)
    assert page.driver.title == f"memobench: {printable(MARKUP)}, run"
    assert (len(page.all("script")), len(page.all("img"))) == (3, 1)
    assert page.texts("h1, #extra-1 .legend, #diagnosis td:first-child")[:3] == [printable(MARKUP)] * 3
    page.click(".verdicts .worst a")
    page.until_texts("#matches", ["12 of 16 episodes"])
    assert page.texts(".checkpoint-card dd") == [MARKUP] * 3
    page.choose("#tasks-run", "run")
    assert page.texts("#tasks-shown") == ["1 of 2 rows"]
    page.run("$('tasks-run').selectedIndex = 1; $('tasks-run').onchange()")
    assert page.texts("#tasks tbody tr:not([hidden]) td:first-child") == [printable(MARKUP)]
    rows = list(csv.reader(io.StringIO(page.saved("rates-by-task.csv").decode())))
    assert rows[1][:2] == ["'" + printable(MARKUP)] * 2
    assert rb"\input" not in page.saved("rates-by-task.tex")


def test_an_incomplete_run_says_so_before_anything_else(page):
    page.open([run_of(episodes(["passed"] * 4), planned=8)])
    assert page.all("body")[0].text.startswith("Incomplete: run lacks 4 of its 8 episodes")
    assert page.all("#families .strong") == []


def test_a_phone_in_dark_mode_shows_everything_legibly(page):
    page.emulate(390, "dark")
    page.open([marked_up(), three_tasks(), run_of(episodes(["wrong"] * 4), name="probe", probe=True)])
    page.run("document.querySelectorAll('details').forEach((fold) => { fold.open = true; })")
    assert page.off_the_side() == []
    sizes = "[...document.querySelectorAll('*')].map((one) => parseFloat(getComputedStyle(one).fontSize))"
    assert page.run(f"return Math.min(...{sizes})") >= 11
    colours = (
        "const {color, backgroundColor} = getComputedStyle(document.body); return [color, backgroundColor]"
    )
    assert page.run(colours) == ["rgb(230, 233, 237)", "rgb(20, 24, 29)"]


def test_each_way_of_ending_in_any_run_is_shown_before_any_is_repeated():
    first = episodes(["wrong"] * 2 + ["passed stale"] * 3) + episodes(["passed stale"], task="u")
    runs = [run_of(first), run_of(episodes([PASSED] * 9 + ["fumbled"]))]
    order = [(number, r.task, r.failure_mode) for number, r in in_display_order(runs)]
    assert order[:5] == [
        (0, "t", "stale_memory"),
        (0, "t", "storage_failure"),
        (1, "t", "execution_failure"),
        (1, "t", None),
        (0, "u", "stale_memory"),
    ]
    assert len(order) == 16


def test_a_run_without_its_traces_still_gets_a_page(real, tmp_path):
    shutil.copytree(real.folders[0], tmp_path / "run", ignore=shutil.ignore_patterns("*.npz"))
    built = build_page(load_runs([tmp_path / "run"]))
    assert (
        "Some videos or timelines are missing" in built.warnings[0] and built.warnings[0][:30] in built.html
    )


def test_replay_shows_both_cameras_of_the_stored_episode(real, tmp_path, capsys):
    out, side = tmp_path / "replay.mp4", 131  # An odd side, which H.264 itself does not take.
    assert (
        main(
            ["replay", str(real.folders[0]), "Pointed-Out", "1", "--out", str(out), "--resolution", str(side)]
        )
        == 0
    )
    assert capsys.readouterr().out == f"{out}\n"
    with av.open(out) as video:
        assert (video.streams.video[0].codec.name, video.streams.video[0].average_rate) == ("h264", 20)
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
    trace = real.trace("pointed-out", 1)
    assert len(frames) == trace.steps + 20
    for step in (0, trace.steps):
        views = np.hstack([render_step(trace, step, camera, side) for camera in ("agentview", "wrist")])
        errors = [
            np.abs(frames[step][top : top + side] - views).mean() for top in range(len(frames[0]) - side)
        ]
        assert min(errors) < 6
        assert frames[step][: np.argmin(errors)].std() > 10, "There are words above the views."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pointed 0", "Did you mean 'pointed-out'"),
        ("pointed-out 2", "Give 0 to 1"),
        ("pointed-out 0 --resolution 5", "128 to 1024"),
        ("pointed-out 0 --out a.gif", "ends in .mp4"),
    ],
)
def test_replay_refuses_bad_arguments(real, capsys, arguments, message):
    assert main(["replay", str(real.folders[0]), *arguments.split()]) == 2
    assert message in capsys.readouterr().err
