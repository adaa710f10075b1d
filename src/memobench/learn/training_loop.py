"""The training loop. It trains a policy into a folder, or resumes a training that was interrupted."""

import re
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from msgspec import Struct
from msgspec.structs import asdict, replace

from memobench.datasets.collection import Collection
from memobench.errors import UsageError, option, refuse_empty, warn
from memobench.files import PARTIAL, locked, names_in
from memobench.folder_lock import CLAIM, LOCK
from memobench.learn import policy_folder
from memobench.learn.memories import memory_type
from memobench.learn.policy_folder import PolicyConfig, TrainingData
from memobench.learn.train_config import EncoderConfig, TrainConfig
from memobench.learn.trained_policy_spec import CHECKPOINT, CONFIG, WEIGHTS
from memobench.learn.training_curves import CurvePoint, draw_curves, write_curves
from memobench.learn.training_examples import TrainingExample, load_examples
from memobench.learn.training_step import StepMetrics, Trainer
from memobench.progress import ProgressDisplay
from memobench.sim.gl import renderer

CURVE_POINTS = 20
SAVE_EVERY = 30.0
"""Seconds between checkpoints."""
KEPT = "step-"
"""A policy that is kept on the way is in a folder named with this and its step."""


def train(
    collection: Collection, out: str | Path, config: TrainConfig, *, device: str | None = None,
    workers: int | None = None, progress: bool = True, keep_every: int | None = None,
    examples: Sequence[TrainingExample] | None = None, curve_points: int = CURVE_POINTS,
) -> PolicyConfig:  # fmt: skip
    """Trains a policy, or resumes its training. It does nothing if `out` already holds that policy.

    With a budget in steps, on a CPU with the same number of threads, the same call gives the same weights.

    Args:
        collection: The demonstrations.
        out: A new or empty folder, or that of the same training.
        config: The training's settings.
        device: A PyTorch device name. The default is `cuda` if it is available, and else `cpu`.
        workers: The most processes that render frames. The default is one for each core.
        progress: Whether to show progress on stderr.
        keep_every: Also keep the policy after every so many steps and at the end, in `out/step-N`.
        examples: What `load_examples` returns for these arguments, so that several trainings can share it.
        curve_points: How often the held-out scenes are scored. It changes no weight.

    Returns:
        The contents of the folder's config.json.
    """
    refuse_empty("out", out)
    if keep_every is not None and keep_every < 1:
        raise UsageError(f"{option('keep_every')} is {keep_every}. Give a number of steps, from 1.")
    folder, display, plan = Path(out).expanduser(), ProgressDisplay(progress), collection.plan
    data = TrainingData({task.name: task.version for task in plan.tasks}, plan.episodes, plan.settings)
    torch_device = _device(device)
    memory_type(config.module)  # A bad class is refused before the folder is made.
    _check_folder(folder)
    with locked(folder):
        if (folder / CONFIG).exists():
            policy = policy_folder.read_config(folder)
            config = replace(config, architecture=_architecture(policy, config))
            _check_same_training(folder, policy, config, data)
            policy_folder.read_weights(folder, policy)
            display.say(f"{folder} holds this policy already.")
            _warn_of_lost_steps(folder, policy.steps, keep_every)
            return policy
        stored = policy_folder.read_checkpoint(folder) if (folder / CHECKPOINT).exists() else None
        if stored:
            config = replace(config, architecture=_architecture(stored[0], config))
            _check_same_training(folder, stored[0], config, data)
            if stored[0].renderer not in (None, renderer()):
                warn(
                    f"The training in {folder} began with the renderer {stored[0].renderer}, "
                    f"and goes on with {renderer()}."
                )
            display.say(f"Going on from step {stored[0].steps}.")
            _warn_of_lost_steps(folder, stored[0].steps, keep_every)
        with display.bar("Drawing and encoding frames" if config.encoder else "Drawing frames") as show:
            examples = examples or load_examples(collection, config, workers, show, str(torch_device))
        trainer = Trainer(config, examples, torch_device)
        versions = {name: version(name) for name in ("memobench", "torch")}
        policy = PolicyConfig(
            training=config,
            data=data,
            words=trainer.words,
            steps=0,
            seconds=0.0,
            curve=(),
            versions=versions,
            renderer=renderer(),
        )
        if stored:
            policy = replace(stored[0], training=config)
            trainer.restore(stored[1])
        with display.bar(f"Training on {torch_device}") as show:
            policy = _run(trainer, policy, folder, show, keep_every, curve_points)
        draw_curves(folder, policy.curve)
        policy_folder.write_policy(folder, policy, trainer.network.state_dict())
    return policy


def _warn_of_lost_steps(folder: Path, steps: int, keep_every: int | None) -> None:
    """Warns if a policy is asked for from a step that the training has passed without keeping one."""
    wanted = range(keep_every, steps + 1, keep_every) if keep_every else ()
    if lost := next((step for step in wanted if not (folder / f"{KEPT}{step}" / CONFIG).exists()), None):
        warn(
            f"The training in {folder} has passed step {lost} without keeping that policy. To have it, train "
            f"again into another {option('out')}."
        )


def _run(
    trainer: Trainer,
    policy: PolicyConfig,
    folder: Path,
    show: Callable[[float, str], None],
    keep_every: int | None,
    curve_points: int,
) -> PolicyConfig:
    """Steps until the budget is spent, writing the curves and checkpoints on the way."""
    saved, recent = time.monotonic(), list[StepMetrics]()
    trainer.warm_up()
    with _without_denormals(), _deferred_interrupt() as interrupted:
        while (spent := _budget_spent(policy)) < 1:
            start = time.monotonic()
            recent.append(trainer.step(policy.steps, spent))
            seconds = round(policy.seconds + time.monotonic() - start, 4)
            policy = replace(policy, steps=policy.steps + 1, seconds=seconds)
            if int(_budget_spent(policy) * curve_points) > int(spent * curve_points):
                policy = replace(policy, curve=(*policy.curve, _curve_point(trainer, policy, recent)))
                write_curves(folder, policy.curve)
                recent = []
            show(_budget_spent(policy), _status(policy))
            if keep := keep_every and (policy.steps % keep_every == 0 or _budget_spent(policy) >= 1):
                policy_folder.write_policy(
                    folder / f"{KEPT}{policy.steps}", policy, trainer.network.state_dict()
                )
            # A training goes on from no earlier than its last kept policy, so that all are of one history.
            if keep or interrupted.is_set() or time.monotonic() - saved > SAVE_EVERY:
                policy_folder.write_checkpoint(folder, policy, trainer.snapshot())
                saved = time.monotonic()
            if interrupted.is_set():
                interrupt = KeyboardInterrupt()
                interrupt.add_note(f"Step {policy.steps} is saved in {folder}. Repeat the command to go on.")
                raise interrupt
    return policy


def _budget_spent(policy: PolicyConfig) -> float:
    """Returns the share of the budget, in steps or in minutes, that has been used."""
    budget = policy.training
    return policy.steps / budget.steps if budget.steps else policy.seconds / 60 / (budget.minutes or 1)


def _curve_point(trainer: Trainer, policy: PolicyConfig, recent: list[StepMetrics]) -> CurvePoint:
    head, alignment, accuracies = zip(*recent, strict=True)
    accuracy = None if None in accuracies else round(fmean(accuracies), 4)
    losses = round(fmean(head), 4), round(fmean(alignment), 4)
    return CurvePoint(policy.steps, policy.seconds, *losses, accuracy, *trainer.evaluate_held_out())


def _status(policy: PolicyConfig) -> str:
    if not policy.curve:
        return f"Step {policy.steps}."
    point = policy.curve[-1]
    held_out = "".join(f", {operation} {share:.0%}" for operation, share in point.held_out.items())
    return f"Step {policy.steps}: loss {point.loss:.3f}{held_out}."


def _device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name.strip().lower())
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(
            f"{option('device', name)} cannot be used here. Give cpu, or leave it out."
        ) from error
    return device


def _architecture(stored: PolicyConfig, config: TrainConfig) -> int:
    """A training that an earlier release began keeps its memory's architecture."""
    return (stored.training if stored.training.module == config.module else config).architecture


def _check_same_training(folder: Path, stored: PolicyConfig, config: TrainConfig, data: TrainingData) -> None:
    """Refuses a folder whose training has other settings or demonstrations, and lists the differences."""
    # The training's settings go last, to replace unused fields of the same names in the demonstrations'.
    old, new = _flat_fields(stored.data, stored.training), _flat_fields(data, config)
    if differences := [f"{name} ({old[name]} against {new[name]})" for name in new if old[name] != new[name]]:
        raise UsageError(
            f"The training in {folder} and this command differ in {', '.join(differences)}. "
            f"Repeat its own settings, or give another {option('out')}."
        )


def _flat_fields(*structs: Struct) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for struct in structs:
        for name, value in asdict(struct).items():
            if isinstance(value, EncoderConfig):  # Its name is left out, so that its folder can move.
                value = f"digest {value.digest[:12]}, layer {value.layer}, size {value.size}"
            fields |= _flat_fields(value) if isinstance(value, Struct) else {name: value}
    return fields


def _check_folder(folder: Path) -> None:
    """Refuses a folder that holds files and is not that of a training."""
    names = {name for name in names_in(folder) if not name.endswith(PARTIAL)}
    others = {name for name in names if not re.fullmatch(f"{KEPT}[0-9]+", name)}
    begun = LOCK in names and others <= {LOCK, CLAIM, WEIGHTS, "curves.csv", "curves.png"}
    if names and not begun and not names & {CONFIG, CHECKPOINT}:
        raise UsageError(f"{folder} holds other files. Give {option('out')} a new or empty folder.")


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Flushes denormal floats to zero. A decaying memory makes many, and a CPU is very slow on them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Makes Ctrl-C set an event and not raise, so that no checkpoint is saved in the middle of a step."""
    event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield event
        return
    previous = signal.signal(signal.SIGINT, lambda *_: event.set())
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, previous)
