"""`memobench play`, through its own server and in a real browser."""

import io
import itertools
import json
import queue
import shlex
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread

import httpx
import numpy as np
import PIL.Image
import pytest
from browser import browser, console_errors, forwarded  # noqa: F401
from cli_process import episode_files, running, wait_until
from msgspec.structs import replace
from predictable_policies import SIDES
from selenium import webdriver
from selenium.webdriver import ActionChains
from synthetic_runs import MARKUP

from memobench import evaluate
from memobench.cli.main import main
from memobench.core.policy_spec import load_policy
from memobench.core.settings import Settings
from memobench.envs.native.env import NativeEnv
from memobench.envs.native.run_episode import run_episode
from memobench.envs.native.scripted_executor import demonstrate_until
from memobench.play import human_policy
from memobench.play.channel import Channel, ChoiceScreen, EndScreen, FrameScreen, ScreenOption, StartScreen
from memobench.play.server import serve_page
from memobench.play.session import play
from memobench.policies.transport.codec import encode_jpeg
from memobench.report.html import build_page
from memobench.results.loading import load_runs
from memobench.tasks.registry import find_task
from memobench.tasks.task import EpisodeKey
from memobench.view.server import serve_viewer

SMALL = Settings(hands="scripted", resolution=32)


class PageClient:
    """Makes the requests that the page's script makes."""

    def __init__(self, address):
        self.http = httpx.Client(base_url=address, trust_env=False, timeout=120)
        self.page_id = self.http.post("join", json={}).json()

    def post(self, route, **fields):
        return self.http.post(route, json={"page_id": self.page_id, **fields})

    def next(self):
        while not (update := self.post("next").json())["screen"]:
            pass
        return update

    def until_prompt(self):
        updates = [self.next()]
        while updates[-1]["screen"]["type"] == "FrameScreen":
            updates.append(self.next())
        return [update["screen"] for update in updates], updates[-1]["number"]

    def play_out(self, option=0):
        """Gives every screen, in a list for each episode."""
        episodes = []
        while True:
            (*frames, last), number = self.until_prompt()
            if episodes:
                episodes[-1] += frames + [last] * (last["type"] == "ChoiceScreen")
            if last["type"] == "EndScreen":
                return episodes
            episodes += [[]] * (last["type"] == "StartScreen")
            assert self.post("answer", number=number, option=option * (last["type"] == "ChoiceScreen")).json()


@contextmanager
def play_session(out, monkeypatch, episodes=1, settings=SMALL):
    monkeypatch.setattr(human_policy, "FRAME_SECONDS", 0)
    addresses = queue.Queue()
    arguments = out, "pointed-out", episodes, settings, 0, addresses.put
    thread = Thread(target=play, args=arguments, daemon=True)
    thread.start()
    yield addresses.get(timeout=120)
    thread.join(120)


def test_twins_are_sent_nothing_different_but_their_video(tmp_path, monkeypatch):
    with play_session(tmp_path, monkeypatch, episodes=4) as address:
        episodes = PageClient(address).play_out()
    questions = [next(s for s in screens if s["type"] == "ChoiceScreen") for screens in episodes]
    videos = [
        screens[: screens.index(question)] for screens, question in zip(episodes, questions, strict=True)
    ]
    assert len({json.dumps(question) for question in questions}) == 1
    assert len({json.dumps(video) for video in videos}) == 4
    assert len({json.dumps([screen | {"jpeg": ""} for screen in video]) for video in videos}) == 1
    assert not any(side in json.dumps(episodes) for side in SIDES)
    (run,) = load_runs([tmp_path])
    assert run.complete and run.plan.policy == "person" and run.plan.settings == SMALL
    assert all(c.chosen == "far left carton" and c.cue_shown for r in run.records for c in r.checkpoints[:1])
    assert sum(record.checkpoints[0].outcome == "passed" for record in run.records) == 1


@pytest.mark.full
def test_a_person_gets_the_room_and_the_wording_of_a_varied_scene(tmp_path, monkeypatch):
    def first_question(name, settings):
        with play_session(tmp_path / name, monkeypatch, settings=settings) as address:
            (screens,) = PageClient(address).play_out()
        assert load_runs([tmp_path / name])[0].plan.settings == settings
        return next(screen for screen in screens if screen["type"] == "ChoiceScreen")

    seen = first_question("seen", replace(SMALL, look="varied"))
    unseen = first_question("unseen", replace(SMALL, look="varied", unseen=("rooms", "wordings")))
    assert seen["instruction"] != unseen["instruction"]
    assert len({seen["jpeg"], unseen["jpeg"], first_question("plain", SMALL)["jpeg"]}) == 3


def test_no_frame_is_lost_and_no_video_repeated_however_the_page_is_opened_again(tmp_path, monkeypatch):
    with play_session(tmp_path, monkeypatch) as address:
        first = PageClient(address)
        assert first.post("answer", number=first.next()["number"], option=0).json()
        seen = [first.next()["screen"] for _ in range(30)]
        second = PageClient(address)
        assert first.post("next").status_code == 409
        (*rest, question), number = second.until_prompt()
        third = PageClient(address)
        assert third.next() == {"number": number, "screen": question, "progress": [0, 1]}
        for stale, option in [(number - 1, 0), (number, 4), (number, -1)]:
            assert third.post("answer", number=stale, option=option).json() is False
        third.post("answer", number=number, option=0)
        while (update := third.until_prompt())[0][-1]["type"] != "EndScreen":
            third.post("answer", number=update[1], option=0)
    assert rest[0] == seen[-1]  # The first page never showed that it had drawn this frame.
    assert len(seen) + len(rest[1:]) == load_runs([tmp_path])[0].records[0].checkpoints[0].opened + 1


def test_episodes_come_in_a_random_order_and_only_the_missing_ones(tmp_path, monkeypatch):
    started = []

    def unattended(task, index, policy, settings):
        started.append(index)
        if len(started) == 7:
            raise KeyboardInterrupt
        return replace(record, index=index), trace

    record, trace = run_episode(find_task("pointed-out"), 0, load_policy("random"), SMALL)
    monkeypatch.setattr("memobench.play.session.run_episode", unattended)
    monkeypatch.setattr(human_policy.HumanPolicy, "show_ending", lambda *_: None)
    monkeypatch.setattr("memobench.play.session.END_SCREEN_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        play(tmp_path, "pointed-out", 20, SMALL, 0, print)
    assert play(tmp_path, "pointed-out", 20, SMALL, 0, print).complete
    played = started[:6] + started[7:]
    assert sorted(played) == list(range(20)) != played
    assert play(tmp_path, "pointed-out", 20, SMALL, 0, pytest.fail).complete and len(started) == 21


def test_other_hosts_and_origins_and_bad_requests_get_nothing():
    channel = Channel()
    with serve_page(channel, 0) as address, ThreadPoolExecutor() as pool:
        answer = pool.submit(channel.present, StartScreen("Go."), 60)
        client, url = PageClient(address), httpx.URL(address)
        assert url.host == "127.0.0.1" and client.http.get("", headers={"Host": "localhost:9"}).is_success
        body = {"page_id": client.page_id, "number": 0, "option": 0}
        foreign_headers = [
            {"Host": "other.example"},
            {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"},
            {"Origin": "http://other.example"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{url.port + 1}"},
        ]
        for headers, route in itertools.product(foreign_headers, ("join", "next", "answer")):
            assert client.http.post(route, json=body, headers=headers).status_code == 403
        for path in ("/", "/next", "/wrong/next", url.path[:-2] + "/", "/%C3%A9/"):
            assert client.http.get(url.copy_with(path=path)).status_code == 403
        assert client.http.get("channel.py").status_code == client.http.get("next").status_code == 404
        for content in (b"{", b"\xff", b'{"option": "1"}', b"[" * 1000):
            assert client.http.post("answer", content=content).status_code == 400
        assert client.http.post("answer", content=b" " * 2000).status_code == 413
        assert client.http.post("page.js", json={}).status_code == 404
        replies = [client.http.get(path) for path in ("", "page.js", "page.css", "missing", "../")]
        assert [reply.status_code for reply in replies] == [200, 200, 200, 404, 403]
        for reply in replies:
            assert reply.headers["Cache-Control"] == "no-store"
            assert reply.headers["X-Content-Type-Options"] == "nosniff"
            assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert not answer.done() and client.next()["screen"]["instruction"] == "Go."
        assert client.http.post("answer", json=body).json() is True


def test_a_port_in_use_is_one_message_and_leaves_nothing(tmp_path, capfd):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["play", "--out", str(tmp_path / "run"), "--tasks", "pointed-out", "--port", port]) == 2
    assert f"Cannot listen on port {port}" in capfd.readouterr().err and not (tmp_path / "run").exists()


def screen_is(browser, *kinds):  # noqa: F811
    """Waits for one of these screens, with its buttons if it has any."""
    script = "return [document.body.dataset.screen, document.querySelectorAll('#options button').length]"

    def shown():
        kind, buttons = browser.execute_script(script)
        return kind in kinds and bool(buttons) == (kind in ("StartScreen", "ChoiceScreen")) and kind

    return wait_until(shown)


def test_a_person_plays_in_a_browser_and_a_reload_gives_no_second_look(tmp_path, browser):  # noqa: F811
    decisions = (
        find_task("pointed-out").episode_spec(EpisodeKey("pointed-out", "standard", "test", 0)).decisions
    )
    first, second = (SIDES.index(decision.right[0].removesuffix(" carton")) for decision in decisions)
    out = tmp_path / "ada"
    with running("play", "--out", out, "--tasks", "pointed-out", "--episodes", 1) as process:
        browser.get(next(line for line in process.stderr if line.startswith("http://")).strip())
        screen_is(browser, "StartScreen")
        assert "carton that lit up" in browser.find_element("id", "instruction").text
        browser.save_screenshot(tmp_path / "start.png")
        browser.find_element("css selector", "#options button").click()
        screen_is(browser, "FrameScreen")
        assert "Look at the table" in browser.find_element("id", "status").text
        browser.save_screenshot(tmp_path / "video.png")
        browser.refresh()
        assert screen_is(browser, "StartScreen", "FrameScreen", "ChoiceScreen") != "StartScreen"
        screen_is(browser, "ChoiceScreen")
        browser.refresh()
        assert screen_is(browser, "StartScreen", "FrameScreen", "ChoiceScreen") == "ChoiceScreen"
        assert browser.find_element("id", "progress").text == "Episode 1 of 1"
        markers = browser.find_elements("css selector", "#markers button")
        assert [marker.text for marker in markers] == ["1", "2", "3", "4"]
        ActionChains(browser).move_to_element(markers[first]).perform()
        browser.save_screenshot(tmp_path / "question.png")
        markers[first].click()
        screen_is(browser, "FrameScreen")
        screen_is(browser, "ChoiceScreen")
        ActionChains(browser).send_keys(str(second + 1)).perform()
        screen_is(browser, "EndScreen")
        browser.save_screenshot(tmp_path / "end.png")
        assert "Right choices: 2 of 2" in browser.find_element("id", "overlay").text
        table, _ = process.communicate(timeout=120)
    assert process.returncode == 0 and "Episodes completed: 1 of 1" in table and not console_errors(browser)
    assert main(shlex.split(table.partition("To see each episode: memobench ")[2])) == 0
    assert load_runs([out])[0].record("pointed-out", 0).success and len(episode_files(out, "*.npz")) == 1


def test_a_tasks_words_stay_text_and_options_on_one_target_can_each_be_clicked(tmp_path, browser):  # noqa: F811
    image, channel = io.BytesIO(), Channel()
    PIL.Image.fromarray(np.full((32, 32, 3), 120, np.uint8)).save(image, "JPEG")
    question = ChoiceScreen(
        MARKUP, image.getvalue(), tuple(ScreenOption(MARKUP, (0.25, 0.75)) for _ in range(3))
    )
    with serve_page(channel, 0) as address, ThreadPoolExecutor() as pool:
        answer = pool.submit(channel.present, question, 60)
        browser.get(address)
        screen_is(browser, "ChoiceScreen")
        assert "<img src=x" in browser.find_element("id", "instruction").text
        assert not browser.find_elements("tag name", "img") and browser.title == "memobench play"
        markers = browser.find_elements("css selector", "#markers button")
        markers[2].click()
        assert answer.result() == 2
        channel.present(EndScreen(""), 60)
    assert not console_errors(browser)


@pytest.mark.full
def test_ctrl_c_ends_a_waiting_command_with_the_way_to_go_on(tmp_path):
    with running("play", "--out", tmp_path, "--tasks", "pointed-out") as process:
        address = next(line for line in process.stderr if line.startswith("http://")).strip()
        assert PageClient(address).next()["progress"] == [0, 2]
        process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=120)[1]
    assert process.returncode == 130 and "Repeat the command" in message and "Traceback" not in message


def test_the_robot_is_seen_to_act_on_the_last_answer_whether_right_or_wrong(tmp_path, monkeypatch):
    with play_session(tmp_path, monkeypatch, episodes=4) as address:
        episodes = PageClient(address).play_out()
    records = load_runs([tmp_path])[0].records
    frames = [[screen for screen in screens if screen["type"] == "FrameScreen"] for screens in episodes]
    assert sorted(map(len, frames)) == sorted(record.steps + record.watch_steps + 1 for record in records)
    assert all(screens[-1]["phase"] == "acting" and screens[0]["phase"] == "before" for screens in episodes)


@pytest.mark.parametrize("width", [1280, 390])
def test_markers_cover_no_object_and_no_other_marker(tmp_path, browser, width):  # noqa: F811
    env = NativeEnv(find_task("first-and-last"), 0, Settings(level="hard"))
    assert demonstrate_until(env, 0)
    choices = [choice for choice, _ in env.observer.choices(env.judge.active.checkpoint, env.world)]
    targets = np.array([choice.pixel for choice in choices]) / 224
    options = tuple(ScreenOption(c.words, tuple(at)) for c, at in zip(choices, targets.tolist(), strict=True))
    channel, size = Channel(), {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    channel.progress = 0, 3
    channel.present(ChoiceScreen(env.act.instruction, encode_jpeg(env.frame().image), options), 0)
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    with serve_page(channel, 0) as address:
        browser.get(address)
        screen_is(browser, "ChoiceScreen")
        browser.save_screenshot(tmp_path / "markers.png")
        view = browser.find_element("id", "viewport").rect
        boxes = [marker.rect for marker in browser.find_elements("css selector", "#markers button")]
        assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    radius = boxes[0]["width"] / 2 / view["width"]
    centres = (
        np.array([(box["y"] - view["y"], box["x"] - view["x"]) for box in boxes]) / view["width"] + radius
    )
    assert len(centres) == len(targets) >= 5 and boxes[0]["width"] >= 24
    assert np.linalg.norm(centres[:, None] - targets, axis=2).min() > radius + 0.06
    assert np.linalg.norm(centres - targets, axis=1).max() < 0.15
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(centres, 2)) >= 1.95 * radius


@pytest.mark.parametrize("screen", [StartScreen("Go."), None], ids=["at a question", "in a video"])
def test_the_page_says_when_the_server_has_stopped(browser, screen):  # noqa: F811
    channel = Channel()
    channel.present(screen, 0)
    with serve_page(channel, 0) as address:
        browser.get(address)
        wait_until(lambda: browser.execute_script("return pageId"))
    screen_is(browser, "EndScreen")
    assert browser.find_element("id", "overlay").text.startswith("The server has stopped")
    console_errors(browser)  # The refused request is logged, and must not count against a later test.


def check_video_through_a_forwarded_port(driver):
    """Sends three frames of one grey each, and reads each back from the canvas."""
    channel = Channel()
    pixel = "return document.getElementById('camera').getContext('2d').getImageData(9, 9, 1, 1).data[0]"
    with serve_page(channel, 0) as address, forwarded(address) as other, ThreadPoolExecutor() as pool:
        driver.get(other)
        for grey in (60, 140, 220):
            jpeg = encode_jpeg(np.full((32, 32, 3), grey, np.uint8))
            channel.present(FrameScreen("Watch.", jpeg, "watching"), 60)
            wait_until(lambda grey=grey: abs(driver.execute_script(pixel) - grey) < 3)
        options = ScreenOption("left", (0.5, 0.3)), ScreenOption("right", (0.5, 0.7))
        answer = pool.submit(channel.present, ChoiceScreen("Which?", jpeg, options), 60)
        screen_is(driver, "ChoiceScreen")
        driver.find_elements("css selector", "#markers button")[1].click()
        assert answer.result() == 1
        channel.present(EndScreen("Done."), 60)
        screen_is(driver, "EndScreen")


def test_the_page_works_through_a_forwarded_port(browser):  # noqa: F811
    check_video_through_a_forwarded_port(browser)


@pytest.mark.full
def test_firefox_plays_the_page_and_a_reports_video(tmp_path):
    binary, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (binary and driver):
        pytest.skip("Firefox and geckodriver are not both on PATH. conda-forge has both.")
    run = evaluate("random", tmp_path / "run", tasks="pointed-out", episodes=1, workers=1, progress=False)
    (tmp_path / "report.html").write_text(build_page([run], 1, ()).html, "utf-8")
    options = webdriver.FirefoxOptions()
    options.binary_location = binary
    options.add_argument("--headless")
    options.set_preference("media.autoplay.default", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        check_video_through_a_forwarded_port(firefox)
        firefox.get((tmp_path / "report.html").as_uri() + "#step=0")
        video = "document.querySelector('video')"
        wait_until(lambda: firefox.execute_script(f"return {video}?.readyState >= 1 || {video}?.error"))
        firefox.execute_script("document.querySelector('.play').click()")
        assert firefox.execute_script(f"return {video}.error?.message") is None
        wait_until(
            lambda: firefox.execute_script("return document.querySelector('.controls input').value > 10")
        )
        with serve_viewer([run], 0) as address, forwarded(address) as other:
            firefox.get(f"{other}#step=7")
            wait_until(lambda: firefox.execute_script("return document.querySelector('[data-step=\"7\"]')"))
