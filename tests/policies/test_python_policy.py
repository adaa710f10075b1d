import sys

import pytest
from synthetic_frames import observation

from memobench.core.policy_spec import load_policy
from memobench.errors import UsageError

SOURCE = """
from memobench.core.policy import Policy

def function(observation):
    return observation.prompt

class Subclass(Policy):
    act = staticmethod(function)

class NeedsArguments(Policy):
    def __init__(self, weights): ...

class Network:
    def __call__(self, *args, **keywords):
        return function(*args)

instance, network, number = Subclass(), Network(), 3

def factory(size=1):
    return Subclass()

def function_factory():
    return function

def broken():
    raise OSError("no weights")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "needy.py").write_text("import a_missing_package")
    (tmp_path / "json.py").write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("mine", None)


@pytest.mark.parametrize(
    "name", ["Subclass", "instance", "factory", "function", "function_factory", "network"]
)
def test_every_form_of_policy_loads_from_the_current_folder(name):
    assert load_policy(f"py:mine:{name}").act(observation(instruction="Go.")) == "Go."


def test_a_file_in_another_folder(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert load_policy(f"py:{folder.name}/mine.py:function").act(observation(instruction="Go.")) == "Go."


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("py:mine", "py:my_module:MyPolicy"),
        ("py:yours:Policy", "no module 'yours'"),
        ("py:mine:subclas", "Did you mean 'Subclass'"),
        ("py:mine:number", "type int"),
        ("py:mine:NeedsArguments", "needs arguments"),
        ("py:mine:broken", r"OSError: no weights \(.*mine.py, line 26\)"),
        ("py:needy:Policy", "No module named 'a_missing_package'"),
        ("py:json:Policy", "Rename it"),
    ],
)
def test_a_policy_that_cannot_load_says_why(spec, message):
    with pytest.raises(UsageError, match=message):
        load_policy(spec)
