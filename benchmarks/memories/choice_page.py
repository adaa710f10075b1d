"""The part of docs/results.md on choice policies. Every figure and conclusion is computed from the records."""

# ruff: noqa: E501

from pathlib import Path
from statistics import fmean, stdev

import choice_jobs
from scipy import stats

from memobench.core.taxonomy import OPERATIONS
from memobench.markdown import to_markdown
from memobench.metrics.comparison import difference, shared_episodes
from memobench.metrics.rates import ChoiceStats, by_task, choices, chose_right, mean_rate, successes
from memobench.sections import Section, Table

ALPHA = 0.01
OPERATION_COLUMNS = tuple(operation.capitalize() for operation in OPERATIONS)

INTRODUCTION = f"""# What the small policies learn

These are [small versions](training.md#the-memories) of the mechanisms, trained for minutes on {choice_jobs.TRAIN_EPISODES} demonstrations of
each task at `standard`. They say nothing of the papers' large models. `make results` makes this page, in about three hours of CPU time,
and resumes.

**All figures are of [version 1](audit.md#versions) of the tasks**, in which one frame answers many update and compression checkpoints.
A high score there need not mean that a memory can update or compress.

Until [the arm is moved](#moving-the-arm), figures are choice accuracy in percent, with scripted hands, on {choice_jobs.TEST_EPISODES} test episodes of each task, whose scenes are not in
training. Brackets hold 95% intervals over scenes. Unless seeds are given there is one, so an interval leaves out the luck of
training. Each training had one core of an AMD EPYC that also ran other work, and its minutes are by the clock.

A table that says *played* comes from `memobench eval`, where an episode ends at its first wrong choice. In the others the policy
chooses at every checkpoint of the expert's test episodes. When played, a policy without memory can fall below chance on updates: it
reaches one only by a right guess, which it then repeats.

"""


def markdown(work: Path) -> str:
    return INTRODUCTION + to_markdown([*_from_state(work), _suite(work), _pixels(work), _alignment(work)])


def rate(found) -> str:
    return f"{100 * found.value:.0f} [{100 * found.low:.0f}, {100 * found.high:.0f}]"


def _by_operation(records) -> list[ChoiceStats | None]:
    return [choices(records, lambda verdict, name=name: verdict.operation == name) for name in OPERATIONS]


def _cells(records) -> list[str]:
    return [rate(made.accuracy) if made else "–" for made in (*_by_operation(records), choices(records))]


def _chances(records) -> list[str]:
    return [
        f"{100 * made.chance:.0f}" if made else "–" for made in (*_by_operation(records), choices(records))
    ]


def _minutes(job: choice_jobs.ChoiceJob, work: Path) -> str:
    return f"{job.config(work).seconds / 60:.1f}"


def against_chance(records) -> str:
    """One-sided, at 1% over the whole family of tests: one for each checkpoint, and one for all together."""
    tests = {"all together": choices(records).p_above_chance}
    for task, episodes in by_task(records).items():
        for name in (verdict.name for verdict in episodes[0].checkpoints):
            if made := choices(episodes, lambda verdict, name=name: verdict.name == name):
                tests[f"{task} {name}"] = made.p_above_chance
    if above := [name for name, p in tests.items() if p < ALPHA / len(tests)]:
        return f"Without memory the policy beats chance at: {', '.join(above)}. Those tasks leak."
    return (
        f"Without memory the policy is at chance: none of {len(tests)} one-sided tests, one for each checkpoint "
        f"reached and one for all together, is significant at 1% over the family. The least p is {min(tests.values()):.2g}."
    )


def _from_state(work: Path) -> list[Section]:
    jobs = choice_jobs.from_state()
    records = {module: job.records(work) for module, job in jobs.items()}
    ranked = sorted(jobs, key=lambda module: -choices(records[module]).accuracy.value)
    best, *others = (module for module in ranked if module != "oracle")

    def gap(module: str):
        pairs = shared_episodes(records[module], records[best])
        return difference(pairs, lambda record: map(chose_right, record.checkpoints))

    tied = [module for module in others if gap(module).p >= 0.05]
    guessing = [module for module in ranked if choices(records[module]).p_above_chance >= ALPHA / len(jobs)]
    sentences = (
        f"One network for all eight tasks, after {jobs[best].flags['steps']} steps. The best but for the oracle is {best}. "
        f"By a paired test at 5%, it ties with {', '.join(tied) or 'no other'}. "
        f"Not above chance: {', '.join(guessing) or 'no memory'}. So short a training ranks how quickly a memory learns, not what it can hold.",
        against_chance(records["none"]),
    )
    rows = [(module, *_cells(records[module]), _minutes(jobs[module], work)) for module in ranked]
    overall = Table(
        ("Memory", *OPERATION_COLUMNS, "All", "Minutes"), (*rows, ("chance", *_chances(records[best]), ""))
    )
    rows = [
        (
            module,
            *(
                f"{100 * choices(by_task(records[module])[task]).accuracy.value:.0f}"
                for task in choice_jobs.STATE_TASKS
            ),
        )
        for module in ranked
    ]
    chance = (
        "chance",
        *(f"{100 * choices(by_task(records[best])[task]).chance:.0f}" for task in choice_jobs.STATE_TASKS),
    )
    return [
        Section(title="Every memory, from state", table=overall, sentences=sentences),
        Section(
            title="The same, by task", table=Table(("Memory", *choice_jobs.STATE_TASKS), (*rows, chance))
        ),
    ]


def _suite(work: Path) -> Section:
    best = choice_jobs.best_from_state(work)
    jobs = choice_jobs.whole_suite(best)
    records = {module: job.records(work) for module, job in jobs.items()}
    rows = [
        (module, *_cells(records[module]), rate(mean_rate(records[module], successes)), _minutes(job, work))
        for module, job in jobs.items()
    ]
    rows.append(("chance, where none chose", *_chances(records["none"]), "", ""))
    shares = {task: choices(episodes).accuracy for task, episodes in by_task(records[best]).items()}
    weakest = sorted(shares, key=lambda task: shares[task].value)[:3]
    sentences = (
        f"One network for all tasks, after {jobs[best].flags['steps']:,} steps. The memory is the one that did best above on the scenes "
        f"that training held out. Its weakest tasks are {', '.join(f'{task}, {rate(shares[task])}' for task in weakest)}.",
        against_chance(records["none"]),
    )
    table = Table(("Memory", *OPERATION_COLUMNS, "All", "Success rate", "Minutes"), tuple(rows))
    return Section(title="All 30 tasks, from state, played", table=table, sentences=sentences)


def _pixels(work: Path) -> Section:
    jobs = choice_jobs.from_pixels()
    tasks = {module: by_task(job.records(work)) for module, job in jobs.items()}
    rows = [
        (
            module,
            *(rate(choices(tasks[module][task]).accuracy) for task in choice_jobs.PIXEL_TASKS),
            _minutes(job, work),
        )
        for module, job in jobs.items()
    ]
    rows.append(
        (
            "chance",
            *(f"{100 * choices(tasks['none'][task]).chance:.0f}" for task in choice_jobs.PIXEL_TASKS),
            "",
        )
    )
    sentences = (
        f"One network for a task of each family, after {jobs['none'].flags['steps']:,} steps. It was trained on pictures of 64 pixels, "
        "and sent those of 224. The graph is the default from pixels; it has not been compared there with every other memory.",
        against_chance(jobs["none"].records(work)),
    )
    table = Table(("Memory", *choice_jobs.PIXEL_TASKS, "Minutes"), tuple(rows))
    return Section(title="From pixels, played", table=table, sentences=sentences)


def _over_seeds(values: list[float]) -> tuple[float, float, float]:
    """The mean, and Student's 95% interval."""
    mean, margin = fmean(values), stats.t.ppf(0.975, len(values) - 1) * stdev(values) / len(values) ** 0.5
    return mean, mean - margin, mean + margin


def _alignment(work: Path) -> Section:
    compared = choice_jobs.alignments(work)
    scores = {
        row: [100 * choice_jobs.accuracy(job, work, "update") for job in jobs]
        for row, jobs in compared.items()
    }
    plain, rows, verdicts = scores["none", "", None], [], {"helped": [], "hurt": []}
    for (loss, origin, weight), values in scores.items():
        mean, low, high = _over_seeds(values)
        gain, least, most = _over_seeds([one - other for one, other in zip(values, plain, strict=True)])
        storage = fmean(
            100 * choice_jobs.accuracy(job, work, "storage") for job in compared[loss, origin, weight]
        )
        if least > 0 or most < 0:
            verdicts["helped" if least > 0 else "hurt"].append(f"{loss} at {weight:g}")
        rows.append(
            (
                loss, f"{weight:g}, {origin}" if weight else "", ", ".join(f"{value:.0f}" for value in values),
                f"{mean:.0f} [{max(low, 0):.0f}, {min(high, 100):.0f}]",
                f"{gain:+.0f} [{least:+.0f}, {most:+.0f}]" if weight else "", f"{storage:.0f}",
            )
        )  # fmt: skip
    found = [f"{', '.join(names)} {verb}" for verb, names in verdicts.items() if names]
    sentences = (
        f"The gru memory on {choice_jobs.UPDATE_TASK}, stopped after {choice_jobs.ALIGNED_STEPS} steps, while there is still room to improve. The texts are "
        "SigLIP's, centred. Here the intervals are Student's, over the three seeds, and the differences are paired by seed. A tuned λ is "
        f"the best of {', '.join(f'{weight:g}' for weight in choice_jobs.WEIGHTS)} on the validation split, with a fourth seed.",
        f"By those intervals, which do not allow for there being six, {'; '.join(found)}. The others cannot be told from no alignment."
        if found
        else "No loss can be told from no alignment.",
    )
    header = "Loss", "λ", "Update, by seed", "Update", "Against none", "Storage"
    return Section(
        title="Alignment, from pixels", table=Table(header, tuple(rows), labels=2), sentences=sentences
    )
