"""Trains a small ACT with the real `lerobot-train`, and plays it with `memobench eval` and `lerobot-eval`.

    python benchmarks/lerobot_act.py runs/act

Run it in an environment that has both, such as the one from `python tests/reader_venvs.py lerobot-train`.
Each command is the one that the export prints, with flags added. The same command again resumes.
It exits with 1 unless the two evaluators execute the same actions.
"""

import argparse
import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import memobench

TASK = "pointed-out"
SMALL_ACT = """
    --policy.pretrained_backbone_weights=null --policy.dim_model=128 --policy.dim_feedforward=512
    --policy.n_encoder_layers=2 --policy.use_vae=false --policy.chunk_size=10 --policy.n_action_steps=10
    --policy.optimizer_lr=3e-4 --policy.optimizer_lr_backbone=1e-4 --policy.optimizer_fused=true
    --batch_size=16 --num_workers=0 --trackio.enable=false
"""


def run(line: str) -> None:
    program, *arguments = shlex.split(line)
    print("$", shlex.join([program, *arguments]), flush=True)
    subprocess.run([Path(sys.executable).with_name(program), *arguments], check=True)


def printed(start: str) -> str:
    """Returns the command in the export's card that starts so."""
    card = Path("data/README.md").read_text("utf-8").replace("\\\n", "").replace('"$DATA"', "data")
    (line,) = re.findall(rf"(?m)^{start} .*", card)
    return line


def train(demonstrations: int, steps: int, flags: str) -> None:
    run(f"memobench collect --out demos --tasks {TASK} --episodes {demonstrations} --actions delta")
    run("memobench export demos --format lerobot-v3 --out data --resolution 64 --drop-watched")
    if not Path("outputs/memobench/checkpoints/last").exists():
        shutil.rmtree("outputs", ignore_errors=True)
        run(f"{printed('lerobot-train')} {SMALL_ACT} --steps={steps} {flags}")


def evaluate_here(episodes: int, replan: int) -> memobench.Run:
    out = f"runs/replan-{replan}"
    line = re.sub(r" --(replan|out) \S+", "", printed("memobench eval"))
    run(f"{line} --tasks {TASK} --episodes {episodes} --replan {replan} --out {out}")
    (played,) = memobench.load_runs([out])
    outcomes = Counter(record.checkpoints[0].outcome for record in played.records)
    successes = sum(record.success for record in played.records)
    print(f"--replan {replan}: {successes} successes. First checkpoints: {dict(outcomes)}")
    return played


def evaluate_in_lerobot(index: int) -> tuple[dict, np.ndarray]:
    """Returns what `lerobot-eval` reports for one episode, and the actions that it records.

    It can record only one batch, and a batch of several episodes would round differently.
    """
    out = Path(f"runs/lerobot-eval-{index}")
    if not (out / "eval_info.json").exists():
        shutil.rmtree(out, ignore_errors=True)
        line = printed("lerobot-eval").replace("--seed=0", f"--seed={index}")
        run(f"{line} --env.task={TASK} --eval.n_episodes=1 --eval.recording=true --output_dir={out}")
    (task,) = json.loads((out / "eval_info.json").read_text())["per_task"]
    (table,) = map(pq.read_table, out.glob("recordings/*/data/*/*.parquet"))
    return task["metrics"]["per_episode"][0], np.array(table["action"].to_pylist())


def compare(played: memobench.Run) -> bool:
    agreed = True
    for record in played.records:
        report, actions = evaluate_in_lerobot(record.index)
        trace = played.trace(TASK, record.index)
        acted, passed = ~trace.watching, sum(one.outcome == "passed" for one in record.checkpoints)
        passed_there = sum(value for name, value in report["metrics"].items() if name.endswith("_passed"))
        same = (record.index, record.success, passed) == (report["seed"], report["success"], passed_there)
        gap = np.inf
        if len(actions) == trace.steps:
            gap = np.abs(np.clip(actions[acted], -1, 1) - np.clip(trace.actions[acted], -1, 1)).max()
        print(
            f"Episode {record.index}: {acted.sum()} actions, which differ by at most {gap:g}. "
            f"Checkpoints passed: {passed} here, {passed_there:g} there."
        )
        agreed &= same and gap == 0
    return agreed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="The folder for the data, the checkpoint and the runs.")
    parser.add_argument("--demonstrations", type=int, default=48)
    parser.add_argument("--steps", type=int, default=300, help="Training steps.")
    parser.add_argument("--train-flags", default="", help="More flags for lerobot-train.")
    parser.add_argument("--episodes", type=int, default=12, help="Episodes for the score.")
    parser.add_argument("--compared", type=int, default=2, help="Episodes that both evaluators play.")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(arguments.out):
        train(arguments.demonstrations, arguments.steps, arguments.train_flags)
        if arguments.episodes:
            evaluate_here(arguments.episodes, 10)
        agreed = compare(evaluate_here(arguments.compared, 1))
    print("The two evaluators agree." if agreed else "The two evaluators differ.")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
