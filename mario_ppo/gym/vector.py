"""Many consoles as one Gymnasium vector environment."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mario_ppo.base.batch import Array
from mario_ppo.base.version import __version__
from mario_ppo.emulator.interface import FRAMES_PER_SECOND, SCREEN_HEIGHT, SCREEN_WIDTH
from mario_ppo.errors import InputError
from mario_ppo.explore.search import require_snapshots
from mario_ppo.game.environment import MarioEnv, MarioTask
from mario_ppo.game.memory import Flags
from mario_ppo.game.records import SavedPlay
from mario_ppo.gym.arguments import chosen_task, reset_options, wants_screen
from mario_ppo.gym.info import game_info

Info = dict[str, Any]


@dataclass(frozen=True, eq=False)
class State:
    """A moment of play, from `get_state`. It can be pickled, and set any number of times. Its fields may change."""

    fits: tuple[str, int, MarioTask] = field(repr=False)
    """The version, the number of consoles and the settings that it was taken with."""

    play: SavedPlay = field(repr=False)
    ended: Flags = field(repr=False)
    cleared: Flags = field(repr=False)


class MarioVectorEnv(VectorEnv[Any, Any, Any]):
    """All consoles in this process, stepped by one call to the emulator for each frame."""

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        preset: str = "fast",
        *,
        observation: Literal["stack", "screen"] = "stack",
        **settings: Any,
    ) -> None:
        self._task, self._shows_screen = chosen_task(preset, settings), wants_screen(observation, settings)
        self.num_envs, self.render_mode = num_envs, render_mode
        self._game = self._new_game()
        self._has_begun = False
        self._ended, self._cleared = np.zeros((2, num_envs), bool)
        self.single_observation_space = self._space_of_one()
        self.single_action_space = spaces.Discrete(self._task.spec.actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": max(FRAMES_PER_SECOND // self._task.game.frame_skip, 1),
            "autoreset_mode": AutoresetMode.NEXT_STEP,
        }

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """The options are `stages`, to choose from for these episodes, and `reset_mask`, to reset only some."""
        mask, stages = reset_options(options or {}, self.num_envs, self._task.game.rom)
        if not mask.all():
            self._require_episode("reset_mask")
        super().reset(seed=seed)
        self._game.seed = int(self.np_random.integers(2**63))
        for console in np.flatnonzero(mask).tolist():
            self._game.start_afresh(console, stages)
        self._ended, self._cleared, self._has_begun = self._ended & ~mask, self._cleared & ~mask, True
        return self._observation(), self._info()

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        self._require_episode("step")
        actions = np.asarray(actions)
        if not self.action_space.contains(actions):
            raise InputError(f"{actions} is not in the action space: give one of {self.single_action_space} for each")
        for console in np.flatnonzero(self._ended).tolist():
            self._game.restart(console)
        step = self._game.step(actions, ~self._ended)
        terminated, truncated, cleared = np.zeros((3, self.num_envs), bool)
        for episode in step.episodes:
            (truncated if episode.last_observation else terminated)[episode.slot] = True
            cleared[episode.slot] = episode.cleared
        self._ended, self._cleared = terminated | truncated, cleared
        return self._observation(), step.rewards, terminated, truncated, self._info()

    def render(self) -> tuple[Any, ...] | None:
        return tuple(map(self._game.screen, range(self.num_envs))) if self.render_mode else None

    def get_state(self) -> State:
        """This moment of play, for `set_state` to return to."""
        self._require_episode("get_state")
        require_snapshots(self._task.backend, "saving or copying an environment")
        return State(self._fits, self._game.save(), self._ended, self._cleared)

    def set_state(self, state: State) -> tuple[Any, Info]:
        """Return to a moment from `get_state`, and give its observation and info."""
        if not isinstance(state, State) or state.fits != self._fits:
            raise InputError(
                "this state does not fit the environment: "
                "give one from get_state(), taken with the same settings and the same version of mario-ppo"
            )
        self._game.restore(state.play)
        self._ended, self._cleared, self._has_begun = state.ended, state.cleared, True
        return self._observation(), self._info()

    def __getstate__(self) -> dict[str, Any]:
        """An emulator cannot be pickled, so a copy gets a new one and this one's state."""
        return vars(self) | {"_game": self.get_state() if self._has_begun else None}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._game = self._new_game()
        if self._has_begun:
            self.set_state(fields["_game"])

    @property
    def _fits(self) -> tuple[str, int, MarioTask]:
        return __version__, self.num_envs, self._task

    def _new_game(self) -> MarioEnv:
        game = self._task.make(range(self.num_envs), 0, self._task.spec.allocate(self.num_envs))
        game.restarts_itself = False
        return game

    def _require_episode(self, what: str) -> None:
        if not self._has_begun:
            raise InputError(f"{what} needs an episode, and none has begun: call reset() first")

    def _space_of_one(self) -> spaces.Space[Any]:
        if self._shows_screen:
            return spaces.Box(0, 255, (SCREEN_HEIGHT, SCREEN_WIDTH, 3), np.uint8)
        boxes: dict[str, spaces.Space[Any]] = {
            name: spaces.Box(0, 255 if name == "frames" else 1, shape, np.uint8)
            for name, (shape, _) in self._task.spec.observations.items()
        }
        return spaces.Dict(boxes) if len(boxes) > 1 else boxes["frames"]

    def _observation(self) -> Any:
        if self._shows_screen:
            return np.stack([self._game.screen(console) for console in range(self.num_envs)])
        copies = {name: array.copy() for name, array in self._game.observations.items()}
        return copies if len(copies) > 1 else copies["frames"]

    def _info(self) -> Info:
        info = {"x": self._game.consoles.facts(np.arange(self.num_envs)).x, "cleared": self._cleared.copy()}
        info |= game_info(self._game.stepper.facts)  # from before a cutscene is skipped, as in gym-super-mario-bros
        has_key = np.ones((len(info), self.num_envs), bool)
        return info | {f"_{name}": row for name, row in zip(info, has_key, strict=True)}
