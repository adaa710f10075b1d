"""Statistics over a whole export, and the check that π0.5 can normalise by them."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack

import msgspec
import numpy as np

from memobench.datasets.demonstration import Floats

QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
MIN_SPREAD = {"action": 0.01, "state": 0.001}
"""The least distance between the 1st and the 99th percentile. States are in metres and radians."""
MAX_NORMALISED = 15.0


class DimensionStats(msgspec.Struct, frozen=True):
    """The statistics of one dimension of the actions or the states. `qNN` is the NNth percentile."""

    name: str
    min: float
    max: float
    mean: float
    std: float
    q01: float
    q10: float
    q50: float
    q90: float
    q99: float

    @property
    def spread(self) -> float:
        return self.q99 - self.q01

    @property
    def extreme(self) -> float:
        """The largest magnitude of a value once `q01` and `q99` are mapped to −1 and 1, as openpi does."""
        return max(abs(2 * (value - self.q01) / (self.spread + 1e-6) - 1) for value in (self.min, self.max))


class ColumnBuffer(ExitStack):
    """Gathers rows on disk, so that exact quantiles need only one dimension in memory at a time."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._files = {name: self.enter_context(tempfile.TemporaryFile()) for name in names}  # noqa: SIM115

    def add(self, rows: Floats) -> None:
        for file, column in zip(self._files.values(), rows.T, strict=True):
            file.write(column.tobytes())

    def dimensions(self) -> tuple[DimensionStats, ...]:
        found = []
        for name, file in self._files.items():
            file.seek(0)
            values = np.frombuffer(file.read(), np.float32).astype(np.float64)
            moments = values.min(), values.max(), values.mean(), values.std()
            quantiles = np.quantile(values, QUANTILES, overwrite_input=True)
            found.append(DimensionStats(name, *map(float, (*moments, *quantiles))))
        return tuple(found)


def normalisation_warnings(statistics: dict[str, tuple[DimensionStats, ...]]) -> list[str]:
    """Returns a warning for each dimension that normalising by percentiles would blow up."""
    found = []
    for kind, dimensions in statistics.items():
        for dimension in dimensions:
            if dimension.spread <= MIN_SPREAD[kind]:
                warning = f"is flat: its 1st and 99th percentiles are {dimension.spread:.2g} apart"
            elif dimension.extreme > MAX_NORMALISED:
                warning = f"has outliers: normalised by percentiles, it reaches {dimension.extreme:.0f}"
            else:
                continue
            found.append(
                f"The {kind} {dimension.name} {warning}. That harms π0.5's training. "
                "Export more tasks or episodes."
            )
    return found
