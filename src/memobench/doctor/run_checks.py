"""Every check, in order."""

import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

from memobench.core.compatibility import check_settings
from memobench.core.policy import Policy, privileged_agent
from memobench.core.policy_spec import load_policy, scheme_of
from memobench.core.settings import Settings
from memobench.core.suite import package_versions
from memobench.doctor.action_checks import check_arm, check_gripper
from memobench.doctor.check import Check
from memobench.doctor.query_log import Trial, run_trial
from memobench.doctor.reset_check import check_reset
from memobench.doctor.time_estimate import Pace, episode_seconds, measure_pace, typical
from memobench.errors import InfrastructureError, PolicyError, UsageError
from memobench.phrasing import duration
from memobench.policies.clients.base import ServerPolicy
from memobench.policies.clients.vla_eval import VlaEvalPolicy
from memobench.process_pool import usable_cores
from memobench.runner.allocation import check_workers
from memobench.sim.gl import renderer
from memobench.tasks.task import Task

TRIAL_SECONDS = 10.0
RESET_SECONDS = 25.0


def run_checks(
    spec: str | None,
    tasks: Sequence[Task],
    episodes: int,
    settings: Settings,
    workers: int | None,
    timeout: float,
    fit: Callable[[Policy], Iterable[Check]] | None = None,
) -> Iterator[Check]:
    """Bad input raises `UsageError` before the first check. Whatever goes wrong later is a failed check."""
    if episodes < 1:
        raise UsageError(f"--episodes is {episodes}. Give a count of 1 or more.")
    check_workers(spec or "expert", workers, "local")
    with closing(load_policy(spec or "expert", timeout, first_timeout=timeout)) as policy:
        if spec:
            check_settings(policy, settings)
        versions = ", ".join(f"{name} {version}" for name, version in package_versions().items())
        yield Check(
            "machine", "ok", f"{usable_cores()} cores, Python {platform.python_version()}, {versions}."
        )
        try:
            yield Check("renderer", "ok", f"{renderer()}.")
        except UsageError as error:
            yield Check("renderer", "failed", str(error))
            return
        if fit:
            yield from fit(policy)
        pace = measure_pace(tasks, settings)
        yield Check(
            "simulator",
            "ok" if pace.successes == pace.episodes else "warning",
            f"The expert succeeded in {pace.successes} of {pace.episodes} episodes, at "
            f"{duration(pace.seconds)} each. An image takes {duration(pace.image_seconds)}.",
        )
        trial = Trial()
        if spec and not privileged_agent(policy):
            try:
                trial = run_trial(policy, tasks[0], settings, TRIAL_SECONDS)
                yield from _policy_checks(policy, trial)
                for other in scheme_of(spec).servers(spec)[1:]:
                    yield _other_server(other, trial, timeout)
            except (InfrastructureError, PolicyError, UsageError) as error:
                yield Check("policy", "failed", str(error))
                return
        yield _forecast(spec or "expert", pace, policy, trial, settings, episodes * len(tasks), workers)


def _policy_checks(policy: Policy, trial: Trial) -> Iterator[Check]:
    if trial.error:
        raise PolicyError(trial.error)
    first, server = trial.observations[0], policy.endpoint if isinstance(policy, ServerPolicy) else None
    if not trial.chunks:
        yield Check("reply", "ok", "Each reply picks one of the options.")
    elif isinstance(policy, VlaEvalPolicy) and policy.doubt:
        yield Check("reply", "warning", policy.doubt)
    else:
        yield Check("reply", "ok", f"The actions have shape {trial.chunks[0].shape}.")
    stride = f"one frame in {policy.history}" if policy.history > 1 else "every frame"
    shown = (
        f"It is shown {stride} of the prompt video."
        if policy.history
        else "It takes none, so it sees no prompt video."
    )
    yield Check("history", "ok", shown)
    earliest = max(trial.watched[:1] + trial.latencies[:1])
    yield Check(
        "latency",
        "ok",
        f"The median reply took {duration(typical(trial.latencies))} (n = {len(trial.latencies[1:]) or 1}), "
        f"and the first {duration(earliest)}.",
    )
    if trial.chunks:
        yield check_arm(policy.action_mode, first, trial.chunks)
        yield check_gripper(trial.chunks)
    if server and server.api_key() and not (server.tls or server.loopback):
        yield Check("key", "warning", "The API key crosses the network unencrypted. Add ?tls=true.")
    if server and server.dialect == "chat":
        yield Check(
            "reset", "skipped", "With chat:// the memory is kept by memobench, and not by the server."
        )
    else:
        yield check_reset(policy, first, RESET_SECONDS)


def _other_server(spec: str, trial: Trial, timeout: float) -> Check:
    observation = trial.observations[0]
    with closing(load_policy(spec, timeout, first_timeout=timeout)) as policy:
        try:
            policy.reset()
            (policy.choose if observation.options else policy.act)(observation)
        except (InfrastructureError, PolicyError, UsageError) as error:
            return Check("server", "failed", str(error))
    return Check("server", "ok", f"{spec} answers too.")


def _forecast(
    spec: str,
    pace: Pace,
    policy: Policy,
    trial: Trial,
    settings: Settings,
    episodes: int,
    workers: int | None,
) -> Check:
    simulator, thinking = episode_seconds(pace, policy, trial, settings)
    remote, count = isinstance(policy, ServerPolicy), len(scheme_of(spec).servers(spec))
    if scheme_of(spec).is_stateful(spec):
        workers = min(workers or count, count)
    workers = workers or (max(usable_cores(), count) if remote or privileged_agent(policy) else 1)
    # Whichever is the slowest of the workers, the cores and the servers sets the pace.
    each = max(
        (simulator + thinking) / workers, simulator / usable_cores(), thinking / count if remote else 0
    )
    return Check(
        "time",
        "ok",
        f"{episodes} episodes with --workers {workers} take about {duration(each * episodes)} if they are as "
        f"long as the expert's, {thinking / (simulator + thinking):.0%} of it in the policy. Failing early "
        "takes less, and using every step up to twice as long.",
    )
