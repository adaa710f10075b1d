"""Lists what users may rely on, one promise to a line. Run it to record an addition that is meant.

A line that is in `samples/public.txt` stays there for good, so this only ever adds.
"""

import dataclasses
import importlib
import inspect
import re
import typing
from pathlib import Path

import msgspec

import memobench
import memobench.learn
from memobench.audit.labels.agreement import Agreement
from memobench.audit.run_audit import Audit
from memobench.cards.card import ResultsCard
from memobench.cards.content import Leaderboard
from memobench.cli.main import COMMANDS
from memobench.core.audit_result import FolderAudit
from memobench.core.episode_log import Declaration, EpisodeLog, LoggedQuery
from memobench.core.record import EpisodeRecord
from memobench.core.trace import Timeline, Trace
from memobench.datasets.demonstration import TrajectoryLabels
from memobench.datasets.manifest import Manifest
from memobench.envs.libero.demo_labels import DemoLabels
from memobench.envs.native.agents import AgentScheme
from memobench.gym.env import TaskEnv
from memobench.learn.policy_folder import PolicyConfig
from memobench.learn.train_config import MODULES
from memobench.lerobot.checkpoint import LerobotOptions
from memobench.metrics.comparison import Comparison
from memobench.metrics.group_comparison import GroupComparison
from memobench.metrics.group_summary import GroupReport
from memobench.metrics.summary import Summary
from memobench.policies.clients import CLIENTS
from memobench.policies.vla_benchmark import MemoryBenchmark
from memobench.results.plan import Plan
from memobench.studies.folder import StudyPlan
from memobench.studies.summary import StudySummary
from memobench.tasks.helper_hand import Helper
from memobench.tasks.registry import select_tasks

FILE = Path(__file__).parent / "samples" / "public.txt"
GIVEN = (TaskEnv, Trace, DemoLabels, Helper, EpisodeLog, LoggedQuery, Declaration)
"""Not in any `__all__`, but public functions return them."""
FORMATS = {
    "run.json": Plan,
    "record": EpisodeRecord,
    "trace": Timeline,
    "demonstration": TrajectoryLabels,
    "memobench.json": Manifest,
    "config.json": PolicyConfig,
    "study.json": StudyPlan,
    "report": Summary,
    "compare": Comparison,
    "group-report": GroupReport,
    "group-compare": GroupComparison,
    "study-report": StudySummary,
    "card": ResultsCard,
    "leaderboard": Leaderboard,
    "audit": Audit,
    "folder-audit": FolderAudit,
    "labels": Agreement,
}
"""Each stored file or JSON output, and the class that writes it. The classes may be renamed."""


def promises():
    return {*python_names(), *flags(), *specs(), *stored_fields()}


def python_names():
    for module in (memobench, memobench.kit, memobench.learn):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    for kind in GIVEN:
        yield from members(kind.__name__, kind)
    yield from parameters("memobench.make_env", TaskEnv)
    yield from parameters("memobench.policies.vla_benchmark:MemoryBenchmark", MemoryBenchmark)


def describe(name, thing):
    yield f"python {name}"
    if inspect.isfunction(thing):
        yield from parameters(name, thing)
    elif inspect.isclass(thing):
        yield from members(name, thing)
        if issubclass(thing, msgspec.Struct) or inspect.isfunction(thing.__init__):
            yield from parameters(name, thing)


def members(name, kind):
    for owner in kind.__mro__:
        if owner.__module__.startswith("memobench"):
            made = re.findall(r"\n +self\.(\w+)(?: =|: )", inspect.getsource(owner))
            for member in {*vars(owner), *inspect.get_annotations(owner), *made}:
                if not member.startswith("_"):
                    found = getattr(kind, member, None)
                    yield f"python {name}.{member}"
                    if inspect.isfunction(found) or inspect.ismethod(found):
                        yield from parameters(f"{name}.{member}", found)


def parameters(name, function):
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(given):
        where = "keyword" if one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD) else f"position {place}"
        yield f"python {name}({one.name}{default(one.default)}) by {where}"


def default(value):
    if value is inspect.Parameter.empty or value is dataclasses.MISSING:
        return ""
    return f"={type(value).__name__}()" if isinstance(value, msgspec.Struct) else f"={value!r}"


def flags():
    for command in COMMANDS:
        main = importlib.import_module(f"memobench.cli.{command}").main
        for one in inspect.signature(main).parameters.values():
            group = dataclasses.fields(one.default) if dataclasses.is_dataclass(one.default) else [one]
            positional = one.kind is one.POSITIONAL_ONLY or "Positional" in repr(one.annotation)
            for flag in group:
                name = flag.name.upper() if positional else f"--{flag.name.replace('_', '-')}"
                yield f"command {command} {name}{default(flag.default)}"


def specs():
    yield from (f"policy {name}" for name in AgentScheme.forms)
    yield from (f"module {name}" for name in MODULES)
    yield from (f"task {task.name}" for task in select_tasks("core,long"))
    for dialect, kind in CLIENTS.items():
        yield f"policy {dialect}://HOST:{kind.default_port}"
        for option in msgspec.structs.fields(kind.options_type):
            yield f"policy {dialect}://?{option.name}{default(option.default)}"
    for option in msgspec.structs.fields(LerobotOptions):
        yield f"policy lerobot:PATH?{option.name}{default(option.default)}"


def stored_fields():
    for name, kind in FORMATS.items():
        yield from json_paths(name, kind)


def json_paths(path, kind):
    """The JSON path of each field under `path`, and the words that a field may hold."""
    if typing.get_origin(kind) is typing.Literal:
        yield from (f"stored {path}: {word}" for word in typing.get_args(kind))
    elif inspect.isclass(kind) and (issubclass(kind, msgspec.Struct) or dataclasses.is_dataclass(kind)):
        keys = dict(
            zip(*(getattr(kind, f"__struct_{of}fields__", ()) for of in ("", "encode_")), strict=True)
        )
        for name, field in typing.get_type_hints(kind).items():
            if typing.get_origin(field) is not typing.ClassVar:
                yield f"stored {path}/{keys.get(name, name)}"
                yield from json_paths(f"{path}/{keys.get(name, name)}", field)
    else:
        for part in typing.get_args(kind):
            yield from json_paths(path, part)


def kept():
    """The promises, and those that they imply: an argument that has gained a default can still be given."""
    made = promises()
    optional = r"^(python .*\(\w+)=.*(\) by )|^(command \w+ (?:[A-Z_]+|--[a-z-]+))=.*"
    return made | {re.sub(optional, r"\1\2\3", line) for line in made}


def recorded():
    return set(FILE.read_text("utf-8").splitlines())


if __name__ == "__main__":
    FILE.write_text("".join(f"{line}\n" for line in sorted(recorded() | promises())), "utf-8")
