"""Batch policies whose every reply depends on all that their episode has seen, and on nothing else."""

import os
import signal
import time
import zlib
from pathlib import Path

import numpy as np
import psutil

import memobench


def seen(frame, before):
    picture = b"" if frame.image is None else frame.image.tobytes()
    return zlib.crc32(frame.state.tobytes() + picture + repr((frame.objects, frame.visit)).encode(), before)


def chunk(memory):
    return np.random.default_rng(memory).uniform(-0.2, 0.2, (50, 7))


class PlainChecksum(memobench.Policy):
    """What `Checksum` must equal, written as a policy of one episode."""

    history = 20

    def reset(self):
        self.memory = 0

    def observe(self, frame):
        self.memory = seen(frame, self.memory)

    def act(self, observation):
        self.observe(observation)
        return chunk(self.memory)

    def choose(self, observation):
        self.observe(observation)
        return self.memory % len(observation.options)


class Checksum(memobench.BatchPolicy):
    history, batch_size = 20, 4

    def __init__(self):
        self.memory, self.ids, self.batches, self.records = {}, [], [], {}

    def begin_episode(self, episode):
        self.memory[episode] = 0
        self.ids.append(episode)

    def forget_episode(self, episode):
        del self.memory[episode]

    def observe_batch(self, episodes, frames):
        for episode, new in zip(episodes, frames, strict=True):
            for frame in new:
                self.memory[episode] = seen(frame, self.memory[episode])

    def recall(self, episodes, observations):
        self.observe_batch(episodes, [[observation] for observation in observations])
        self.batches.append(episodes)
        for episode, observation in zip(episodes, observations, strict=True):
            observation.notes.update(memory=self.memory[episode], batch=len(episodes))
        # Like a real model, it takes long enough for other episodes to come up.
        # `Struck` needs a batch of several after the third. Until one comes, up to 8 calls take longer.
        alone = 4 <= len(self.batches) < 12 and max(map(len, self.batches[3:])) == 1
        time.sleep((0.3 if alone else 0.02) * (len(self.memory) > 1))
        return [self.memory[episode] for episode in episodes]

    def act_batch(self, episodes, observations):
        return np.array([chunk(memory) for memory in self.recall(episodes, observations)])

    def choose_batch(self, episodes, observations):
        memories = self.recall(episodes, observations)
        return [memory % len(one.options) for memory, one in zip(memories, observations, strict=True)]


class Told(Checksum):
    def episode_scored(self, episode, record):
        self.records[episode] = record
        if folder := os.environ.get("TOLD"):
            Path(folder, f"{record.task} {record.index}").write_text(str(self.memory[episode]))


class Weighted(Checksum):
    """Has weights, and keeps learned-looking arrays as its episodes' memories."""

    def __init__(self, seed):
        super().__init__()
        self.weights, self.features = np.random.default_rng(seed).normal(size=100), {}

    def begin_episode(self, episode):
        super().begin_episode(episode)
        self.features[episode] = np.random.default_rng(episode).normal(size=100)


class Struck(Checksum):
    """Does what `STRIKE` says in the first batch of several episodes. The file `MARKER` keeps it to once."""

    def recall(self, episodes, observations):
        memories, marker = super().recall(episodes, observations), Path(os.environ["MARKER"])
        if len(episodes) > 1 and len(self.batches) > 3 and not marker.exists():
            children = psutil.Process().children()
            marker.write_text(" ".join(str(child.pid) for child in children))
            if os.environ["STRIKE"] == "hang":
                time.sleep(3600)
            os.kill(children[0].pid if os.environ["STRIKE"] == "simulator" else os.getpid(), signal.SIGKILL)
        return memories


class Raising(Checksum):
    def recall(self, episodes, observations):
        if int(os.environ["CULPRIT"]) in (memories := super().recall(episodes, observations)):
            raise ValueError("No memory left.")
        return memories


class Mixing(Checksum):
    """Each reply depends on the other episodes of its batch."""

    def recall(self, episodes, observations):
        memories = super().recall(episodes, observations)
        return [sum(memories)] * len(memories)
