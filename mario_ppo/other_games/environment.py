"""A batch of Gymnasium environments, made from their settings with every failure put in one line."""

import contextlib
import functools
import importlib.util
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from mario_ppo.base import randomness, user_code
from mario_ppo.base.batch import Array, Arrays, Episode, Spec, Step
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.base.terminal import pip_install
from mario_ppo.errors import InputError, UserCodeError, suggest
from mario_ppo.game.settings import ObservationSettings
from mario_ppo.other_games.settings import RETRO_PREFIX, OtherGameSettings, OtherState
from mario_ppo.other_games.spaces import action_writer, observation_readers

Env = gymnasium.Env[Any, Any]

_ATARI_FRAME_RATE = 60  # ale-py's render_fps is 30, whatever it skips


def _import_extra(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"this game needs {package}: run {pip_install(package)}") from None


def _open_retro(settings: OtherGameSettings) -> Env:
    retro = _import_extra("stable_retro", "stable-retro")
    options = {"render_mode": "rgb_array", "use_restricted_actions": retro.Actions.ALL} | settings.arguments()
    if options.get("players", 1) != 1 and settings.reads_bounds:  # an older run may have had two
        raise InputError("--env-buttons presses only the first player's pad: leave out --env-arg players")
    if (shown := str(options.pop("obs_type", "IMAGE")).upper()) not in retro.Observations.__members__:
        raise InputError(f"obs_type cannot be {shown!r}: give IMAGE or RAM")
    env = retro.make(settings.env.removeprefix(RETRO_PREFIX), obs_type=retro.Observations[shown], **options)
    buttons, rows = env.unwrapped.buttons, []
    for combination in settings.env_buttons:
        pressed = {name.strip().upper() for name in combination.split("+")} - {"NONE"}
        if unknown := pressed - set(buttons):
            env.close()
            known = [name for name in buttons if name]
            remedy = suggest(min(unknown), known, "use " + ", ".join(known))
            raise InputError(f"{settings.env} has no button {min(unknown)!r}: {remedy}")
        rows.append([name in pressed for name in buttons])
    table = np.array(rows, np.int8)
    return gymnasium.wrappers.TransformAction(env, table.__getitem__, gymnasium.spaces.Discrete(len(table)))


def _open_registered(settings: OtherGameSettings, pictured: bool) -> Env:
    # Names such as PongNoFrameskip-v4 are registered only once ale-py is imported.
    may_be_atari = ":" not in settings.env and settings.env not in gymnasium.registry
    if settings.env.startswith(("ALE/", "ale_py:")) or (may_be_atari and importlib.util.find_spec("ale_py")):
        ale = _import_extra("ale_py", "ale-py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # silences the greeting that each console prints
    if user_code.names_module(settings.env):
        user_code.import_module(settings.env.partition(":")[0])
    arguments: dict[str, Any] = {"render_mode": "rgb_array"} if pictured else {}
    return gymnasium.make(settings.env, **settings.arguments() | arguments)


def _open_env(settings: OtherGameSettings, pictured: bool = False) -> Env:
    with _failures_explained(settings):
        return _open_retro(settings) if settings.is_retro else _open_registered(settings, pictured)


@contextlib.contextmanager
def _failures_explained(settings: OtherGameSettings) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, UserCodeError):
        raise
    except Exception as error:  # the environment's own code may raise anything
        cause = " ".join(str(error).split()).partition(" was raised from")[0].rstrip(".")[:300]
        remedy = "check --env and --env-arg" + (", and import your ROM into stable-retro" * settings.is_retro)
        if isinstance(error, gymnasium.error.NameNotFound) and not importlib.util.find_spec("ale_py"):
            remedy += f", or for an Atari game run {pip_install('ale-py')}"
        raise InputError(f"cannot make {settings.env} ({cause}): {remedy}") from None


@dataclass(frozen=True)
class OtherTask:
    game: OtherGameSettings
    observation: ObservationSettings
    frame_skip: int
    max_episode_steps: int
    pictured: bool = False

    @property
    def spec(self) -> Spec:
        return _describe(self.game, self.observation)[0]

    @property
    def target_return(self) -> float | None:
        target = self.game.target_return
        return _describe(self.game, self.observation)[1] if target == "auto" else None if target == "none" else target

    def make(self, slots: range, seed: int, *views: Arrays) -> "OtherEnv":
        return OtherEnv(self, slots, seed, *views)


@functools.cache
def _describe(game: OtherGameSettings, observation: ObservationSettings) -> tuple[Spec, float | None]:
    with contextlib.closing(_open_env(game)) as env, _failures_explained(game):
        readers = observation_readers(env.observation_space, observation, game.reads_bounds)
        _, actions, continuous, bounded = action_writer(env.action_space, game.reads_bounds)
        env.reset()  # a game that cannot start fails here, and not in every worker
        shapes = {name: (reader.shape, reader.dtype) for name, reader in readers.items()}
        spec = Spec(shapes, actions, continuous, resumes_episodes=False, one_per_process=game.is_retro, bounded=bounded)
        return spec, env.spec.reward_threshold if env.spec else None


class OtherEnv:
    def __init__(self, task: OtherTask, slots: range, seed: int, observations: Arrays) -> None:
        self.observations = observations
        self.restarts_itself = True
        """If false, an environment whose episode has ended stays as it is until `restart` is called."""

        self._task, self._slots, self.seed = task, slots, seed
        self._envs = [_open_env(task.game, task.pictured) for _ in slots]
        self._readers = observation_readers(self._envs[0].observation_space, task.observation, task.game.reads_bounds)
        self._write_action = action_writer(self._envs[0].action_space, task.game.reads_bounds).write
        self._is_atari = hasattr(self._envs[0].unwrapped, "ale")
        self._episodes, self._steps, self._rewards = [0] * len(slots), [0] * len(slots), [0.0] * len(slots)

    @property
    def steps_per_second(self) -> float:
        """How many steps make one second of the game's own time."""
        env = self._envs[0]
        rate = env.metadata.get("render_fps") or env.metadata.get("video.frames_per_second") or 30
        if self._is_atari:
            skip = env.get_wrapper_attr("_frameskip")  # a number, or the range that it is drawn from
            rate = _ATARI_FRAME_RATE / (fmean(range(*skip)) if isinstance(skip, tuple) else skip)
            rate /= env.get_wrapper_attr("frame_skip") if env.has_wrapper_attr("frame_skip") else 1
        return float(rate) / self._task.frame_skip

    def load(self, states: Sequence[OtherState] | None = None) -> None:
        for index in range(len(self._slots)):
            self._episodes[index] = states[index].episodes if states else 0
            self.restart(index, must_seed=True)
            heartbeat()

    def step(self, actions: Array, active: NDArray[np.bool_] | None = None) -> Step:
        rewards, episodes = np.zeros(len(actions), np.float32), []
        for index in range(len(actions)) if active is None else np.flatnonzero(active).tolist():
            action = self._write_action(actions[index])
            for _ in range(self._task.frame_skip):
                observation, reward, terminated, truncated, _ = self._envs[index].step(action)
                rewards[index] += float(reward)
                if terminated or truncated:
                    break
            self._show(index, observation)
            self._steps[index] += 1
            self._rewards[index] += float(rewards[index])
            cut_short = not (terminated or truncated) and self._steps[index] >= self._task.max_episode_steps
            if terminated or truncated or cut_short:
                last = None if terminated else {name: array[index].copy() for name, array in self.observations.items()}
                episodes.append(Episode(self._slots[index], self._steps[index], self._rewards[index], last, cut_short))
                if self.restarts_itself:
                    self.restart(index)
        return Step(rewards, episodes)

    def direct(self, orders: object) -> None:
        pass

    def states(self) -> list[OtherState]:
        return [OtherState(count) for count in self._episodes]

    def screen(self, index: int) -> NDArray[np.uint8]:
        return np.asarray(self._envs[index].render(), np.uint8)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def restart(self, index: int, must_seed: bool = False) -> None:
        """Given a seed, ale-py loads the ROM again. So an Atari game gets one only in `load`, and goes on from that."""
        seed = randomness.key(self.seed, "episode", self._slots[index], self._episodes[index]) % 2**31
        self._episodes[index], self._steps[index], self._rewards[index] = self._episodes[index] + 1, 0, 0.0
        observation, _ = self._envs[index].reset(seed=seed if must_seed or not self._is_atari else None)
        self._show(index, observation, is_first=True)

    def _show(self, index: int, observation: Any, is_first: bool = False) -> None:
        for name, reader in self._readers.items():
            reading = reader.read(observation)
            stack = self.observations[name][index].reshape(reader.stack, *reading.shape)
            stack[:-1] = reading if is_first else stack[1:]
            stack[-1] = reading
