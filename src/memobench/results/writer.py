"""Adds episodes to a run folder, which is new or holds a part of the same plan."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from memobench.errors import UsageError, option
from memobench.results.plan import Plan, WorkerSetup, plan_difference
from memobench.results.store import Store


class RunWriter:
    """The only writer of a run folder. Get one from `open_run`."""

    def __init__(self, store: Store, wanted: Plan) -> None:
        self.store, self._wanted = store, wanted
        self.stored_plan = self._resumed_plan() if store.has_records() else None
        """None until a worker has started. A stored plan with no episode yet is replaced."""
        self.records, self.damaged = store.read_records(wanted)
        self.pending = [key for key in wanted.episode_keys() if key not in self.records]
        """The episodes that were missing when the folder was opened."""

    def accept(self, setup: WorkerSetup) -> None:
        """Stores the plan for the first worker of a run. Refuses a later one that is set up differently."""
        if self.stored_plan is None:
            self.stored_plan = replace(self._wanted, renderer=setup.renderer)
            self.store.write_plan(self.stored_plan)
        theirs = replace(self.stored_plan, renderer=setup.renderer, versions=setup.versions)
        if theirs != self.stored_plan and (difference := plan_difference(self.stored_plan, theirs)):
            raise UsageError(
                f"The run in {self.store.folder} and a worker differ in {difference}, which can change "
                f"results. Use machines that are set up alike, or give another {option('out')}."
            )

    def _resumed_plan(self) -> Plan:
        store, wanted = self.store, self._wanted
        if not store.plan_path.exists():
            raise UsageError(
                f"{store.folder} holds episodes but no run.json, so their settings are unknown. "
                f"Restore that file, or give another {option('out')}."
            )
        stored = store.read_plan()
        difference = plan_difference(stored, replace(wanted, renderer=stored.renderer))
        if difference is None and stored.shard != wanted.shard:
            difference = "shard ({}/{} against {}/{})".format(*stored.shard, *wanted.shard)
        if difference is not None:
            raise UsageError(
                f"The run in {store.folder} and this command differ in {difference}. "
                f"Repeat the run's own settings to resume it, or give another {option('out')}."
            )
        return stored


@contextmanager
def open_run(out: str | Path, plan: Plan) -> Iterator[RunWriter]:
    """Locks the folder `out` for a run of `plan`. Raises `UsageError` if it holds another run."""
    store = Store(Path(out).expanduser())
    try:
        with store.locked():
            yield RunWriter(store, plan)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"The finished episodes are in {store.folder}. Repeat the command to go on.")
        raise
