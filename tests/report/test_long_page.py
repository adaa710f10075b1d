"""The timeline of a long episode, in the report and in `memobench view`."""

from pathlib import Path

import pytest
from browser import Page, browser, console_errors  # noqa: F401
from msgspec.structs import replace
from selenium.webdriver import ActionChains
from synthetic_runs import checkpoint, episode

from memobench import Settings, evaluate
from memobench.core.trace import Span
from memobench.report.episode_details import EVEN_FRAMES, KEY_FRAMES, EpisodeDetail, video_steps
from memobench.report.html import build_page
from memobench.view.server import serve_viewer

TESTS = Path(__file__).parents[1]


def check_clicks(page, run, shows):
    """Clicks on a visit, a checkpoint and two cues. `shows` waits for the frame of a step."""
    record = run.records[0]
    timeline = run.trace(record.task, 0).timeline
    assert len(page.all(".lane .visit")) == len(timeline.visits) + 1
    assert len(page.all(".lane .checkpoint")) == len(record.checkpoints)
    page.click(".lane .visit", -1)
    assert page.steps() == [timeline.visits[-1]]

    place, asked = [pair for pair in enumerate(record.checkpoints) if pair[1].cue_spans][-1]
    page.click(".lane .checkpoint", place)
    assert page.steps() == [asked.step]
    shows(asked.step)
    assert page.texts(".now .open b") == [asked.name] and "Press the button" in page.texts(".instruction")[0]
    assert len(page.all(".lane .needed")) == 1
    page.click(".now .its-cue")
    ((start, stop),) = asked.cue_spans
    assert start <= page.steps()[0] < stop
    shows(page.steps()[0])

    page.click(".zoom-in")
    cue = min(timeline.cues, key=lambda cue: cue.start)
    page.click(".lane .cue")
    for _ in ("clicked", "reloaded"):
        assert cue.start <= page.steps()[0] < cue.stop and cue.text in page.texts(".now .cue")[0]
        assert page.run("return viewer.leader.timeline.zoom") == 2 and page.off_the_side() == []
        page.reload()
    assert console_errors(page.driver) == []


def test_a_click_goes_to_that_moment_of_a_continuing_episode(browser, tmp_path):  # noqa: F811
    options = {"episodes": 1, "settings": Settings(level="easy"), "workers": 1, "progress": False}
    run = evaluate("expert", tmp_path / "run", tasks=f"{TESTS}/continuing_tasks.py", **options)
    (tmp_path / "report.html").write_text(build_page([run], 0).html, "utf-8")
    page = Page(browser)
    page.visit((tmp_path / "report.html").as_uri() + "#task=lamps-all-day")
    check_clicks(page, run, lambda step: None)


def test_the_video_of_a_long_episode_is_bounded_and_keeps_what_explains_a_failure():
    cues = [Span(start, start + 20, "") for start in range(0, 72_000, 80)]
    checkpoints = [
        replace(checkpoint(n, "storage", "wrong" if n % 2 else "passed"), opened=1200 * n, step=1200 * n + 51)
        for n in range(60)
    ]
    checkpoints[7] = replace(checkpoints[7], cue_spans=((80, 100),))
    record = episode(0, "wrong", steps=2000, watch_steps=70_000, checkpoints=tuple(checkpoints))
    steps = video_steps(record, EpisodeDetail([], (), cues, (), [], (), {}))
    assert steps == sorted(set(steps)) and len(steps) <= KEY_FRAMES + EVEN_FRAMES
    assert {0, 90, 72_000, *(c.step for c in checkpoints)} <= set(steps)


@pytest.mark.full
def test_an_hour_with_48_questions_in_6_visits(browser, tmp_path):  # noqa: F811
    tasks = str(TESTS / "hour_task.py")
    run = evaluate("lesion:decay=90", tmp_path / "run", tasks=tasks, episodes=1, workers=1, progress=False)
    html, page = build_page([run]).html, Page(browser)
    assert len(html) < 2e6
    (tmp_path / "report.html").write_text(html, "utf-8")
    on_screen = "viewer.leader.screen.steps[Math.floor(10 * document.querySelector('video').currentTime)]"
    page.visit((tmp_path / "report.html").as_uri())
    check_clicks(page, run, lambda step: page.until(f"{on_screen} === {step}"))

    page.emulate(390)
    with serve_viewer([run], 0) as address:
        page.visit(address)
        mark = page.all(".lane .checkpoint")[20]
        ActionChains(browser).scroll_to_element(mark).move_to_element_with_offset(
            mark, -2, 0
        ).click().perform()
        assert page.steps() == [run.records[0].checkpoints[20].step]
        check_clicks(
            page, run, lambda step: page.until(f"document.querySelector('canvas').dataset.step == {step}")
        )
        browser.get("about:blank")
