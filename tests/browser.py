"""A headless Chromium for tests of pages: `from browser import browser`, then ask for the fixture."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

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
