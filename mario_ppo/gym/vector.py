"""Many consoles as one Gymnasium vector environment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mario_ppo.base.batch import Array
from mario_ppo.base.version import __version__
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Bytes
from mario_ppo.emulator.roms import cartridge
from mario_ppo.errors import InputError
from mario_ppo.explore.search import require_snapshots
from mario_ppo.game.environment import MarioTask, Moment
from mario_ppo.game.memory import Flags
from mario_ppo.game.stages import Stages
from mario_ppo.gym.arguments import Shown, autoreset, checked_actions, chosen_task, reset_options
from mario_ppo.gym.batches import Batches

Info = dict[str, Any]


class EpisodeEnded(InputError, ValueError):
    """Programs for gym-super-mario-bros expect a ValueError."""


@dataclass(frozen=True, eq=False)
class State:
    """A moment of play, from `get_state`. It can be pickled, and set any number of times. Its fields may change."""

    fits: tuple[str, int, MarioTask] = field(repr=False)
    """The version, the number of consoles and the settings that it was taken with."""

    moments: list[Moment] = field(repr=False)
    ended: Flags = field(repr=False)
    cleared: Flags = field(repr=False)


class MarioVectorEnv(VectorEnv[Any, Any, Any]):
    """One call to the emulator plays a frame in all consoles of a process: this one, or else each of the `workers`."""

    def __init__(
        self,
        num_envs: int = 1,
        render_mode: str | None = None,
        preset: str = "fast",
        *,
        observation: Literal["stack", "screen", "ram", "tiles"] = "stack",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        workers: int = 0,
        **settings: Any,
    ) -> None:
        if not isinstance(num_envs, int | np.integer) or num_envs < 1:
            raise InputError(f"num_envs cannot be {num_envs!r}: give a whole number, 1 or more")
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode cannot be {render_mode!r} here: give 'rgb_array', or leave it out")
        if not isinstance(workers, int | np.integer) or workers < 0:
            raise InputError(f"workers cannot be {workers!r}: give a whole number, or 0 to play in this process")
        self._workers = workers
        self._shown = Shown(observation)
        self.task = chosen_task(preset, self._shown.settings(settings, draws_screen=False))
        self.num_envs, self.render_mode, self.autoreset_mode = num_envs, render_mode, autoreset(autoreset_mode)
        self.batches = Batches(self.task, num_envs, self._workers)
        self._has_begun = False
        self.ended, self._cleared = np.zeros((2, num_envs), bool)
        self.single_observation_space = self._space_of_one()
        self.single_action_space = spaces.Discrete(self.task.spec.actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": max(cartridge(self.task.game.rom).frame_rate // self.task.game.frame_skip, 1),
            "autoreset_mode": self.autoreset_mode,
        }

    def reset(self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """The options are `stages`, to choose from for these episodes, and `reset_mask`, to reset only some."""
        mask, stages = reset_options(options or {}, self.num_envs, self.task.game.rom)
        if not mask.all():
            self._require_episode("reset_mask")
        self.batches.call("begin", mask, self._draw_seeds(seed), [Stages(stages) if stages else None] * self.num_envs)
        self.ended, self._cleared, self._has_begun = self.ended & ~mask, self._cleared & ~mask, True
        return self._observation(), self._info()

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        self._require_episode("step")
        actions, playing = checked_actions(actions, self.num_envs, len(self.task.action_buttons)), ~self.ended
        if self.autoreset_mode is AutoresetMode.DISABLED and not playing.all():
            raise EpisodeEnded("the episode has ended: call reset() before the next step")
        self._restart_ended()
        steps = self.batches.call("step", actions, playing)
        rewards, episodes = (
            np.concatenate([step.rewards for step in steps]),
            [e for step in steps for e in step.episodes],
        )
        terminated, truncated, cleared = np.zeros((3, self.num_envs), bool)
        for episode in episodes:
            (truncated if episode.last_observation else terminated)[episode.slot] = True
            cleared[episode.slot] = episode.cleared
        self.ended, self._cleared = terminated | truncated, cleared
        final = self._final_info() if episodes and self.autoreset_mode is AutoresetMode.SAME_STEP else {}
        if final:
            self._restart_ended()
        return self._observation(), rewards, terminated, truncated, self._info() | final

    def end(self, cleared: Flags) -> None:
        """For a caller that has played the consoles itself, to the end of their episodes."""
        self.ended, self._cleared = np.ones(self.num_envs, bool), cleared

    def render(self) -> tuple[Any, ...] | None:
        return tuple(self._screens()) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self.batches.close()

    def get_state(self) -> State:
        """This moment of play, for `set_state` to return to."""
        self._require_episode("get_state")
        require_snapshots(self.task.backend, "saving or copying an environment")
        return State(
            self._fits,
            [moment for moments in self.batches.call("save") for moment in moments],
            self.ended,
            self._cleared,
        )

    def set_state(self, state: State) -> tuple[Any, Info]:
        """Return to a moment from `get_state`, and give its observation and info."""
        if not isinstance(state, State) or state.fits != self._fits:
            raise InputError(
                "this state does not fit the environment: "
                "give one from get_state(), taken with the same settings and the same version of mario-ppo"
            )
        self.batches.call("restore", state.moments)
        self.ended, self._cleared, self._has_begun = state.ended, state.cleared, True
        return self._observation(), self._info()

    def __getstate__(self) -> dict[str, Any]:
        """An emulator cannot be pickled, so a copy gets a new one and this one's state."""
        return vars(self) | {"batches": self.get_state() if self._has_begun else None}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self.batches = Batches(self.task, self.num_envs, self._workers)
        if self._has_begun:
            self.set_state(fields["batches"])

    @property
    def _fits(self) -> tuple[str, int, MarioTask]:
        return __version__, self.num_envs, self.task

    def _draw_seeds(self, seed: Any) -> list[int]:
        """One for each console. Consoles that share one still play different episodes."""
        if not isinstance(seed, list | tuple | np.ndarray):
            super().reset(seed=seed)
            return [int(self.np_random.integers(2**63))] * self.num_envs
        if len(seed) != self.num_envs:
            raise InputError(f"{len(seed)} seeds do not fit {self.num_envs} environments: give one, or one for each")
        generators = (self.np_random if each is None else seeding.np_random(int(each))[0] for each in seed)
        return [int(generator.integers(2**63)) for generator in generators]

    def _restart_ended(self) -> None:
        if self.ended.any():
            self.batches.call("restart", self.ended)
        self.ended, self._cleared = np.zeros((2, self.num_envs), bool)

    def _require_episode(self, what: str) -> None:
        if not self._has_begun:
            raise InputError(f"{what} needs an episode, and none has begun: call reset() first")

    def _space_of_one(self) -> spaces.Space[Any]:
        if self._shown.kind == "screen":
            return spaces.Box(0, 255, (SCREEN_HEIGHT, SCREEN_WIDTH, 3), np.uint8)
        if self._shown.kind != "stack":
            return spaces.Box(0, 255, self._shown.of(self.task.spec.allocate(1)).shape[1:], np.uint8)
        boxes: dict[str, spaces.Space[Any]] = {
            name: spaces.Box(0, 255 if name == "frames" else 1, shape, np.uint8)
            for name, (shape, _) in self.task.spec.observations.items()
        }
        return spaces.Dict(boxes) if len(boxes) > 1 else boxes["frames"]

    def _screens(self) -> list[Bytes]:
        return [screen for screens in self.batches.call("screens") for screen in screens]

    def _observation(self) -> Any:
        if self._shown.kind == "screen":
            return np.stack(self._screens())
        return self._shown.of(self.batches.observations)

    def _info(self, has_keys: Flags | bool = True) -> Info:
        # The facts are from before a cutscene is skipped, as in gym-super-mario-bros.
        info = {"x": self.batches.x, "cleared": self._cleared.copy(), **self.batches.facts.info()}
        masks = np.full((len(info), self.num_envs), has_keys)
        return info | {f"_{name}": mask for name, mask in zip(info, masks, strict=True)}

    def _final_info(self) -> Info:
        """How episodes have just ended, for a step that also starts the next ones."""
        ended, observation, last = self.ended, self._observation(), np.full(self.num_envs, None)
        for console in np.flatnonzero(ended).tolist():
            last[console] = row_of(observation, console)
        return {"final_obs": last, "_final_obs": ended, "final_info": self._info(ended), "_final_info": ended}


def row_of(batch: Any, console: int) -> Any:
    return {name: array[console] for name, array in batch.items()} if isinstance(batch, dict) else batch[console]
