"""Records how each task behaves, so that the tests notice any change that can move scores.

After such a change, raise the version of each task that it moves, and run this file to record that version.
"""

import hashlib
import json
import re
import sys
from pathlib import Path

import msgspec
import numpy as np

from memobench import Settings
from memobench.core.policy import BuiltinPolicy
from memobench.core.taxonomy import LEVELS
from memobench.envs.native.animation import watch_poses
from memobench.envs.native.expert import Expert
from memobench.envs.native.replay import render_step
from memobench.envs.native.run_episode import run_episode
from memobench.sim.world import ArmKinematics, resting_pose
from memobench.tasks.episode_spec import Watch
from memobench.tasks.registry import all_versions, select_tasks
from memobench.tasks.task import EpisodeKey

SAMPLES = Path(__file__).parent / "samples"
TASKS = [version for task in select_tasks("core,long") for version in all_versions(task)]
TOLERANCES = {"steps": 2, "hand_mm": 3, "objects_mm": 3, "picture": 2}
"""Another CPU or GL driver may differ in the last bits. Everything else must be equal."""


def file_of(version):
    return SAMPLES / ("reference.json" if version == 1 else f"reference-v{version}.json")


def recorded(version):
    """The measurements of this version of each task that has it, by name."""
    return json.loads(file_of(version).read_text()) if file_of(version).exists() else {}


def measure(task):
    settings = Settings(level="easy" if task.continuing else "standard")
    record, trace = run_episode(task, 0, BuiltinPolicy(Expert()), settings)
    scene, arm = trace.timeline.scene, ArmKinematics()
    driven = trace.poses[:-1][~trace.watching]
    places = [trace.poses[-1][scene.layout.channels[body.name]][:3] for body in scene.bodies if body.mass]
    shots = ((trace.timeline.cues[0].stop - 1, "agentview"), (record.checkpoints[0].opened, "wrist"))
    images = [
        render_step(trace, step, camera, 224).reshape(4, 56, 4, 56, 3).mean(axis=(1, 3))
        for step, camera in shots
    ]
    return {
        "version": task.version,
        "scripts": [fingerprint(task, level) for level in LEVELS],
        "verdicts": [f"{verdict.outcome}: {verdict.chosen}" for verdict in record.checkpoints],
        "steps": [verdict.step for verdict in record.checkpoints],
        "hand_mm": rounded_integers([1000 * arm.state(pose)[:3] for pose in driven[20:160:20]]),
        "objects_mm": rounded_integers(1000 * np.array(places)),
        "picture": rounded_integers(images),
    }


def fingerprint(task, level):
    """A hash of the bodies, videos, texts, step limits and answers of a few episodes."""
    parts = []
    for index in (0,) if task.continuing else (0, 7, 14):
        spec = task.episode_spec(EpisodeKey(task.name, level, "test", index))
        parts += [
            spec.scene,
            [(d.right, list(d.checkpoint.choices), d.checkpoint.text(d.events)) for d in spec.decisions],
        ]
        if task.continuing:
            parts += map(outline, spec.segments)
            continue
        pose = resting_pose(spec.scene, spec.start)
        for segment in spec.segments:
            if not isinstance(segment, Watch):
                parts += [segment.instruction, segment.limit]
            elif index == 0:
                *video, pose = watch_poses(spec.scene, segment, pose)
                parts.append(np.sum([*video, pose], axis=0).tolist())
    text = msgspec.json.encode(parts).decode()
    # The offset keeps round figures off the boundary between two roundings.
    rounded = re.sub(r"-?\d+(\.\d+(e-?\d+)?|e-?\d+)", lambda m: str(round(float(m[0]) * 1e4 + 0.123)), text)
    return hashlib.sha256(rounded.encode()).hexdigest()[:12]


def outline(segment):
    """A segment of a long episode, whose video has too many frames: each move is sampled once."""
    watch = segment if isinstance(segment, Watch) else segment.meanwhile
    moves = watch.animations if watch else []
    middles = [float(sum(values.sum() for values in move.at(0.5).values())) for move in moves]
    return segment.instruction, segment.steps, [move.steps for move in moves], middles


def rounded_integers(values):
    return np.rint(values).astype(int).ravel().tolist()


def moved(old, new):
    """The names of the measurements that differ."""

    def same(name):
        if name not in TOLERANCES or np.shape(old[name]) != np.shape(new[name]):
            return old[name] == new[name]
        return np.allclose(old[name], new[name], rtol=0, atol=TOLERANCES[name])

    return [name for name in new if not same(name)]


if __name__ == "__main__":
    for task in TASKS:
        entries, new = recorded(task.version), measure(task)
        if task.name not in entries:
            lines = (
                f"{json.dumps(name)}: {json.dumps(entry, separators=(',', ':'))}"
                for name, entry in (entries | {task.name: new}).items()
            )
            file_of(task.version).write_text("{\n" + ",\n".join(lines) + "\n}\n")
        elif changes := moved(entries[task.name], new):
            sys.exit(f"{task.name}@{task.version} has moved in {', '.join(changes)}. Give it a new version.")
