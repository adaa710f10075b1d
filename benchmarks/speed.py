"""Measures memobench beside real LIBERO. It prints Markdown, and exits with 1 if a target is missed."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeVar

import libero_packages
import msgspec
import tyro
from measuring import MODEL_PIXELS, PIXELS, REPLAN, Cost, SimulatorCosts, describe_machine, figure, table

from memobench.errors import UsageError
from memobench.process_pool import ONE_THREAD
from memobench.sim import gl

HERE = Path(__file__).resolve().parent
TARGETS = {
    "step": ("Step without cameras", 10),
    "camera_step": (f"Step with two {PIXELS}-pixel cameras", 30),
    "loop": (f"Evaluation loop at replan {REPLAN}, a step", 100),
    "varied_loop": ("Evaluation loop under `--look varied`", 60),
    "reset": ("Reset", 20),
}
"""How many times faster than LIBERO we must be, in CPU time and in wall time."""
MAX_VARIED_FRAME = 3
"""How many plain frames a varied one may cost, for each camera, whether the robot watches or acts."""
MAX_MEGABYTES = 600
CLOCKS = ("cpu", "wall")
_T = TypeVar("_T")


class Result(msgspec.Struct, kw_only=True):
    format_version: int = 1
    machine: str
    libero: SimulatorCosts
    libero_at_best: Cost
    memobench: SimulatorCosts
    ratios: dict[str, dict[str, float]]
    """LIBERO's time over ours, for each target and clock."""
    missed: list[str]


def judge(libero: SimulatorCosts, at_best: Cost, ours: SimulatorCosts, machine: str) -> Result:
    ratios = {
        name: {c: libero.cost(name).milliseconds(c) / ours.cost(name).milliseconds(c) for c in CLOCKS}
        for name in TARGETS
    }
    missed = [name for name, (_, target) in TARGETS.items() if min(ratios[name].values()) < target]
    missed += ["memory"] if ours.peak_megabytes >= MAX_MEGABYTES else []
    missed += [name for name in ours.looks["plain"].frames if frame_ratio(ours, name) > MAX_VARIED_FRAME]
    return Result(
        machine=machine, libero=libero, libero_at_best=at_best, memobench=ours, ratios=ratios, missed=missed
    )


def markdown(result: Result) -> str:
    sides = {"LIBERO": result.libero, "memobench": result.memobench}

    def verdict(name: str) -> str:
        return "**missed**" if name in result.missed else "met"

    totals = [["One core", "LIBERO, CPU", "memobench, CPU", "Ratio, CPU", "Ratio, wall", "Target", "Verdict"]]
    for name, (label, target) in TARGETS.items():
        times = [f"{figure(side.cost(name).milliseconds('cpu'))} ms" for side in sides.values()]
        ratios = [f"{figure(result.ratios[name][clock])}×" for clock in CLOCKS]
        totals.append([label, *times, *ratios, f"{target}×", verdict(name)])
    best = [result.libero_at_best, result.memobench.loop]
    ratios = [f"{figure(best[0].milliseconds(clock) / best[1].milliseconds(clock))}×" for clock in CLOCKS]
    times = [f"{figure(cost.milliseconds('cpu'))} ms" for cost in best]
    totals.insert(4, ["The same, with LIBERO at its best", *times, *ratios, "", ""])
    peaks = [f"{side.peak_megabytes:,.0f} MB" for side in sides.values()]
    totals.append(["A worker's peak memory", *peaks, "", "", f"under {MAX_MEGABYTES} MB", verdict("memory")])

    tasks = [["CPU time", "Step", "With cameras", "Reset", "Triangles", "Steps with contact"]]
    for side in sides.values():
        for name, task in side.tasks.items():
            times = [f"{figure(c.milliseconds('cpu'))} ms" for c in (task.step, task.camera_step, task.reset)]
            label = "LIBERO" if side is result.libero else f"Our {name} tasks"
            tasks.append([label, *times, f"{task.triangles:,}", f"{task.contact:.0%}"])

    versions = result.memobench.versions | result.libero.versions
    software = ", ".join(f"{name} {versions[name]}" for name in ("memobench", "hf-libero", "mujoco"))
    renderers = " against ".join(dict.fromkeys(side.renderer for side in sides.values()))
    note = f"{result.machine}, {renderers}; {software}."
    return "\n\n".join(
        [table(totals), note, table(tasks), table(over_floor(result.memobench)), table(by_look(result))]
    )


def frame_ratio(ours: SimulatorCosts, name: str) -> float:
    """Returns the CPU time of one kind of varied frame over that of a plain one."""
    plain, varied = (ours.looks[look].frames[name].milliseconds("cpu") for look in ("plain", "varied"))
    return varied / plain


def by_look(result: Result) -> list[list[str]]:
    def times(plain: Cost, varied: Cost) -> list[str]:
        first, second = plain.milliseconds("cpu"), varied.milliseconds("cpu")
        return [f"{figure(first)} ms", f"{figure(second)} ms", f"{second / first:.2f}×"]

    plain, varied = (result.memobench.looks[look] for look in ("plain", "varied"))
    rows = [[f"CPU time at {MODEL_PIXELS} pixels", "`plain`", "`varied`", "Ratio", "Target", "Verdict"]]
    for name in sorted(plain.frames):
        verdict = "**missed**" if name in result.missed else "met"
        rows.append(
            [name, *times(plain.frames[name], varied.frames[name]), f"at most {MAX_VARIED_FRAME}×", verdict]
        )
    return [
        *rows,
        ["A new scene's first two images", *times(plain.first_frames, varied.first_frames), "", ""],
    ]


def over_floor(ours: SimulatorCosts) -> list[list[str]]:
    physics, images, small = (cost.milliseconds("cpu") for cost in vars(ours.floor).values())
    floors = {"step": physics, "camera_step": physics + images, "loop": physics + small / REPLAN}
    rows = [["CPU time", "Bare MuJoCo", "memobench", "Ours over bare"]]
    for name, bare in floors.items():
        time = ours.cost(name).milliseconds("cpu")
        rows.append([TARGETS[name][0], f"{figure(bare)} ms", f"{figure(time)} ms", f"{time / bare:.2f}×"])
    return rows


def measure(script: str, kind: type[_T], *, cold: bool = False, **variables: str) -> _T:
    """Run one side in an empty folder, which is also its home."""
    print(f"Running {script}...", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        homes = ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "LIBERO_CONFIG_PATH"]
        homes += ["NUMBA_CACHE_DIR"] if cold else []
        environment = os.environ | dict.fromkeys(homes, folder) | variables
        subprocess.run(
            [sys.executable, HERE / script, "side.json"], cwd=folder, env=environment,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True,
        )  # fmt: skip
        return msgspec.json.decode(Path(folder, "side.json").read_bytes(), type=kind)


def pin_to_one_core() -> None:
    """Every process from here on inherits the core, and one thread for each library."""
    if sys.platform != "linux":
        raise UsageError(
            f"This is {sys.platform}. Run the benchmark on Linux, which can pin a process to a core."
        )
    # Shaders stay cached between runs, as a user's would: LIBERO opens a new GL context at each reset.
    os.environ.update(ONE_THREAD, MESA_SHADER_CACHE_DIR=str(libero_packages.FOLDER / "shaders"))
    os.environ["MUJOCO_GL"] = gl.renderer().partition(":")[0]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def main(out: Path = Path("build/bench.json")) -> int:
    """Measure memobench beside real LIBERO, one core each.

    Args:
        out: Where to write the figures as JSON.
    """
    packages = libero_packages.set_up()
    pin_to_one_core()
    ours = measure("measure_memobench.py", SimulatorCosts, cold=True)
    libero = measure("measure_libero.py", SimulatorCosts, PYTHONPATH=str(packages))
    at_best = measure("measure_libero_backend.py", Cost, PYTHONPATH=str(packages))
    result = judge(libero, at_best, ours, describe_machine())
    print(markdown(result))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(msgspec.json.format(msgspec.json.encode(result)))
    return 1 if result.missed else 0


if __name__ == "__main__":
    try:
        sys.exit(tyro.cli(main))
    except (UsageError, OSError, subprocess.CalledProcessError) as error:
        print(f"The benchmark could not finish. {error}", file=sys.stderr)
        sys.exit(2)
