"""All that resuming needs beside the weights, and how it is written into a checkpoint."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cattrs
from cattrs.gen import make_dict_unstructure_fn

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.base.files import Json
from mario_ppo.explore.curriculum import CurriculumState
from mario_ppo.explore.records import GuidedState, GuideOrders
from mario_ppo.game.stages import Stage, parse_stage
from mario_ppo.learning.state import LearnerState
from mario_ppo.other_games.state import OtherState
from mario_ppo.rollout.records import RolloutState
from mario_ppo.schedule import CAUTIOUS, LEARNING, POLISHING

_Rollout = RolloutState[GuideOrders, GuidedState | OtherState]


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
    def from_json(cls, stored: Json | None) -> "TrainingState":
        return _CONVERTER.structure(stored or {}, cls)

    def to_json(self) -> Json:
        stored: Json = _CONVERTER.unstructure(self)
        return stored

    def of_rank(self, rank: int) -> RankState:
        own = self.other_ranks.get(str(rank))
        if not (own and own.learner and own.rollout and self.learner and self.rollout):
            return self
        learner = dataclasses.replace(own.learner, optimizer=self.learner.optimizer)
        return RankState(learner, dataclasses.replace(own.rollout, actor=self.rollout.actor))


@dataclass(frozen=True)
class Snapshot:
    """A run after one of its updates."""

    weights: Arrays
    training: TrainingState

    @property
    def search_steps(self) -> int:
        return self.training.coach.search_steps

    @property
    def guided_stages(self) -> int:
        return len(self.training.coach.routes)

    @property
    def buffer_count(self) -> int:
        learner = self.training.learner
        return learner.off_policy.buffer_count if learner and learner.off_policy else 0

    def to_json(self) -> Json:
        return self.training.to_json()


def _orders_to_json(orders: GuideOrders | None) -> Json:
    orders = orders or GuideOrders()
    stored = {
        "routes": {str(stage): route.hex() for stage, route in orders.routes.items()},
        "stage_weights": list(orders.stage_weights),
        "polishing": orders.phase != LEARNING,
        "cautious": orders.phase == CAUTIOUS,
    }
    return {name: value for name, value in stored.items() if value}


def _orders_from_json(stored: Json, _: object) -> GuideOrders:
    routes = {parse_stage(stage): bytes.fromhex(route) for stage, route in stored.get("routes", {}).items()}
    phase = CAUTIOUS if stored.get("cautious") else POLISHING if stored.get("polishing") else LEARNING
    return GuideOrders(tuple(stored.get("stage_weights", ())), routes, phase)


def _make_converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    converter.register_structure_hook_func(lambda kind: kind == Array, lambda array, _: array)
    converter.register_structure_hook(bytes, lambda text, _: bytes.fromhex(text))
    converter.register_unstructure_hook(bytes, bytes.hex)
    converter.register_structure_hook(Stage, lambda name, _: parse_stage(name))
    converter.register_unstructure_hook(Stage, str)
    converter.register_structure_hook(GuideOrders, _orders_from_json)
    converter.register_unstructure_hook(GuideOrders, _orders_to_json)

    @converter.register_unstructure_hook_factory(
        lambda kind: kind in (TrainingState, LearnerState, _Rollout, GuidedState)
    )
    def leaving_out_none(kind: Any) -> Callable[[Any], Json]:
        whole = make_dict_unstructure_fn(kind, converter)
        return lambda record: {name: part for name, part in whole(record).items() if part is not None}

    return converter


_CONVERTER = _make_converter()
