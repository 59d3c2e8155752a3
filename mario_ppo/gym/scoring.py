"""`mario_ppo.score`: any function from observations to actions, scored by the rules that our own policies are."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mario_ppo.agents.scores import as_path, check_mode, check_whole, score_stage, stage_or_levels
from mario_ppo.base.batch import Array, Arrays, Spec
from mario_ppo.base.settings import Values
from mario_ppo.errors import InputError
from mario_ppo.evaluation.scoring import Score, scoring_task
from mario_ppo.evaluation.settings import SOLVED_EPISODES, Mode
from mario_ppo.game.stages import parse_stage
from mario_ppo.gym.arguments import Shown, checked_actions, chosen_task
from mario_ppo.kernels.network import Choice


@dataclasses.dataclass
class _UsersPolicy:
    """Their function as a `Chooser`. Its `memory` is each episode's row, so that it can tell which still play."""

    spec: Spec
    act: Callable[[Any], Any]
    reset: Callable[[], object] | None
    observation: Shown
    temperature: float = 1.0

    def blank_memory(self, count: int) -> Array:
        """Called as each batch of episodes begins."""
        if self.reset:
            self._whole_batch = self.spec.allocate(count)
            self.reset()
        return np.arange(count)

    def choose(self, observations: Arrays, noise: Array | None, memory: Array | None = None) -> Choice:
        if self.reset:
            for name, array in observations.items():
                self._whole_batch[name][memory] = array
            observations = self._whole_batch
        actions = self.act(self.observation.of(observations))
        actions = checked_actions(actions, len(observations["frames"]), self.spec.actions)
        return Choice(actions[memory] if self.reset else actions, None, None, memory)

    def load_weights(self, weights: Arrays) -> None:
        raise TypeError("a function has no weights")

    def quickest(self) -> "_UsersPolicy":
        return self


def score(
    act: Callable[[Any], Any],
    mode: Mode = "sampled",
    *,
    stage: str | int | None = None,
    episodes: int = SOLVED_EPISODES,
    seed: int = 0,
    workers: int = 0,
    map: str | Path | None = None,
    reset: Callable[[], object] | None = None,
    **settings: Any,
) -> Score:
    """Play `act` in the environment that `gymnasium.make_vec` gives for these `settings`.

    `act` is given a batch with the observation of each episode that has not ended, and gives their actions. It should
    sample them unless the mode is `greedy`. The mode decides the idle frames, the sticky frames and when an episode
    ends, whatever the settings say. `map` is a .png or .pdf file to draw the episodes in.

    For a policy with a memory, give `reset`. It is called before each batch of episodes, and each episode then keeps
    its row until all have ended. An `Agent`'s own `act` brings its settings and its `reset` with it.
    """
    check_mode(mode)
    check_whole(1, episodes=episodes)
    check_whole(0, seed=seed, workers=workers)
    if not callable(act) or not (reset is None or callable(reset)):
        raise InputError("act and reset must be functions: give one from a batch of observations to their actions")
    if isinstance(stage, int):  # as the environment takes it, beside `world`
        stage = f"{settings.pop('world', 1)}-{stage}"
    stage = stage_or_levels(stage, settings.pop("levels", None))
    if _is_an_agents(act):
        agent = act.__self__  # type: ignore[attr-defined]
        agent.reset(seed=seed)
        act, settings = functools.partial(agent.act, greedy=mode == "greedy"), _settings_of(agent, stage, settings)
        reset = agent.reset if agent.settings["lstm"] else None

    shown = Shown(settings.pop("observation", "stack"))
    task = chosen_task(settings.pop("preset", "fast"), shown.settings(settings))
    played = [parse_stage(stage, task.game.rom)] if stage else task.game.played_stages
    if len(played) > 1:
        raise InputError("a score is of one stage, level file or set of generated levels: call score for each")
    task = scoring_task(task, played[0], mode)
    policy = _UsersPolicy(task.spec, act, reset, shown)
    return score_stage(policy, task, mode, episodes, seed, workers, as_path("map", map) if map else None)


def _is_an_agents(act: object) -> bool:
    """Told by name, since importing `Agent` would import torch."""
    return (getattr(act, "__module__", ""), getattr(act, "__qualname__", "")) == ("mario_ppo.agents.agent", "Agent.act")


def _settings_of(agent: Any, stage: str | None, changes: Values) -> Values:
    if agent.settings["env"]:
        raise InputError(f"this agent plays {agent.settings['env']}, and this is only for Mario: use agent.score")
    spec = agent.make_env(stage, **changes).spec
    return {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
