"""What the training loop and the collector ask of an algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from torch import Tensor

from mario_ppo.base.batch import Arrays
from mario_ppo.learning.networks.policy import Observations, Policy
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.state import LearnerState

if TYPE_CHECKING:
    from mario_ppo.learning.terms import Term

Experience = TypeVar("Experience")
"""What an algorithm learns from. Its type is the algorithm's own."""

_Made = TypeVar("_Made", covariant=True)
_Used = TypeVar("_Used", contravariant=True)


class Truncation(NamedTuple):
    """An episode that was cut short, and the observation that its last step led to."""

    step: int
    console: int
    observation: Arrays


@dataclass(frozen=True)
class Transitions:
    """What happened in one rollout. Each tensor is steps x consoles, on the learner's device."""

    observations: Observations
    """These have one more step than the rest: the last is where the rollout stopped."""

    actions: Tensor
    rewards: Tensor
    ended: Tensor
    """Whether the episode ended with this step. If so, the next observation is the first of a new episode."""

    truncations: list[Truncation]
    progress: Tensor | None = None
    was_forced: Tensor | None = None
    levels: Tensor | None = None
    side_views: Sequence[Observations] = ()
    """As in `Step` and `Spec`. Where an action was forced, `actions` has the one that was really played."""


@dataclass(frozen=True)
class Plan:
    """What the schedule asks of one update."""

    steps: int = 0
    """Environment steps trained on before this update, summed over ranks."""

    lr_share: float = 1.0
    """The share of the learning rate to use."""

    entropy_share: float = 1.0
    """The share of the entropy weight to use."""

    terms: Sequence["Term"] = ()
    """Further terms of the loss, for this update only."""


@dataclass(frozen=True)
class Schedule:
    """What changes as a run's steps go by. It ignores the budget, so raising that changes nothing."""

    settings: PPOSettings
    term_sources: Sequence[Callable[[int], Sequence["Term"]]] = ()
    """Each gives further terms of the loss, for the update that follows so many steps."""

    def plan(self, steps: int) -> Plan:
        ours, terms = self.settings, [term for source in self.term_sources for term in source(steps)]
        return Plan(steps, ours.annealed(ours.lr_floor, steps), ours.annealed(ours.entropy_floor, steps), terms)


class Actor(Protocol[_Made]):
    """Chooses the actions of a rollout, and notes whatever its algorithm will need to know about them."""

    memory: Tensor | None
    """A recurrent policy's state, with a row for each console."""

    @property
    def policy(self) -> Policy: ...

    def act(self, observations: Observations, noise: Tensor, consoles: slice) -> Tensor:
        """An action for each of `consoles`. `noise` is uniform in [0, 1), and is the only source of chance.

        The calls of a rollout cover each step's consoles in order, and then the next step's.
        """

    def end_episodes(self, consoles: list[int]) -> None: ...

    def experience(self, transitions: Transitions) -> _Made:
        """Ends the rollout."""


class Learner(Protocol[_Used]):
    """All that the training loop needs of an algorithm."""

    @property
    def policy(self) -> Policy:
        """The network that is scored and saved."""

    def update(self, experience: _Used, plan: Plan) -> dict[str, Tensor]:
        """Learn from one rollout. Gives numbers for metrics.csv, by column, still on the device."""

    def state(self) -> LearnerState: ...


class Algorithm(Learner[Experience], Protocol[Experience]):
    """It owns its networks, its buffer and its optimisers."""

    def actor(self) -> Actor[Experience]:
        """A new actor, which plays with `policy`."""

    def load_state(self, state: LearnerState) -> None: ...
