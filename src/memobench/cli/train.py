"""`memobench train`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from memobench.cli.flags import Demos, Granularity, Workers, optional

if TYPE_CHECKING:
    from memobench.learn.policy_folder import PolicyConfig


def main(
    demos: Demos,
    out: Annotated[Path, tyro.conf.arg(metavar="DIR")],
    tasks: Annotated[str | None, optional("LIST", "all")] = None,
    episodes: Annotated[int | None, optional("N", "all")] = None,
    module: Annotated[str | None, optional("NAME", "graph, and symbolic from state")] = None,
    head: Annotated[str, tyro.conf.arg(metavar="{choice,flow,l1}")] = "choice",
    observe: Annotated[str, tyro.conf.arg(metavar="{pixels,state}")] = "pixels",
    minutes: Annotated[float | None, optional("N", "5")] = None,
    steps: Annotated[int | None, optional("N", "by --minutes")] = None,
    seed: Annotated[int, tyro.conf.arg(metavar="N")] = 0,
    align: Annotated[str, tyro.conf.arg(metavar="{none,semantic,contrastive,framewise}")] = "none",
    weight: Annotated[float | None, optional("LAMBDA", "the paper's")] = None,
    text_model: Annotated[str | None, optional("NAME", "SigLIP")] = None,
    embeddings: Literal["centred", "raw"] = "centred",
    granularity: Granularity = "medium",
    every: Annotated[int | None, optional("STEPS", "10, and 5 from state")] = None,
    resolution: Annotated[int, tyro.conf.arg(metavar="{32,64,96,128}")] = 64,
    batch: Annotated[int | None, optional("EPISODES", "by --head and --observe")] = None,
    rate: Annotated[float | None, optional("N", "by --head and --observe")] = None,
    width: Annotated[int, tyro.conf.arg(metavar="N")] = 32,
    device: Annotated[str | None, optional("NAME", "cuda if there is one")] = None,
    workers: Workers = None,
) -> int:
    """Train a small reference policy on demonstrations. The same command again resumes.

    Args:
        out: A new or empty folder. Afterwards it is a policy, for `eval` and `serve`.
        tasks: Names, families or globs, separated by commas.
        episodes: Only the first so many of each task.
        module: The memory: none, window, frames, bank, motion, keyframes, gru, ssm, episodic, symbolic,
            graph, oracle, or your own as py:module:Class.
        head: choice picks an option, for --hands scripted. flow and l1 move the arm.
        observe: Pictures, or the things that the camera can see.
        minutes: The budget. Drawing the frames, which is done once, is not counted.
        steps: A budget in steps instead, which makes the result repeatable.
        align: An extra loss, which draws the memory towards the checkpoints' texts.
        weight: That loss's λ.
        text_model: What embeds those texts: a name on the Hugging Face Hub, or a folder.
        embeddings: centred takes away what all the texts have in common. The paper's are raw.
        granularity: Of those texts, and of the ones that the oracle module reads.
        every: How far apart the frames of history are.
        resolution: The side of the pictures that the network sees. It shrinks larger ones itself.
        batch: Episodes in a step, rounded up to whole sets of twins.
        rate: The peak learning rate.
        width: Of the network.
        device: Where to train.
        workers: How many processes draw frames.
    """
    from memobench.learn.dependencies import require_learn

    require_learn("Training")

    from memobench.learn.train_config import make_train_config

    recipe = make_train_config(
        module=module, head=head, observe=observe, every=every, resolution=resolution, align=align,
        weight=weight, text_model=text_model, centred=embeddings == "centred", granularity=granularity,
        minutes=minutes, steps=steps, batch=batch, rate=rate, width=width, seed=seed,
    )  # fmt: skip

    from memobench.datasets.collection import load_collection
    from memobench.learn.training_loop import train
    from memobench.runner.allocation import check_workers

    check_workers("expert", workers, "local")
    config = train(load_collection(demos, tasks, episodes), out, recipe, device=device, workers=workers)
    spent = f"{config.steps:,} steps in {config.seconds:.0f} s"
    print(f"{out} holds a policy with the {recipe.module} memory: {spent}.")
    if held_out := config.curve[-1].held_out:
        shares = ", ".join(f"{operation} {share:.0%}" for operation, share in held_out.items())
        print(f"Choice accuracy on the few scenes held out: {shares}.")
    print(
        f"Its curves are in {out / 'curves.png'}. To measure it:\n\n{shlex.join(_eval_command(out, config))}"
    )
    return 0


def _eval_command(out: Path, config: "PolicyConfig") -> list[str]:
    from memobench.learn.policy_spec import MODULE_OPTION
    from memobench.tasks.registry import select_tasks

    recipe, source = config.recipe, config.source
    spec = str(out) if len(out.parts) > 1 else f"./{out}"
    spec += MODULE_OPTION + recipe.module if recipe.module.startswith("py:") else ""
    words = ["memobench", "eval", "--policy", spec]
    if not recipe.moving:
        words += ["--hands", "scripted"]
    if recipe.senses.observe == "state":
        words += ["--observe", "state"]
    if recipe.module == "oracle":
        words += ["--memory", "oracle", "--granularity", recipe.granularity]
    if source.settings.level != "standard":
        words += ["--level", source.settings.level]
    if set(source.tasks) != {task.name for task in select_tasks(None)}:
        words += ["--tasks", ",".join(source.tasks)]
    return [*words, "--out", f"runs/{out.resolve().name}"]
