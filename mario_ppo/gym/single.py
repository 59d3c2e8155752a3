"""One console as a Gymnasium environment, and the same with the names and behaviour of gym-super-mario-bros 7.4."""

import re
from collections.abc import Sequence
from typing import Any, NoReturn

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import RecordConstructorArgs

from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError
from mario_ppo.game.actions import parse_actions
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.memory import WATCHED, FactsOfOne
from mario_ppo.game.rewards import TOP_SPEED
from mario_ppo.gym.arguments import checked_actions
from mario_ppo.gym.batches import Batch
from mario_ppo.gym.vector import Info, MarioVectorEnv, State, row_of

Env = gymnasium.Env[Any, Any]

_STOCK_SETTINGS: dict[str, Any] = {
    # An action is a controller byte, held for one frame, and the observation is that frame.
    "actions": range(256),
    "frame_skip": 1,
    "observation": "screen",
    # Nothing is random, and only the game ends an episode.
    "idle_frames": 0,
    "sticky": 0.0,
    "stall_steps": 0,
    # The reward is the pixels moved to the right, less the ticks of the clock. A death pays -15.
    "progress": "velocity",
    "progress_reward": 1.0,
    "paid_speed": 0.0,
    "time_penalty": 1.0,
    "score_reward": 0.0,
    "death_penalty": 15.0,
    "clear_reward": 0.0,
}
_ONLY = np.array([0])
_KEYS = b"op \rwsad"  # on the keyboard, for each bit of the controller byte


class MarioGymEnv(Env):
    """A vector environment of one, without the batch dimension."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        if misplaced := settings.keys() & {"num_envs", "autoreset_mode", "workers"}:
            raise InputError(f"{min(misplaced)} is for a vector environment: give it to gymnasium.make_vec")
        self._batch = MarioVectorEnv(1, render_mode, autoreset_mode="Disabled", **settings)
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": self._batch.metadata["render_fps"]}
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    @property
    def _console(self) -> Batch:
        assert self._batch.batches.own
        return self._batch.batches.own

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """With `options={"stages": ["4-2"]}`, this episode is in one of those stages."""
        super().reset(seed=seed)
        observation, info = self._batch.reset(seed=int(self.np_random.integers(2**63)), options=options)
        return row_of(observation, 0), _first_info(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, rewards, terminated, truncated, info = self._batch.step([action])
        return row_of(observation, 0), float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _first_info(info)

    def render(self) -> Any:
        return self._console.screens()[0] if self.render_mode else None

    def get_state(self) -> State:
        """This moment of the episode, for `set_state` to return to."""
        return self._batch.get_state()

    def set_state(self, state: State) -> tuple[Any, Info]:
        """Return to a moment from `get_state`, and give its observation and info."""
        observation, info = self._batch.set_state(state)
        return row_of(observation, 0), _first_info(info)


def _first_info(info: Info) -> Info:
    return {name: values.item(0) for name, values in info.items() if not name.startswith("_")}


def not_offered(name: str) -> NoReturn:
    raise AttributeError(f"{name} is not offered by mario_ppo.gym: docs/gymnasium.md lists what is")


def _is_plainly_below(choices: int, action: Any) -> bool:
    """A quick check for the usual case. `checked_actions` judges the rest."""
    return bool((type(action) is int or isinstance(action, np.integer)) and 0 <= action < choices)


def _keys_to_action(action_buttons: Sequence[int]) -> dict[tuple[int, ...], int]:
    chords = (sorted(key for bit, key in enumerate(_KEYS) if buttons >> bit & 1) for buttons in action_buttons)
    return {tuple(chord): action for action, chord in enumerate(chords)}


class SuperMarioBrosEnv(MarioGymEnv):
    reward_range = (-15, 15)
    is_single_stage_env = True
    viewer = None

    def __init__(
        self, rom_mode: str = "vanilla", lost_levels: bool = False, target: Sequence[int] | None = None, **settings: Any
    ) -> None:
        if rom_mode != "vanilla":
            raise InputError(f"rom_mode={rom_mode!r} is not offered: leave it out, for the game as it was drawn")
        if np.shape(target or ()) != (2,) and "stages" not in settings:
            raise InputError(f"target={target!r} is not offered: give one world and stage, such as target=(1, 1)")
        place = {"stages": "-".join(map(str, target or ())), "rom": "lost-levels" if lost_levels else "smb"}
        super().__init__(**_STOCK_SETTINGS | place | settings)
        self._is_stock = settings.keys() <= {"render_mode", "stages", "backend"}
        self.metadata["render.modes"] = self.metadata["render_modes"]
        self.metadata["video.frames_per_second"] = self.metadata["render_fps"]
        self.reset()  # so that `ram` and `screen` show the stage at once

    def __getattr__(self, name: str) -> Any:
        not_offered(name)

    @property
    def ram(self) -> Bytes:
        """Writes reach the console."""
        row: Bytes = self._console.game.consoles.emulator.ram[0]
        return row

    @property
    def screen(self) -> Bytes:
        return self._console.screens()[0]

    @property
    def done(self) -> bool:
        return bool(self._batch.ended[0])

    def seed(self, seed: int | None = None) -> list[int]:
        gymnasium.Env.reset(self, seed=seed)  # which only seeds
        return [] if seed is None else [seed]

    def reset(self, seed: int | None = None, options: Info | None = None, return_info: Any = None) -> tuple[Any, Info]:
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        """With the stock settings a step is one frame, where the batch's arrays would cost more than the game."""
        if not self._is_stock or self.done or not _is_plainly_below(256, action):
            return super().step(action)
        game = self._console.game
        before = FactsOfOne(game.state.facts[0])
        outcomes, facts = game.consoles.advance(_ONLY, np.array([action], np.uint8))
        game.state.facts[0], outcome, now = facts.watched[0], int(outcomes[0]), FactsOfOne(facts.watched[0])
        if outcome:
            self._batch.end(cleared=np.array([outcome == Outcome.CLEARED]))
        moved, ticks = now.x - before.x, max(int(before.clock - now.clock), 0)
        reward = 0 if now.dead else moved * (abs(moved) <= TOP_SPEED) - ticks
        reward -= _STOCK_SETTINGS["death_penalty"] * (outcome in (Outcome.DIED, Outcome.LEFT_STAGE))
        info = {"x": FactsOfOne(self.ram[WATCHED]).x, "cleared": outcome == Outcome.CLEARED, **now.info()}
        return self.screen, float(reward), bool(outcome), False, info

    def render(self, mode: str = "rgb_array") -> Any:
        if mode != "rgb_array":
            raise InputError(f"render(mode={mode!r}) is not offered: for a window, give render_mode='human' to make")
        return self.screen

    def get_action_meanings(self) -> list[str]:
        return ["NOOP"]

    def get_keys_to_action(self) -> dict[tuple[int, ...], int]:
        return _keys_to_action(self._batch.task.action_buttons)


class SuperMarioBrosRandomStagesEnv(SuperMarioBrosEnv):
    def __init__(self, rom_mode: str = "vanilla", stages: Sequence[str] | None = None, **settings: Any) -> None:
        self.stages = stages
        super().__init__(rom_mode, stages="all", **settings)

    def reset(self, seed: int | None = None, options: Info | None = None, return_info: Any = None) -> tuple[Any, Info]:
        return super().reset(seed, {"stages": self.stages} | (options or {}))


class SeeThrough(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Passes on attributes and `render(mode)`, as gym's wrappers do and Gymnasium's do not."""

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def __getattr__(self, name: str) -> Any:
        is_inside = not name.startswith("_") and "env" in vars(self) and self.env.has_wrapper_attr(name)
        return self.env.get_wrapper_attr(name) if is_inside else not_offered(name)

    def render(self, mode: str | None = None) -> Any:
        game: Any = self.unwrapped
        return self.env.render() if mode in (None, self.render_mode) else game.render(mode)


class JoypadSpace(SeeThrough):
    """Numbers the lists of buttons in `actions`. nes-py 8's is no Gymnasium wrapper, and its `reset` takes no seed."""

    def __init__(self, env: Env, actions: Sequence[Sequence[str]]) -> None:
        if env.action_space != gymnasium.spaces.Discrete(256):
            raise InputError("this environment has its own actions already: leave out JoypadSpace, or actions=")
        RecordConstructorArgs.__init__(self, actions=actions)
        super().__init__(env)
        self._actions, self._buttons = actions, parse_actions(actions)
        self.action_space = gymnasium.spaces.Discrete(len(actions))

    @classmethod
    def buttons(cls) -> list[str]:
        return ["right", "left", "down", "up", "start", "select", "B", "A", "NOOP"]

    def step(self, action: Any) -> Any:
        if not _is_plainly_below(len(self._buttons), action):
            action = checked_actions([action], 1, len(self._buttons))[0]
        return self.env.step(self._buttons[action])

    def get_action_meanings(self) -> list[str]:
        return [" ".join(buttons) for buttons in self._actions]

    def get_keys_to_action(self) -> dict[tuple[int, ...], int]:
        return _keys_to_action(self._buttons)


def make(id: str, render_mode: str | None = None, apply_api_compatibility: bool = True, **settings: Any) -> Env:
    """Use this in place of `gym_super_mario_bros.make`, with an ID such as `SuperMarioBros-1-1-v0`.

    `step` always gives Gymnasium's five values, so `apply_api_compatibility` is accepted and changes nothing.
    """
    if stage := re.fullmatch(r"SuperMarioBros-([1-8])-([1-4])-v0", id):
        spec = EnvSpec(id, f"{__name__}:SuperMarioBrosEnv", kwargs={"target": (int(stage[1]), int(stage[2]))})
    elif id == "SuperMarioBrosRandomStages-v0":
        spec = EnvSpec(id, f"{__name__}:SuperMarioBrosRandomStagesEnv")
    else:
        raise InputError(
            f"{id!r} is not offered: give a stage from SuperMarioBros-1-1-v0 to SuperMarioBros-8-4-v0, "
            "or SuperMarioBrosRandomStages-v0"
        )
    render_mode = "rgb_array" if render_mode in (None, "rgb") else render_mode  # PyTorch's tutorial gives "rgb"
    return SeeThrough(gymnasium.make(spec, render_mode=render_mode, **settings))
