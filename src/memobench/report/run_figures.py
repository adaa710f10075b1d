"""The figures of a report on runs, as files for a paper."""

import math
from collections.abc import Callable, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from memobench.core.taxonomy import OPERATIONS
from memobench.metrics.formatting import seconds_range
from memobench.metrics.intervals import Rate
from memobench.metrics.summary import Summary
from memobench.report.drawing import COLUMN_INCHES, PAGE_INCHES, render
from memobench.report.figure_parts import dodge, finish, percent_axis, series_keys, series_style, short_label
from memobench.report.palette import INK, MODE_COLOURS, OUTCOME_COLOURS
from memobench.report.run_tables import RATES

CHANCE, STORAGE_ALONE = OUTCOME_COLOURS["wrong"], OUTCOME_COLOURS["stale"]
GIVEN_REACHED, ACCURACY = OUTCOME_COLOURS["idle"], series_style(0)["color"]
FUNNELS_ACROSS = 5
WITH_INTERVAL = "%, with 95% interval"


def figure_names(summaries: Sequence[Summary]) -> list[str]:
    """Returns the figures for which these runs have something to show."""
    has = {
        "rates": any(s.complete for s in summaries),
        "operations": any(s.overall.operations for s in summaries),
        "cue_timing": any(s.cue_timing and s.cue_timing.by_age for s in summaries),
        "failure_modes": any(s.episodes.scored for s in summaries),
        "funnels": bool(_funnel_tasks(summaries)),
    }
    return [name for name in has if has[name]]


def figure(name: str, summaries: Sequence[Summary], format: str) -> bytes:
    """Returns the figure of one of `figure_names` as the content of a file."""
    draw: dict[str, Callable[[Figure, Sequence[Summary]], None]] = {
        "rates": _rates, "operations": _operations, "cue_timing": _cue_timing,
        "failure_modes": _failure_modes, "funnels": _funnels,
    }  # fmt: skip
    return render(lambda empty: draw[name](empty, summaries), format, paper=True)


def _point(axes: Axes, x: float, rate: Rate, number: int) -> None:
    style = series_style(number)
    axes.plot([x, x], [100 * rate.low, 100 * rate.high], color=style["color"])
    axes.plot(x, 100 * rate.value, **style)


def _names(summaries: Sequence[Summary]) -> list[tuple[str, Artist]]:
    return series_keys([summary.name for summary in summaries])


def _rates(figure: Figure, summaries: Sequence[Summary]) -> None:
    axes = figure.subplots()
    shown = [k for k in range(len(RATES)) if any(s.overall.rates[k] for s in summaries)]
    for number, summary in enumerate(summaries):
        for x, k in enumerate(shown):
            if rate := summary.overall.rates[k]:
                _point(axes, x + dodge(number, len(summaries)), rate, number)
    axes.set(xticks=range(len(shown)), xticklabels=[RATES[k] for k in shown], xlim=(-0.5, len(shown) - 0.5))
    axes.set_ylabel(WITH_INTERVAL)
    percent_axis(axes)
    finish(figure, COLUMN_INCHES, 1.8, _names(summaries))


def _operations(figure: Figure, summaries: Sequence[Summary]) -> None:
    runs = [summary for summary in summaries if summary.overall.operations]
    tested = [name for name in OPERATIONS if any(name in run.overall.operations for run in runs)]
    panels = figure.subplots(1, len(tested), sharey=True, squeeze=False)[0]
    for axes, operation in zip(panels, tested, strict=True):
        for y, run in enumerate(runs):
            found = run.overall.operations.get(operation)
            if not (found and found.given_reached):
                words = "never reached" if found else "not tested"
                axes.text(70, y, words, ha="center", va="center", color=GIVEN_REACHED)
            if not found:
                continue
            ends = y - 0.45, y + 0.45
            axes.fill_betweenx(ends, 0, 100 * found.chance, color=CHANCE, alpha=0.1, linewidth=0)
            axes.plot([100 * found.chance] * 2, ends, color=CHANCE)
            if found.storage_level is not None:
                axes.plot([100 * found.storage_level] * 2, ends, color=STORAGE_ALONE, linestyle="--")
            for rate, at, colour, marker in (
                (found.given_reached, y - 0.17, GIVEN_REACHED, "s"),
                (found.choice_accuracy, y + 0.17, ACCURACY, "o"),
            ):
                if rate:
                    axes.plot([100 * rate.low, 100 * rate.high], [at, at], color=colour)
                    axes.plot(100 * rate.value, at, color=colour, marker=marker)
        axes.set(title=operation.capitalize(), xlabel=WITH_INTERVAL)
        percent_axis(axes, "x")
    _name_rows(panels[0], runs)
    keys: list[tuple[str, Artist]] = [
        ("Passed, given reached", Line2D([], [], color=GIVEN_REACHED, marker="s")),
        ("Choice accuracy", Line2D([], [], color=ACCURACY, marker="o")),
        ("Chance", Line2D([], [], color=CHANCE)),
        *[("Storage alone", Line2D([], [], color=STORAGE_ALONE, linestyle="--"))] * ("update" in tested),
    ]
    finish(figure, PAGE_INCHES, 0.8 + 0.28 * len(runs), keys)


def _name_rows(axes: Axes, summaries: Sequence[Summary]) -> None:
    labels = [short_label(summary.name) for summary in summaries]
    axes.set(yticks=range(len(labels)), yticklabels=labels, ylim=(len(labels) - 0.5, -0.5))


def _cue_timing(figure: Figure, summaries: Sequence[Summary]) -> None:
    timings = [summary.cue_timing for summary in summaries]
    by_age = [timing.by_age if timing else () for timing in timings]
    by_length = [timing.by_length if timing else () for timing in timings]
    panels = figure.subplots(1, 2, sharey=True)
    for axes, kind, runs in zip(panels, ("age", "length"), (by_age, by_length), strict=True):
        labels = dict(sorted((found.start, seconds_range(found)) for bins in runs for found in bins))
        for number, bins in enumerate(runs):
            for found in bins:
                x = list(labels).index(found.start) + dodge(number, len(runs))
                axes.plot(x, 100 * found.chance, color=CHANCE, marker="_", markersize=7)
                _point(axes, x, found.accuracy, number)
        axes.set(title=f"Choice accuracy by the cue's {kind}", xlim=(-0.5, max(len(labels), 1) - 0.5))
        wrapped = [
            label.replace(" to ", " to\n").replace(" or", "\nor").replace("under ", "under\n")
            for label in labels.values()
        ]
        axes.set_xticks(range(len(labels)), wrapped)
        percent_axis(axes)
    panels[0].set_ylabel(WITH_INTERVAL)
    finish(figure, PAGE_INCHES, 2.1, [*_names(summaries), ("Chance", Line2D([], [], color=CHANCE))])


def _failure_modes(figure: Figure, summaries: Sequence[Summary]) -> None:
    axes, seen = figure.subplots(), set[str]()
    runs = [summary for summary in summaries if summary.episodes.scored]
    for y, run in enumerate(runs):
        total, left = run.episodes.scored, 0.0
        for mode, count in (("success", total - sum(run.failure_modes.values())), *run.failure_modes.items()):
            if count:
                share = 100 * count / total
                axes.barh(y, share, 0.75, left, color=MODE_COLOURS[mode], edgecolor="white", linewidth=0.5)
                if share >= 1 + 1.3 * len(str(count)):
                    ink = INK if mode in ("stale_memory", "reference_drift") else "white"
                    axes.text(left + share / 2, y, str(count), ha="center", va="center", color=ink)
                left += share
                seen.add(mode)
    axes.set(xlim=(0, 100), xlabel="% of episodes, with their number")
    _name_rows(axes, runs)
    keys = [(mode.replace("_", " "), Patch(color=c)) for mode, c in MODE_COLOURS.items() if mode in seen]
    finish(figure, PAGE_INCHES, 0.6 + 0.22 * len(runs), keys)


def _funnel_tasks(summaries: Sequence[Summary]) -> list[str]:
    found = (
        name for s in summaries for name, task in s.tasks.items() if task.funnel and task.episodes.scored
    )
    return list(dict.fromkeys(found))


def _funnels(figure: Figure, summaries: Sequence[Summary]) -> None:
    tasks = _funnel_tasks(summaries)
    across = min(len(tasks), FUNNELS_ACROSS)
    down = math.ceil(len(tasks) / across)
    for place, name in enumerate(tasks):
        axes, labels = figure.add_subplot(down, across, place + 1), list[str]()
        for number, summary in enumerate(summaries):
            if (task := summary.tasks.get(name)) and task.funnel and task.episodes.scored:
                stages = task.funnel.stages
                left = [100 * stage.left / task.episodes.scored for stage in stages]
                axes.plot(
                    [x + dodge(number, len(summaries), 0.2) for x in range(len(left))],
                    left,
                    **series_style(number),
                )
                labels = max(labels, [(stage.operation or "goal")[0].upper() for stage in stages], key=len)
        every = math.ceil(len(labels) / 8)
        axes.set(
            xticks=range(0, len(labels), every), xticklabels=labels[::every], xlim=(-0.5, len(labels) - 0.5)
        )
        axes.set_title(short_label(name), fontsize=7, fontweight="normal")
        percent_axis(axes)
        if place % across:
            axes.tick_params(labelleft=False)
        else:
            axes.set_ylabel("% left")
    figure.suptitle("Episodes left after each stage: Storage, Update, Compression, Goal", fontsize=7.5)
    finish(figure, COLUMN_INCHES * 1.2 if across < 3 else PAGE_INCHES, 0.4 + 1.15 * down, _names(summaries))
