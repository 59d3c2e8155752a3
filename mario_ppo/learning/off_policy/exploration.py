"""How a deterministic policy explores: with noise on its actions, on its weights, or on both."""

import copy

import torch
from torch import Tensor, nn

from mario_ppo.learning.algorithm import Transitions
from mario_ppo.learning.networks.deterministic import Critics, DeterministicPolicy
from mario_ppo.learning.networks.distributions import as_normal, normal_noise
from mario_ppo.learning.networks.policy import Observations
from mario_ppo.learning.off_policy.replay import Replay
from mario_ppo.learning.optimizing.optimizer import Flat
from mario_ppo.learning.settings import OffPolicySettings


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


_ADAPTATION = 1.01


class ActionNoise:
    """Each console has its own scale. With Ornstein-Uhlenbeck noise, its noise also carries over to the next step."""

    def __init__(self, settings: OffPolicySettings, consoles: int, actions: int, device: torch.device) -> None:
        last = settings.action_noise if settings.last_action_noise == "same" else settings.last_action_noise
        self._scales = torch.linspace(settings.action_noise, last, consoles)[:, None].to(device)
        self._kept = 1 - settings.noise_reversion if settings.noise_kind == "ornstein-uhlenbeck" else 0.0
        self._noise = torch.zeros(consoles, actions).to(device)

    def draw(self, uniform: Tensor, consoles: slice) -> Tensor:
        noise = self._kept * self._noise[consoles] + self._scales[consoles] * as_normal(uniform)
        self._noise[consoles] = noise
        return noise

    def reset(self, console: int) -> None:
        self._noise[console] = 0


class ParameterNoise:
    """Acting with perturbed weights (Plappert et al., 2017). The encoders and layer normalisation get no noise."""

    def __init__(self, networks: Networks, scale: float, target_distance: float) -> None:
        self.scale, self._target_distance = scale, target_distance
        self._policy, self._weights = networks.policy, networks.actor_weights.vector
        self._perturbed = copy.deepcopy(networks.policy)
        layers = self._perturbed.actor_layers()
        self._perturbed_weights = Flat.of_weights(*layers).vector
        noisy = [
            torch.full((weights.numel(),), isinstance(layer, nn.Linear))
            for layer in layers
            for weights in layer.parameters()
        ]
        self._is_noisy = torch.cat(noisy).to(self._weights.device)

    def direction(self, *stream: int | str) -> Tensor:
        return normal_noise(self._weights.shape, self._weights.device, *stream) * self._is_noisy

    def act(self, states: Tensor, direction: Tensor) -> Tensor:
        torch.add(self._weights, direction, alpha=self.scale, out=self._perturbed_weights)
        return self._perturbed.act(states)

    @torch.no_grad()
    def adapt(self, observations: Observations, *stream: int | str) -> dict[str, Tensor]:
        """Raise the scale if it moves the actions by less than the target, else lower it. Gives numbers to log."""
        states = self._policy.trunk.encode(observations)
        distance = (self.act(states, self.direction(*stream)) - self._policy.act(states)).square().mean().sqrt()
        if self._target_distance:
            self.scale *= _ADAPTATION if distance < self._target_distance else 1 / _ADAPTATION
        return {"parameter_noise": torch.tensor(self.scale), "parameter_noise_distance": distance}


class ExploringActor:
    """Plays at random during the warm-up, and then with the policy and its noise."""

    def __init__(
        self,
        policy: DeterministicPolicy,
        settings: OffPolicySettings,
        replay: Replay,
        parameter_noise: ParameterNoise | None,
        seed: int,
    ) -> None:
        self.policy = policy
        self.memory: Tensor | None = None
        self._warmup_steps, self._seed = settings.warmup_steps, seed
        self._action_noise = ActionNoise(settings, replay.buffer.consoles, policy.spec.actions, policy.device)
        self._parameter_noise = parameter_noise
        self._directions: dict[int, Tensor] = {}
        """Each console keeps one direction of parameter noise for a whole episode."""

        self._steps = replay.steps

    def act(self, observations: Observations, noise: Tensor, consoles: slice) -> Tensor:
        self._steps += len(noise)
        if self._steps <= self._warmup_steps:
            return 2 * noise - 1
        actions = self._choose(self.policy.trunk.encode(observations), consoles.start)
        return (actions + self._action_noise.draw(noise, consoles)).clamp(-1, 1)

    def end_episodes(self, consoles: list[int]) -> None:
        for console in consoles:
            self._action_noise.reset(console)
            self._directions.pop(console, None)

    def experience(self, transitions: Transitions) -> Transitions:
        return transitions

    def _choose(self, states: Tensor, first_console: int) -> Tensor:
        if not (noise := self._parameter_noise):
            return self.policy.act(states)
        actions = []
        for console, state in enumerate(states, start=first_console):
            if console not in self._directions:
                self._directions[console] = noise.direction(self._seed, "parameter noise", console, self._steps)
            actions.append(noise.act(state, self._directions[console]))
        return torch.stack(actions)
