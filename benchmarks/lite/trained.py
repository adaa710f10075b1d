"""The demonstrations and the trained policies on which `lite` is compared with `core`. Each is made once."""

from pathlib import Path

import msgspec

from memobench import Settings, load_policy
from memobench.datasets.collection import collect, load_collection
from memobench.files import write_atomic
from memobench.learn.offline_evaluation import evaluate_choices
from memobench.learn.train_config import make_train_config
from memobench.learn.training_examples import load_examples
from memobench.learn.training_loop import train

TRAIN_EPISODES, TEST_EPISODES = 20, 50
TRAININGS = (
    ("symbolic", 200), ("oracle", 200), ("episodic", 100), ("none", 60), ("graph", 150), ("symbolic", 60),
    ("oracle", 60),
)  # fmt: skip
"""The memory and the steps of each. The trainings are short, so that the policies differ."""


def prepare(work: Path) -> None:
    for split, episodes in (("test", TEST_EPISODES), ("train", TRAIN_EPISODES)):
        collect(work / split, episodes=episodes, settings=Settings(split=split), actions="delta")


def trained_choices(work: Path) -> dict[str, list[list[bool]]]:
    """Returns for each policy, test episode and checkpoint whether it chose right, after right choices."""
    found = {}
    for module, steps in TRAININGS:
        folder = work / f"{module}-{steps}"
        if not (path := folder / "choices.json").exists():
            config = make_train_config(module=module, observe="state", steps=steps)
            config = msgspec.structs.replace(config, inputs=msgspec.structs.replace(config.inputs, every=10))
            config = msgspec.structs.replace(config, architecture=1)  # That of the table in docs/lite.md.
            train(load_collection([work / "train"]), folder / "policy", config, device="cpu", workers=1)
            examples = load_examples(load_collection([work / "test"]), config, 1)
            records = evaluate_choices(load_policy(str(folder / "policy")).network, examples)
            choices = [[one.outcome == "passed" for one in record.checkpoints] for record in records]
            write_atomic(path, msgspec.json.encode(choices))
        found[f"{module}, {steps} steps"] = msgspec.json.decode(path.read_bytes())
    return found
