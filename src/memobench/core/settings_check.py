"""Checks that the settings apply to a policy.

A setting that cannot affect the policy is refused, because its run would look like evidence that the policy
is robust to it.
"""

from typing import NoReturn, get_args

from memobench.core.batch_policy import BatchPolicy, offers
from memobench.core.policy import ActionMode, Camera, Policy, privileged_agent
from memobench.core.settings import Modes, Settings
from memobench.errors import UsageError, no_effect, option

_DEFAULTS = Settings()
_PIXEL_PERTURBATIONS = ("noise", "lighting")
_VISUAL_PERTURBATIONS = (*_PIXEL_PERTURBATIONS, "camera", "occlusion")


def check_settings(policy: Policy, settings: Settings) -> None:
    """Raises `UsageError` if the policy is declared wrongly, or a setting would have no effect on it."""
    _check_declaration(policy)
    built_in, modes, blind = privileged_agent(policy), Modes.of(settings), not uses_cameras(policy)
    if not built_in:
        _check_method(policy, modes.scripted_hands)

    def refuse(field: str, reason: str, remedy: str = "Leave it out", value: object = None) -> NoReturn:
        setting = option(field, value or getattr(settings, field))
        raise UsageError(f"{setting} cannot affect this policy: {reason}. {remedy}.", field=field)

    if built_in and settings.memory:
        refuse("memory", "a built-in agent takes neither history nor a prompt")
    if modes.history_change and not policy.history and not modes.oracle:
        remedy = "Use a policy that takes history, or add oracle to alter the oracle's text"
        refuse("memory", "it is given no history", remedy)
    if settings.replan != _DEFAULTS.replan and built_in:
        refuse("replan", "a built-in agent acts anew at every step")
    if settings.replan != _DEFAULTS.replan and modes.scripted_hands:
        refuse("replan", f"with {option('hands', 'scripted')} it returns no actions")
    if settings.granularity != _DEFAULTS.granularity and not modes.oracle:
        refuse("granularity", "only the oracle has one", f"Add {option('memory', ('oracle',))}")
    if settings.open_book and not built_in and not sees_mark(policy):
        refuse("open_book", "the mark is in agentview, and its queries do not hold that camera")
    if settings.cues != _DEFAULTS.cues and (not policy.history or modes.history_change == "wiped"):
        refuse("cues", "it is given no history, so it never watches a cue")
    if blind and modes.state_observations:
        refuse("observe", "it looks at nothing")
    if "rooms" in settings.unseen and not built_in and (blind or modes.state_observations):
        refuse("unseen", "it looks at no picture", value=("rooms",))
    for kind in settings.perturb:
        if blind and kind in _VISUAL_PERTURBATIONS:
            refuse("perturb", "it looks at no picture", value=(kind,))
        if modes.state_observations and kind in _PIXEL_PERTURBATIONS:
            refuse("perturb", f"{option('observe', 'state')} has no pixels", value=(kind,))


def idle_settings(policy: Policy, settings: Settings) -> tuple[str, ...]:
    """Returns a warning for each setting that has no effect, and that `check_settings` lets pass."""
    modes = Modes.of(settings)
    if settings.resolution == _DEFAULTS.resolution:
        return ()
    if modes.state_observations:
        return (no_effect("resolution", "state observations have no images"),)
    # With scripted hands, the pixel of each option depends on the resolution.
    if privileged_agent(policy) or not (uses_cameras(policy) or modes.scripted_hands):
        return (no_effect("resolution", "this policy looks at no image"),)
    return ()


def uses_cameras(policy: Policy) -> bool:
    """Returns whether the policy asks for any camera, in its queries or in its history."""
    return bool(policy.cameras or (policy.history and policy.history_cameras))


def sees_mark(policy: Policy) -> bool:
    """Returns whether the policy's queries hold the camera in which an open book's mark is shown."""
    return "agentview" in policy.cameras


def has_method(policy: Policy, name: str) -> bool:
    """Returns whether the policy overrides the method of `Policy` with this name."""
    if isinstance(policy, BatchPolicy) and name in ("act", "choose"):
        return offers(policy, name)
    return getattr(getattr(policy, name), "__func__", None) is not getattr(Policy, name)


def _check_method(policy: Policy, scripted: bool) -> None:
    suffix = "_batch" * isinstance(policy, BatchPolicy)
    if scripted and not has_method(policy, "choose"):
        raise UsageError(
            f"{option('hands', 'scripted')} needs a policy that picks from options, and this one has no "
            f"`choose{suffix}`. Write that method, or leave the flag out."
        )
    if not scripted and not has_method(policy, "act"):
        raise UsageError(
            f"This policy has no `act{suffix}`, so it cannot move the arm. "
            f"Write that, or give {option('hands', 'scripted')}."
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
