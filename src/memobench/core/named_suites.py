"""The named suites, such as `core`: frozen lists of tasks, their versions, and a number of episodes.

A released entry of `NAMED_SUITES` never changes. When a task of a suite gets a new version, the suite gets a
new entry with a higher version.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from memobench.core.taxonomy import split_version
from memobench.errors import UsageError


@dataclass(frozen=True)
class NamedSuite:
    """One version of a suite."""

    name: str
    version: int
    tasks: Mapping[str, int]
    """The version of each task, by its name."""
    episodes: int
    """The number of episodes of each task, unless the user gives another."""


class _SuiteEpisodes(int):
    """Marks the default of an `episodes` argument, so that it can be told from the same number given."""


DEFAULT_EPISODES: int = _SuiteEpisodes(50)
"""As an `episodes` argument, this stands for a named suite's own number, and for 50 with other tasks."""

_CORE = (
    *("burner-left-on", "check-drawers", "cooked-longest", "count-flashes", "first-and-last", "lamp-order"),
    *("microwave-cycles", "stove-cycle", "empty-drawer", "fetch-from-drawer", "moved-between-drawers"),
    *("put-back", "restore-layout", "shell-game", "stow-then-fetch", "turntable", "changed-order"),
    *("never-touched", "newcomer", "picked-up", "pointed-out", "track-the-carton", "which-bowl", "assembly"),
    *("buffered-swap", "clear-and-serve", "net-effect", "revised-recipe", "stack-order", "trace-route"),
)
_LITE = (
    *("cooked-longest", "count-flashes", "lamp-order", "shell-game", "stow-then-fetch", "turntable"),
    *("never-touched", "pointed-out", "which-bowl", "assembly", "revised-recipe", "trace-route"),
)
"""Three tasks of each family, as benchmarks/lite chooses them."""
_LONG = (
    *("behind-the-screen", "pot-on-the-heat", "put-away", "rearranged", "recipe-from-yesterday"),
    *("running-low", "seen-before", "what-failed"),
)

NAMED_SUITES = (
    NamedSuite("core", 1, dict.fromkeys(_CORE, 1), 50),
    NamedSuite("core", 2, dict.fromkeys(_CORE, 2) | {"fetch-from-drawer": 1, "stow-then-fetch": 1}, 50),
    NamedSuite("lite", 1, dict.fromkeys(_LITE, 2) | {"stow-then-fetch": 1}, 12),
    NamedSuite("long", 1, dict.fromkeys(_LONG, 1), 20),
)
"""Every version of every suite. The versions of one suite are in ascending order."""


def find_suite(word: str) -> NamedSuite | None:
    """Returns the suite that a word such as `core` or `core@1` names, or None if it names no suite."""
    name, version = split_version(word.strip().lower())
    versions = [suite for suite in NAMED_SUITES if suite.name == name]
    found = [suite for suite in versions if version in (None, suite.version)]
    if versions and not found:
        choices = " or ".join(f"@{suite.version}" for suite in versions)
        raise UsageError(f"There is no version {version} of {name}. Give {choices}, or none for the latest.")
    return found[-1] if found else None


def episode_count(selector: str | None, episodes: int) -> int:
    """Returns `episodes`, or in place of `DEFAULT_EPISODES` the number of the suite that `selector` names."""
    suite = find_suite(selector) if selector and isinstance(episodes, _SuiteEpisodes) else None
    return suite.episodes if suite else +episodes


def covered_suites(tasks: Mapping[str, int]) -> dict[str, int]:
    """Returns the version of each suite whose tasks are all among `tasks`, at the suite's versions.

    A suite whose tasks are only a part of another covered suite is left out.
    """
    covered = [suite for suite in NAMED_SUITES if suite.tasks.items() <= tasks.items()]
    return {
        suite.name: suite.version
        for suite in covered
        if not any(suite.tasks.keys() < other.tasks.keys() for other in covered)
    }
