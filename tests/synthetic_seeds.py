"""Synthetic runs of methods with several training seeds and steps."""

import dataclasses

import msgspec
import numpy as np
from synthetic_runs import episode, run_of, stored

from memobench.core.taxonomy import FAMILIES

TASKS = {f"task-{family}": family for family in FAMILIES}


def seed_run(skill, name="run", *, tasks=TASKS, count=24, draw=0, tags=None, **plan):
    """Returns a run that passes its storage, update and compression checkpoints with the given chances."""
    random, skill = np.random.default_rng(draw), np.broadcast_to(skill, 3)
    records = []
    for task, family in tasks.items():
        for index in range(count):
            passed = int(np.cumprod(random.random(3) < skill).sum())
            outcomes = " ".join((["passed"] * passed + ["wrong"])[:3])
            records.append(episode(index, outcomes, task=task, family=family))
    run = run_of(records, name=name, policy=plan.pop("policy", f"policy-{name}"), **plan)
    tags = {key: str(value) for key, value in (tags or {}).items()}
    return dataclasses.replace(run, plan=msgspec.structs.replace(run.plan, tags=tags))


def store_method(root, method, skills, steps=(None,), *, tagged=True, **more):
    """Stores a run for each seed's skill and each step. Skill grows in proportion to the step."""
    for seed, skill in enumerate(skills):
        for step in steps:
            name = f"{method}-{seed}" + f"-{step}" * bool(step)
            tags = {"method": method, "seed": seed} | ({"step": step} if step else {})
            learned = np.multiply(skill, step / max(steps) if step else 1)
            draw = [seed, step or 0, *method.encode()]
            stored(seed_run(learned, name, draw=draw, tags=tags if tagged else None, **more), root / name)
    return root
