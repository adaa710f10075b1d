"""`memobench view`, through its own server and in a real browser."""

import io
import shutil
import signal
from pathlib import Path

import httpx
import numpy as np
import PIL.Image
import pytest
from browser import Page, browser, console_errors, forwarded  # noqa: F401
from cli_process import running
from noting_policies import AlwaysLeft, Sways
from selenium.webdriver import ActionChains, Keys
from synthetic_runs import MARKUP

from memobench import Settings, evaluate, load_runs
from memobench.cli.main import main
from memobench.envs.native.replay import render_step
from memobench.view.open_episode import RESOLUTION
from memobench.view.server import serve_viewer

OLD_RUN = Path(__file__).parents[1] / "samples" / "run-v1"
SMALL = {"tasks": "pointed-out", "workers": 1, "progress": False}


class Recording(AlwaysLeft):
    """Keeps the front images that it is sent in its first episode."""

    def __init__(self):
        self.images, self.episode = [], -1

    def episode_ended(self, record):
        self.episode = record.index

    def observe(self, frame):
        super().observe(frame)
        self.images += [frame.image] * (self.episode < 0)

    def choose(self, observation):
        self.images += [observation.image] * (self.episode < 0)
        return super().choose(observation)


@pytest.fixture(scope="module")
def policy():
    return Recording()


@pytest.fixture(scope="module")
def runs(tmp_path_factory, policy):
    folder = tmp_path_factory.mktemp("runs")
    scripted = Settings(hands="scripted", resolution=64, perturb=("noise",))
    return [
        evaluate(policy, folder / "left", episodes=2, settings=scripted, **SMALL),
        evaluate(
            Sways(), folder / "sways", episodes=1, settings=Settings(resolution=32), chunks=True, **SMALL
        ),
    ]


@pytest.fixture(scope="module")
def address(runs):
    with serve_viewer(runs, 0) as served:
        yield served


@pytest.fixture
def page(browser):  # noqa: F811
    yield Page(browser)
    assert console_errors(browser) == []
    browser.get("about:blank")


def drawn(page, step):
    page.until(f"document.querySelector('canvas').dataset.step === '{step}'")


def image_at(address):
    return np.asarray(PIL.Image.open(io.BytesIO(httpx.get(address, timeout=60).raise_for_status().content)))


@pytest.mark.parametrize("width", [1280, 390])
def test_the_note_at_a_wrong_choice_is_found_and_a_reload_keeps_the_place(page, runs, address, width):
    record = runs[0].records[1]
    wrong = next(c for c in record.checkpoints if c.outcome in ("wrong", "stale"))
    query = next(q for q in runs[0].log(record.task, 1).queries if q.step == wrong.opened)
    page.emulate(width)
    with forwarded(address) as other:
        page.visit(other)
        page.choose("#filter-outcome", "wrong or stale")
        page.click("#list .row", -1)
        page.until_texts(".episode h3", ["pointed-out 1"])
        assert page.steps() == [wrong.step]
        assert query.notes["belief"] in page.all(f".checkpoint-card.{wrong.outcome} .notes")[0].text
        page.click(f".checkpoint-card.{wrong.outcome} .opened")
        scroll = page.run("return scrollY")
        for _ in ("clicked", "reloaded"):
            drawn(page, wrong.opened)
            page.until("document.querySelector('.query-notes img')?.naturalWidth === 14")
            belief, *_, markup = page.texts(".query-notes dd")
            assert (belief, markup) == (query.notes["belief"], MARKUP)
            assert page.texts(".query-notes dt")[-1] == "<b>raw</b>" and page.driver.title.startswith(
                "memobench"
            )
            assert page.texts(".episode h3, #filter-outcome :checked") == ["wrong or stale", "pointed-out 1"]
            assert page.steps() == [wrong.opened]
            page.until(f"Math.abs(scrollY - {scroll}) < 2")
            assert page.off_the_side() == []
            page.reload()
        drawn(page, wrong.opened)
        page.until(f"document.querySelector('.strip') && Math.abs(scrollY - {scroll}) < 2")
        page.run("document.querySelector('.events').scrollIntoView()")
        top = "Math.round(document.querySelector('.events').getBoundingClientRect().top)"
        before = page.run(f"return {top}")
        page.until("history.state.scroll === scrollY")
        page.reload()
        page.until(f"document.querySelector('.strip') && Math.abs({top} - {before}) < 2")
        page.driver.get("about:blank")


def test_the_frames_are_those_that_were_sent_and_the_picture_is_of_its_step(page, runs, address, policy):
    query = runs[0].log("pointed-out", 0).queries[0]
    page.visit(f"{address}#episode=pointed-out/0&of=left&step={query.step}")
    page.until("document.querySelector('.strip img')")
    shown = [image_at(image.get_attribute("src")) for image in page.all(".strip img[alt=agentview]")]
    assert len(shown) == query.frame + 1 > 2
    assert all(map(np.array_equal, shown, policy.images))

    trace = runs[0].trace("pointed-out", 0)
    place = page.run("return viewer.leader.episode.place")
    pictures = [image_at(f"{address}episodes/{place}/steps/{step}.jpg") for step in (0, trace.steps)]
    true = render_step(trace, trace.steps, "agentview", RESOLUTION).astype(int)
    early, late = (np.abs(picture[:, :RESOLUTION] - true).mean() for picture in pictures)
    assert late < early / 2


@pytest.mark.full
@pytest.mark.parametrize(
    "changed", [{"memory": ("shuffled",)}, {"memory": ("swapped",)}, {"probe": True}, {"observe": "state"}]
)
def test_each_query_is_shown_as_it_was_sent_under_other_settings(page, tmp_path, changed):
    settings = Settings(hands="scripted", resolution=64, **changed)
    run = evaluate(policy := Recording(), tmp_path / "run", episodes=1, settings=settings, **SMALL)
    query = run.log("pointed-out", 0).queries[-1]
    with serve_viewer([run], 0) as served:
        page.visit(f"{served}#step={query.step}")
        page.until("document.querySelector('.strip')")
        assert page.texts(".query-notes dd")[0] == query.notes["belief"]
        assert ("twin's history" in page.texts(".strip")[0]) == ("swapped" in settings.memory)
        shown = [image_at(image.get_attribute("src")) for image in page.all(".strip img[alt=agentview]")]
        if "observe" in changed:
            assert not shown and "carton" in page.texts(".query .facts dd")[-1]
        else:
            assert len(shown) > 2 and all(map(np.array_equal, shown[::-1], policy.images[::-1]))
        drawn(page, query.step)
        page.driver.get("about:blank")


def test_stepping_shows_each_query_with_its_chunk_and_actions(page, runs, address):
    queries = runs[1].log("pointed-out", 0).queries
    page.visit(f"{address}#episode=pointed-out/0&of=sways&step={queries[1].step - 1}")
    ActionChains(page.driver).send_keys(Keys.ARROW_RIGHT).perform()
    page.until("document.querySelector('.sent-frames').dataset.query === '1'")
    assert page.steps() == [queries[1].step]
    assert page.texts(".query-notes dd") == ["1"] and "its latest" in page.texts(".query-notes small")[0]
    assert len(page.all(".chunk tbody tr")) == 8
    page.until_texts(".action span", ["0.000", "-0.250", *["0.000"] * 4, "-1.000"])
    page.click(".forward-query")
    page.until_texts(".query-notes dd", ["3"])
    page.click(".play")
    page.until(f"document.querySelector('canvas').dataset.step > {queries[3].step}")


def test_the_same_episode_of_two_runs_moves_together(page, runs, address):
    first = [run.records[0].checkpoints[0] for run in runs]
    page.visit(f"{address}#episode=pointed-out/0&of=left")
    page.choose("#beside", "sways")
    page.until_texts(".run-name", ["left", "sways"])
    page.click(".episode:last-child .checkpoint-card .decided")
    assert page.steps() == [first[0].step, first[1].step] and first[0].step != first[1].step
    page.click(".episode:first-child .lane .cue")
    steps = page.steps()
    assert steps[0] == steps[1] < first[0].opened
    page.reload()
    assert page.steps() == steps


def test_the_report_is_served_too_and_leads_to_episodes(page, address):
    page.visit(f"{address}report")
    page.click("#tasks td a", -1)
    page.until_texts("#matches, .run-name", ["1 of 3 episodes", "sways"])
    drawn(page, page.steps()[0])
    link = page.all("a[download='failure-modes.pdf']")[0].get_attribute("href")
    assert httpx.get(link, timeout=60).content.startswith(b"%PDF")


def test_an_address_that_names_nothing_says_so(page, address):
    page.visit(f"{address}#episode=pointed-out/9&task=gone&outcome=constructor")
    assert "There is no episode pointed-out/9" in page.texts("#panels")[0]
    page.visit(f"{address}#episode=pointed-out/0&step=-7&zoom=x&beside=nobody&beside-step=1e9")
    assert page.steps() == [0]


@pytest.mark.parametrize(
    "path",
    [
        "episodes/3",
        "episodes/0/steps/99999.jpg",
        f"episodes/0/queries/{10**30}",
        "episodes/0/frames/9999/wrist.png",
        "episodes/0/frames/0/other.png",
        "figures/nothing.pdf",
        "run.json",
    ],
)
def test_what_does_not_exist_is_not_found(address, path):
    assert httpx.get(address + path, timeout=60).status_code == 404


def test_only_its_own_page_is_answered(address):
    url = httpx.URL(address + "episodes/0")
    assert url.host == "127.0.0.1"
    assert httpx.get(url.copy_with(path="/episodes/0")).status_code == 403
    for header in ({"Host": "example.test"}, {"Origin": "http://example.test"}):
        assert httpx.get(url, headers=header).status_code == 403
    assert "frame-ancestors 'none'" in httpx.get(address).headers["Content-Security-Policy"]


def test_a_run_of_the_first_release_opens_and_a_lost_trace_is_named(browser, tmp_path):  # noqa: F811
    lost = shutil.copytree(OLD_RUN, tmp_path / "lost", ignore=shutil.ignore_patterns("*.npz"))
    page = Page(browser)
    with serve_viewer(load_runs([OLD_RUN, lost]), 0) as served:
        page.visit(f"{served}#run=run-v1&step=5")
        drawn(page, 5)
        assert "has no log" in page.texts(".query .legend")[0]
        page.visit(f"{served}#run=lost")
        assert "cannot be read" in page.texts(".present .note")[0] and page.all(".checkpoint-card")
    browser.get("about:blank")
    console_errors(browser)


@pytest.mark.full
def test_the_command_serves_a_folder_of_runs_until_it_is_interrupted(runs):
    folder = runs[0].folders[0].parent
    before = sorted(folder.rglob("*"))
    with running("view", folder) as process:
        served = next(line for line in process.stderr if line.startswith("http")).strip()
        assert "<title>memobench: left, sways</title>" in httpx.get(served, timeout=60).text
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "There is no RUN"), (["nowhere"], "no folder nowhere"), ([OLD_RUN, "--port", 70000], "1 to 65535")],
)
def test_bad_arguments_are_refused(capsys, arguments, message):
    assert main(["view", *map(str, arguments)]) == 2
    assert message in capsys.readouterr().err
