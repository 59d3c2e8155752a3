"""A stored policy with its settings: what an `Agent` is made from."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mario_ppo.agents.folders import checkpoint_for, find_with_file
from mario_ppo.base import randomness
from mario_ppo.base.batch import Arrays
from mario_ppo.base.settings import Values, as_number
from mario_ppo.config import Config
from mario_ppo.config.sharing import with_env_args
from mario_ppo.config.trust import Named, check_trusted, without_unnamed_extras
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError
from mario_ppo.evaluation.recording import HeadStart, head_starts
from mario_ppo.evaluation.scoring import scoring_task
from mario_ppo.evaluation.settings import EvaluationSettings, Mode
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import Stage, parse_stage
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.runs.checkpoint import Checkpoint

_TRAINING_STARTS = 64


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


@dataclass(frozen=True)
class Model:
    path: Path
    file: str
    """The one behind `path`, which may be a run folder or a built-in name."""

    checkpoint: Checkpoint
    trained_with: Values
    config: Config
    """What it plays with: the same, less unnamed extra losses and rewards, and with every `env_arg` filled in."""

    policy: Policy
    rom: Rom
    """The game that it is to play, which need not be the one that it was trained on."""

    @property
    def steps(self) -> int | None:
        steps: int | None = as_number(self.checkpoint.progress.get("steps"), int)
        return steps

    @property
    def stages(self) -> list[str]:
        if "stage" not in self.checkpoint.settings:  # a renamed file of the original trainer
            raise InputError("the checkpoint's file name does not say its stage: give --world and --stage")
        env = self.config.other_game.env
        return [env] if env else [str(stage) for stage in self.config.game.played_stages]

    def task(self, stage: str, mode: Mode, backend: Backend, limits: EvaluationSettings | None = None) -> MarioTask:
        """The stage as this policy is scored on it."""
        if self.config.other_game.env:
            raise InputError(f"{self.path} plays {self.config.title}, and this is only for Mario: use a Mario policy")
        task = dataclasses.replace(self.config.mario, backend=resolve_backend(backend))
        return scoring_task(task, parse_stage(stage, self.rom), mode, limits)


def read_model(path: Path, named: Named | None = None, stage: Stage | None = None, rom: Rom | None = None) -> Model:
    """Of the code that the checkpoint names, only what the user has `named` too is ever imported."""
    (checkpoint, file), named = find_with_file(path, stage), named or {}
    stored = Config.as_written(checkpoint, path)
    config = stored.updated(without_unnamed_extras(stored.values(), named))
    check_trusted(config.values(), named, path)
    config = config.updated({"env_arg": with_env_args(stored.other_game.env_arg, named.get("env_arg", ()), path)})
    if rom and config.other_game.env:
        raise InputError(f"{path} plays {config.title}, and rom is only for Mario: leave it out")
    policy = policy_with(checkpoint.weights, config, path)
    policy.temperature = checkpoint.temperature
    checkpoint = dataclasses.replace(checkpoint, training=None)  # which is large, and not needed to play
    return Model(path, file, checkpoint, stored.values(), config, policy, rom or config.game.rom)


@dataclass(frozen=True)
class Assistant:
    """A frozen policy that plays the start of a stage for another policy."""

    path: Path
    until_x: int
    named: Named | None = None
    """The code that the user allows to be imported."""

    rom: Rom | None = None

    def head_starts(
        self, stage: str, mode: Mode, count: int, seed: int, backend: Backend, limits: EvaluationSettings | None = None
    ) -> list[HeadStart]:
        model = read_model(checkpoint_for(self.path, parse_stage(stage)), self.named, rom=self.rom)
        return head_starts(model.policy, model.task(stage, mode, backend, limits), mode, self.until_x, count, seed)

    def training_starts(self, stage: str, seed: int, backend: Backend) -> list[bytes]:
        """The buttons of each frame, for those of its episodes that reached the handover."""
        key, limits = randomness.key(seed, "training"), EvaluationSettings()  # the limits end an episode that stalls
        starts = self.head_starts(stage, "sampled", _TRAINING_STARTS, key, backend, limits)
        if not (arrived := [start.opening.buttons for start in starts if start.opening]):
            furthest = max(start.played.x for start in starts)
            raise InputError(f"{self.path} gets no further than x={furthest} in {stage}: lower --assist-until-x")
        return arrived
