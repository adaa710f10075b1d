"""Builds the manual as `make site` does, and uses it in a real browser that can reach no other host."""

import re
import shutil
import subprocess
import sys

import pytest
from browser import Page, browser, console_errors  # noqa: F401
from manual import PAGES, ROOT
from selenium.webdriver import Keys

import memobench
import memobench.learn
from memobench.cli.main import COMMANDS

pytestmark = pytest.mark.full


def build(source, out):
    (options,) = re.findall(r"-m sphinx (.*) docs build/site", (ROOT / "Makefile").read_text("utf-8"))
    command = [sys.executable, "-m", "sphinx", *options.split(), "--conf-dir", ROOT / "docs", source, out]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site")
    done = build(ROOT / "docs", out)
    assert done.returncode == 0, done.stderr
    return out


def test_a_broken_link_anchor_or_picture_fails_the_build(tmp_path):
    source = tmp_path / "docs"
    source.mkdir()
    shutil.copy(ROOT / "docs" / "index.md", source)
    (source / "limits.md").write_text("# Limits\n\n[A](absent.md) [B](limits.md#nowhere) ![C](unseen.png)\n")
    done = build(source, tmp_path / "site")
    warnings = "".join(line for line in done.stderr.splitlines() if "limits.md" in line)
    assert done.returncode == 1 and all(word in warnings for word in ("absent", "nowhere", "unseen.png"))


def test_no_page_loads_anything_from_another_host(site):
    loads = re.compile(r"""(?:\bsrc=|<link [^>]*href=|url\(|@import )["']?(?:https?:)?//""")
    files = [*site.glob("*.html"), *site.rglob("*.css")]
    assert len(files) > len(PAGES) and loads.search('<script src="https://example.com/a.js">')
    assert [file.name for file in files if loads.search(file.read_text("utf-8"))] == []


def test_the_reference_has_every_public_name_and_command(site):
    api, commands = ((site / name).read_text("utf-8") for name in ("api.html", "commands.html"))
    modules = memobench, memobench.kit, memobench.learn
    names = {f"{module.__name__}.{name}" for module in modules for name in module.__all__} - {"memobench.kit"}
    names |= {"memobench.kit.Script.checkpoint", "memobench.Policy.act", "memobench.Run.frames"}
    assert sorted(name for name in names if f'id="{name}"' not in api) == []
    assert [name for name in COMMANDS if f"usage: memobench {name} " not in commands] == []


def test_the_front_page_leads_to_every_page_and_shows_its_pictures(site, browser):  # noqa: F811
    page = Page(browser)
    browser.get((site / "index.html").as_uri())
    linked = {link.get_attribute("href").rpartition("/")[2] for link in page.all(".sidebar-tree a")}
    assert linked == {f"{one.stem}.html" for one in PAGES[1:]} - {"index.html"}
    widths = page.run("return [...document.querySelectorAll('article img')].map((one) => one.naturalWidth)")
    assert len(widths) >= 2 and all(widths) and console_errors(browser) == []


@pytest.mark.parametrize(
    ("words", "found"), [("slurm", "evaluating.html"), ("horizon", "causes.html"), ("load_runs", "api.html")]
)
def test_the_search_finds_a_page(site, browser, words, found):  # noqa: F811
    page = Page(browser)
    browser.get((site / "index.html").as_uri())
    page.all(".sidebar-search")[0].send_keys(words, Keys.ENTER)
    page.until("document.querySelector('.search-summary')?.textContent.includes('finished')")
    assert any(found in link.get_attribute("href") for link in page.all("ul.search a")[:5])
    assert console_errors(browser) == []
