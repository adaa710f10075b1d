"""Decides the conditions of each study, and refuses a study that cannot affect the policy."""

from collections.abc import Sequence
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from memobench.core.look import HeldOut
from memobench.core.policy import Policy, privileged_agent
from memobench.core.settings import MAX_DELAY, MAX_REPLAN, MemoryMode, Modes, Settings
from memobench.core.settings_check import check_settings, has_method, sees_mark, uses_cameras
from memobench.core.suite import GoalProtocol
from memobench.core.taxonomy import LEVELS
from memobench.errors import UsageError, option
from memobench.policies.python_policy import FunctionPolicy

Kind = Literal["replan", "oracle", "order", "forgetting", "causes", "span", "generalization"]
KINDS: tuple[Kind, ...] = get_args(Kind)

REPLANS = (5, 20, 35, 50)
DELAYS = (0, 5, 15, 30, 60, 120)
HISTORY_CHANGES: tuple[MemoryMode, ...] = ("shuffled", "wiped", "swapped")
BASELINE, SCRIPTED, OPEN_BOOK, OPEN_BOOK_ALONE = "baseline", "scripted", "open-book", "open-book-wiped"
LONG, RECENT, OLD = "long-cues", "recent-cues", "old-cues"
SEEN = "seen"

_DEFAULTS = Settings()


class Design(msgspec.Struct, frozen=True):
    conditions: dict[str, Settings]
    """The settings of each condition, by the name of its run's folder. The first is the baseline."""
    notes: tuple[str, ...] = ()
    """Sentences for the report on what was left out or changed for this policy, and why."""


def design(
    kind: Kind,
    policy: Policy,
    settings: Settings,
    at: Sequence[float] | None = None,
    goal_protocol: GoalProtocol | None = None,
) -> Design:
    """Returns a study's conditions, each checked against the policy.

    `at` replaces the default replan counts, or the default delays in seconds.
    """
    if at is not None and kind not in ("replan", "forgetting"):
        raise UsageError(
            f"{option('at')} gives replan counts or delays, and the {kind} study has neither. Leave it out."
        )
    if goal_protocol and kind not in ("replan", "oracle"):
        folders = option("libero_tasks")
        raise UsageError(
            f"The {kind} study does not apply to {folders}: their scenes, histories and delays cannot be "
            "altered. Run the replan or the oracle study."
        )
    if kind == "replan":
        found = _replan(policy, settings, REPLANS if at is None else at)
    elif kind == "forgetting":
        found = _forgetting(policy, settings, at)
    elif kind == "causes":
        found = _causes(policy, settings)
    elif kind == "generalization":
        found = _generalization(policy, settings)
    elif kind == "oracle":
        found = _oracle(policy, settings, goal_protocol)
    else:
        found = _order(policy, settings)
    for condition in found.conditions.values():
        check_settings(policy, condition)
    return found


def _replan(policy: Policy, settings: Settings, counts: Sequence[float]) -> Design:
    if settings.replan != _DEFAULTS.replan:
        raise _set_by_study("replan", "replan", f"Give other counts with {option('at')}, as in 2,5,10")
    if privileged_agent(policy):
        raise _no_effect("replan", "a built-in agent acts anew at every step", "Give a policy of your own")
    if Modes.of(settings).scripted_hands:
        reason = f"with {option('hands', 'scripted')} it returns no actions"
        raise _no_effect("replan", reason, "Leave that flag out")
    if bad := [count for count in counts if not (1 <= count <= MAX_REPLAN and count == int(count))]:
        raise UsageError(f"{option('at')} has {bad[0]:g}. Give whole counts from 1 to {MAX_REPLAN}.")
    return Design({f"replan-{n:g}": replace(settings, replan=int(n)) for n in _ascending(counts)})


def _oracle(policy: Policy, settings: Settings, goal_protocol: GoalProtocol | None) -> Design:
    if settings.memory:
        raise _set_by_study("oracle", "memory", "Leave it out")
    _refuse_builtin("oracle", policy)
    plain = replace(settings, granularity=_DEFAULTS.granularity)
    conditions = {"baseline": plain, "oracle": replace(settings, memory=("oracle",))}
    if goal_protocol:
        missing = f"scripted hands, which tasks on {goal_protocol.simulator} do not have"
    elif Modes.of(settings).scripted_hands:
        missing = "a run with the policy's own hands, and --hands scripted was given"
    elif settings.probe:
        missing = "whole episodes, and --probe was given"
    elif not _acts_and_chooses(policy):
        missing = "a policy with both `act` and `choose`"
    else:
        scripted = [replace(s, hands="scripted", replan=_DEFAULTS.replan) for s in conditions.values()]
        return Design(conditions | dict(zip(("scripted", "oracle-scripted"), scripted, strict=True)))
    return Design(conditions, (f"Failures are not split into memory and motor: that needs {missing}.",))


def _order(policy: Policy, settings: Settings) -> Design:
    if Modes.of(settings).history_change:
        remedy = f"Give {option('memory', ('oracle',))}, or no {option('memory')}"
        raise UsageError(f"The order study alters the history itself. {remedy}.")
    _refuse_builtin("order", policy)
    notes: tuple[str, ...] = ()
    if not policy.history:
        settings = replace(settings, memory=("oracle",))
        notes = ("This policy takes no history, so it was given the oracle's text, and that was altered.",)
    altered = {str(mode): replace(settings, memory=(*settings.memory, mode)) for mode in HISTORY_CHANGES}
    return Design({"in-order": settings} | altered, notes)


def _forgetting(policy: Policy, settings: Settings, delays: Sequence[float] | None) -> Design:
    if settings.delay:
        raise _set_by_study("forgetting", "delay", f"Give other delays with {option('at')}, as in 0,10")
    if bad := [delay for delay in delays or () if not 0 <= delay <= MAX_DELAY]:
        raise UsageError(f"{option('at')} has {bad[0]:g}. Give seconds from 0 to {MAX_DELAY:g}.")
    modes = Modes.of(settings)
    wiped = modes.history_change == "wiped"
    notes: tuple[str, ...] = ()
    if policy.history and not wiped:
        delays = _ascending(DELAYS if delays is None else delays)
    elif privileged_agent(policy) or (modes.oracle and not wiped):
        reason = "it is told the past and never watches the wait"
        if delays is not None:
            raise UsageError(f"{option('at')} cannot affect this policy: {reason}. Leave it out.")
        delays, notes = [0], (f"No delay can affect this policy, since {reason}. Only the level is varied.",)
    else:
        remedy = f"Leave out {option('memory', ('wiped',))}" if wiped else "Use a policy that takes history"
        raise _no_effect("forgetting", "it is given no history, so it has nothing to forget", remedy)
    conditions = {f"delay-{delay:g}": replace(settings, delay=delay) for delay in delays}
    for level in LEVELS:
        if level != settings.level:
            conditions[f"level-{level}"] = replace(settings, level=level, delay=delays[0])
    return Design(conditions, notes)


def _causes(policy: Policy, settings: Settings) -> Design:
    for field in ("memory", "open_book", "cues"):
        if getattr(settings, field) != getattr(_DEFAULTS, field):
            raise _set_by_study("causes", field, "Leave it out")
    check_settings(policy, settings)
    built_in, conditions, notes = privileged_agent(policy), {BASELINE: settings}, []
    if Modes.of(settings).scripted_hands:
        notes.append("The hands were not tested, since --hands scripted was given.")
    elif built_in or _acts_and_chooses(policy):
        conditions[SCRIPTED] = settings = replace(settings, hands="scripted", replan=_DEFAULTS.replan)
        notes.append("Every condition but the baseline has scripted hands.")
    else:
        notes.append(
            "Scripted hands were not tried, since the policy has no `choose`. Its hands are judged by the "
            "right choices that it did not carry out."
        )
    if built_in or sees_mark(policy):
        conditions[OPEN_BOOK] = replace(settings, open_book=1.0)
        if policy.history:
            conditions[OPEN_BOOK_ALONE] = replace(settings, open_book=1.0, memory=("wiped",))
    else:
        notes.append(
            "The open book was not tried: its mark is in agentview, which the policy's queries lack."
        )
    if policy.history:
        conditions[LONG] = replace(settings, cues="long")
        conditions[RECENT] = replace(settings, cues="recent")
        conditions[OLD] = replace(settings, cues="old")
    else:
        reason = "a built-in agent reads the event log" if built_in else "the policy takes no history"
        notes.append(f"Sampling and horizon were not tested, since {reason}.")
    if len(conditions) < 2:
        raise _no_effect("causes", "it takes no history and never sees agentview", "Give it one of the two")
    return Design(conditions, tuple(notes))


def unseen_name(held_out: HeldOut) -> str:
    """Returns the name of the generalization study's condition with that held-out set."""
    return f"unseen-{held_out}"


def _generalization(policy: Policy, settings: Settings) -> Design:
    if settings.unseen:
        raise _set_by_study("generalization", "unseen", "Leave it out")
    sets: tuple[HeldOut, ...] = get_args(HeldOut)
    notes: tuple[str, ...] = ()
    if privileged_agent(policy):
        notes = (
            "A built-in agent reads the event log, and neither pictures nor words. So this only checks that "
            "the episodes stay the same, and can be done.",
        )
    elif Modes.of(settings).state_observations or not uses_cameras(policy):
        sets, notes = sets[1:], ("Unseen rooms were not tested, since the policy is given no picture.",)
    return Design({SEEN: settings} | {unseen_name(s): replace(settings, unseen=(s,)) for s in sets}, notes)


def _ascending(values: Sequence[float]) -> list[float]:
    distinct = sorted({round(value, 2) + 0.0 for value in values})
    if len(distinct) < 2:
        raise UsageError(
            f"{option('at')} has fewer than two different values, so there is nothing to compare. Add one."
        )
    return distinct


def _refuse_builtin(kind: Kind, policy: Policy) -> None:
    if privileged_agent(policy):
        reason = "a built-in agent takes neither history nor a prompt"
        raise _no_effect(kind, reason, "Give a policy of your own")


def _acts_and_chooses(policy: Policy) -> bool:
    """Returns whether the policy has both methods. A wrapped function seems to, but serves as only one."""
    return (
        has_method(policy, "act") and has_method(policy, "choose") and not isinstance(policy, FunctionPolicy)
    )


def _no_effect(kind: Kind, reason: str, remedy: str) -> UsageError:
    return UsageError(f"The {kind} study cannot affect this policy: {reason}. {remedy}.")


def _set_by_study(kind: Kind, field: str, remedy: str) -> UsageError:
    return UsageError(f"The {kind} study sets {option(field)} itself. {remedy}.")
