"""Calibrate `memobench study causes` on planted faults, and write the tables of docs/causes.md.

python benchmarks/causes [--work DIR]

The same command resumes. Delete the folder after a change to the tasks, the simulator or the conditions.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import msgspec
import tyro
from planted_faults import DEVELOPMENT, FAULTS, HELD_OUT, STRENGTHS, TASKS, planted
from recorded_trials import Trials, draw_episodes, verdict

from memobench.files import write_atomic
from memobench.markdown import to_markdown
from memobench.process_pool import ONE_THREAD
from memobench.sections import Section, Table
from memobench.studies.causes import evidence, rule
from memobench.studies.causes.rule import CAUSES
from memobench.studies.causes.statement import contrasts, statement

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs" / "causes.md"
MARKER = "<!-- `make calibration` writes the rest of this page. -->\n"
POOL, TRIALS = 16, 20
"""The recorded scenes of each task, and the trials of each fault at each strength."""
SCENES, FEW_SCENES = 8, 4
"""The scenes of each task in a trial."""
CHECKED = (
    ("window", "strong", 0),
    ("neighbour", "strong", 1),
    ("keeps_first", "mild", 2),
    ("slips", "strong", 0),
)
CHECKED_EPISODES = 4
UNSURE, NO_CAUSE = "cannot tell", "no cause"


def main(work: Path = HERE.parents[1] / "build" / "causes") -> None:
    """It runs on one core.

    Args:
        work: Where the recordings and the verdicts are kept.
    """
    os.environ.update(ONE_THREAD)
    trials = Trials(work)
    usual, few = (verdicts(trials, work, FAULTS, scenes) for scenes in (SCENES, FEW_SCENES))
    choosers = {name: fault for name, fault in FAULTS.items() if fault.cause not in ("hands", None)}
    unread = verdicts(trials, work, choosers, SCENES, reads_mark=False)
    for case in CHECKED:
        check_against_command(trials, work, *case)
    summary = Table(
        ("Faults", "Episodes of each task", "Trials", "Right", "Wrong", "Cannot tell", "No cause"),
        (
            totals("Development half", SCENES, usual, DEVELOPMENT),
            totals("Held-out half", SCENES, usual, HELD_OUT),
            totals("Both halves", SCENES, usual, DEVELOPMENT | HELD_OUT),
            totals("Both halves", FEW_SCENES, few, DEVELOPMENT | HELD_OUT),
            totals("Faults of memory and grounding, ignoring the mark", SCENES, unread, choosers),
        ),
    )
    sections = [
        Section("Calibration results", table=summary),
        Section("Confusion matrix: development half", table=matrix(usual, [*DEVELOPMENT, "perfect"])),
        Section("Confusion matrix: held-out half", table=matrix(usual, HELD_OUT)),
    ]
    PAGE.write_text(PAGE.read_text().partition(MARKER)[0] + MARKER + "\n" + to_markdown(sections))


def verdicts(trials, work, faults, scenes, reads_mark=True):
    """Returns the verdict of each trial, by fault and strength. They are kept until the code changes."""
    sources = [Path(rule.__file__), Path(evidence.__file__), HERE / "planted_faults.py"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    found = {}
    for name in faults:
        for strength in STRENGTHS[: 1 if name == "perfect" else 2]:
            path = work / f"verdicts-{digest}" / f"{name}-{strength}-{scenes}-{reads_mark}.json"
            if not path.exists():
                results = []
                for seed in range(TRIALS if scenes == SCENES and reads_mark else TRIALS // 2):
                    policy = planted(name, strength, seed)
                    policy.reads_mark = reads_mark
                    episodes = draw_episodes(TASKS, POOL, scenes, f"{name} {strength} {seed}")
                    results.append(verdict(trials.study(policy, f"{name}-{strength}", episodes)))
                write_atomic(path, json.dumps(results).encode())
                print(f"{path.stem} is done.", file=sys.stderr)
            found[name, strength] = json.loads(path.read_bytes())
    return found


def check_against_command(trials, work, name, strength, seed):
    """Stops unless the real command gives the very statement and evidence that the replay does."""
    policy, out = planted(name, strength, seed), work / "command" / f"{name}-{strength}-{seed}"
    settings = trials.settings(policy)
    memobench = [sys.executable, "-m", "memobench"]
    flags = ["--policy", f"py:{HERE / 'planted_faults.py'}:{name}_{strength}_{seed}", "--out", out]
    flags += ["--tasks", ",".join(TASKS), "--episodes", str(CHECKED_EPISODES)]
    flags += ["--hands", settings.hands, "--observe", settings.observe]
    subprocess.run([*memobench, "study", "causes", *flags], check=True, stdout=subprocess.DEVNULL)
    real = json.loads(subprocess.check_output([*memobench, "report", out, "--format", "json"]))
    episodes = [(task, index) for task in real["tasks"] for index in range(CHECKED_EPISODES)]
    inquiry = trials.study(policy, f"{name}-{strength}", episodes)
    replayed = list(statement(inquiry, inquiry.findings())), msgspec.to_builtins(contrasts(inquiry))
    if replayed != (real["statement"], real["evidence"]):
        raise SystemExit(f"The replay of {name} differs from the real command's study in {out}.")
    print(f"The replay of {name} equals the real command.", file=sys.stderr)


def answer(cause, found, undecided):
    """Returns the column of a trial. One that names any cause but the planted one counts under that."""
    wrong = [name for name in found if name != cause]
    return (wrong or found or [UNSURE if undecided else NO_CAUSE])[0]


def totals(title, scenes, results, faults):
    counts = Counter()
    for (name, _), trials in results.items():
        for trial in trials if name in faults else ():
            said = answer(faults[name].cause, *trial)
            counts["right" if said == faults[name].cause else "wrong" if said in CAUSES else said] += 1
    cells = (f"{counts[k]} ({counts[k] / counts.total():.1%})" for k in ("right", "wrong", UNSURE, NO_CAUSE))
    return title, str(4 * scenes), str(counts.total()), *cells


def matrix(results, names):
    columns, rows = (*CAUSES, UNSURE, NO_CAUSE), []
    for (name, strength), trials in results.items():
        if name in names:
            fault = FAULTS[name]
            counts = Counter(answer(fault.cause, *trial) for trial in trials)
            words = fault.words.format(getattr(fault, strength))
            rows.append((words, fault.cause or "none", *(str(counts[column] or "") for column in columns)))
    return Table(("Planted fault", "Cause", *columns), tuple(rows), labels=2)


if __name__ == "__main__":
    tyro.cli(main)
