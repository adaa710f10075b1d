"""The MuJoCo simulation: the robot and its controller, fixtures, objects, rendering and predicates.

Lengths are in metres, angles in radians and quaternions in wxyz order, unless a name or a docstring says
otherwise. In the world frame, x points from the robot toward the `agentview` camera, y to the right of that
camera's image, and z up. A scene's state is one pose vector, whose named slices are called channels;
`memobench.core.scene.Layout` lists them.
"""

from memobench.sim.gl import correct_variables

correct_variables()  # Before any module of this package imports `mujoco`.
