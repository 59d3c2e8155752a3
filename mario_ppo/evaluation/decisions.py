"""What a policy saw, thought and chose at one step, and which parts of the picture its choice rested on."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.game.environment import MarioTask
from mario_ppo.kernels.network import Choice, Chooser

_ROWS, _COLUMNS = 8, 10  # of the heat map


@dataclass(frozen=True)
class Decision:
    action_buttons: tuple[int, ...]
    probabilities: Array
    action: int
    value: float

    view: Array | None
    """The newest picture of the stack, if the policy sees pictures."""

    heat: Array | None
    """For each patch of the view, how much the log-odds of the action change when that patch is blanked."""


class Witness:
    """Stands in for a policy that plays one console. It chooses as the policy does, and tells each decision."""

    def __init__(self, policy: Chooser, task: MarioTask, on_decision: Callable[[Decision], None]) -> None:
        self.spec, self.temperature = policy.spec, policy.temperature
        self._policy, self._task, self._on_decision = policy.quickest(), task, on_decision

    def choose(self, observations: Arrays, noise: Array | None, memory: Array | None = None) -> Choice:
        choice = self._policy.choose(observations, noise, memory)
        assert choice.log_probs is not None and choice.values is not None
        action, view, heat = int(choice.actions[0]), None, None
        if self._task.observation.observe == "pixels":
            view = np.split(observations["frames"][0], self._task.observation.stack)[-1].copy()
            changes = _log_odds(self._with_each_patch_blank(observations, memory), action) - _log_odds(choice, action)
            heat = np.abs(changes).reshape(_ROWS, _COLUMNS)
        buttons, probabilities = tuple(self._task.action_buttons), np.exp(choice.log_probs[0])
        self._on_decision(Decision(buttons, probabilities, action, float(choice.values[0]), view, heat))
        return choice

    def blank_memory(self, count: int) -> Any:
        return self._policy.blank_memory(count)

    def load_weights(self, weights: Arrays) -> None:
        self._policy.load_weights(weights)

    def quickest(self) -> "Witness":
        return self

    def _with_each_patch_blank(self, observations: Arrays, memory: Array | None) -> Choice:
        """A blank patch has its channel's median, which is the sky's shade."""
        frames, count = observations["frames"][0], _ROWS * _COLUMNS
        backdrop = np.median(frames, axis=(1, 2), keepdims=True)
        copies = {name: array.repeat(count, axis=0) for name, array in observations.items()}
        rows = itertools.pairwise(np.arange(_ROWS + 1) * frames.shape[1] // _ROWS)
        columns = itertools.pairwise(np.arange(_COLUMNS + 1) * frames.shape[2] // _COLUMNS)
        for copy, (down, across) in zip(copies["frames"], itertools.product(rows, columns), strict=True):
            copy[:, slice(*down), slice(*across)] = backdrop
        return self._policy.choose(copies, None, None if memory is None else memory.repeat(count, axis=0))


def _log_odds(choice: Choice, action: int) -> Array:
    """Unlike its probability, these still move when the policy is all but sure of the action."""
    assert choice.log_probs is not None
    others = np.logaddexp.reduce(np.delete(choice.log_probs, action, axis=1), axis=1)
    return np.asarray(choice.log_probs[:, action] - others)
