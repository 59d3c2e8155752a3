"""All that resuming needs beside the weights, and how it is written into a checkpoint."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cattrs
from cattrs.gen import make_dict_unstructure_fn

from mario_ppo.base.batch import Array
from mario_ppo.base.files import Json
from mario_ppo.emulator.interface import Rom
from mario_ppo.explore.curriculum import CurriculumState
from mario_ppo.explore.lessons import GuidedStart, GuideOrders
from mario_ppo.game.stages import Stage, parse_stage
from mario_ppo.learning.state import LearnerState
from mario_ppo.other_games.settings import OtherState
from mario_ppo.rollout.records import RolloutState

_Rollout = RolloutState[GuideOrders, GuidedStart | OtherState]


@dataclass(frozen=True)
class RankState:
    """Both are None before the first update."""

    learner: LearnerState | None = None
    rollout: _Rollout | None = None

    def without_shared_parts(self) -> "RankState":
        """Every rank has the same optimiser state and the same weights, so only rank 0's are stored."""
        assert self.learner and self.rollout
        return RankState(dataclasses.replace(self.learner, optimizer={}), dataclasses.replace(self.rollout, actor=None))


@dataclass(frozen=True)
class TrainingState(RankState):
    """Rank 0's state, and what the whole run has once."""

    coach: CurriculumState = field(default_factory=CurriculumState)
    head_starts: list[bytes] = field(default_factory=list)
    other_ranks: dict[str, RankState] = field(default_factory=dict)
    actor_learners: dict[str, RankState] | None = None

    @classmethod
    def from_json(cls, stored: Json | None, rom: Rom = "smb") -> "TrainingState":
        return _converter(rom).structure(stored or {}, cls)

    def to_json(self) -> Json:
        stored: Json = _converter("smb").unstructure(self)
        return stored

    def of_rank(self, rank: int) -> RankState:
        own = self.other_ranks.get(str(rank))
        if not (own and own.learner and own.rollout and self.learner and self.rollout):
            return self
        learner = dataclasses.replace(own.learner, optimizer=self.learner.optimizer)
        return RankState(learner, dataclasses.replace(own.rollout, actor=self.rollout.actor))


@functools.cache
def _converter(rom: Rom) -> cattrs.Converter:
    """A stage is stored by its name alone, so reading one takes the run's `rom`."""
    converter = cattrs.Converter()
    converter.register_structure_hook_func(lambda kind: kind == Array, lambda array, _: array)
    converter.register_structure_hook(bytes, lambda text, _: bytes.fromhex(text))
    converter.register_unstructure_hook(bytes, bytes.hex)
    converter.register_structure_hook(Stage, lambda name, _: parse_stage(name, rom))
    converter.register_unstructure_hook(Stage, str)

    @converter.register_unstructure_hook_factory(lambda kind: dataclasses.is_dataclass(kind) or kind == _Rollout)
    def leaving_out_none(kind: Any) -> Callable[[Any], Json]:
        whole = make_dict_unstructure_fn(kind, converter)
        return lambda record: {name: part for name, part in whole(record).items() if part is not None}

    return converter
