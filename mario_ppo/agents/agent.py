"""A trained agent: the public way to play, score, watch and export a policy."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike

from mario_ppo.agents.export import export_onnx
from mario_ppo.agents.folders import checkpoint_for
from mario_ppo.agents.model import Assistant, read_model
from mario_ppo.agents.scores import as_path, check_mode, check_whole, episode_count, score_stage, stage_or_levels
from mario_ppo.agents.sharing import as_model, is_onnx
from mario_ppo.base.batch import Array, Arrays, Spec
from mario_ppo.base.files import write_atomically
from mario_ppo.base.settings import flag
from mario_ppo.config import checked_values
from mario_ppo.config.sharing import LEFT_OUT, shared_settings
from mario_ppo.config.trust import missing_from
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import PALETTE, Rom
from mario_ppo.emulator.palettes import Palette
from mario_ppo.errors import InputError
from mario_ppo.evaluation.controller import CONSOLE_DELAY, Controller, Trained
from mario_ppo.evaluation.recording import handed_over, play_on, record_episode
from mario_ppo.evaluation.scoring import Score, play_episodes, summarise
from mario_ppo.evaluation.settings import SOLVED_EPISODES, Mode
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import parse_stage
from mario_ppo.learning.networks.actor_critic import ValuedOutput
from mario_ppo.learning.networks.distributions import Categorical
from mario_ppo.learning.networks.policy import Output, Policy

if TYPE_CHECKING:
    from mario_ppo.agents.environments import Env

_MOST_DELAY = 60  # frames
Observation = ArrayLike | Mapping[str, ArrayLike]


def _as_batch(observation: Observation, spec: Spec) -> tuple[Arrays, bool]:
    """The observation as the policy reads it, and whether it came as a batch."""
    wanted = ", ".join(f"{name} as {dtype} {shape}" for name, (shape, dtype) in spec.observations.items())

    def refusal(found: str) -> InputError:
        return InputError(f"this agent reads {wanted}, and was given {found}: pass what agent.make_env() gives")

    parts = observation if isinstance(observation, Mapping) else {next(iter(spec.observations)): observation}
    if missing := [name for name in spec.observations if name not in parts]:
        raise refusal(f"no {missing[0]}")
    batch, sizes = {}, set()
    for name, (shape, dtype) in spec.observations.items():
        try:
            array = np.asarray(parts[name])
        except (TypeError, ValueError):
            raise refusal(f"a {type(parts[name]).__name__}") from None
        # Floats or booleans in place of a picture's bytes lie in [0, 1], and would look black.
        kinds = "biuf" if dtype != "uint8" else "biu" if name == "past_actions" else "iu"
        if shape not in (array.shape, array.shape[1:]) or array.dtype.kind not in kinds or not array.size:
            raise refusal(f"{name} as {array.dtype} {array.shape}")
        if dtype == "uint8" and not 0 <= array.min() <= array.max() <= 255:
            raise refusal(f"{name} from {array.min()} to {array.max()}, outside 0 to 255")
        sizes.add(array.shape[: -len(shape)])
        batch[name] = np.array(array.reshape(-1, *shape), dtype, order="C")
    if len(sizes) > 1:
        raise refusal("parts with different batch sizes")
    return batch, sizes != {()}


class Actor:
    """A policy with what it carries from step to step: a recurrent state, and a random stream to sample from."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._memory: torch.Tensor | None = None
        self._random = np.random.default_rng(0)

    def reset(self, rows: ArrayLike | None, seed: int | None) -> None:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        if rows is None:
            self._memory = None
        elif self._memory is not None:
            if (mask := np.asarray(rows)).dtype != bool or mask.shape != (len(self._memory),):
                raise InputError(f"cannot tell which rows to reset: give {len(self._memory)} booleans, one for each")
            self._memory[torch.tensor(mask)] = 0

    @torch.no_grad()
    def act(self, observation: Observation, greedy: bool) -> int | Array:
        output, is_batch = self._look(observation)
        self._memory = output.memory
        if greedy:
            actions = output.distribution.most_likely().numpy()
        else:
            noise = self._random.random((len(output.features), self._policy.spec.noise_size), np.float32)
            actions = output.distribution.sample(torch.from_numpy(noise)).numpy()
        if is_batch:
            return actions
        return np.asarray(actions[0]) if self._policy.spec.continuous else int(actions[0])

    @torch.no_grad()
    def probabilities(self, observation: Observation) -> Array:
        output, is_batch = self._look(observation)
        if not isinstance(output.distribution, Categorical):
            raise InputError("this agent's actions are continuous, so they have no probabilities: use act")
        probabilities: Array = output.distribution.log_probs.exp().numpy()
        return probabilities if is_batch else probabilities[0]

    @torch.no_grad()
    def value(self, observation: Observation) -> float | Array:
        output, is_batch = self._look(observation)
        if not isinstance(output, ValuedOutput):
            raise InputError("a DDPG or TD3 agent has no value of an observation alone: use one from PPO or A3C")
        return output.values.numpy() if is_batch else float(output.values[0])

    def _look(self, observation: Observation) -> tuple[Output, bool]:
        """What the policy makes of it, and whether it came as a batch. A recurrent state stays as it is."""
        arrays, is_batch = _as_batch(observation, self._policy.spec)
        count = len(next(iter(arrays.values())))
        memory = self._policy.blank_memory(count) if self._memory is None else self._memory
        if memory is not None and len(memory) != count:
            raise InputError(f"this agent remembers {len(memory)} episodes, not {count}: call reset() first")
        return self._policy.forward({name: torch.from_numpy(array) for name, array in arrays.items()}, memory), is_batch


class Agent:
    """A trained policy. Get one from `load`."""

    def __init__(
        self,
        path: str | Path,
        env: str | None = None,
        *,
        stage: str | None = None,
        rom: Rom | None = None,
        **parts: str | Sequence[str] | None,
    ) -> None:
        self._stage = wanted = None if stage is None else parse_stage(stage)
        self._named = checked_values({name: value for name, value in {"env": env, **parts}.items() if value})
        rom = checked_values({"rom": rom})["rom"] if rom else None
        self._model = read_model(checkpoint_for(as_path("checkpoint", path), wanted), self._named, wanted, rom)
        self._actor = Actor(self._model.policy)
        if env and env != self.settings["env"]:
            raise InputError(f"{path} was trained on {self._model.config.title}, not {env}: leave out --env")
        for name, word in missing_from(self.settings, self._named):
            raise InputError(f"{path} was not trained with {word}: leave out that {flag(name)}")
        if wanted and str(wanted) not in self.stages:
            raise InputError(f"{path} has no policy that was trained on {wanted}: give a folder of models with one")

    @property
    def stages(self) -> list[str]:
        """The stages that it was trained on, or the ID of its other game."""
        return self._model.stages

    @property
    def settings(self) -> Mapping[str, Any]:
        """Every setting that it was trained with, by name."""
        return dict(self._model.trained_with)

    @property
    def file(self) -> str:
        """The file that it was read from."""
        return self._model.file

    @property
    def steps(self) -> int | None:
        """The steps that it was trained for, if its file says."""
        return self._model.steps

    def make_env(
        self,
        stage: str | None = None,
        *,
        render_mode: Literal["rgb_array"] | None = None,
        backend: Backend = "auto",
        **settings: Any,
    ) -> "Env":
        """A Gymnasium environment with this agent's view and actions, in which `greedy` episodes are scored.

        In Mario, `settings` change any of the environment's, as `sticky=0.25` does.
        """
        from mario_ppo.agents import environments  # only here, as Gymnasium is slow to import

        if not self._other_game("greedy", stage, needs_mario=settings):
            named = stage or "1-1" * bool(settings.keys() & {"stages", "levels"})  # the settings then take its place
            task = self._mario(named, "greedy", backend, frozen_picture=False)[1]
            return environments.mario_env(task, render_mode, settings)
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode cannot be {render_mode!r}: give 'rgb_array', or leave it out")
        return environments.OtherGameEnv(self._model.config.other_task, render_mode)

    def reset(self, rows: ArrayLike | None = None, *, seed: int | None = None) -> None:
        """Forget a recurrent state, as an episode begins. In a batch, `rows` is true where one begins.

        A `seed` restarts the random numbers that actions are sampled with.
        """
        check_whole(0, seed=seed or 0)
        self._actor.reset(rows, seed)

    def act(self, observation: Observation, greedy: bool = False) -> Any:
        """The action for an observation from `make_env`, or an array of actions for a batch of them.

        It is the most likely action if `greedy`, and is otherwise drawn from the policy.
        """
        return self._actor.act(observation, greedy)

    def probabilities(self, observation: Observation) -> Array:
        """The chance that `act` samples each action, with a row for each observation of a batch."""
        return self._actor.probabilities(observation)

    def value(self, observation: Observation) -> Any:
        """The critic's estimate of the discounted reward to come, or an array of them for a batch."""
        return self._actor.value(observation)

    def controller(
        self,
        palette: ArrayLike | bytes = PALETTE,
        seed: int = 0,
        mode: Literal["greedy", "sampled"] = "sampled",
        delay: int = CONSOLE_DELAY,
        stage: str | None = None,
    ) -> Controller:
        """A player for any emulator. Call it once a frame with the RGB picture, and press the byte that it gives.

        `palette` is that emulator's 64 x RGB. The buttons are held back for `delay` frames.
        """
        check_whole(0, seed=seed, delay=delay)
        if mode not in ("greedy", "sampled") or delay > _MOST_DELAY:
            raise InputError(f"a controller plays greedy or sampled, with a delay of up to {_MOST_DELAY}: give those")
        task = self._model.task(stage or "1-1", "greedy", "auto")  # it says only how the policy sees and acts
        return Controller(Trained(self._model.policy, task), Palette(palette), mode, seed, delay)

    def score(
        self,
        mode: Mode = "sampled",
        *,
        stage: str | None = None,
        levels: str | Path | None = None,
        episodes: int = SOLVED_EPISODES,
        seed: int = 0,
        backend: Backend = "auto",
        workers: int = 0,
        frozen_picture: bool = False,
        assist: str | Path | None = None,
        assist_until_x: int | None = None,
        map: str | Path | None = None,
        traced: bool = False,
    ) -> Score:
        """Play episodes from the start of the stage, each with one life.

        In Mario, `greedy` plays a level once, since all would be the same. A set's `levels` are played in turn. With
        `assist`, the policy in that checkpoint
        plays each episode as far as `assist_until_x`. `map` is a .png or .pdf file to draw the episodes in. If
        `traced`, each of the score's `played` keeps its path and its buttons.
        """
        check_whole(1, episodes=episodes)
        check_whole(0, seed=seed, workers=workers)
        stage = stage_or_levels(stage, levels)
        policy, assistant = self._model.policy, self._assistant(assist, assist_until_x)
        if assistant and (map or traced):
            raise InputError("a map cannot show the episodes of two policies: leave out map, or assist")
        if env := self._other_game(mode, stage, frozen_picture or assistant or map or traced):
            played = play_episodes(policy, self._model.config.other_task, mode, range(episodes), seed, workers)
            return summarise(env, mode, played)
        stage, task = self._mario(stage, mode, backend, frozen_picture)
        if not assistant:
            return score_stage(
                policy, task, mode, episodes, seed, workers, as_path("map", map) if map else None, traced
            )
        count = episode_count(parse_stage(stage), mode, episodes)
        played = play_on(policy, task, mode, assistant.head_starts(stage, mode, count, seed, backend), seed)
        return summarise(stage, mode, played, helped_by_ram=True)  # the handover reads x from RAM

    def watch(
        self,
        mode: Mode = "greedy",
        *,
        video: str | Path | None = None,
        render: bool = False,
        save_replay: str | Path | None = None,
        overlay: bool = False,
        max_steps: int | None = None,
        stage: str | None = None,
        levels: str | Path | None = None,
        seed: int = 0,
        backend: Backend = "auto",
        frozen_picture: bool = False,
        assist: str | Path | None = None,
        assist_until_x: int | None = None,
    ) -> None:
        """Film, show or save the first of the episodes that `score` plays with the same arguments.

        With `max_steps`, it stops after that many steps.
        """
        from mario_ppo.viewing.watching import Viewing  # only here, as OpenCV is slow to import

        if not (video or render or save_replay):
            raise InputError("there is nowhere to show the episode: give video, render or save_replay")
        check_whole(0, seed=seed, max_steps=max_steps or 0)
        replay = as_path("save_replay", save_replay) if save_replay else None
        viewing = Viewing(as_path("video", video) if video else None, render, replay)
        stage = stage_or_levels(stage, levels)
        policy, assistant = self._model.policy, self._assistant(assist, assist_until_x)
        if self._other_game(mode, stage, frozen_picture or assistant or save_replay or overlay):
            other = self._model.config.other_task
            other = dataclasses.replace(
                other, pictured=True, max_episode_steps=_capped(other.max_episode_steps, max_steps)
            )
            viewing.show_other_game(policy, other, mode, seed)
            return
        stage, task = self._mario(stage, mode, backend, frozen_picture)
        game = dataclasses.replace(task.game, max_episode_steps=_capped(task.game.max_episode_steps, max_steps))
        task = dataclasses.replace(task, game=game)
        if assistant:
            (start,) = assistant.head_starts(stage, mode, 1, seed, backend)
            if not start.opening:
                raise InputError("the first episode ends before the handover: try another --seed, or a lower x")
            task = handed_over(task, [start])
        viewing.show_recording(record_episode(policy, task, mode, seed), backend, overlay, f"{stage}, {mode}")

    def export(self, path: str | Path, *, share_env_arg: str | Sequence[str] = ()) -> None:
        """Write a small .safetensors checkpoint, or an .onnx model, which needs the `onnx` extra.

        The text of an `env_arg` is left out, unless `share_env_arg` has its key.
        """
        path, keys = as_path("path", path), [share_env_arg] if isinstance(share_env_arg, str) else share_env_arg
        if is_onnx(path):
            export_onnx(self._model.policy, self._model.config, shared_settings(self._model.trained_with, keys), path)
        else:
            write_atomically(path, as_model(self._model.checkpoint, keep_env_args=keys).to_bytes())

    def _other_game(self, mode: Mode, stage: str | None, needs_mario: object) -> str:
        """Its other game's ID, or nothing if it plays Mario."""
        check_mode(mode)
        env = self._model.config.other_game.env
        if env and (mode not in ("greedy", "sampled") or needs_mario or stage not in (None, env)):
            raise InputError(f"{env} has none of Mario's stages, modes and options: play it greedy or sampled")
        return env

    def _mario(self, stage: str | None, mode: Mode, backend: Backend, frozen_picture: bool) -> tuple[str, MarioTask]:
        if (stage := str(stage or self._stage or self.stages[0])) == LEFT_OUT:
            raise InputError(f"{self.file} was shared without its level files: give --levels or --stages")
        stage = str(parse_stage(stage))
        return stage, dataclasses.replace(self._model.task(stage, mode, backend), frozen_picture=frozen_picture)

    def _assistant(self, path: str | Path | None, until_x: int | None) -> Assistant | None:
        if bool(path) != bool(until_x):
            raise InputError("assist and assist_until_x go together: give both")
        check_whole(0, assist_until_x=until_x or 0)
        return Assistant(as_path("assist", path), until_x, self._named, self._model.rom) if path and until_x else None


def _capped(steps: int, cap: int | None) -> int:
    return min(steps, cap or steps)


def load(
    checkpoint: str | Path,
    *,
    stage: str | None = None,
    rom: Rom | None = None,
    env: str | None = None,
    env_arg: str | Sequence[str] = (),
    encoder: str | None = None,
    extra_loss: str | Sequence[str] = (),
    extra_reward: str | Sequence[str] = (),
) -> Agent:
    """Load a checkpoint, the best policy of a run folder, `hf://USER/REPO`, or a file of the original trainer.

    From a folder of models, such as `builtin:stages`, `stage` picks that stage's. A policy of several stages, such as
    `builtin:game`, then plays that one unless told another. With `rom`, it plays that game in place of its own.

    Importing a module runs its code, so a checkpoint's word is not enough for that. If it was trained with an `env` or
    an `encoder` from a module, it loads only if that is named here again. An `extra_reward` is paid only if it is named
    again. An `extra_loss` may be named too, though playing never uses it.

    `env_arg` gives, as KEY=VALUE, the game's arguments that were left out of a shared file.
    """
    extras = {"extra_loss": extra_loss, "extra_reward": extra_reward}
    return Agent(checkpoint, env, stage=stage, rom=rom, env_arg=env_arg, encoder=encoder, **extras)
