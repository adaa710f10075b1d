"""Refuses the settings that cannot mean anything for a continuing task, or for a run without one."""

from collections.abc import Sequence

from memobench.core.settings import Modes, Settings
from memobench.errors import UsageError, option
from memobench.tasks.task import Task

_DEFAULTS = Settings()
_REASONS = {
    "probe": "each of its questions is already judged whatever became of the others",
    "delay": "its script fixes when each question comes. `memobench study span` varies the delay",
    "cues": "its script fixes when each cue comes. `memobench study span` varies the age of a cue",
}


def check_continuing_settings(tasks: Sequence[Task], settings: Settings) -> None:
    """Raises `UsageError` if a setting does not apply to these tasks."""
    continuing, modes = [task.name for task in tasks if task.continuing], Modes.of(settings)
    for field, reason in _REASONS.items():
        if continuing and getattr(settings, field) != getattr(_DEFAULTS, field):
            raise UsageError(
                f"{option(field)} does not apply to {continuing[0]}, which is a continuing task: {reason}. "
                "Leave out the setting, or the task.",
                field=field,
            )
    if modes.own_chores and (modes.scripted_hands or not continuing):
        reason = "scripted hands do every chore" if continuing else "none of these tasks has chores"
        raise UsageError(
            f"{option('chores', settings.chores)} would change nothing, since {reason}. Leave it out.",
            field="chores",
        )
