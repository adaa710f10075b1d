import os

from hypothesis import settings

# One core for each test process, as in a worker.
for name, value in (("LP_NUM_THREADS", "0"), ("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")):
    os.environ.setdefault(name, value)

settings.register_profile("memobench", derandomize=True, deadline=None, database=None)
settings.load_profile("memobench")
