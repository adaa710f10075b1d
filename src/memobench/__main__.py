"""`python -m memobench`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the working folder first, where its files would hide modules.
    if not sys.flags.safe_path and os.path.realpath(sys.path[0]) == os.path.realpath(os.curdir):
        del sys.path[0]

    from memobench.cli.main import main

    sys.exit(main())
