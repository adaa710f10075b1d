"""Checkouts of NVIDIA/Isaac-GR00T, for the tests that run its real code.

List their paths in MEMOBENCH_GROOT, separated as in PATH. Without it, those tests are skipped.
"""

import os
from pathlib import Path

import pytest

_PATHS = [Path(path) for path in os.environ.get("MEMOBENCH_GROOT", "").split(os.pathsep) if path]
each_checkout = pytest.mark.parametrize("checkout", _PATHS, ids=[path.name for path in _PATHS])
