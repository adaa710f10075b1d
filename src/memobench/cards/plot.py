"""Draws one board of the leaderboard."""

from matplotlib.figure import Figure

from memobench.cards.leaderboard import RankedBoard
from memobench.cards.tables import title_of
from memobench.report.drawing import PAGE_INCHES
from memobench.report.figure_parts import SERIES_COLOURS, percent_axis, short_label

MAX_ENTRIES = 30


def draw_board(figure: Figure, board: RankedBoard) -> None:
    """Draws the best entries' rates with their intervals, and a tick for each of several seeds."""
    axes, entries = figure.subplots(), board.entries[:MAX_ENTRIES]
    for row, entry in enumerate(entries):
        rate, colour = entry.rates[board.ranked_by], SERIES_COLOURS[0]
        axes.hlines(row, 100 * rate.low, 100 * rate.high, color=colour, alpha=0.3, linewidth=5)
        if len(rate.values) > 1:
            axes.vlines(
                [100 * value for value in rate.values], row - 0.3, row + 0.3, color=colour, linewidth=0.7
            )
        axes.plot(100 * rate.value, row, "o", color=colour, markersize=5)
    axes.set_yticks(range(len(entries)), [short_label(entry.name) for entry in entries])
    axes.set_ylim(len(entries) - 0.4, -0.6)
    cut = f" (the first {MAX_ENTRIES} entries)" * (len(board.entries) > MAX_ENTRIES)
    axes.set_xlabel(f"{title_of(board.ranked_by)} in %: the mean, its 95% interval and each seed{cut}")
    percent_axis(axes, "x")
    figure.set_size_inches(PAGE_INCHES, 0.6 + 0.22 * len(entries))
