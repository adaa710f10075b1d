"""Evaluates a policy into a run folder, or resumes an interrupted run."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from memobench.core.batch_policy import checked_batch_size
from memobench.core.identity import checked_label
from memobench.core.identity_tracker import declared_identity
from memobench.core.named_suites import DEFAULT_EPISODES, episode_count
from memobench.core.policy import Policy
from memobench.core.policy_spec import DEFAULT_TIMEOUT, MAX_TIMEOUT, check_timeout, scheme_of, stored_name
from memobench.core.settings import Settings
from memobench.envs.native.agents import AgentScheme
from memobench.envs.suites import open_suite
from memobench.errors import UsageError, no_effect, option, refuse_empty, warn
from memobench.results.plan import Plan, make_plan
from memobench.results.run import Run
from memobench.results.tags import TagValue
from memobench.runner.allocation import check_workers
from memobench.runner.evaluation_job import EvaluationJob
from memobench.runner.execute import execute_plan
from memobench.runner.identify import servers_of
from memobench.runner.play_again import checked_indices, play_again, stored_plan
from memobench.runner.task_versions import resume_selector, warn_of_other_versions


def evaluate(
    policy: str | Policy,
    out: str | Path | None = None,
    *,
    tasks: str | Iterable[str | Path] | None = None,
    episodes: int = DEFAULT_EPISODES,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    workers: int | None = None,
    backend: str = "local",
    shard: tuple[int, int] = (0, 1),
    timeout: float = DEFAULT_TIMEOUT,
    progress: bool = True,
    libero_tasks: str | Path | None = None,
    memory_level: int | None = None,
    max_steps: int | None = None,
    label: str | None = None,
    tags: Mapping[str, TagValue] | None = None,
    chunks: bool = False,
    batch_size: int | None = None,
    index: int | Iterable[int] | None = None,
) -> Run:
    """Evaluates a policy, as `memobench eval` does. Episodes that `out` already holds are not played again.

    A stored run grows if it is given more episodes, or tasks that it lacks.

    Args:
        policy: A SPEC, which each worker loads, or a `Policy` object, which runs in this process.
        out: The run's folder. With None nothing is kept on disk, so the run has records but no traces.
        tasks: Suites, names, families, globs or files, in a list or separated by commas. None for `core`.
            `@N` after one picks a version. Otherwise it is the latest, or the one that the run in `out` was
            begun on.
        episodes: Episodes of each task. If `tasks` names one suite, the default is that suite's own number.
        settings: How episodes are set up, and what the policy is given.
        workers: How many processes load the policy. None for one per core, one per stateful server, or one
            for a `py:` policy. Each plays one episode at a time, or many with a `BatchPolicy`.
        backend: `local` for processes on this machine, or `ray` for a Ray cluster.
        shard: `(i, n)` plays only part i of n, counted from 0.
        timeout: Seconds for a server's reply or a call of a local policy. Loading and the first call may take
            ten times as long.
        progress: Whether to show progress on stderr.
        libero_tasks: Task folders to run in place of memobench's tasks. See docs/libero.md.
        memory_level: For task folders, the column of their meta files: 0, 1 (the default) or 2.
        max_steps: For task folders, the policy's control steps in each episode. The default is 1,200.
        label: Your name for the checkpoint. The run resumes, and its shards merge, only under the same label.
            The default is the policy's `memobench_label`.
        tags: Your own words for the run, such as `{"method": "window", "seed": 0, "step": 500}`, by which
            `report` and `compare` group runs. They are stored as text. A stored run takes on new keys, and
            refuses another value for a key that it has.
        chunks: Whether each episode's log keeps every action chunk whole, and not only its length.
        batch_size: For a `BatchPolicy`, the most episodes in one call, in place of its own `batch_size`.
        index: Plays only these episodes of each task, also if `out` holds them, and returns a run of them
            alone. They run in this process with no time limit, for a debugger, and replace nothing in `out`.

    Returns:
        The run. A fault of the infrastructure raises nothing and leaves episodes unscored: see the run's
        `missing` and `notes`.

    Raises:
        UsageError: for a bad argument, or a folder that is in use or holds a different run.
        BenchmarkError: for a fault in memobench or in a task.
        InfrastructureError: if results cannot be saved.

    Example:
        >>> run = evaluate("expert", "runs/expert", tasks="spatial", episodes=4)
        >>> summarize(run).diagnosis.headline
    """
    name = stored_name(policy)
    refuse_empty("out", out)
    check_workers(policy, workers, backend)
    check_timeout(timeout)
    if batch_size is not None:
        checked_batch_size(batch_size)
    tasks = _selector(tasks, folder_names=libero_tasks is not None)
    episodes = episode_count(tasks, episodes)
    indices = None if index is None else checked_indices(index)
    if indices and tasks is None and (stored := stored_plan(out)):
        tasks = _selector([task.name for task in stored.tasks], folder_names=libero_tasks is not None)
    if libero_tasks is None and out is not None:
        tasks = resume_selector(tasks, [out])
    suite = open_suite(tasks, libero_tasks, memory_level, max_steps)
    plan = make_plan(name, suite, episodes, settings, shard, declared_identity(policy, label), tags)
    if timeout != DEFAULT_TIMEOUT and (reason := _why_no_timeout(policy)):
        warn(no_effect("timeout", reason))
    suite.check_tasks(settings, episodes, progress)
    if isinstance(policy, str):
        warn_of_other_versions(plan, scheme_of(policy).trained_on(policy.strip()))

    def make_job(spec: str) -> EvaluationJob:
        job = EvaluationJob(
            spec, float(timeout), suite, settings, checked_label(label), bool(chunks), batch_size
        )
        job.loads_clients = isinstance(policy, str) and bool(servers_of(policy))
        if not isinstance(policy, str):
            job.policy = policy
        return job

    with _run_folder(out) as folder:
        if indices:
            if (workers or 1) > 1 or backend != "local":
                field = "workers" if backend == "local" else "backend"
                warn(no_effect(field, f"{option('index')} plays in this process"))
            run = _play_chosen(plan, indices, folder, policy, make_job)
        else:
            run = execute_plan(
                plan,
                folder,
                policy,
                make_job,
                workers=workers,
                backend=backend,
                progress=progress,
                twins=suite.twins(settings),
                grows=True,
            )
    return replace(run, name=label or name, folders=()) if out is None else run


def _play_chosen(
    plan: Plan,
    indices: list[int],
    out: str | Path,
    policy: str | Policy,
    make_job: Callable[[str], EvaluationJob],
) -> Run:
    if not isinstance(policy, str):
        return play_again(plan, indices, out, make_job(plan.policy))
    with closing(make_job(scheme_of(policy).servers(policy.strip())[0])) as job:
        if job.timeout == DEFAULT_TIMEOUT:  # The debugger may be in the server.
            job.timeout = MAX_TIMEOUT
        return play_again(plan, indices, out, job)


def _selector(tasks: str | Iterable[str | Path] | None, *, folder_names: bool) -> str | None:
    """Returns a list of tasks as one selector. A task folder's name matches without the commas in it."""
    if tasks is None or isinstance(tasks, str):
        return tasks
    words = list(tasks) if isinstance(tasks, Iterable) else [tasks]
    if not words or not all(isinstance(word, str | Path) for word in words):
        raise UsageError(f"`tasks` is {tasks!r}. Give one or more names, families, globs or task files.")
    return ",".join(str(word).replace(",", " ") if folder_names else str(word) for word in words)


@contextmanager
def _run_folder(out: str | Path | None) -> Iterator[str | Path]:
    """Gives `out` or, for None, a folder that is removed afterwards."""
    if out is not None:
        yield out
        return
    with TemporaryDirectory(prefix="memobench-") as parent:
        try:
            yield Path(parent) / "run"
        except KeyboardInterrupt as interrupt:
            with suppress(AttributeError):
                del interrupt.__notes__  # They say where the finished episodes are kept.
            raise


def _why_no_timeout(policy: str | Policy) -> str | None:
    if isinstance(policy, str):
        return "a built-in agent is never waited for" if AgentScheme().accepts(policy.strip()) else None
    return "a client keeps the timeout that `load_policy` was given" if servers_of(policy) else None
