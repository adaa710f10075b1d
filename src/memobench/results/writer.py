"""Adds episodes to a run folder, which is new, or holds a part of the same plan or of a smaller one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from memobench.core.episode_log import Declaration
from memobench.core.identity import Identity, identity_difference, identity_doubt, unexplained_changes
from memobench.core.policy_spec import is_opaque
from memobench.core.record import EpisodeRecord
from memobench.errors import UsageError, option, warn
from memobench.folder_lock import check_claims
from memobench.results.growth import difference_beyond_size, grown_plan, left_out
from memobench.results.plan import Plan, WorkerSetup, plan_difference
from memobench.results.store import EpisodeCheck, Store
from memobench.text_format import counted


class RunWriter:
    """The only writer of a run folder. Get one from `open_run`."""

    def __init__(self, store: Store, wanted: Plan, check_episode: EpisodeCheck | None, grows: bool) -> None:
        self.store, self._wanted, self._grows = store, wanted, grows
        self.stored_plan = self._resumed_plan() if store.has_records() else self._empty_shard()
        """None until a worker has started. A stored plan with no episode yet is replaced."""
        whole = grown_plan(self.stored_plan, wanted) if self.stored_plan else wanted
        self.asked = replace(wanted, first_size=whole.first_size)
        """The command's part of the run. It lacks the stored tasks that the command leaves out."""
        self.records, self.damaged = store.read_records(self.asked, check_episode)
        self.pending = [key for key in self.asked.episode_keys() if key not in self.records]
        """The episodes that were missing when the folder was opened."""
        self._resumed, self._identity = self.stored_plan is not None, wanted.identity
        self._warned = self._warned_of_declaration = False

    def identify(self, identity: Identity | None, source: str, *, played: bool = False) -> None:
        """Takes in what a worker or a server says about the policy, and refuses another model.

        Until it has `played`, a worker cannot tell weights from episode state. Its arrays are then compared
        only with those of stored episodes.
        """
        if identity is None or self._identity is None:
            return
        folder, stored = self.store.folder, self.stored_plan
        if identity.provisional:  # A server knows nothing of the label.
            identity = replace(identity, label=self._identity.label)
        if self._resumed and stored and (difference := identity_difference(stored.identity, identity)):
            raise UsageError(
                f"The run in {folder} and {source} differ in {difference}, so it is of another model. "
                f"Give each checkpoint its own {option('out')}."
            )
        if not self._resumed or stored is None or stored.identity is None:
            identity = identity if played else replace(identity, weights={}, arrays={}, attributes={})
        else:
            identity = replace(identity, state=(*identity.state, *stored.identity.state))
        if difference := identity_difference(self._identity, identity):
            raise UsageError(
                f"The run in {folder} has met two models: {source} differs from what came before in "
                f"{difference}. Give every worker and server the same checkpoint, and seed any weights that "
                "start at random."
            )
        if self._identity.server != identity.server and (
            change := unexplained_changes(self._identity, identity)
        ):
            self._warn_once(f"The run in {folder} may have met two models: at {source}, {change}.")
        self._identity = self._identity.joined(identity)
        if stored and not self._resumed and stored.identity != self._identity:
            self.stored_plan = replace(stored, identity=self._identity)
            self.store.write_plan(self.stored_plan)

    def warn_of_unknown_identity(self) -> None:
        """Warns, once, if the stored episodes are kept although they may be those of another model."""
        stored = self.stored_plan
        if (
            stored
            and self.records
            and stored.identity is None
            and stored.policy.lower().startswith("robomme:")
        ):
            self._warn_once(
                f"The episodes in {self.store.folder} are from an earlier version of memobench, which sent a "
                "RoboMME model other prompts and video boundaries than it was trained on. Their scores "
                f"cannot be compared with new ones: evaluate again into another {option('out')}."
            )
        reused = stored and self.records and self._identity and is_opaque(stored.policy)
        if stored and reused and (doubt := identity_doubt(stored.identity, self._identity)):
            self._warn_once(
                f"The {counted(len(self.records), 'episode')} in {self.store.folder} will be reused, but "
                f"memobench cannot tell whether this is the same model: {doubt}. If it has changed, give "
                f"another {option('out')}. To have that checked, start each run with {option('label')}."
            )

    def _warn_once(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            warn(message)

    def accept(self, setup: WorkerSetup) -> None:
        """Stores the plan for the first worker of a run. Refuses a later one that is set up differently."""
        if self.stored_plan is None:
            self.stored_plan = replace(
                self._wanted, renderer=setup.renderer, identity=self._identity, declared=setup.declared
            )
            self.store.write_plan(self.stored_plan)
        theirs = replace(self.stored_plan, renderer=setup.renderer, versions=setup.versions)
        if theirs != self.stored_plan and (difference := plan_difference(self.stored_plan, theirs)):
            raise UsageError(
                f"The run in {self.store.folder} and a worker differ in {difference}, which can change "
                f"results. Use machines that are set up alike, or give another {option('out')}."
            )
        if setup.declared:
            self._take_declaration(self.stored_plan, setup.declared)

    def _take_declaration(self, stored: Plan, declared: Declaration) -> None:
        """Warns of a policy that now asks for other frames. A run stays marked once it was told a record."""
        before = stored.declared or declared
        changes = [
            f"{name} ({getattr(before, name)} against {getattr(declared, name)})"
            for name in Declaration.__struct_fields__
            if name != "episode_ended" and getattr(before, name) != getattr(declared, name)
        ]
        if changes and not self._warned_of_declaration:
            self._warned_of_declaration = True
            warn(
                f"The run in {self.store.folder} and this policy differ in {', '.join(changes)}, so its "
                f"episodes will not be alike. If that is not meant, give another {option('out')}."
            )
        if (
            now := replace(before, episode_ended=before.episode_ended or declared.episode_ended)
        ) != stored.declared:
            self.stored_plan = replace(stored, declared=now)
            self.store.write_plan(self.stored_plan)

    def write_episode(self, record: EpisodeRecord, trace: bytes, log: bytes | None = None) -> None:
        """Stores an episode. Only now does the plan grow, so a command that cannot start changes nothing."""
        self.grow()
        self.store.write_episode(record, trace, log)

    def grow(self) -> None:
        """Stores the plan with the command's episodes and tasks, if it lacks any."""
        if (stored := self.stored_plan) and (grown := grown_plan(stored, self._wanted)) is not stored:
            self.stored_plan = grown
            self.store.write_plan(grown)

    def add_tags(self) -> None:
        """Stores the tags that a resumed run lacks. Call it once the policy is known to be the run's own."""
        stored = self.stored_plan
        if stored and self._wanted.tags.keys() - stored.tags:
            self.stored_plan = replace(stored, tags=dict(sorted((stored.tags | self._wanted.tags).items())))
            self.store.write_plan(self.stored_plan)

    def _resumed_plan(self) -> Plan:
        store, wanted = self.store, self._wanted
        if not store.plan_path.exists():
            raise UsageError(
                f"{store.folder} holds episodes but no run.json, so their settings are unknown. "
                f"Restore that file, or give another {option('out')}."
            )
        stored = store.read_plan()
        if (difference := self._difference(stored)) is not None:
            raise UsageError(
                f"The run in {store.folder} and this command differ in {difference}. "
                f"Repeat the run's own settings to resume it, or give another {option('out')}."
            )
        if wanted.episodes < stored.episodes:
            raise UsageError(
                f"The run in {store.folder} and this command differ in episodes ({stored.episodes} against "
                f"{wanted.episodes}), and a run can only grow. Give {option('episodes', stored.episodes)} "
                f"or more, or another {option('out')}."
            )
        if wanted.episodes > stored.episodes and (names := left_out(stored, wanted)):
            raise UsageError(
                f"The run in {store.folder} and this command differ in episodes ({stored.episodes} against "
                f"{wanted.episodes}), and all its tasks need the same number. Give "
                f"{option('episodes', stored.episodes)}, or add {','.join(names)} to {option('tasks')}."
            )
        return stored

    def _difference(self, stored: Plan) -> str | None:
        wanted = replace(self._wanted, renderer=stored.renderer)
        difference = (difference_beyond_size if self._grows else plan_difference)(stored, wanted)
        if difference is None and stored.shard != wanted.shard:
            return "shard ({}/{} against {}/{})".format(*stored.shard, *wanted.shard)
        return difference

    def _empty_shard(self) -> Plan | None:
        """Returns the plan of a shard that got no episodes, if it is to grow. It grows as its fellows do."""
        with suppress(UsageError):
            stored, wanted = self.store.read_plan(), self._wanted
            larger = wanted.episodes >= stored.episodes and not left_out(stored, wanted)
            if self._grows and larger and not stored.episode_keys() and not self._difference(stored):
                return stored
        return None


@contextmanager
def open_run(
    out: str | Path, plan: Plan, check_episode: EpisodeCheck | None = None, *, grows: bool = False
) -> Iterator[RunWriter]:
    """Locks the folder `out` for a run of `plan`. Raises `UsageError` if it holds another run.

    An episode for which `check_episode` raises `DamagedFile` is played again. With `grows`, the plan may
    have more episodes, or other tasks, than the stored one.
    """
    store = Store(Path(out).expanduser())
    try:
        with store.locked():
            yield RunWriter(store, plan, check_episode, grows)
            check_claims(store.folder)  # What the caller has read back must be its own run.
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"The finished episodes are in {store.folder}. Repeat the command to go on.")
        raise
