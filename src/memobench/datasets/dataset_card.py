"""Writes an export's dataset card, and the commands that train on the export and evaluate the result."""

import shlex

from memobench.core.look import Variation
from memobench.core.settings import Settings
from memobench.datasets.collection import Collection
from memobench.datasets.counts import counts_table
from memobench.datasets.formats.base import FormatWriter
from memobench.datasets.manifest import MANIFEST, Manifest
from memobench.datasets.statistics import MAX_NORMALISED, normalisation_warnings
from memobench.markdown import to_markdown
from memobench.policies.prompt_length import estimate_tokens, truncation_warning
from memobench.sections import Section, Table
from memobench.tasks.registry import earlier_versions
from memobench.text_format import listed

_EVALUATION = Settings()
_FRONT_MATTER = (
    "---\npretty_name: memobench demonstrations\ntask_categories: [robotics]\ntags: [memobench]\n---\n"
)
_LABELS = (
    "Each frame has labels: whether it is watched, its step, and the number, operation and three memory "
    "texts of the next checkpoint, with a flag on the frame that passes it. They give the answer away, so "
    "use them as targets and never as inputs."
)


def dataset_card(collection: Collection, writer: FormatWriter) -> str:
    """Returns Markdown with the front matter of a Hugging Face dataset. It holds no path of this machine."""
    manifest, options, settings = writer.manifest, writer.options, writer.manifest.settings
    contents = [
        f"{manifest.summary}, by a scripted expert, in the format {options.format}. "
        "The table's last three columns count checkpoints.",
        f"Split {settings.split}, level {settings.level}, a delay of {settings.delay:g} s, perturbations: "
        f"{', '.join(settings.perturb) or 'none'}. "
        f"The scenes have {Variation(settings.look, settings.unseen).words}.",
        "Watched frames are left out, and with them the cues: this set is for policies without memory."
        if options.drop_watched
        else "In watched frames the robot has no control, and the action is to hold still.",
        f"Prompts hold the true memory, in its {options.granularity} wording."
        if options.oracle
        else "Prompts hold the instruction alone.",
        *[
            f"In {100 * settings.open_book:g}% of the episodes, spread evenly, a mark in agentview shows the "
            "answer at each choice. Those are open-book episodes, which `memobench study causes` needs."
        ]
        * bool(settings.open_book),
        _LABELS,
        *export_warnings(manifest),
    ]
    versions = ", ".join(f"{name} {version}" for name, version in manifest.versions.items())
    origin = f"Made with {versions}, and drawn by {manifest.renderer}. {MANIFEST} lists every episode."
    sections = [
        Section(title="Contents", table=counts_table(collection.demonstrations), sentences=tuple(contents)),
        Section(
            title="Conventions", table=Table(("Of", "Meaning"), tuple(manifest.conventions.items()), labels=2)
        ),
        _statistics(manifest),
        Section(title="Origin", sentences=(origin,)),
    ]
    shell = "\n".join(["DATA=/path/to/this/folder", *commands(writer, '"$DATA"')])
    training = f"## Training\n\n```sh\n{shell}\n```\n"
    return f"{_FRONT_MATTER}\n# memobench demonstrations\n\n{to_markdown(sections)}\n{training}"


def export_warnings(manifest: Manifest) -> list[str]:
    """Returns what a user must know before training on an export, apart from `normalisation_warnings`."""
    found = []
    if manifest.failed:
        found.append(f"Left out, because the expert failed them: {', '.join(manifest.failed)}.")
    if manifest.settings.split == "test":
        found.append(
            "These are the scenes of the test split. Do not report the score of a policy trained on them."
        )
    if unseen := manifest.settings.unseen:
        found.append(
            f"These scenes have the held-out {listed(unseen)}, which a policy trained on them has seen."
        )
    if manifest.options.oracle and (
        warning := truncation_warning(max(manifest.prompts, key=estimate_tokens))
    ):
        found.append(warning)
    return found


def commands(writer: FormatWriter, folder: str) -> list[str]:
    """Returns shell lines that train on the export, and then evaluate with the settings that match it."""
    options, settings = writer.options, writer.manifest.settings
    query = [f"profile={options.profile}"] * (options.profile != "upright")
    query += ["actions=joint"] * (options.actions == "joint" and options.format != "robomme")
    spec = f"{writer.server}?{'&'.join(query)}".rstrip("?")
    values = {
        "granularity": options.granularity if options.oracle else _EVALUATION.granularity,
        "replan": writer.replan,
        "resolution": options.resolution,
        "level": settings.level,
        "delay": settings.delay,
        "look": settings.look,
    }
    changed = {name: str(value) for name, value in values.items() if value != getattr(_EVALUATION, name)}
    versions = {task.name: task.version for task in writer.manifest.tasks}
    if earlier := [f"{task.name}@{task.version}" for task in earlier_versions(None, versions)]:
        changed["tasks"] = "all@1" if set(versions.values()) == {1} else ",".join(["all", *earlier])
    flags = ["--policy", spec, *["--memory", "oracle"] * options.oracle]
    flags += [word for name, value in changed.items() for word in (f"--{name}", value)]
    in_lerobot = spec.startswith("lerobot:")
    lines = [
        *writer.training_commands(folder),
        "# With memobench in the same environment:"
        if in_lerobot
        else "# With the trained model's server running:",
        f"memobench doctor {shlex.join(flags)} --trained-on {folder}",
        f"memobench eval {shlex.join(flags)} --out runs/trained",
    ]
    if in_lerobot and not options.oracle:  # LeRobot's env has no oracle.
        lines += _lerobot_eval(writer, changed)
    return lines


def _lerobot_eval(writer: FormatWriter, changed: dict[str, str]) -> list[str]:
    """Returns the lines that play the same episodes with LeRobot's own evaluator."""
    given = changed | ({} if writer.options.profile == "upright" else {"profile": writer.options.profile})
    names = {
        "tasks": "task",
        "resolution": "resolution",
        "level": "level",
        "delay": "delay",
        "look": "look",
        "profile": "profile",
    }
    flags = [f"--env.{flag}={given[name]}" for name, flag in names.items() if name in given]
    checkpoint = f"{writer.server.removeprefix('lerobot:')}/checkpoints/last/pretrained_model"
    return [
        "# Or with LeRobot's evaluator. With more action steps, it plays actions planned while watching.",
        f"lerobot-eval --policy.path={checkpoint} --policy.n_action_steps=1 --seed=0 \\",
        f"  {shlex.join(['--env.discover_packages_path=memobench.lerobot', '--env.type=memobench', *flags])}",
    ]


def _statistics(manifest: Manifest) -> Section:
    rows = tuple(
        (kind, d.name, *(f"{value:.3f}" for value in (d.mean, d.std, d.q01, d.q99)), f"{d.extreme:.1f}")
        for kind, dimensions in manifest.statistics.items()
        for d in dimensions
    )
    sound = (
        f"No dimension is flat, and no value normalised by the two percentiles exceeds {MAX_NORMALISED:g}."
    )
    return Section(
        title="Statistics",
        table=Table(("Of", "Dimension", "Mean", "SD", "1%", "99%", "Largest normalised"), rows, labels=2),
        sentences=tuple(normalisation_warnings(manifest.statistics) or [sound]),
    )
