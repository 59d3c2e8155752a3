"""A route, walked once: what a policy would have seen and done at each step, and where Mario was."""

from dataclasses import dataclass

import numpy as np

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.game.actions import nearest_action
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.memory import Facts, Numbers
from mario_ppo.game.stages import Stage
from mario_ppo.game.stepper import Stepper

_ONLY = np.array([0])


@dataclass(frozen=True)
class Trail:
    """Each field has a row for each step, from before that step."""

    snapshots: list[bytes]
    observations: Arrays
    facts: Facts
    floors: Numbers
    actions: Array
    """The policy's action that is nearest to what the route then pressed."""

    def step_beside(self, place: Facts) -> int:
        """The first step at which the route was as far right as `place`, in the same area."""
        return int(np.argmax((self.facts.area == place.area) & (self.facts.x >= place.x)))


def last_floors(frames: Facts, before: Numbers) -> Numbers:
    """The height at which each console's Mario last stood, after these frames."""
    for on_ground, y in zip(frames.on_ground, frames.y, strict=True):
        before = np.where(on_ground, y, before)
    return before


def walk(task: MarioTask, stage: Stage, route: bytes) -> Trail:
    """`route` has the buttons of each frame."""
    consoles, seen = Consoles("native", 1, task.game.rom), task.spec.allocate(1)
    stepper, action_buttons = Stepper(consoles, task.views, seen), task.action_buttons
    consoles.start(0, stage)
    floor, steps = stepper.begin(0).y, []
    for first in range(0, len(route), task.game.frame_skip):
        frames = route[first : first + task.game.frame_skip]
        action = nearest_action(action_buttons, frames)
        copies = {name: array[0].copy() for name, array in seen.items()}
        steps.append((consoles.emulator.save(0), copies, consoles.facts(_ONLY).watched[0], floor[0], action))
        stepped = stepper.step(_ONLY, np.frombuffer(frames, np.uint8)[:, None], np.array([action]))
        floor = last_floors(stepped.facts, floor)
    snapshots, observations, watched, floors, actions = zip(*steps, strict=True)
    stacked = {name: np.stack([each[name] for each in observations]) for name in seen}
    return Trail(list(snapshots), stacked, Facts(np.stack(watched)), np.array(floors), np.array(actions, np.int64))
