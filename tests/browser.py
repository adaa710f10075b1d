"""A headless Chromium for tests of pages: `from browser import browser`, then ask for the fixture."""

import os
import shutil
import socket
from contextlib import contextmanager, suppress
from threading import Thread

import httpx
import pytest
from selenium import webdriver
from selenium.common import TimeoutException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--autoplay-policy=no-user-gesture-required",
    "--window-size=1280,900",
)


@contextmanager
def chromium(profile):
    """A selenium driver that can reach files and loopback only."""
    binary = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    driver = shutil.which("chromedriver")
    if not (binary and driver):
        stop = pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip
        stop("Chromium and chromedriver are not both on PATH: apt-get install chromium chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * as_root):
        options.add_argument(flag)
    with webdriver.Chrome(options, Service(driver)) as started:
        yield started


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


def console_errors(browser):
    """The errors that the page has logged since the last call, refused requests among them."""
    return [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


@contextmanager
def forwarded(address):
    """Relays another loopback port to the address's, as `ssh -L` does, and yields the address to open."""
    url, opened = httpx.URL(address), []

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay():
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection((url.host, url.port))
                opened.extend((near, far))
                for source, sink in ((near, far), (far, near)):
                    Thread(target=copy, args=(source, sink), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=relay, daemon=True).start()
        yield str(url.copy_with(host="localhost", port=listener.getsockname()[1]))
    for connection in opened:
        connection.close()


class Page:
    """The report or the viewer, as a user works it."""

    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script
        self.emulate()

    def emulate(self, width=1280, scheme="light"):
        phone = width < 500
        screen = {"width": width, "height": 844 if phone else 800, "deviceScaleFactor": 1, "mobile": phone}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def visit(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)
        self.until("document.querySelector('#panels > *')")

    def reload(self):
        self.until("address.timer === null")
        self.driver.refresh()
        self.until("document.querySelector('#panels > *')")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent.trim())"
        )
        return self.run(script, selector)

    def until(self, condition):
        WebDriverWait(self.driver, 60, 0.05).until(lambda _: self.run(f"return Boolean({condition})"))

    def until_texts(self, selector, texts):
        with suppress(TimeoutException):
            WebDriverWait(self.driver, 60, 0.05).until(lambda _: self.texts(selector) == texts)
        assert self.texts(selector) == texts

    def click(self, selector, place=0):
        found = self.all(selector)[place]
        self.run("arguments[0].scrollIntoView({block: 'center', inline: 'center'})", found)
        found.click()

    def choose(self, selector, text):
        Select(self.all(selector)[0]).select_by_visible_text(text)

    def steps(self):
        """The step that each panel shows."""
        return [int(text.split()[1].replace(",", "")) for text in self.texts(".time small")]

    def off_the_side(self):
        """The texts that are cut off or need sideways scrolling, other than on a zoomed timeline."""
        return self.run(
            """return [...document.querySelectorAll("nav *, main *")]
            .filter((one) => one.checkVisibility() && !one.closest(".lanes"))
            .filter((one) => one.getBoundingClientRect().right > document.documentElement.clientWidth)
            .map((one) => one.textContent.slice(0, 60))"""
        )
