"""Checks what a caller gives to an environment's constructor and to its `reset` and `step`."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.base.settings import Values
from mario_ppo.config.choices import choose, plain_values
from mario_ppo.emulator import resolve_backend
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Rom
from mario_ppo.errors import InputError, suggest
from mario_ppo.game.actions import parse_actions
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.memory import Flags
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage, level_stages, parse_stages

_DEFAULTS = {
    # Most libraries want a bare image of the screen, so the lens and past actions come only on request.
    "view": "plain",
    "past_actions": 0,
    # `gymnasium.make` keeps this keyword for its own TimeLimit wrapper, so a limit of ours would cut in first.
    # The game's clock still ends every episode.
    "max_episode_steps": 2**62,
}
# Programs rely on the shape of an observation and on how episodes start, so these do not follow training's defaults.
_UNLESS_PRESET: Values = {"colour": "ink", "varied_starts": 0.0}
_ONE_MOMENT: Values = {"stack": 1, "past_actions": 0, "max_pool": False}
_WHOLE_SCREEN: Values = {"height": SCREEN_HEIGHT, "width": SCREEN_WIDTH, "crop_top": 0, "crop_bottom": 0}
_VIEWS: dict[str, Values] = {
    "stack": {},
    "screen": _ONE_MOMENT | _WHOLE_SCREEN | {"colour": "rgb", "resize": "area"},
    "ram": _ONE_MOMENT | {"observe": "ram"},
    "tiles": _ONE_MOMENT | {"observe": "tiles"},
}
_SECTIONS = GameSettings, ObservationSettings, RewardSettings
_KEYWORDS = [
    "preset",
    "observation",
    "backend",
    *(each.name for kind in _SECTIONS for each in dataclasses.fields(kind)),
]


def chosen_task(preset: str, settings: Values) -> MarioTask:
    if unknown := settings.keys() - _KEYWORDS:
        remedy = suggest(min(unknown), _KEYWORDS, "give only game, observation and reward settings")
        raise InputError(f"the environment has no setting {min(unknown)!r}: {remedy}")
    own_actions = () if isinstance(settings.get("actions", ""), str) else parse_actions(settings["actions"])
    settings = {name: str(value) if isinstance(value, Path) else value for name, value in settings.items()}
    named = {name: value for name, value in settings.items() if not (name == "actions" and own_actions)}
    choices = choose(preset, None, _DEFAULTS | plain_values(named))
    task = dataclasses.replace(choices, preset=_UNLESS_PRESET | choices.preset).config().mario
    if task.game.stages and (task.game.world, task.game.stage) != (1, 1):
        raise InputError(
            f"world and stage have no effect, as the stages are already {task.game.stages}: leave them out"
        )
    if task.game.levels and (task.game.stages or (task.game.world, task.game.stage) != (1, 1)):
        raise InputError("levels stands in place of the game's own stages: leave out world, stage and stages")
    return dataclasses.replace(task, own_actions=own_actions, backend=resolve_backend(task.backend))


@dataclasses.dataclass(frozen=True)
class Shown:
    """What the keyword `observation` asks for. All but `stack` are of one moment, for a caller's own wrappers."""

    kind: str

    def __post_init__(self) -> None:
        if self.kind not in tuple(_VIEWS):
            raise InputError(f"observation cannot be {self.kind!r}: give 'stack', 'screen', 'ram' or 'tiles'")

    def settings(self, given: Values, draws_screen: bool = True) -> Values:
        """The caller's, and the view that gives this observation. Who draws the screen itself gets the cheapest."""
        for field in dataclasses.fields(ObservationSettings) if self.kind != "stack" else ():
            if field.name in given:
                raise InputError(f"{field.name} has no effect on observation={self.kind!r}: leave out one of the two")
        return given | _VIEWS["ram" if self.kind == "screen" and not draws_screen else self.kind]

    def of(self, batch: Arrays) -> Any:
        """A copy, which is the caller's to keep."""
        if len(batch) > 1:
            return {name: array.copy() for name, array in batch.items()}
        frames = batch["frames"].transpose(0, 2, 3, 1) if self.kind == "screen" else batch["frames"]
        return frames.reshape(len(frames), -1).copy() if self.kind == "ram" else frames.copy()


def autoreset(mode: AutoresetMode | str) -> AutoresetMode:
    with contextlib.suppress(ValueError):
        return AutoresetMode(mode)
    raise InputError(f"autoreset_mode cannot be {mode!r}: give 'NextStep', 'SameStep' or 'Disabled'")


def checked_actions(actions: Any, count: int, choices: int) -> Array:
    with contextlib.suppress(ValueError):  # from a ragged list
        array = np.asarray(actions)
        if array.dtype.kind in "iu" and array.shape == (count,) and 0 <= array.min() <= array.max() < choices:
            return array
    given = " ".join(repr(actions).split())[:60]
    raise InputError(f"{given} is not in the action space: give each environment an integer from 0 to {choices - 1}")


def reset_options(options: Mapping[str, Any], count: int, rom: Rom) -> tuple[Flags, tuple[Stage, ...]]:
    """Which environments to reset, and the stages to choose from if the caller named any."""
    known = "stages", "levels", "reset_mask"
    for name in options:
        if name not in known:
            remedy = suggest(str(name), known, "give stages, levels or reset_mask")
            raise InputError(f"reset has no option {name!r}: {remedy}")
    mask = np.asarray(options.get("reset_mask", np.ones(count, bool)))
    if mask.dtype != bool or mask.shape != (count,):
        raise InputError(f"reset_mask does not fit: give an array of {count} booleans, one for each environment")
    stages = plain_values(options).get("stages")
    if levels := options.get("levels"):
        if stages:
            raise InputError("levels stands in place of the game's own stages: give reset one of the two")
        return mask, level_stages(str(levels), rom)
    return mask, () if stages in (None, []) else parse_stages(str(stages), rom)
