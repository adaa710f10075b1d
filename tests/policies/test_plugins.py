"""SPEC schemes from packages that pip has installed."""

import json
import subprocess
import sys
import zipfile

import pytest
from cli_process import running

from memobench import UsageError, load_policy
from memobench.core.policy_spec import stored_name
from memobench.policies import plugin_policy

GOOD = """
import memobench

class Picks(memobench.Policy):
    cameras = ()

    def __init__(self, index):
        self.index = index

    def choose(self, observation):
        observation.notes["picks"] = self.index
        return self.index

def load(spec):
    return Picks(int(spec.rpartition(":")[2].strip("/")))

def nothing(spec):
    return None
"""
PACKAGES = {
    "good_plugin": (
        GOOD,
        "picks = good_plugin:load\nnothing = good_plugin:nothing\ntwice = good_plugin:load",
    ),
    "bad_plugin": (
        "import no_such_dependency",
        "\n".join(f"{name} = bad_plugin:load" for name in ("broken", "twice", "lesion", "py", "openpi")),
    ),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    for name, (source, entries) in PACKAGES.items():
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": f"[memobench.policies]\n{entries}\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", source)
            for file, text in files.items():
                wheel.writestr(f"{name}-1.0.dist-info/{file}", text)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder / "site", *folder.glob("*.whl")], check=True)
    return folder / "site"


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    plugin_policy._installed.cache_clear()
    yield
    plugin_policy._installed.cache_clear()


def test_a_plugin_is_evaluated_and_its_run_opens_without_it(site, tmp_path, command):
    flags = ("--tasks", "pointed-out", "--episodes", 1, "--hands", "scripted", "--out", tmp_path)
    with running("eval", "--policy", "Picks://2", *flags, env={"PYTHONPATH": str(site)}) as process:
        stderr = process.communicate()[1]
    assert process.returncode == 0, stderr
    assert json.loads((tmp_path / "run.json").read_text())["policy"] == "py:picks(2)"
    assert command("report", tmp_path)[0] == 0


def test_a_broken_plugin_fails_only_its_own_specs(installed):
    with pytest.raises(UsageError, match="broken:x with the package bad_plugin raised ModuleNotFoundError"):
        load_policy("broken:x")
    assert load_policy("picks:/1").index == 1
    assert load_policy("py:good_plugin:nothing") and load_policy("lesion:clumsy")
    assert load_policy("openpi://127.0.0.1:8000").endpoint.port == 8000


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("nothing:x", "must return a memobench.Policy"),
        ("twice:1", "bad_plugin and good_plugin each add twice:"),
        ("picks:one", "raised ValueError"),
        ("pick:1", "Did you mean 'picks:...'"),
    ],
)
def test_mistakes_are_named(installed, spec, message):
    with pytest.raises(UsageError, match=message):
        load_policy(spec)


def test_a_name_keeps_what_tells_the_model_and_no_secret(installed):
    assert stored_name("picks://lab/model@main?size=7") == "py:picks(lab/model@main?size=7)"
    for spec in ("picks://me:hunter2@lab", "picks:lab?size=7&api_key=hunter2"):
        with pytest.raises(UsageError, match="has a secret") as raised:
            stored_name(spec)
        assert "hunter2" not in str(raised.value)
