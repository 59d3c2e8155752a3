"""The PPO update."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mario_ppo import randomness
from mario_ppo.batch import Json
from mario_ppo.learning.advantages import estimate_advantages
from mario_ppo.learning.experience import Batch, Rollout
from mario_ppo.learning.losses import VALUE_LOSSES, approximate_kl, clipped_policy_loss, explained_variance
from mario_ppo.learning.optimizer import Optimizer
from mario_ppo.learning.policy import Policy
from mario_ppo.learning.settings import PPOSettings

Measures = dict[str, Tensor]


class PPO:
    def __init__(self, policy: Policy, settings: PPOSettings, seed: int) -> None:
        self.policy, self.settings, self._seed = policy, settings, seed
        self.optimizer = Optimizer(policy, settings)
        self.device = next(policy.parameters()).device
        self._entropy_weight = torch.zeros((), device=self.device)  # a tensor, so that a change needs no recompiling
        mode = "reduce-overhead" if self.device.type == "cuda" else None  # the mode that uses CUDA graphs
        self._loss = torch.compile(self.loss, mode=mode) if settings.compile else self.loss

    def update(self, rollout: Rollout, steps_before: int) -> Measures:
        """Learn from one rollout. The measures stay on the device, so nothing here waits for it."""
        settings = self.settings
        lr = settings.lr * self._annealed(settings.lr_floor, steps_before)
        self._entropy_weight.fill_(settings.entropy_weight * self._annealed(settings.entropy_floor, steps_before))
        batch = self.with_targets(rollout)

        history = []
        for epoch in range(settings.epochs):
            for minibatch in self._minibatches(batch, steps_before, epoch):
                loss, measures = self._loss(minibatch)
                gradient_norm = self.optimizer.step(loss, lr)
                history.append(torch.stack([*measures.values(), gradient_norm]))

        means = dict(zip([*measures, "gradient_norm"], torch.stack(history).mean(0), strict=True))
        return means | {
            "explained_variance": explained_variance(batch.values, batch.returns),
            "mean_return": batch.returns.mean(),
            "lr": torch.full((), lr, device=self.device),
        }

    def loss(self, batch: Batch) -> tuple[Tensor, Measures]:
        settings = self.settings
        with self._precision():
            output = self.policy(batch.observations)
        log_ratios = output.distribution.log_prob(batch.actions) - batch.log_probs
        ratios = log_ratios.exp()

        policy_loss = clipped_policy_loss(ratios, batch.advantages, settings.clip_range)
        value_loss = VALUE_LOSSES[settings.value_loss](output.values, batch.returns)
        entropy = output.distribution.entropy().mean()
        loss = policy_loss + settings.value_weight * value_loss - self._entropy_weight * entropy

        measures = {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": approximate_kl(log_ratios.detach()),
            "clip_fraction": ((ratios.detach() - 1).abs() > settings.clip_range).float().mean(),
        }
        return loss, {name: value.detach() for name, value in measures.items()}

    def with_targets(self, rollout: Rollout) -> Batch:
        advantages = estimate_advantages(rollout, self.settings.gamma, self.settings.gae_lambda)
        returns = advantages + rollout.values
        if self.settings.normalize_advantages:
            advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-8)
        observations = {name: tensor.flatten(0, 1) for name, tensor in rollout.observations.items()}
        per_step = rollout.actions, rollout.log_probs, rollout.values, advantages, returns
        return Batch(observations, *(tensor.flatten(0, 1) for tensor in per_step))

    def state(self) -> Json:
        return {"optimizer": self.optimizer.state()}

    def load_state(self, state: Json) -> None:
        self.optimizer.load_state(state["optimizer"])

    def _minibatches(self, batch: Batch, steps_before: int, epoch: int) -> Iterator[Batch]:
        order = randomness.permutation(len(batch.actions), self._seed, "minibatches", steps_before, epoch)
        for rows in torch.from_numpy(order).to(self.device).tensor_split(self.settings.minibatches):
            yield batch.take(rows)

    def _annealed(self, floor: float, steps: int) -> float:
        """Falls in a line from 1 to `floor`. It ignores the budget, so raising that changes nothing."""
        return floor + (1 - floor) * max(0.0, 1 - steps / self.settings.anneal_steps)

    def _precision(self) -> torch.autocast:
        enabled = self.settings.bfloat16
        return torch.autocast(self.device.type if enabled else "cpu", torch.bfloat16, enabled)
