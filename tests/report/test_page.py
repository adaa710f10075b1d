"""The HTML report in a real browser, and the videos of real episodes."""

import shutil

import av
import numpy as np
import pytest
from browser import browser, console_errors  # noqa: F401
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait
from synthetic_runs import MARKUP, episodes, marked_up, run_of

from memobench.cli.main import main
from memobench.core.policy import Policy
from memobench.envs.native.replay import render_step
from memobench.report.episode_viewer import in_display_order
from memobench.report.html import build_page
from memobench.results.run import load_runs
from memobench.runner.evaluate import evaluate
from memobench.sections import Section, Table, printable


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "run"
    return evaluate("lesion:no-update", folder, tasks="pointed-out", episodes=2, workers=1, progress=False)


class Page:
    def __init__(self, driver, path):
        self.driver, self.path = driver, path

    def open(self, runs, videos=0, extra=()):
        self.path.write_text(build_page(runs, videos, extra).html, "utf-8")
        self.driver.get(self.path.as_uri())

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent.trim())",
            selector,
        )

    def until(self, condition):
        WebDriverWait(self.driver, 60, 0.05).until(
            lambda driver: driver.execute_script(f"return {condition}")
        )


@pytest.fixture
def page(browser, tmp_path):  # noqa: F811
    yield Page(browser, tmp_path / "report.html")
    assert console_errors(browser) == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.execute_script("return [...document.images].every((image) => image.naturalWidth > 0)")


def test_the_page_opens_with_the_diagnosis_and_has_every_part(page):
    page.open([run_of(episodes(["passed stale"] * 36 + ["passed passed passed"] * 4))])
    assert page.texts("h1") == ["Fails at update checkpoints"]
    assert page.texts("h2") == [
        "Rates by family",
        "Operations against chance",
        "Accuracy by the cue's age and length",
        "Failure modes",
        "Funnels",
        "Episodes",
    ]
    assert page.texts(".card .verdict") == ["ok", "FAILS", "too few", "ok"]
    assert page.texts(".funnel .count") == ["40 of 40", "4 of 40", "4 of 4"]
    assert page.texts("#families .strong td")[1].startswith("10.0")
    assert len(page.all("figure img")) == 2


def test_the_viewer_filters_and_pages_through_every_episode(page):
    page.open([run_of(episodes(["passed stale"] * 250 + ["wrong"] * 3))])
    page.all("#list .more")[0].click()
    assert len(page.all("#list button")) == 253
    Select(page.all("#filter-ending")[0]).select_by_visible_text("storage failure")
    page.all("#list button")[2].click()
    assert page.texts("#matches, #title") == ["3 of 253", "t 252: storage failure"]
    assert page.texts("#checkpoints tr:first-child td")[2:] == ["a", "c", "wrong"]


def test_a_real_episode_has_a_video_that_follows_its_timeline(page, real):
    page.open([real], videos=1)
    record = real.records[0]
    trace = real.trace(record.task, record.index)
    page.until("video.readyState >= 2")
    assert page.driver.execute_script("return [video.videoWidth, video.videoHeight]") == [512, 256]
    assert page.driver.execute_script("return video.duration") == pytest.approx(trace.steps / 20 + 1, abs=0.2)
    assert page.texts(".lane .cue") == [cue.text for cue in trace.timeline.cues]
    stale = next(c for c in record.checkpoints if c.outcome == "stale")
    assert [stale.memory[1], stale.expected[0], stale.chosen] == page.texts("#checkpoints tr:has(.stale) td")[
        1:4
    ]

    cue = trace.timeline.cues[-1]
    page.all(".lane .cue")[-1].click()
    page.until("video.currentTime > 0 && !video.seeking")
    assert cue.start <= 20 * page.driver.execute_script("return video.currentTime") <= cue.stop
    assert cue.text in page.texts("#now .cue")[0]
    page.all("#list button")[1].click()
    assert not page.all("video")[0].is_displayed() and "memobench replay" in page.all("#no-video")[0].text


def test_a_policy_without_history_is_told_so_and_its_queries_are_shown(page, tmp_path):
    class Still(Policy):
        cameras = ()

        def act(self, observation):
            return np.zeros((5, 7))

    run = evaluate(Still(), tmp_path / "run", tasks="pointed-out", episodes=1, progress=False)
    page.open([run])
    assert page.texts("h1") == ["Never shown the cue"]
    assert "cue never shown" in page.texts("#checkpoints tr")[0]
    assert len(page.all(".lane .query")) == len(run.trace("pointed-out", 0).timeline.queries) > 10


def test_runs_side_by_side_get_the_papers_table(page):
    page.open([run_of(episodes([words] * 40), name=words) for words in ("wrong", "passed stale")])
    assert page.texts(".leaderboard tr:last-child td") == [
        "passed stale",
        *["0.0", "100.0", "0.0", "0.0"] * 2,
    ]
    assert page.texts("#diagnosis .alert") == ["FAILS0/40"] * 2


def test_markup_stays_text(page):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">'
    svg += "<script>top.document.title=1</script></svg>"
    extra = Section(title=MARKUP, sentences=(MARKUP,), table=Table((MARKUP,), ((MARKUP,),)), figure=svg)
    page.open([marked_up(), run_of(episodes(["wrong"] * 4))], extra=[extra])
    assert page.driver.title == f"memobench: {printable(MARKUP)}, run"
    assert (len(page.all("script")), len(page.all("img"))) == (2, 3)
    assert (
        page.texts("#extra-1 h2, #extra-1 .legend, #diagnosis td:first-child")[::2] == [printable(MARKUP)] * 2
    )
    assert page.texts("#checkpoints td")[1:4] == [MARKUP] * 3


def test_an_incomplete_run_says_so_before_anything_else(page):
    page.open([run_of(episodes(["passed"] * 4), planned=8)])
    assert page.all("body")[0].text.startswith("Incomplete: run lacks 4 of its 8 episodes")
    assert page.all("#families .strong") == []


def test_nothing_is_wider_than_a_phone(page):
    page.driver.set_window_size(500, 800)
    page.open([marked_up(), run_of(episodes(["wrong"] * 4), probe=True)])
    overflow = page.driver.execute_script(
        "const e = document.documentElement; return e.scrollWidth - e.clientWidth"
    )
    page.driver.set_window_size(1280, 900)
    assert overflow == 0


def test_each_way_of_ending_is_shown_before_any_is_repeated():
    records = episodes(["passed passed passed"] * 9 + ["wrong"] * 2 + ["passed stale"] * 3)
    records += episodes(["passed stale"], task="u")
    order = [(r.task, r.failure_mode) for r in in_display_order(records)]
    assert order[:4] == [("t", "stale_memory"), ("t", "storage_failure"), ("t", None), ("u", "stale_memory")]
    assert len(order) == len(records)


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
