"""Train a policy into a folder, or go on with a training that was cut short."""

import itertools
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
import torch

from memobench.core.vocabulary import OPERATIONS
from memobench.datasets.collection import Collection
from memobench.errors import UsageError
from memobench.files import LOCK, PARTIAL, locked, names_in
from memobench.learn import policy_folder
from memobench.learn.memories import memory_type
from memobench.learn.policy_folder import PolicyConfig, TrainingData
from memobench.learn.policy_spec import CHECKPOINT, CONFIG, WEIGHTS
from memobench.learn.train_config import TrainConfig
from memobench.learn.training_curves import CurvePoint, draw_curves, write_curves
from memobench.learn.training_examples import load_examples
from memobench.learn.training_step import StepMetrics, Trainer
from memobench.progress import ProgressDisplay

POINTS = 20
"""On the curves."""
SAVE_EVERY = 30.0
"""Seconds."""


def train(
    collection: Collection, out: str | Path, recipe: TrainConfig, *, device: str | None = None,
    workers: int | None = None, progress: bool = True,
) -> PolicyConfig:  # fmt: skip
    """With a budget in steps, on a CPU with as many threads, the same call gives the same weights."""
    folder, meter, plan = Path(out).expanduser(), ProgressDisplay(progress), collection.plan
    source = TrainingData({task.name: task.version for task in plan.tasks}, plan.episodes, plan.settings)
    place = _device(device)
    memory_type(recipe.module)
    _check_folder(folder)
    with locked(folder):
        if (folder / CONFIG).exists():
            config = _matching(folder, policy_folder.read_config(folder), recipe, source)
            policy_folder.read_weights(folder, config)
            meter.say(f"{folder} holds this policy already.")
            return config
        stored = policy_folder.read_checkpoint(folder) if (folder / CHECKPOINT).exists() else None
        if stored:
            meter.say(f"Going on from step {_matching(folder, stored[0], recipe, source).steps}.")
        with meter.bar("Drawing frames") as show:
            count, total = itertools.count(1), len(collection.demonstrations)
            examples = load_examples(
                collection,
                recipe.senses,
                workers,
                lambda: show(next(count) / total, ""),
                moving=recipe.moving,
            )
        trainer = Trainer(recipe, examples, place)
        config = PolicyConfig(
            recipe=recipe, source=source, words=trainer.words, steps=0, seconds=0.0, curve=(),
            versions={name: version(name) for name in ("memobench", "torch")},
        )  # fmt: skip
        if stored:
            config = stored[0]
            trainer.restore(stored[1])
        with meter.bar(f"Training on {place}") as show:
            config = _run(trainer, config, folder, show)
        draw_curves(folder, config.curve)
        policy_folder.write_policy(folder, config, trainer.network.state_dict())
    return config


def _run(
    trainer: Trainer, config: PolicyConfig, folder: Path, show: Callable[[float, str], None]
) -> PolicyConfig:
    recipe, saved, recent = config.recipe, time.monotonic(), list[StepMetrics]()

    def spent(config: PolicyConfig) -> float:
        return config.steps / recipe.steps if recipe.steps else config.seconds / 60 / (recipe.minutes or 1)

    trainer.warm_up()
    with _without_denormals(), _deferred_interrupt() as interrupted:
        while spent(config) < 1:
            start, before = time.monotonic(), spent(config)
            recent.append(trainer.step(config.steps, before))
            config = msgspec.structs.replace(
                config, steps=config.steps + 1, seconds=round(config.seconds + time.monotonic() - start, 4)
            )
            if int(spent(config) * POINTS) > int(before * POINTS):
                config = msgspec.structs.replace(
                    config, curve=(*config.curve, _point(trainer, config, recent))
                )
                write_curves(folder, config.curve)
                recent = []
            show(spent(config), _remark(config))
            if interrupted.is_set() or time.monotonic() - saved > SAVE_EVERY:
                policy_folder.write_checkpoint(folder, config, trainer.snapshot())
                saved = time.monotonic()
            if interrupted.is_set():
                interrupt = KeyboardInterrupt()
                interrupt.add_note(f"Step {config.steps} is saved in {folder}. Repeat the command to go on.")
                raise interrupt
    return config


def _point(trainer: Trainer, config: PolicyConfig, recent: list[StepMetrics]) -> CurvePoint:
    held_out_loss, records = trainer.check()
    verdicts = [verdict for record in records for verdict in record.checkpoints]
    held_out = {
        operation: round(fmean(passes), 4)
        for operation in OPERATIONS
        if (passes := [v.outcome == "passed" for v in verdicts if v.operation == operation])
    }
    loss, alignment = (round(fmean(values), 4) for values in zip(*(one[:2] for one in recent), strict=True))
    hits = [one.accuracy for one in recent if one.accuracy is not None]
    accuracy, held_out_loss = (
        round(fmean(hits), 4) if hits else None,
        held_out_loss and round(held_out_loss, 4),
    )
    return CurvePoint(config.steps, config.seconds, loss, alignment, accuracy, held_out, held_out_loss)


def _remark(config: PolicyConfig) -> str:
    if not config.curve:
        return f"Step {config.steps}."
    point = config.curve[-1]
    held_out = "".join(f", {operation} {share:.0%}" for operation, share in point.held_out.items())
    return f"Step {config.steps}: loss {point.loss:.3f}{held_out}."


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name.strip().lower())
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(f"--device {name} cannot be used here. Give cpu, or leave the flag out.") from error
    return device


def _matching(folder: Path, stored: PolicyConfig, recipe: TrainConfig, source: TrainingData) -> PolicyConfig:
    def fields(*structs: msgspec.Struct) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for struct in structs:
            for name, value in msgspec.structs.asdict(struct).items():
                found |= fields(value) if isinstance(value, msgspec.Struct) else {name: value}
        return found

    # The recipe goes last: the demonstrations' settings have fields of the same names, which are unused.
    theirs, ours = fields(stored.source, stored.recipe), fields(source, recipe)
    if unlike := [
        f"{name} ({theirs[name]} against {ours[name]})" for name in ours if theirs[name] != ours[name]
    ]:
        raise UsageError(
            f"The training in {folder} and this command differ in {', '.join(unlike)}. "
            "Repeat its own settings, or give another --out."
        )
    return stored


def _check_folder(folder: Path) -> None:
    """It must hold nothing but a training."""
    names = {name for name in names_in(folder) if not name.endswith(PARTIAL)}
    begun = LOCK in names and names <= {LOCK, WEIGHTS, "curves.csv", "curves.png"}
    if names and not begun and not names & {CONFIG, CHECKPOINT}:
        raise UsageError(f"{folder} holds other files. Give --out a new or empty folder.")


@contextmanager
def _without_denormals() -> Iterator[None]:
    """A CPU is many times slower on them, and a fading memory makes many."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C sets the event, so that no step is saved half taken."""
    event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield event
        return
    usual = signal.signal(signal.SIGINT, lambda *_: event.set())
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, usual)
