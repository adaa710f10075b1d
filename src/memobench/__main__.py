"""`python -m memobench`."""

import sys

from memobench.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
