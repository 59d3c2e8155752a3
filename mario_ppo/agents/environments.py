"""Gymnasium environments in which a policy sees and does just what it does when it is scored."""

import dataclasses
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from mario_ppo.base.batch import Arrays
from mario_ppo.base.settings import Values
from mario_ppo.errors import InputError
from mario_ppo.evaluation.scoring import batch_seed
from mario_ppo.game.environment import MarioTask
from mario_ppo.other_games.environment import OtherTask

Env = gymnasium.Env[Any, Any]
Info = dict[str, Any]


def mario_env(task: MarioTask, render_mode: str | None, changes: Values) -> Env:
    settings = vars(task.game) | vars(task.observation) | vars(task.reward) | {"backend": task.backend}
    if changes.keys() & {"stages", "levels"}:
        settings = {name: settings[name] for name in settings if name not in ("world", "stage", "stages", "levels")}
    # The settings go into the spec, since gymnasium.make would take max_episode_steps for its own argument.
    spec = EnvSpec("MarioPPO-v0", "mario_ppo.gym:MarioGymEnv", kwargs=settings | changes, disable_env_checker=True)
    return gymnasium.make(spec, render_mode=render_mode)


class OtherGameEnv(Env):
    """`reset(seed=N)` starts the first episode of `eval --mode greedy --seed N`."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, task: OtherTask, render_mode: str | None) -> None:
        task, self.render_mode = dataclasses.replace(task, pictured=bool(render_mode)), render_mode
        self._game = task.make(range(1), batch_seed(0, "greedy", 0), task.spec.allocate(1))
        self._game.restarts_itself, self._is_playing = False, False
        self.metadata = self.metadata | {"render_fps": self._game.steps_per_second}
        boxes: dict[str, spaces.Space[Any]] = {
            name: spaces.Box(0, 255, shape, np.uint8) if dtype == "uint8" else spaces.Box(-np.inf, np.inf, shape)
            for name, (shape, dtype) in task.spec.observations.items()
        }
        self.observation_space = spaces.Dict(boxes) if len(boxes) > 1 else next(iter(boxes.values()))
        size = task.spec.actions
        self.action_space = spaces.Box(-np.inf, np.inf, (size,)) if task.spec.continuous else spaces.Discrete(size)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._is_playing = True
        if seed is None:
            self._game.restart(0)
        else:
            self._game.seed = batch_seed(seed, "greedy", 0)
            self._game.load()
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._is_playing:
            raise InputError("no episode is under way: call reset() before the next step")
        step = self._game.step(np.asarray(action)[None])
        self._is_playing = not step.episodes
        truncated = any(episode.last_observation for episode in step.episodes)
        return self._observation(), float(step.rewards[0]), bool(step.episodes) and not truncated, truncated, {}

    def render(self) -> Any:
        return self._game.screen(0) if self.render_mode else None

    def close(self) -> None:
        self._game.close()

    def _observation(self) -> Any:
        parts: Arrays = {name: array[0].copy() for name, array in self._game.observations.items()}
        return parts if len(parts) > 1 else next(iter(parts.values()))
