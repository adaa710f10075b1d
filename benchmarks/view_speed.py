"""How long `memobench view` takes to open an episode of `core` in Chromium, from a run of 1,500 and of 30.

One episode of each task is played, by a policy that takes history and attaches notes. The large run has 50
copies of each, with their traces and logs. The time is from asking for the page until it shows the picture
and the notes. Each episode is in a scene that the server has not drawn yet.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
from msgspec.structs import replace

from memobench import Settings, evaluate
from memobench.results.plan import EpisodeId
from memobench.results.run import Run
from memobench.results.store import Store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browser import chromium
from cli_process import running
from noting_policies import AlwaysLeft

COPIES = 50
SHOWN = """
const done = arguments[0];
const look = () => document.querySelector("canvas[data-step]") && document.querySelector(".notes") ?
  done(performance.now() / 1000) : setTimeout(look, 5);
look();
"""


def enlarge(real: Run, folder: Path) -> None:
    source, store = Store(real.folders[0]), Store(folder)
    store.write_plan(replace(real.plan, episodes=COPIES))
    for record in real.records:
        key = EpisodeId(record.task, 0)
        trace, log = source.trace_path(key).read_bytes(), source.log_path(key).read_bytes()
        for index in range(COPIES):
            store.write_episode(replace(record, index=index, scene=index), trace, log)


def cpu_seconds() -> float:
    """Returns the CPU time of the server and the browser, which are this process's descendants."""
    return sum(sum(child.cpu_times()[:4]) for child in psutil.Process().children(recursive=True))


def measure(folder: Path, tasks: list[str], index: int, profile: Path) -> float:
    with chromium(profile) as browser:
        start = time.perf_counter()
        with running("view", folder) as server:
            address = next(line for line in server.stderr if line.startswith("http")).strip()
            ready, cpu, seconds = time.perf_counter() - start, cpu_seconds(), []
            for task in tasks:
                browser.get("about:blank")
                browser.get(f"{address}#episode={task}/{index}")
                seconds.append(browser.execute_async_script(SHOWN))
            cpu = (cpu_seconds() - cpu) / len(tasks)
    print(
        f"{len(tasks) * (index + 1):5,} episodes: the server starts in {ready:.1f} s. An episode opens in "
        f"{statistics.median(seconds):.2f} s (median), {max(seconds):.2f} s at most, with {cpu:.2f} s of CPU."
    )
    return statistics.median(seconds)


def main() -> None:
    if not shutil.which("chromedriver"):
        sys.exit("This needs Chromium: apt-get install chromium chromium-driver")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as name:
        scratch, scripted = Path(name), Settings(hands="scripted")
        real = evaluate(AlwaysLeft(), scratch / "small", episodes=1, settings=scripted, progress=False)
        enlarge(real, scratch / "large")
        tasks = [record.task for record in real.records]
        small = measure(scratch / "small", tasks, 0, scratch / "profile")
        large = measure(scratch / "large", tasks, COPIES - 1, scratch / "profile")
        print(f"The large run takes {large / small:.2f} times as long.")


if __name__ == "__main__":
    main()
