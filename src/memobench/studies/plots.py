"""Plots a study. The figure holds no text that a user supplied."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from memobench.metrics.intervals import Rate
from memobench.metrics.rates import ORDERED
from memobench.report.drawing import render
from memobench.report.palette import COLOURS, INK, OUTCOME_COLOURS
from memobench.studies.failure_shares import FailureShare
from memobench.studies.generalization.effects import PairedRate
from memobench.studies.generalization.tables import measure_title
from memobench.studies.summary import ConditionSummary, Measure, StudySummary, measure_names, title_of

MARKERS = "os^D"
_VERDICTS = {"drops": "worse", "holds": "holds", "unclear": "unclear", "at_chance": "at chance when seen"}

Series = Mapping[str, Sequence[Rate | FailureShare | None]]


def plot(summary: StudySummary, format: str) -> bytes:
    """Returns the figure of a complete study as the content of a file."""
    draw = {
        "replan": _replan, "oracle": _oracle, "order": _order, "forgetting": _forgetting, "causes": _causes,
        "generalization": _generalization,
    }[summary.study]  # fmt: skip

    def draw_with_legends(figure: Figure) -> None:
        draw(figure, summary)
        for axes in figure.axes:
            _legend(axes)

    return render(draw_with_legends, format)


def _replan(figure: Figure, summary: StudySummary) -> None:
    (axes,) = _panels(figure, 6)
    counts = [condition.settings.replan for condition in summary.conditions.values()]
    _points(axes, counts, _by_measure(summary.conditions), joined=True)
    axes.set(title="Rates against replanning", xlabel="Actions executed of each chunk", xticks=counts)


def _oracle(figure: Figure, summary: StudySummary) -> None:
    closed = {
        name: summary.gap_closed[name]
        for name in _plotted_measures(summary.conditions)
        if name in summary.gap_closed
    }
    shares = {"Gap closed": closed, "Failures by cause": summary.failure_split}
    shares = {title: found for title, found in shares.items() if found}
    rates, *others = _panels(figure, 5, *[2.6] * len(shares))
    _by_condition(rates, summary, joined=False)
    rates.set(title="Rates with and without the oracle")
    for axes, (title, found) in zip(others, shares.items(), strict=True):
        _points(axes, [title_of(name) for name in found], {"": list(found.values())})
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.set(title=title, ylabel="% of the baseline's failures")


def _order(figure: Figure, summary: StudySummary) -> None:
    rates, *others = _panels(figure, 5.5, *[3] * bool(summary.follows))
    probed = "prefix_1" not in measure_names(summary.conditions)
    _by_condition(rates, summary, joined=not probed)
    rates.set(title="Rates by history" if probed else "Prefix completion by history")
    for axes in others:
        measures = list(summary.follows.values())
        _points(axes, [f"The {name} one" for name in summary.follows], {"": [m.rate for m in measures]})
        _chance(axes, range(len(measures)), measures, joined=False)
        axes.set(title="Which history the choice fits", ylabel="% of choices when swapped")


def _forgetting(figure: Figure, summary: StudySummary) -> None:
    delays, levels = summary.by_delay(), summary.by_level()
    *others, last = _panels(figure, *[5.5] * bool(delays), 4.2)
    for axes in others:
        seconds = [condition.settings.delay for condition in delays.values()]
        _points(axes, seconds, _by_measure(delays), joined=True)
        _chance(axes, seconds, [c.measures.get("accuracy") for c in delays.values()], joined=True)
        axes.set(title="Choice accuracy against delay", xlabel="Extra delay (s)", xticks=seconds)
    _points(last, list(levels), _by_measure(levels), joined=True)
    _chance(last, range(len(levels)), [c.measures.get("accuracy") for c in levels.values()], joined=True)
    last.set(title="Choice accuracy against level")


def _causes(figure: Figure, summary: StudySummary) -> None:
    rates, changes = _panels(figure, 5.6, 5.4)
    figure.set_size_inches(11, 4.2)
    figure.suptitle(summary.statement[0], fontweight="bold")
    conditions = summary.conditions
    labels = [
        name.replace("-wiped", ",\nwiped").replace("-cues", "\ncues").replace("-", "\n")
        for name in conditions
    ]
    _points(rates, labels, _by_measure(conditions))
    _chance(
        rates, range(len(labels)), [c.measures.get("accuracy") for c in conditions.values()], joined=False
    )
    rates.set(title="Choice accuracy")
    for row, c in enumerate(summary.evidence):
        colour = OUTCOME_COLOURS["passed"] if c.clear else OUTCOME_COLOURS["idle"]
        changes.plot([100 * c.low, 100 * c.high], [row, row], color=colour, linewidth=1.6)
        changes.plot(100 * c.value, row, "o", color=colour, markerfacecolor=colour if c.clear else "white")
    names = [f"{c.a} → {c.b}" + f": {c.of}" * (c.of != "choices") for c in summary.evidence]
    changes.axvline(0, color=INK, linewidth=0.8)
    changes.set(
        title="Paired changes", xlabel="Points, with 95% interval. Filled: a clear gain", xlim=(-104, 104),
        yticks=range(len(names)), yticklabels=names, ylim=(max(len(names), 1) - 0.5, -0.5),
    )  # fmt: skip


def _generalization(figure: Figure, summary: StudySummary) -> None:
    effects = {name: effect for name, effect in summary.held_out.items() if effect.measures}
    if not effects:
        figure.suptitle(summary.statement[0], wrap=True)
        return
    panels = _panels(figure, *(max(3.6, 1 + 0.75 * len(effect.measures)) for effect in effects.values()))
    for axes, (name, effect) in zip(panels, effects.items(), strict=True):
        measures = list(effect.measures.values())
        labels = [
            measure_title(key).replace(" ", "\n").replace("pression", "-\npression")
            for key in effect.measures
        ]
        _points(axes, labels, {"Seen": [m.seen for m in measures], "Unseen": [m.unseen for m in measures]})
        _chance(axes, range(len(measures)), measures, joined=False)
        axes.set(title=f"Unseen {name}: {_VERDICTS[effect.verdict]}")


def _panels(figure: Figure, *widths: float) -> list[Axes]:
    """Adds a row of axes with the given widths in inches."""
    figure.set_size_inches(sum(widths), 3.7)
    return list(figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0])


def _rate(condition: ConditionSummary, name: str) -> Rate | None:
    return condition.measures[name].rate if name in condition.measures else None


def _plotted_measures(conditions: Mapping[str, ConditionSummary]) -> list[str]:
    """Returns the names of the measures to plot. Ordered rates appear only in the tables."""
    return [name for name in measure_names(conditions) if not name.endswith(ORDERED)]


def _by_measure(conditions: Mapping[str, ConditionSummary]) -> Series:
    return {
        title_of(name): [_rate(c, name) for c in conditions.values()]
        for name in _plotted_measures(conditions)
    }


def _by_condition(axes: Axes, summary: StudySummary, joined: bool) -> None:
    names = _plotted_measures(summary.conditions)
    series = {label: [_rate(c, name) for name in names] for label, c in summary.conditions.items()}
    _points(axes, [title_of(name) for name in names], series, joined)


def _points(
    axes: Axes, positions: Sequence[float] | Sequence[str], series: Series, joined: bool = False
) -> None:
    """Plots values with their intervals. Each series is shifted a little, so that none hides another."""
    xs = [x if isinstance(x, int | float) else number for number, x in enumerate(positions)]
    named = isinstance(positions[0], str)
    step = (0.06 if joined else 0.15) if named else 0.008 * (xs[-1] - xs[0])
    least, most = 0.0, 100.0
    for number, (label, values) in enumerate(series.items()):
        shift, colour = step * (number - (len(series) - 1) / 2), COLOURS[number]
        found = [(x + shift, value) for x, value in zip(xs, values, strict=True) if value]
        for x, value in found:
            ends = (
                -1e3 if value.low is None else 100 * value.low,
                1e3 if value.high is None else 100 * value.high,
            )
            axes.plot([x, x], ends, color=colour, linewidth=1.2, alpha=0.6)
            least = min(least, 100 * value.value, max(ends[0], -100))
            most = max(most, 100 * value.value, min(ends[1], 150))
        axes.plot(
            [x for x, _ in found], [100 * value.value for _, value in found], color=colour, label=label,
            marker=MARKERS[number], markersize=5, linewidth=1.4, linestyle="-" if joined else "none",
        )  # fmt: skip
    axes.set(ylim=(least - 4, most + 4), ylabel="%, with 95% interval")
    axes.grid(axis="y", color="#e4e7ec")
    if named:
        axes.set(xticks=xs, xticklabels=positions, xlim=(-0.5, len(xs) - 0.5))


def _chance(
    axes: Axes, xs: Sequence[float], measures: Sequence[Measure | PairedRate | None], joined: bool
) -> None:
    found = [(x, 100 * m.chance) for x, m in zip(xs, measures, strict=True) if m and m.chance is not None]
    axes.plot(
        [x for x, _ in found], [y for _, y in found], color=OUTCOME_COLOURS["wrong"], label="Chance",
        linestyle="--" if joined else "none", linewidth=1, marker="" if joined else "_", markersize=24,
    )  # fmt: skip


def _legend(axes: Axes) -> None:
    if labels := axes.get_legend_handles_labels()[1]:
        lines = (label.get_text().count("\n") for label in axes.get_xticklabels())
        below = -0.09 - 0.08 * bool(axes.get_xlabel()) - 0.055 * max(lines, default=0)
        columns = len(labels) if len(labels) <= 4 else 3
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, below), ncols=columns, columnspacing=1)
