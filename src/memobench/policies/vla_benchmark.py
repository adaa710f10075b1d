"""The public name under which vla-eval's runner loads the benchmark in `memobench.gym.vla_benchmark`."""

from memobench.gym.vla_benchmark import MemoryBenchmark

__all__ = ["MemoryBenchmark"]
