"""The paper's protocol, and which of memobench's settings have a meaning under it."""

from pathlib import Path

from memobench.core.settings import Settings
from memobench.core.suite import GoalProtocol
from memobench.errors import UsageError

FIRST_SEED = 7
SETTLING_STEPS = 10
DRAWN_PIXELS = 256


def protocol_for(
    folder: str | Path | None, memory_level: int | None, max_steps: int | None
) -> GoalProtocol | None:
    """From the flags. None without `--libero-tasks`."""
    given = {k: v for k, v in (("memory_level", memory_level), ("max_steps", max_steps)) if v is not None}
    if folder is None and given:
        flag = next(iter(given)).replace("_", "-")
        raise UsageError(
            f"--{flag} applies only to tasks on LIBERO. Add --libero-tasks DIR, or leave it out."
        )
    return None if folder is None else GoalProtocol(**given)


def check_settings(settings: Settings) -> None:
    """Refuse what needs our own simulator, or more than a task folder holds."""
    no_expert, fixed = "there is no expert for them", "their files fix the scenes"
    reasons = {
        "split": fixed,
        "level": fixed,
        "delay": fixed,
        "granularity": "--memory-level picks the oracle's text",
        "probe": no_expert,
        "hands": no_expert,
        "observe": "LIBERO gives only pixels",
        "perturb": "LIBERO is run as it is",
    }
    for name, reason in reasons.items():
        if getattr(settings, name) != getattr(Settings(), name):
            raise UsageError(f"--{name} does not apply to --libero-tasks: {reason}. Leave it out.")
    for mode in set(settings.memory) - {"oracle"}:
        raise UsageError(
            f"--memory {mode} does not apply to --libero-tasks: their files do not say when a choice comes "
            "up. Give --memory oracle, or no --memory."
        )
