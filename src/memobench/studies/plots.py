"""A study's figure. It holds none of the user's text."""

import io
from collections.abc import Mapping, Sequence
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from memobench.metrics.intervals import Rate
from memobench.metrics.rates import ORDERED
from memobench.report.palette import COLOURS, INK, OUTCOME_COLOURS, STYLE
from memobench.studies.failure_shares import Share
from memobench.studies.summary import Condition, Measure, StudySummary
from memobench.studies.wording import by_delay, by_level, measure_names, title_of

MARKERS = "os^D"

Series = Mapping[str, Sequence[Rate | Share | None]]


def plot(outcome: StudySummary, format: Literal["svg", "pdf", "png"]) -> bytes:
    """Of a complete study."""
    draw = {"replan": _replan, "oracle": _oracle, "order": _order, "forgetting": _forgetting}[outcome.study]
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    buffer = io.BytesIO()
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(layout="constrained")
        draw(figure, outcome)
        for axes in figure.axes:
            _legend(axes)
        figure.savefig(buffer, format=format, metadata=undated, dpi=110)
    return buffer.getvalue()


def _replan(figure: Figure, outcome: StudySummary) -> None:
    (axes,) = _panels(figure, 6)
    counts = [condition.settings.replan for condition in outcome.conditions.values()]
    _points(axes, counts, _by_measure(outcome.conditions), joined=True)
    axes.set(title="Rates against replanning", xlabel="Actions executed of each chunk", xticks=counts)


def _oracle(figure: Figure, outcome: StudySummary) -> None:
    closed = {
        name: outcome.gap_closed[name] for name in _drawn(outcome.conditions) if name in outcome.gap_closed
    }
    shares = {"Gap closed": closed, "Failures by cause": outcome.failure_split}
    shares = {title: found for title, found in shares.items() if found}
    rates, *others = _panels(figure, 5, *[2.6] * len(shares))
    _by_condition(rates, outcome, joined=False)
    rates.set(title="Rates with and without the oracle")
    for axes, (title, found) in zip(others, shares.items(), strict=True):
        _points(axes, [title_of(name) for name in found], {"": list(found.values())})
        axes.axhline(0, color=INK, linewidth=0.8)
        axes.set(title=title, ylabel="% of the baseline's failures")


def _order(figure: Figure, outcome: StudySummary) -> None:
    rates, *others = _panels(figure, 5.5, *[3] * bool(outcome.follows))
    probed = "prefix_1" not in measure_names(outcome.conditions)
    _by_condition(rates, outcome, joined=not probed)
    rates.set(title="Rates by history" if probed else "Prefix completion by history")
    for axes in others:
        measures = list(outcome.follows.values())
        _points(axes, [f"The {name} one" for name in outcome.follows], {"": [m.rate for m in measures]})
        _chance(axes, range(len(measures)), measures, joined=False)
        axes.set(title="Which history the choice fits", ylabel="% of choices when swapped")


def _forgetting(figure: Figure, outcome: StudySummary) -> None:
    delays, levels = by_delay(outcome), by_level(outcome)
    *others, last = _panels(figure, *[5.5] * bool(delays), 4.2)
    for axes in others:
        seconds = [condition.settings.delay for condition in delays.values()]
        _points(axes, seconds, _by_measure(delays), joined=True)
        _chance(axes, seconds, [c.measures.get("accuracy") for c in delays.values()], joined=True)
        axes.set(title="Choice accuracy against delay", xlabel="Extra delay (s)", xticks=seconds)
    _points(last, list(levels), _by_measure(levels), joined=True)
    _chance(last, range(len(levels)), [c.measures.get("accuracy") for c in levels.values()], joined=True)
    last.set(title="Choice accuracy against level")


def _panels(figure: Figure, *widths: float) -> list[Axes]:
    figure.set_size_inches(sum(widths), 3.7)
    return list(figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0])


def _rate(condition: Condition, name: str) -> Rate | None:
    return condition.measures[name].rate if name in condition.measures else None


def _drawn(conditions: Mapping[str, Condition]) -> list[str]:
    """The ordered rates of a study on LIBERO are left to its tables."""
    return [name for name in measure_names(conditions) if not name.endswith(ORDERED)]


def _by_measure(conditions: Mapping[str, Condition]) -> Series:
    return {title_of(name): [_rate(c, name) for c in conditions.values()] for name in _drawn(conditions)}


def _by_condition(axes: Axes, outcome: StudySummary, joined: bool) -> None:
    names = _drawn(outcome.conditions)
    series = {label: [_rate(c, name) for name in names] for label, c in outcome.conditions.items()}
    _points(axes, [title_of(name) for name in names], series, joined)


def _points(
    axes: Axes, places: Sequence[float] | Sequence[str], series: Series, joined: bool = False
) -> None:
    """Values with their intervals. The series stand a little apart, so that none hides another."""
    xs = [place if isinstance(place, int | float) else number for number, place in enumerate(places)]
    named = isinstance(places[0], str)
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
        axes.set(xticks=xs, xticklabels=places, xlim=(-0.5, len(xs) - 0.5))


def _chance(axes: Axes, xs: Sequence[float], measures: Sequence[Measure | None], joined: bool) -> None:
    found = [(x, 100 * m.chance) for x, m in zip(xs, measures, strict=True) if m and m.chance is not None]
    axes.plot(
        [x for x, _ in found], [y for _, y in found], color=OUTCOME_COLOURS["wrong"], label="Chance",
        linestyle="--" if joined else "none", linewidth=1, marker="" if joined else "_", markersize=24,
    )  # fmt: skip


def _legend(axes: Axes) -> None:
    if labels := axes.get_legend_handles_labels()[1]:
        below = -0.17 if axes.get_xlabel() else -0.09
        columns = len(labels) if len(labels) <= 4 else 3
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, below), ncols=columns, columnspacing=1)
