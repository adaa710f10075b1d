"""Refuses a setting that cannot affect a policy, since its run would pass for a finding."""

from typing import get_args

from memobench.core.policy import ActionMode, Camera, Policy
from memobench.core.settings import Settings
from memobench.envs.native.scripted_executor import PrivilegedPolicy
from memobench.errors import UsageError

_DEFAULTS = Settings()
_OF_PIXELS = ("noise", "lighting")
_OF_SIGHT = (*_OF_PIXELS, "camera", "occlusion")


def check_settings(policy: Policy, settings: Settings) -> None:
    _check_declaration(policy)
    insider, scripted = isinstance(policy, PrivilegedPolicy), settings.hands == "scripted"
    if not insider:
        _check_method(policy, scripted)
    blind = not uses_cameras(policy)
    replans = settings.replan != _DEFAULTS.replan
    changes = [mode for mode in settings.memory if mode != "oracle"]
    oracle = "oracle" in settings.memory

    def refuse(wanted: object, flag: str, reason: str, remedy: str = "Leave it out") -> None:
        if wanted:
            raise UsageError(f"{flag} cannot affect this policy: {reason}. {remedy}.")

    memory = f"--memory {','.join(settings.memory)}"
    refuse(insider and settings.memory, memory, "a built-in agent takes neither history nor a prompt")
    refuse(
        changes and not policy.history and not oracle,
        memory,
        "it is given no history",
        "Use a policy that takes history, or add oracle to alter the oracle's text",
    )
    refuse(insider and replans, f"--replan {settings.replan}", "a built-in agent acts anew at every step")
    refuse(scripted and replans, f"--replan {settings.replan}", "with --hands scripted it returns no actions")
    refuse(
        settings.granularity != _DEFAULTS.granularity and not oracle,
        f"--granularity {settings.granularity}",
        "only the oracle has one",
        "Add --memory oracle",
    )
    refuse(blind and settings.observe == "state", "--observe state", "it looks at nothing")
    for kind in settings.perturb:
        refuse(blind and kind in _OF_SIGHT, f"--perturb {kind}", "it looks at no picture")
        refuse(
            settings.observe == "state" and kind in _OF_PIXELS,
            f"--perturb {kind}",
            "--observe state has no pixels",
        )


def uses_cameras(policy: Policy) -> bool:
    """Whether it asks for any camera."""
    return bool(policy.cameras or (policy.history and policy.history_cameras))


def has_method(policy: Policy, name: str) -> bool:
    """Whether it has one of its own, in place of `Policy`'s."""
    return getattr(getattr(policy, name), "__func__", None) is not getattr(Policy, name)


def _check_method(policy: Policy, scripted: bool) -> None:
    if scripted and not has_method(policy, "choose"):
        raise UsageError(
            "--hands scripted needs a policy that picks from options, and this one has no `choose`. "
            "Write that method, or leave the flag out."
        )
    if not scripted and not has_method(policy, "act"):
        raise UsageError(
            "This policy has no `act`, so it cannot move the arm. Write that, or give --hands scripted."
        )


def _check_declaration(policy: Policy) -> None:
    if not isinstance(policy.history, int) or policy.history < 0:
        raise UsageError(
            f"The policy's `history` is {policy.history!r}. Give 0 for none, or n for every n-th frame."
        )
    if policy.action_mode not in get_args(ActionMode):
        raise UsageError(f"The policy's `action_mode` is {policy.action_mode!r}. Give 'delta' or 'joint'.")
    for name in ("cameras", "history_cameras"):
        if not set(getattr(policy, name)) <= set(get_args(Camera)):
            raise UsageError(
                f"The policy's `{name}` is {getattr(policy, name)!r}. "
                "Give a tuple of 'agentview' and 'wrist'."
            )
