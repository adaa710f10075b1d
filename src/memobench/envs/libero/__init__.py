"""LIBERO as a second simulator, for task folders in the format of the paper's authors."""

import memobench.sim  # noqa: F401 (it corrects the GL variables, before a module here imports `mujoco`)
