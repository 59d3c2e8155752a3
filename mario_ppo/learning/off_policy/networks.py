"""An actor with its critics, with their weights grouped by the loss that trains them."""

import copy

from mario_ppo.learning.networks.deterministic import Critics, DeterministicPolicy
from mario_ppo.learning.optimizing.flat import Flat


class Networks:
    def __init__(self, policy: DeterministicPolicy, critics: Critics) -> None:
        self.policy, self.critics = policy, critics
        self.actor_weights = Flat.of_weights(*policy.actor_layers())
        self.critic_weights = Flat.of_weights(critics, policy.trunk.encoders)

    def copy(self) -> "Networks":
        return Networks(copy.deepcopy(self.policy), copy.deepcopy(self.critics))

    def move_towards(self, other: "Networks", share: float) -> None:
        self.actor_weights.vector.lerp_(other.actor_weights.vector, share)
        self.critic_weights.vector.lerp_(other.critic_weights.vector, share)
