"""A trained agent: the public way to score, watch and export a policy."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from mario_ppo.agents.assistant import Assistant
from mario_ppo.agents.export import export_onnx
from mario_ppo.agents.folders import checkpoint_for
from mario_ppo.agents.model import read_model
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.assistance import handed_over, play_on
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.scoring import Score, play_episodes, summarise
from mario_ppo.evaluation.settings import SOLVED_EPISODES, Mode
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import parse_stage

_MODES = get_args(Mode)


class Agent:
    """A trained policy. Get one from `load`."""

    def __init__(self, path: Path, env: str | None = None) -> None:
        self._model = read_model(path, env)

    @property
    def stages(self) -> list[str]:
        """The stages that it was trained on, or the ID of its other game."""
        return self._model.stages

    @property
    def settings(self) -> Mapping[str, Any]:
        """Every setting that it was trained with, by name."""
        return self._model.config.values()

    def score(
        self,
        mode: Mode = "sampled",
        *,
        stage: str | None = None,
        episodes: int = SOLVED_EPISODES,
        seed: int = 0,
        backend: Backend = "auto",
        workers: int = 0,
        frozen_picture: bool = False,
        assist: str | Path | None = None,
        assist_until_x: int | None = None,
    ) -> Score:
        """Play episodes from the start of the stage, each with one life.

        In Mario, `greedy` plays one episode, since all would be the same. With `assist`, the policy in that checkpoint
        plays each episode as far as `assist_until_x`.
        """
        if mode not in _MODES or episodes < 1:
            raise InputError(
                f"cannot play {episodes} episodes in mode {mode!r}: give 1 or more, in {', '.join(_MODES)}"
            )
        policy, assistant = self._model.policy, _assistant(assist, assist_until_x)
        if env := self._other_game(mode, stage, frozen_picture or assistant):
            played = play_episodes(policy, self._model.config.other_task, mode, range(episodes), seed, workers)
            return summarise(env, mode, played)
        stage, task = self._mario(stage, mode, backend, frozen_picture)
        count = 1 if mode == "greedy" else episodes
        if not assistant:
            return summarise(stage, mode, play_episodes(policy, task, mode, range(count), seed, workers))
        played = play_on(policy, task, mode, assistant.head_starts(stage, mode, count, seed, backend), seed)
        return dataclasses.replace(summarise(stage, mode, played), helped_by_ram=True)  # the handover reads x from RAM

    def watch(
        self,
        mode: Mode = "greedy",
        *,
        video: str | Path | None = None,
        render: bool = False,
        save_replay: str | Path | None = None,
        overlay: bool = False,
        stage: str | None = None,
        seed: int = 0,
        backend: Backend = "auto",
        frozen_picture: bool = False,
        assist: str | Path | None = None,
        assist_until_x: int | None = None,
    ) -> None:
        """Film, show or save the first of the episodes that `score` plays with the same arguments."""
        from mario_ppo.viewing.watching import Viewing  # only here, as OpenCV is slow to import

        if mode not in _MODES or not (video or render or save_replay):
            raise InputError(f"to watch, give video, render or save_replay, and a mode from {', '.join(_MODES)}")
        viewing = Viewing(Path(video) if video else None, render, Path(save_replay) if save_replay else None)
        policy, assistant = self._model.policy, _assistant(assist, assist_until_x)
        if self._other_game(mode, stage, frozen_picture or assistant or save_replay or overlay):
            viewing.show_other_game(
                policy, dataclasses.replace(self._model.config.other_task, pictured=True), mode, seed
            )
            return
        stage, task = self._mario(stage, mode, backend, frozen_picture)
        if assistant:
            (start,) = assistant.head_starts(stage, mode, 1, seed, backend)
            if start.buttons is None:
                raise InputError("the first episode ends before the handover: try another --seed, or a lower x")
            task = handed_over(task, [start])
        viewing.show_recording(record_episode(policy, task, mode, seed), backend, overlay, f"{stage}, {mode}")

    def export(self, path: str | Path) -> None:
        """Write the policy as ONNX. This needs the `onnx` extra."""
        export_onnx(self._model.policy, self._model.config, Path(path))

    def _other_game(self, mode: Mode, stage: str | None, needs_mario: object) -> str:
        """Its other game's ID, or nothing if it plays Mario."""
        env = self._model.config.other_game.env
        if env and (mode not in ("greedy", "sampled") or needs_mario or stage not in (None, env)):
            raise InputError(f"{env} has none of Mario's stages, modes and options: play it greedy or sampled")
        return env

    def _mario(self, stage: str | None, mode: Mode, backend: Backend, frozen_picture: bool) -> tuple[str, MarioTask]:
        stage = str(parse_stage(stage or self.stages[0]))
        return stage, dataclasses.replace(self._model.task(stage, mode, backend), frozen_picture=frozen_picture)


def _assistant(path: str | Path | None, until_x: int | None) -> Assistant | None:
    if bool(path) != bool(until_x):
        raise InputError("assist and assist_until_x go together: give both")
    return Assistant(Path(path), until_x) if path and until_x else None


def load(checkpoint: str | Path, *, env: str | None = None, stage: str | None = None) -> Agent:
    """Load a checkpoint, the best policy of a run folder, or a checkpoint of the original trainer.

    From a folder of models, such as `builtin:stages`, `stage` picks that stage's.

    A policy that was trained on `MODULE:ID` loads only if `env` says the same, since importing a module runs its code.
    """
    wanted = None if stage is None else parse_stage(stage)
    agent = Agent(checkpoint_for(Path(checkpoint), wanted), env)
    if wanted and str(wanted) not in agent.stages:
        raise InputError(f"{checkpoint} has no policy that was trained on {wanted}: give a folder of models with one")
    return agent
