"""The game as a Gymnasium environment: `gymnasium.make("mario_ppo.gym:MarioPPO-v0", world=1, stage=1)`.

Keyword arguments are a `preset` and any game, observation or reward setting.
"""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mario_ppo.base.batch import Array
from mario_ppo.config.choices import choose
from mario_ppo.emulator.interface import FRAMES_PER_SECOND, Bytes
from mario_ppo.errors import InputError

__all__ = ["ENV_ID"]

ENV_ID = "MarioPPO-v0"

Info = dict[str, Any]


class MarioVectorEnv(VectorEnv[Any, Any, Any]):
    """All consoles in this process, stepped by one call to the emulator for each frame."""

    def __init__(
        self, num_envs: int = 1, render_mode: str | None = None, preset: str = "fast", **settings: Any
    ) -> None:
        # Most libraries want a bare image of the screen, so the lens and past actions come only on request.
        task = choose(preset, None, {"view": "plain", "past_actions": 0} | settings).config().mario
        self._game = task.make(range(num_envs), 0, task.spec.allocate(num_envs))
        self._game.restarts_itself = False
        self._ended = np.zeros(num_envs, bool)
        boxes: dict[str, spaces.Space[Any]] = {
            name: spaces.Box(0, 255 if name == "frames" else 1, shape, np.uint8)
            for name, (shape, _) in task.spec.observations.items()
        }
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = spaces.Dict(boxes) if len(boxes) > 1 else boxes["frames"]
        self.single_action_space = spaces.Discrete(task.spec.actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": max(FRAMES_PER_SECOND // task.game.frame_skip, 1),
            "autoreset_mode": AutoresetMode.NEXT_STEP,
        }

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._game.seed = int(self.np_random.integers(2**63))
        self._game.load()
        self._ended[:] = False
        return self._observation(), self._info([])

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        actions = np.asarray(actions)
        if not self.action_space.contains(actions):
            raise InputError(f"{actions} is not in the action space: give one of {self.single_action_space} for each")
        for console in np.flatnonzero(self._ended).tolist():
            self._game.restart(console)
        step = self._game.step(actions, ~self._ended)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        for episode in step.episodes:
            (truncated if episode.last_observation else terminated)[episode.slot] = True
        self._ended = terminated | truncated
        cleared = (episode.slot for episode in step.episodes if episode.cleared)
        return self._observation(), step.rewards, terminated, truncated, self._info(cleared)

    def render(self) -> tuple[Any, ...] | None:
        return tuple(map(self._game.screen, range(self.num_envs))) if self.render_mode else None

    def _observation(self) -> Any:
        copies = {name: array.copy() for name, array in self._game.observations.items()}
        return copies if len(copies) > 1 else copies["frames"]

    def _info(self, cleared: Iterable[int]) -> Info:
        everyone = np.arange(self.num_envs)
        info = {"x": self._game.consoles.facts(everyone).x, "cleared": np.isin(everyone, list(cleared))}
        return info | {f"_{name}": np.ones(self.num_envs, bool) for name in info}


class MarioGymEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        self._batch = MarioVectorEnv(1, render_mode, **settings)
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": self._batch.metadata["render_fps"]}
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        observation, info = self._batch.reset(seed=int(self.np_random.integers(2**63)))
        return _first(observation), _first_info(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, rewards, terminated, truncated, info = self._batch.step([action])
        return _first(observation), float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _first_info(info)

    def render(self) -> Any:
        screens: tuple[Bytes, ...] | None = self._batch.render()
        return screens and screens[0]


def _first(observation: Any) -> Any:
    return {name: array[0] for name, array in observation.items()} if isinstance(observation, dict) else observation[0]


def _first_info(info: Info) -> Info:
    return {name: values[0].item() for name, values in info.items() if not name.startswith("_")}


gymnasium.register(ENV_ID, f"{__name__}:MarioGymEnv", vector_entry_point=f"{__name__}:MarioVectorEnv")
