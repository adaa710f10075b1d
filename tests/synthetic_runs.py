"""Synthetic records and runs, whose correct summary is known in advance."""

import msgspec

from memobench.core.record import CheckpointRecord, EpisodeRecord
from memobench.core.settings import Settings
from memobench.core.suite import PlannedCheckpoint, PlannedTask
from memobench.core.taxonomy import OPERATIONS
from memobench.results.plan import Plan
from memobench.results.run import Run
from memobench.results.store import Store

CHOICES = {"passed": "a", "fumbled": "a", "stale": "b", "wrong": "c"}
MODES = {"storage": "storage_failure", "update": "stale_memory", "compression": "compression_collapse"}


def checkpoint(number, operation, outcome, **fields):
    reached = outcome != "unreached"
    return CheckpointRecord(
        name=f"{operation}-{number}",
        operation=operation,
        outcome=outcome,
        expected=("a",),
        chosen=CHOICES.get(outcome),
        step=10 * number + 5 if reached else None,
        opened=10 * number if reached else None,
        options=("a", "b", "c", "d"),
        storage_level=1 / 3 if operation == "update" else None,
        **{"chance": 0.25, **fields},
    )


def episode(
    index, outcomes, operations=OPERATIONS, *, task="t", family="temporal", twins=4, cue=None, **fields
):
    """Returns a record. `outcomes` lists those of the first checkpoints, and the others are unreached."""
    words = outcomes.split()
    words += ["unreached"] * (len(operations) - len(words))
    checkpoints = tuple(
        checkpoint(number, operation, word, cue_shown=None if word == "unreached" else cue)
        for number, (operation, word) in enumerate(zip(operations, words, strict=True))
    )
    failed = next((c for c in checkpoints if c.outcome != "passed"), None)
    modes = {"stale": "stale_memory", "idle": "no_attempt", "wrong": failed and MODES[failed.operation]}
    record = EpisodeRecord(
        task=task,
        family=family,
        index=index,
        scene=index // twins,
        success=failed is None,
        failure_mode=failed and modes.get(failed.outcome, "execution_failure"),
        steps=30,
        watch_steps=20,
        checkpoints=checkpoints,
    )
    return msgspec.structs.replace(record, **fields)


def episodes(outcomes, *args, **fields):
    return [episode(index, words, *args, **fields) for index, words in enumerate(outcomes)]


def run_of(records, *, name="run", policy="policy", planned=None, **settings):
    tasks = {
        r.task: PlannedTask(
            r.task, r.family, 1, tuple(PlannedCheckpoint(c.name, c.operation) for c in r.checkpoints)
        )
        for r in records
    }
    plan = Plan(
        policy=policy,
        tasks=tuple(tasks.values()),
        episodes=planned or len(records) // len(tasks),
        settings=Settings(**settings),
        versions={"memobench": "0.1.0"},
        renderer="none",
    )
    return Run(name, plan, tuple(records))


def stored(run, folder, shard=(0, 1)):
    """Writes the run, or one shard of it, to a folder. Its traces are empty."""
    store, plan = Store(folder), msgspec.structs.replace(run.plan, shard=shard)
    store.write_plan(plan)
    keys = set(plan.episode_keys())
    for record in run.records:
        if (record.task, record.index) in keys:
            store.write_episode(record, b"")
    return folder


MARKUP = (
    '=SUM(1,"2") </script><img src=x onerror="document.title=1"> <!-- [bold red]x[/] **y** [a](b) | `z` '
    "\\input{x} 50% $a_b$ & #1 {{ 7*7 }} \x1b[2J\nnext"
)


def marked_up():
    """A run in which every text that a user can choose is full of markup."""
    texts = {"name": MARKUP, "chosen": MARKUP, "expected": (MARKUP,), "memory": (MARKUP,) * 3}
    checkpoints = (msgspec.structs.replace(checkpoint(0, "storage", "wrong"), **texts),)
    records = episodes(["wrong"] * 12, ["storage"], task=MARKUP, checkpoints=checkpoints)
    error = {"status": "policy_error", "failure_mode": "policy_error", "error": MARKUP}
    return run_of([msgspec.structs.replace(records[0], **error), *records[1:]], name=MARKUP, policy=MARKUP)
