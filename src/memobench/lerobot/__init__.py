"""LeRobot 0.7 in both directions: its checkpoints as `lerobot:PATH`, and our tasks as its env `memobench`.

`--env.discover_packages_path=memobench.lerobot` makes LeRobot import every module here. Only `scheme` can be
imported without LeRobot.
"""
