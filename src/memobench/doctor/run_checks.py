"""Runs all of the doctor's checks in order."""

import math
import platform
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from memobench.core.batch_policy import BatchPolicy, batch_size_of
from memobench.core.policy import Policy, privileged_agent
from memobench.core.policy_spec import load_policy, scheme_of
from memobench.core.settings import MAX_SEED, Settings
from memobench.core.settings_check import check_settings, idle_settings
from memobench.core.suite import package_versions
from memobench.doctor.action_checks import check_arm, check_gripper
from memobench.doctor.batch_check import batch_seconds, check_batch, served_batch_seconds
from memobench.doctor.check import Check
from memobench.doctor.hang_guard import limited_calls
from memobench.doctor.reset_check import check_reset
from memobench.doctor.time_estimate import SimulatorSpeed, episode_seconds, measure_speed, median_latency
from memobench.doctor.trial_episode import QueryLog, log_queries
from memobench.doctor.twins_check import check_twins, record_scenes
from memobench.envs.native.feasibility.check import refuse_infeasible
from memobench.envs.native.workload import describe_workload, workload
from memobench.errors import InfrastructureError, PolicyError, UsageError, notes_of, option, warn
from memobench.policies.clients.base import ServerPolicy
from memobench.policies.clients.openpi_family import OpenpiFamilyPolicy
from memobench.policies.clients.vla_eval import VlaEvalPolicy
from memobench.process_pool import usable_cores
from memobench.runner.allocation import check_workers
from memobench.runner.identify import servers_of
from memobench.sim.gl import renderer
from memobench.tasks.task import Task
from memobench.text_format import duration

QUERY_SECONDS = 10.0
RESET_SECONDS = 25.0
_OTHER_LENGTHS = "Failing early takes less, and using every step up to twice as long."


def run_checks(
    spec: str | None,
    tasks: Sequence[Task],
    episodes: int,
    settings: Settings,
    workers: int | None,
    timeout: float,
    data_check: Callable[[Policy], Iterable[Check]] | None = None,
) -> Iterator[Check]:
    """Yields the result of each check of the machine and, if `spec` is given, of that policy.

    Bad input raises `UsageError` before the first check. Whatever goes wrong later is a failed check.
    `data_check` compares the policy with its training set.
    """
    if episodes < 1:
        raise UsageError(f"{option('episodes')} is {episodes}. Give a count of 1 or more.")
    check_workers(spec or "expert", workers, "local")
    refuse_infeasible(tasks, settings, episodes)
    with (
        limited_calls(spec or "expert", timeout),
        closing(load_policy(spec or "expert", timeout, first_timeout=timeout)) as policy,
    ):
        if spec:
            check_settings(policy, settings)
            for warning in idle_settings(policy, settings):
                warn(warning)
        versions = ", ".join(f"{name} {version}" for name, version in package_versions().items())
        yield Check(
            "machine", "ok", f"{usable_cores()} cores, Python {platform.python_version()}, {versions}."
        )
        try:
            yield Check("renderer", "ok", f"{renderer()}.")
        except UsageError as error:
            yield Check("renderer", "failed", str(error))
            return
        if data_check:
            yield from data_check(policy)
        speed = measure_speed(tasks, settings)
        yield Check(
            "simulator",
            "ok" if speed.successes == speed.episodes else "warning",
            f"The expert succeeded in {speed.successes} of {speed.episodes} episodes, at "
            f"{duration(speed.seconds)} each. An image takes {duration(speed.image_seconds)}.",
        )
        log, batched = QueryLog(), None
        if spec and not privileged_agent(policy):
            try:
                log = log_queries(policy, tasks[0], settings, QUERY_SECONDS)
                yield from _policy_checks(policy, log)
                yield from _memory_checks(policy, log, tasks, settings)
                if (size := min(_batch_size(spec, policy), _scenes(tasks, episodes, settings))) > 1:
                    check, seconds = _batch_check(spec, policy, log, size, timeout)
                    batched = seconds / size
                    yield check
                for other in scheme_of(spec).servers(spec)[1:]:
                    yield _check_other_server(other, log, timeout)
            except (InfrastructureError, PolicyError, UsageError) as error:
                for note in notes_of(error):
                    print(note, file=sys.stderr)
                yield Check("policy", "failed", str(error))
                return
        stride = min(settings.replan, len(log.chunks[0])) if log.chunks else None
        loads = (workload(task, episodes, settings, stride) for task in tasks)
        yield Check(
            "size", "ok", describe_workload(loads, episodes, policy.history if log.latencies else None)
        )
        count = episodes * len(tasks)
        yield _estimate_time(spec or "expert", speed, policy, log, settings, count, workers, batched)


def _policy_checks(policy: Policy, log: QueryLog) -> Iterator[Check]:
    if log.error:
        raise PolicyError(log.error)
    first, server = log.observations[0], policy.endpoint if isinstance(policy, ServerPolicy) else None
    if not log.chunks:
        yield Check("reply", "ok", "Each reply picks one of the options.")
    elif isinstance(policy, VlaEvalPolicy) and policy.chunking_warning:
        yield Check("reply", "warning", policy.chunking_warning)
    else:
        yield Check("reply", "ok", f"The actions have shape {log.chunks[0].shape}.")
    stride = f"one frame in {policy.history}" if policy.history > 1 else "every frame"
    if policy.history:
        yield Check("history", "ok", f"It is shown {stride} of the prompt video.")
    else:
        yield Check("history", "ok", "It takes none, so it sees no prompt video.")
    earliest = max(log.observe_latencies[:1] + log.latencies[:1])
    yield Check(
        "latency",
        "ok",
        f"The median reply took {duration(median_latency(log.latencies))} "
        f"(n = {len(log.latencies[1:]) or 1}), and the first {duration(earliest)}.",
    )
    if log.chunks:
        yield check_arm(policy.action_mode, first, log.chunks)
        yield check_gripper(log.chunks)
    if server and server.api_key() and not (server.tls or server.loopback):
        yield Check("key", "warning", "The API key crosses the network unencrypted. Add ?tls=true.")


def _memory_checks(
    policy: Policy, log: QueryLog, tasks: Sequence[Task], settings: Settings
) -> Iterator[Check]:
    if isinstance(policy, ServerPolicy) and policy.endpoint.dialect == "chat":
        yield Check(
            "reset", "skipped", "With chat:// the memory is kept by memobench, and not by the server."
        )
        return
    yield check_reset(policy, log.observations[0], RESET_SECONDS)
    # The scenes must be new to the policy, even to a server that has been checked or evaluated before.
    unseen = replace(settings, seed=secrets.randbelow(MAX_SEED) + 1)
    yield check_twins(policy, record_scenes(policy, tasks, unseen), RESET_SECONDS)


def _batch_size(spec: str, policy: Policy) -> int:
    if isinstance(policy, OpenpiFamilyPolicy) and servers_of(spec):
        return policy.server_batch_size
    return batch_size_of(policy, None)


def _scenes(tasks: Sequence[Task], episodes: int, settings: Settings) -> int:
    return sum(math.ceil(episodes / task.twins(settings.level)) for task in tasks)


def _batch_check(spec: str, policy: Policy, log: QueryLog, size: int, timeout: float) -> tuple[Check, float]:
    """Returns the check of a policy that plays batches, and its seconds for a batch of `size`."""
    observation = log.observations[0]
    if isinstance(policy, BatchPolicy):
        seconds = batch_seconds(policy, observation, size)
        return check_batch(policy, observation, size, seconds), seconds
    seconds = served_batch_seconds(lambda: load_policy(spec, timeout), observation, size)
    detail = "To check that they are kept apart, give doctor the SPEC that `serve` was given."
    return Check(
        "batch", "ok", f"The server answered {size} episodes in {duration(seconds)}. {detail}"
    ), seconds


def _check_other_server(spec: str, log: QueryLog, timeout: float) -> Check:
    observation = log.observations[0]
    with closing(load_policy(spec, timeout, first_timeout=timeout)) as policy:
        try:
            policy.reset()
            (policy.choose if observation.options else policy.act)(observation)
        except (InfrastructureError, PolicyError, UsageError) as error:
            return Check("server", "failed", str(error))
    return Check("server", "ok", f"{spec} answers too.")


def _estimate_time(
    spec: str,
    speed: SimulatorSpeed,
    policy: Policy,
    log: QueryLog,
    settings: Settings,
    episodes: int,
    workers: int | None,
    batched: float | None,
) -> Check:
    """`batched` is the time for each query of a full batch, or None for a policy that plays no batches."""
    simulator, policy_seconds = episode_seconds(speed, policy, log, settings)
    remote, count = isinstance(policy, ServerPolicy), len(scheme_of(spec).servers(spec))
    if batched is not None:  # The simulators work on every core while the model does.
        policy_seconds *= batched / median_latency(log.latencies) / (count if remote else workers or 1)
        simulator /= usable_cores()
        each, limit = max((policy_seconds, "model"), (simulator, "simulator"))
        return Check(
            "time",
            "ok",
            f"{episodes} episodes in full batches take about {duration(each * episodes)} "
            f"if they are as long as the expert's, at the pace of the {limit}. {_OTHER_LENGTHS}",
        )
    if scheme_of(spec).is_stateful(spec):
        workers = min(workers or count, count)
    workers = workers or (max(usable_cores(), count) if remote or privileged_agent(policy) else 1)
    # The bottleneck is the workers, the cores or the servers, whichever is slowest.
    total = simulator + policy_seconds
    each = max(total / workers, simulator / usable_cores(), policy_seconds / count if remote else 0)
    return Check(
        "time",
        "ok",
        f"{episodes} episodes with --workers {workers} take about {duration(each * episodes)} if they are as "
        f"long as the expert's, {policy_seconds / total:.0%} of it in the policy. {_OTHER_LENGTHS}",
    )
