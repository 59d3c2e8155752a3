"""A trained policy, with the settings that it needs to play."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mario_ppo import randomness
from mario_ppo.batch import Arrays
from mario_ppo.config import Config
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.assistance import HeadStart, head_starts
from mario_ppo.evaluation.scoring import Score, play_episodes, scoring_task, summarise
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES, EvaluationSettings, Mode
from mario_ppo.export import export_onnx
from mario_ppo.files import is_folder
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import Stage, parse_stage
from mario_ppo.learning.policy import Policy, make_policy
from mario_ppo.original import is_torch_file, read_original
from mario_ppo.runs.checkpoint import Checkpoint, read_checkpoint
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.settings import RunSettings

_TRAINING_STARTS = 64  # that an assisting policy is asked to play


def find_checkpoint(path: Path) -> Checkpoint:
    if is_folder(path):
        return RunFolder(path).read_best()
    return read_original(path) if is_torch_file(path) else read_checkpoint(path)


def policy_with(weights: Arrays, config: Config, path: Path) -> Policy:
    spec, found = config.task.spec, {name: np.shape(array) for name, array in weights.items()}

    def check(needed: dict[str, tuple[int, ...]], names: Iterable[str]) -> None:
        if name := next((name for name in names if needed.get(name) != found.get(name)), None):
            raise InputError(
                f"the weights in {path} do not fit this network ({name} is {found.get(name)}, not {needed.get(name)}): "
                "use the actions, observation and network settings that they were trained with"
            )

    check({"actor.weight": (spec.actions, config.network.hidden)}, ["actor.weight"])  # before a wide one is built
    policy = make_policy(spec, config.network, seed=0)
    needed = {name: tuple(tensor.shape) for name, tensor in policy.state_dict().items()}
    check(needed, needed | found)
    policy.load_weights(weights)
    return policy


class Agent:
    """A trained policy. Get one from `load`."""

    def __init__(self, path: Path, env: str | None = None) -> None:
        checkpoint = find_checkpoint(path)
        self._path, self._config = path, Config.stored(checkpoint.settings, path, env)
        if env and env != self._config.other_game.env:
            raise InputError(f"{path} was trained on {self._config.title}, not {env}: leave out --env")
        self._policy = policy_with(checkpoint.weights, self._config, path)
        self._knows_stage = "stage" in checkpoint.settings

    @property
    def stages(self) -> list[str]:
        """The stages that it was trained on, or the ID of its other game."""
        if not self._knows_stage:
            raise InputError("the checkpoint's file name does not say its stage: give --world and --stage")
        env = self._config.other_game.env
        return [env] if env else [str(stage) for stage in self._config.game.played_stages]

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
    ) -> Score:
        """Play from the start of the stage, with one life. In Mario `greedy` plays once, as all its episodes agree."""
        if mode not in MODES or episodes < 1:
            raise InputError(f"cannot play {episodes} episodes in mode {mode!r}: give 1 or more, in {', '.join(MODES)}")
        if env := self._config.other_game.env:
            if mode == "sticky" or frozen_picture or stage not in (None, env):
                raise InputError(f"{env} has no stages, sticky mode or frozen picture: play it greedy or sampled")
            played = play_episodes(self._policy, self._config.other_task, mode, range(episodes), seed, workers)
            return summarise(env, mode, played)
        stage = str(parse_stage(stage or self.stages[0]))
        task = dataclasses.replace(self._task(stage, mode, backend), frozen_picture=frozen_picture)
        played = play_episodes(self._policy, task, mode, range(1 if mode == "greedy" else episodes), seed, workers)
        return summarise(stage, mode, played)

    def export(self, path: str | Path) -> None:
        """Write the policy as ONNX. Needs the `onnx` extra."""
        export_onnx(self._policy, self._config, Path(path))

    def _task(self, stage: str, mode: Mode, backend: Backend, limits: EvaluationSettings | None = None) -> MarioTask:
        if self._config.other_game.env:
            raise InputError(f"{self._path} plays {self._config.title}, and this is only for Mario: use a Mario policy")
        task = dataclasses.replace(self._config.mario, backend=resolve_backend(backend))
        return scoring_task(task, parse_stage(stage), mode, limits)

    def _head_starts(
        self, stage: str, mode: Mode, until_x: int, count: int, seed: int, backend: Backend
    ) -> list[HeadStart]:
        return head_starts(self._policy, self._task(stage, mode, backend), mode, until_x, count, seed)

    def _training_starts(self, stage: Stage, until_x: int, run: RunSettings) -> list[bytes]:
        seed = randomness.key(run.seed, "training")
        task = self._task(str(stage), "sampled", run.backend, EvaluationSettings())  # whose limits end a stall
        starts = head_starts(self._policy, task, "sampled", until_x, _TRAINING_STARTS, seed)
        if not (arrived := [start.buttons for start in starts if start.buttons is not None]):
            furthest = max(start.played.details["x"] for start in starts)
            raise InputError(f"{self._path} gets no further than x={furthest} in {stage}: lower --assist-until-x")
        return arrived


def load(checkpoint: str | Path, *, env: str | None = None) -> Agent:
    """From a checkpoint, a run folder (its best policy), or a checkpoint of the original trainer.

    One that was trained on `MODULE:ID` loads only if `env` says the same, since importing a module runs its code.
    """
    return Agent(Path(checkpoint), env)
