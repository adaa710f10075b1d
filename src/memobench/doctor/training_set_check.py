"""`doctor --trained-on`: checks that an evaluation's settings match the policy's training set."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from memobench.core.policy import Policy, privileged_agent
from memobench.core.policy_spec import stored_name
from memobench.core.settings import Modes, Settings
from memobench.core.suite import package_versions
from memobench.datasets.export_options import ExportOptions
from memobench.datasets.manifest import MANIFEST, Manifest, read_manifest
from memobench.doctor.check import Check
from memobench.errors import UsageError
from memobench.policies.clients.base import ServerPolicy
from memobench.policies.clients.vla_eval import VlaEvalPolicy
from memobench.sim.gl import renderer
from memobench.tasks.task import Task
from memobench.text_format import listed


def read_export(path: Path) -> Manifest:
    """Reads a manifest from an export's folder, or from the file alone, which is easier to copy."""
    remedy = f"Give a folder that `memobench export` made, or the {MANIFEST} in it."
    try:
        file = path.expanduser()
        file = file / MANIFEST if file.is_dir() else file
        if not file.exists():
            raise UsageError(f"There is no {file}. {remedy}")
    except (OSError, RuntimeError) as error:
        raise UsageError(f"{str(path)!r:.200} cannot be read ({error.args[-1]}). {remedy}") from error
    return read_manifest(file, remedy)


def check_training_set(
    manifest: Manifest, tasks: Sequence[Task], settings: Settings, policy: Policy
) -> list[Check]:
    """Returns a warning for each mismatch.

    Levels, delays and tasks may differ, since that tests generalisation.
    """
    found = [
        *_machine_mismatches(manifest),
        *_scene_mismatches(manifest, tasks, settings),
        *_setting_mismatches(manifest.options, settings),
        *(() if privileged_agent(policy) else _policy_mismatches(manifest.options, policy)),
    ]
    warnings = [Check("data", "warning", detail) for detail in found]
    return warnings or [Check("data", "ok", f"This evaluation fits the training set, {manifest.summary}.")]


def _machine_mismatches(manifest: Manifest) -> Iterator[str]:
    if manifest.renderer != renderer():
        yield (
            f"The training set was drawn by {manifest.renderer}, and this machine draws with {renderer()}. "
            "Their pixels can differ: export and evaluate with one."
        )
    for name, version in package_versions().items():
        if name != "memobench" and (then := manifest.versions.get(name, version)) != version:
            yield f"The training set was made with {name} {then}, not {version}. Export it anew."


def _scene_mismatches(manifest: Manifest, tasks: Sequence[Task], settings: Settings) -> Iterator[str]:
    learned = {task.name: task.version for task in manifest.tasks}
    shared = [task for task in tasks if task.name in learned]
    if changed := [task.name for task in shared if task.version != learned[task.name]]:
        yield (
            f"The training set has another version of {', '.join(changed)}. Collect and export anew, or give "
            f"its versions, as in --tasks {changed[0]}@{learned[changed[0]]}."
        )
    if shared and (manifest.settings.split, manifest.settings.seed) == (settings.split, settings.seed):
        yield f"The training set is from the {settings.split} split too. Give another --split."
    if (look := manifest.settings.look) != settings.look:
        yield (
            f"The training set has the {look} look, so these scenes are of a kind that is new to the policy. "
            f"Give --look {look}, unless you mean to test that."
        )
    if trained_on := [name for name in settings.unseen if name in manifest.settings.unseen]:
        yield f"The training set has the held-out {listed(trained_on)} too, so they are not unseen."


def _setting_mismatches(options: ExportOptions, settings: Settings) -> Iterator[str]:
    if options.resolution != settings.resolution:
        yield f"The training set's images have another size. Give --resolution {options.resolution}."
    # RoboMME's subgoals always hold the oracle's text.
    has_oracle_text = options.oracle or options.format == "robomme"
    if not Modes.of(settings).oracle:
        if options.oracle:
            yield "The training set's prompts hold the true memory. Give --memory oracle."
    elif not has_oracle_text:
        yield "The training set's prompts lack the true memory, so the policy may not use --memory oracle."
    elif options.granularity != settings.granularity:
        yield f"The training set words the true memory otherwise. Give --granularity {options.granularity}."


def _policy_mismatches(options: ExportOptions, policy: Policy) -> Iterator[str]:
    if options.actions != policy.action_mode:
        yield (
            f"The training set has {options.actions} actions, and the policy gives {policy.action_mode}. "
            f"Add actions={options.actions} to the SPEC, or set the policy's action_mode."
        )
    # A vla-eval server is sent history whether or not its model has a memory.
    if options.drop_watched and policy.history and not isinstance(policy, VlaEvalPolicy):
        yield "The policy takes history, but the training set has no cues. Export without --drop-watched."
    # Whether HDF5 images are mirrored is up to their loader.
    has_profile = isinstance(policy, ServerPolicy) or stored_name(policy).startswith("lerobot:")
    if has_profile and options.format != "hdf5" and options.profile != policy._memobench_profile:
        yield (
            "The policy would be sent mirror images of those in the training set. "
            f"Give the SPEC profile={options.profile}."
        )
