"""Tiny tasks with known answers, played through the real pool, collector and update."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Episode, Spec, Step


@dataclass(frozen=True)
class Toy:
    """Each step shows one of two cues.

    `constant` pays 1 whatever is done. `match` pays 1 for naming the cue. `recall` shows a cue
    only on the first step, and pays for naming it on the last.
    """

    game: str = "match"
    length: int = 5
    truncates: bool = False
    fault: str = ""
    fault_marker: Path | None = None

    @property
    def spec(self):
        return Spec({"cue": ((2,), "float32")}, 2)

    def make(self, slots, seed, observations):
        return ToyEnv(self, slots, seed, observations)


class ToyEnv:
    def __init__(self, toy, slots, seed, observations):
        self.toy, self.slots, self.observations = toy, slots, observations
        self.keys = np.array([randomness.key(seed, slot) for slot in slots], np.uint64)

    def load(self, states=None):
        self.time = states[0]["time"] if states else 0
        self.show()

    def direct(self, orders):
        pass

    def close(self):
        pass

    def states(self):
        return [{"time": self.time, "has_torch": "torch" in sys.modules, "pid": os.getpid()} for _ in self.slots]

    def cues(self):
        moment = self.time // self.toy.length if self.toy.game == "recall" else self.time
        return (randomness.uniform(self.keys, moment) < 0.5).astype(int)

    def show(self):
        hidden = self.toy.game == "recall" and self.time % self.toy.length
        self.observations["cue"][:] = 0 if hidden else np.eye(2)[self.cues()]

    def step(self, actions, active=None):
        self.misbehave()
        toy, last = self.toy, (self.time + 1) % self.toy.length == 0
        rewards = (actions == self.cues()) | (toy.game == "constant")
        rewards = (rewards & (last or toy.game != "recall")).astype(np.float32)
        self.time += 1
        self.show()
        cuts = [{"cue": cue.copy()} if toy.truncates else None for cue in self.observations["cue"]]
        return Step(rewards, [Episode(s, toy.length, 0, c) for s, c in zip(self.slots, cuts, strict=True) if last])

    def misbehave(self):
        """At the fourth step of the first worker: once if there is a marker file, else every time."""
        marker = self.toy.fault_marker
        if not self.toy.fault or self.time != 3 or self.slots.start or (marker and marker.exists()):
            return
        if marker:
            marker.touch()
        self.observations["cue"][:] = 9
        if self.toy.fault == "exit":
            os._exit(3)
        if self.toy.fault == "hang":
            time.sleep(600)
        raise ValueError("the real cause")
