"""A trained policy, with the settings that it needs to play."""

import dataclasses
from pathlib import Path

import numpy as np
import torch

from mario_ppo.batch import Arrays
from mario_ppo.config import Config
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.recording import Recording, record_episode
from mario_ppo.evaluation.scoring import Score, play_episodes, scoring_task, summarise
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES, Mode
from mario_ppo.export import export_onnx
from mario_ppo.files import is_folder
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import parse_stage
from mario_ppo.learning.policy import Policy, make_policy
from mario_ppo.original import is_torch_file, read_original
from mario_ppo.runs.checkpoint import Checkpoint, read_checkpoint
from mario_ppo.runs.folder import RunFolder


def find_checkpoint(path: Path) -> Checkpoint:
    if is_folder(path):
        return RunFolder(path).read_best()
    return read_original(path) if is_torch_file(path) else read_checkpoint(path)


def policy_with(weights: Arrays, config: Config, path: Path) -> Policy:
    with torch.device("meta"):  # so that the sizes that a file claims cost nothing until they are checked
        needed = {name: tuple(t.shape) for name, t in Policy(config.task.spec, config.network).state_dict().items()}
    found = {name: np.shape(array) for name, array in weights.items()}
    if found != needed:
        name = next(name for name in needed | found if needed.get(name) != found.get(name))
        raise InputError(
            f"the weights in {path} do not fit this network ({name} is {found.get(name)}, not {needed.get(name)}): "
            "use the actions, observation and network settings that they were trained with"
        )
    policy = make_policy(config.task.spec, config.network, seed=0)
    policy.load_weights(weights)
    return policy


class Agent:
    """A trained policy. Get one from `load`."""

    def __init__(self, path: Path) -> None:
        checkpoint = find_checkpoint(path)
        self._config = Config.stored(checkpoint.settings, path)
        self._policy = policy_with(checkpoint.weights, self._config, path)
        self._knows_stage = "stage" in checkpoint.settings

    @property
    def stages(self) -> list[str]:
        """The stages that it was trained on."""
        if not self._knows_stage:
            raise InputError("the checkpoint's file name does not say its stage: give --world and --stage")
        return [str(stage) for stage in self._config.game.played_stages]

    def score(
        self,
        mode: Mode = "sampled",
        *,
        stage: str | None = None,
        episodes: int = SOLVED_EPISODES,
        seed: int = 0,
        backend: Backend = "auto",
        workers: int = 0,
    ) -> Score:
        """Play from the start of the stage, with one life. `greedy` plays one episode, since all are the same."""
        if mode not in MODES or episodes < 1:
            raise InputError(f"cannot play {episodes} episodes in mode {mode!r}: give 1 or more, in {', '.join(MODES)}")
        stage = str(parse_stage(stage or self.stages[0]))
        numbers = range(1 if mode == "greedy" else episodes)
        return summarise(
            stage, mode, play_episodes(self._policy, self._task(stage, mode, backend), mode, numbers, seed, workers)
        )

    def export(self, path: str | Path) -> None:
        """Write the policy as ONNX. Needs the `onnx` extra."""
        export_onnx(self._policy, self._config, Path(path))

    def _record(self, stage: str, mode: Mode, seed: int, backend: Backend) -> Recording:
        return record_episode(self._policy, self._task(stage, mode, backend), mode, seed)

    def _task(self, stage: str, mode: Mode, backend: Backend) -> MarioTask:
        task = dataclasses.replace(self._config.task, backend=resolve_backend(backend))
        return scoring_task(task, parse_stage(stage), mode)


def load(checkpoint: str | Path) -> Agent:
    """From a checkpoint, a run folder (its best policy), or a checkpoint of the original trainer."""
    return Agent(Path(checkpoint))
