"""A frozen policy that plays the start of a stage for another policy."""

from dataclasses import dataclass
from pathlib import Path

from mario_ppo.agents.folders import checkpoint_for
from mario_ppo.agents.model import read_model
from mario_ppo.base import randomness
from mario_ppo.config.trust import Named
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError
from mario_ppo.evaluation.recording import HeadStart, head_starts
from mario_ppo.evaluation.settings import EvaluationSettings, Mode
from mario_ppo.game.stages import parse_stage

_TRAINING_STARTS = 64


@dataclass(frozen=True)
class Assistant:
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
