"""`memobench train`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from memobench.cli.flags import Demos, Granularity, Workers, optional
from memobench.core.settings import Settings
from memobench.errors import UsageError, option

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
    keep_every: Annotated[int | None, optional("STEPS", "only the last")] = None,
    seed: Annotated[int, tyro.conf.arg(metavar="N")] = 0,
    align: Annotated[str, tyro.conf.arg(metavar="{none,semantic,contrastive,framewise}")] = "none",
    weight: Annotated[float | None, optional("LAMBDA", "the paper's")] = None,
    text_model: Annotated[str | None, optional("NAME", "SigLIP")] = None,
    embeddings: Literal["centred", "raw"] = "centred",
    granularity: Granularity = "medium",
    every: Annotated[int | None, optional("STEPS", "10, and 5 from state")] = None,
    resolution: Annotated[int, tyro.conf.arg(metavar="{32,64,96,128}")] = 64,
    encoder: Annotated[str | None, optional("NAME", "a small one, trained with the rest")] = None,
    encoder_layer: Annotated[int | None, optional("N", "the last with 14 × 14 cells or more")] = None,
    encoder_size: Annotated[int | None, optional("PIXELS", "the model's own")] = None,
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
        episodes: Train on only the first N episodes of each task.
        module: The memory: none, window, frames, bank, motion, keyframes, gru, ssm, episodic, symbolic,
            graph, oracle, or your own as py:module:Class.
        head: choice picks an option, for --hands scripted. flow and l1 move the arm.
        observe: Camera images, or the names and positions of the objects that the camera can see.
        minutes: The budget. Drawing and encoding the frames, which is done once, is not counted.
        steps: A budget in steps instead, which makes the result repeatable.
        keep_every: Also keep the policy after every so many steps and at the end, in DIR/step-N.
        align: An extra loss, which pulls the memory towards the checkpoints' texts.
        weight: The weight λ of that loss.
        text_model: The model that embeds those texts: a name on the Hugging Face Hub, or a folder.
        embeddings: centred subtracts the mean of all the texts. The paper's are raw.
        granularity: The level of detail of those texts, and of the ones that the oracle module reads.
        every: The number of steps between the frames of history.
        resolution: The side of the small encoder's images, in pixels. It shrinks larger ones itself.
        encoder: A pretrained image model of timm or transformers, which stays frozen: a name on the Hugging
            Face Hub, such as microsoft/resnet-18, or a folder. Its features are cached.
        encoder_layer: The stage or block of that model whose output is used. Later ones are not run.
        encoder_size: The side of that model's images.
        batch: Episodes in a step, rounded up to whole sets of twins.
        rate: The peak learning rate.
        width: The size of the network's feature vectors.
        device: The PyTorch device to train on.
        workers: How many processes draw frames.
    """
    from memobench.learn.dependencies import require_learn

    require_learn("Training")

    from memobench.learn.pretrained_encoder import describe_encoder
    from memobench.learn.train_config import make_train_config

    for name, value in (("encoder_layer", encoder_layer), ("encoder_size", encoder_size)):
        if encoder is None and value is not None:
            raise UsageError(
                f"{option(name)} needs a pretrained model. Give {option('encoder')} too, or omit it."
            )
    config = make_train_config(
        module=module, head=head, observe=observe, every=every, resolution=resolution, align=align,
        weight=weight, text_model=text_model, centred=embeddings == "centred", granularity=granularity,
        minutes=minutes, steps=steps, batch=batch, rate=rate, width=width, seed=seed,
        encoder=None if encoder is None else describe_encoder(encoder, encoder_layer, encoder_size),
    )  # fmt: skip

    from memobench.datasets.collection import load_collection
    from memobench.learn.training_loop import train
    from memobench.runner.allocation import check_workers

    check_workers("expert", workers, "local")
    collection = load_collection(demos, tasks, episodes)
    policy = train(collection, out, config, device=device, workers=workers, keep_every=keep_every)
    spent = f"{policy.steps:,} steps in {policy.seconds:.0f} s"
    print(f"{out} holds a policy with the {config.module} memory: {spent}.")
    if keep_every:
        print(f"Each {out / 'step-N'} is a policy too. Evaluate them with --tag step=N, for a curve.")
    if held_out := policy.curve[-1].held_out:
        shares = ", ".join(f"{operation} {share:.0%}" for operation, share in held_out.items())
        print(f"Choice accuracy on the few scenes held out: {shares}.")
    print(
        f"Its curves are in {out / 'curves.png'}. To measure it:\n\n{shlex.join(_eval_command(out, policy))}"
    )
    return 0


def _eval_command(out: Path, policy: "PolicyConfig") -> list[str]:
    """Returns the `memobench eval` command whose settings match this training."""
    from memobench.learn.trained_policy_spec import MODULE_OPTION
    from memobench.tasks.registry import select_tasks

    config, data = policy.training, policy.data
    spec = str(out) if len(out.parts) > 1 else f"./{out}"
    spec += MODULE_OPTION + config.module if config.module.startswith("py:") else ""
    words = ["memobench", "eval", "--policy", spec]
    if not config.moves_arm:
        words += ["--hands", "scripted"]
    if config.inputs.observe == "state":
        words += ["--observe", "state"]
    if config.encoder and config.encoder.drawn_at != Settings().resolution:
        words += ["--resolution", str(config.encoder.drawn_at)]
    if config.module == "oracle":
        words += ["--memory", "oracle", "--granularity", config.granularity]
    if data.settings.level != "standard":
        words += ["--level", data.settings.level]
    if data.settings.look != "plain":
        words += ["--look", data.settings.look]
    latest = {task.name: task.version for task in select_tasks(None)}
    if data.tasks != latest:
        names = (name if latest.get(name, n) == n else f"{name}@{n}" for name, n in data.tasks.items())
        words += ["--tasks", ",".join(names)]
    return [*words, "--out", f"runs/{out.resolve().name}"]
