"""The paper's protocol, and which of memobench's settings have a meaning under it."""

from memobench.core.settings import Modes, Settings
from memobench.errors import UsageError, option

FIRST_SEED = 7
SETTLING_STEPS = 10
DRAWN_PIXELS = 256


def check_settings(settings: Settings) -> None:
    """Refuse what needs our own simulator, or more than a task folder holds."""
    no_expert, fixed = "there is no expert for them", "their files fix the scenes"
    reasons = {
        "split": fixed,
        "level": fixed,
        "delay": fixed,
        "granularity": f"{option('memory_level')} picks the oracle's text",
        "probe": no_expert,
        "hands": no_expert,
        "observe": "LIBERO gives only pixels",
        "perturb": "LIBERO is run as it is",
    }
    for name, reason in reasons.items():
        if getattr(settings, name) != getattr(Settings(), name):
            raise UsageError(
                f"{option(name)} does not apply to {option('libero_tasks')}: {reason}. Leave it out."
            )
    if mode := Modes.of(settings).history_change:
        raise UsageError(
            f"{option('memory', (mode,))} does not apply to {option('libero_tasks')}: their files do not say "
            f"when a choice comes up. Give {option('memory', ('oracle',))}, or no {option('memory')}."
        )
