"""The MuJoCo world: robot, controller, fixtures, objects, cameras and predicates."""
