"""A route, walked once: what a policy would have seen and done at each step, and the places that it passes."""

from dataclasses import dataclass

import numpy as np

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.game.actions import nearest_action
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.memory import Facts, Numbers
from mario_ppo.game.stages import Stage
from mario_ppo.game.starts import Scene
from mario_ppo.game.stepper import Stepper

_ONLY = np.array([0])


@dataclass(frozen=True)
class Trail:
    """Each field has a row for each step, from before that step."""

    scenes: list[Scene]
    facts: Facts
    floors: Numbers
    actions: Array
    """The policy's action that is nearest to what the route then pressed."""

    @property
    def observations(self) -> Arrays:
        return {name: np.stack([scene.views[0][name] for scene in self.scenes]) for name in self.scenes[0].views[0]}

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
    consoles, views = Consoles("native", 1), task.spec.allocate_views(1)
    stepper = Stepper(consoles, task.views, views)
    consoles.start(0, stage)
    stepper.begin(0)
    before = consoles.facts(_ONLY).watched
    floor, held, steps = Facts(before).y, 0, []
    for first in range(0, len(route), task.game.frame_skip):
        frames = route[first : first + task.game.frame_skip]
        action = nearest_action(task.action_buttons, frames)
        seen = [{name: array[0].copy() for name, array in view.items()} for view in views]
        steps.append((Scene(consoles.emulator.save(0), seen, held), consoles.facts(_ONLY).watched[0], floor[0], action))
        facts = stepper.step(_ONLY, np.frombuffer(frames, np.uint8)[:, None], np.array([action]), before).facts
        before, floor, held = facts.watched[-1], last_floors(facts, floor), task.action_buttons[action]
    scenes, watched, floors, actions = zip(*steps, strict=True)
    return Trail(list(scenes), Facts(np.stack(watched)), np.array(floors), np.array(actions, np.int64))
