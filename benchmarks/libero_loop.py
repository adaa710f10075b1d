"""Measures `eval --libero-tasks` beside a plain LIBERO loop. Exits with 1 if ours is too slow or unlike."""

import sys

import libero_packages
import numpy as np
from libero_plain import run_plain_loop
from measure_libero_backend import STEPS, Sweep, bddl_file, play
from measuring import REPLAN, describe_machine, figure, table
from speed import CLOCKS, pin_to_one_core

from memobench.envs.libero.world import FIRST_SEED
from memobench.sim import gl

TARGET = 3.5


def main() -> int:
    sys.path.append(str(libero_packages.set_up()))
    pin_to_one_core()
    policy = Sweep()
    ours, plain = play(policy), run_plain_loop(bddl_file(), FIRST_SEED, policy.actions)
    plain["state"] = plain["state"].astype(np.float32)
    alike = all(
        np.array([getattr(seen, name) for seen in policy.seen]).tobytes() == plain[name][::REPLAN].tobytes()
        for name in ("image", "wrist_image", "state")
    )
    ratios = [float(plain[clock]) / getattr(ours, clock) for clock in CLOCKS]
    met = min(ratios) >= TARGET
    header = [
        "One core",
        "Plain loop, CPU",
        "memobench, CPU",
        "Ratio, CPU",
        "Ratio, wall",
        "Target",
        "Verdict",
    ]
    row = [
        f"An episode of {STEPS} steps at replan {REPLAN}",
        *(f"{figure(seconds)} s" for seconds in (float(plain["cpu"]), ours.cpu)),
        *(f"{figure(ratio)}×" for ratio in (*ratios, TARGET)),
        "met" if met else "**missed**",
    ]
    verdict = "are byte-identical" if alike else "**differ**"
    note = f"The frames and states of all {len(policy.seen)} queries {verdict}."
    print(table([header, row]), f"{note} {describe_machine()}, {gl.renderer()}.", sep="\n\n")
    return 0 if met and alike else 1


if __name__ == "__main__":
    sys.exit(main())
