"""The PPO update."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mario_ppo.batch import Json
from mario_ppo.learning.auxiliary import auxiliary_losses
from mario_ppo.learning.experience import Batch, Rollout
from mario_ppo.learning.imitation import Imitation
from mario_ppo.learning.losses import approximate_kl, critic_loss, explained_variance
from mario_ppo.learning.objectives import OBJECTIVES
from mario_ppo.learning.optimizer import Optimizer
from mario_ppo.learning.policy import Policy, as_arrays, as_tensors
from mario_ppo.learning.precision import in_bfloat16, is_bfloat16_cpu
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.targets import Targets
from mario_ppo.team import ALONE, Team

Measures = dict[str, Tensor]


class PPO:
    def __init__(self, policy: Policy, settings: PPOSettings, consoles: int, seed: int, team: Team = ALONE) -> None:
        self.policy, self.settings, self._seed, self._team = policy, settings, seed, team
        self.targets = Targets(settings, policy.settings, consoles, team).to(policy.device)
        self.objective = OBJECTIVES[settings.objective](settings, policy.device)
        self.optimizer = Optimizer(policy, settings, team)
        self._auxiliary_losses = auxiliary_losses(policy.settings)
        self._bfloat16 = settings.bfloat16 or (settings.native_bfloat16 and is_bfloat16_cpu(policy.device))
        self._entropy_weight = torch.zeros((), device=policy.device)  # a tensor, so that a change needs no recompiling
        mode = "reduce-overhead" if policy.device.type == "cuda" else None  # the mode that uses CUDA graphs
        self._loss = torch.compile(self.loss, mode=mode) if settings.compile else self.loss

    def update(self, rollout: Rollout, steps_before: int, imitation: Imitation | None = None) -> Measures:
        """Learn from one rollout. The measures stay on the device, so nothing but stop_kl waits for it."""
        settings = self.settings
        lr_share = self._annealed(settings.lr_floor, self._since_restart(steps_before))
        self._entropy_weight.fill_(settings.entropy_weight * self._annealed(settings.entropy_floor, steps_before))
        batch = self.targets.batch(rollout)

        history: list[Tensor] = []
        for minibatch in self._minibatches(batch, steps_before):
            loss, measures = self._loss(minibatch)
            if imitation:
                with in_bfloat16(self.policy.device, self._bfloat16):
                    imitation_loss = imitation.loss(self.policy, self._seed, "imitation", steps_before, len(history))
                loss, measures["imitation_loss"] = loss + imitation.weight * imitation_loss, imitation_loss.detach()
            if history and settings.stop_kl and self._team.mean(measures["kl"]) > settings.stop_kl:
                break
            gradient_norm = self.optimizer.step(loss, lr_share)
            history.append(torch.stack([*measures.values(), gradient_norm]))

        means = dict(zip([*measures, "gradient_norm"], torch.stack(history).mean(0), strict=True))
        means["explained_variance"] = explained_variance(batch.values, batch.returns)
        means["mean_return"] = batch.returns.mean()
        means = dict(zip(means, self._team.mean(torch.stack([*means.values()])), strict=True))
        self.objective.adapt(means["kl"])
        self.policy.update_normalizers(batch.observations, self._team)
        constants = {"lr": settings.lr * lr_share, "gradient_steps": len(history)}
        return means | self.objective.adapted | {name: loss.new_full((), value) for name, value in constants.items()}

    def loss(self, batch: Batch) -> tuple[Tensor, Measures]:
        with in_bfloat16(self.policy.device, self._bfloat16):
            output = self.policy.forward(batch.observations, batch.memory, batch.ended)
        log_ratios = output.distribution.log_prob(batch.actions) - batch.log_probs

        policy_loss = self.objective.loss(log_ratios, batch.advantages)
        value_loss = critic_loss(output.values, batch, self.settings)
        entropy = output.distribution.entropy().mean()
        loss = policy_loss + self.settings.value_weight * value_loss - self._entropy_weight * entropy

        measures = {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": approximate_kl(log_ratios.detach()),
            "clip_fraction": (log_ratios.detach().expm1().abs() > self.objective.clip_range).float().mean(),
        }
        for name, (weight, auxiliary_loss) in self._auxiliary_losses.items():
            measures[name] = auxiliary_loss(self.policy, batch, output)
            loss = loss + weight * measures[name]
        return loss, {name: value.detach() for name, value in measures.items()}

    def state(self) -> Json:
        return {
            "optimizer": self.optimizer.state(),
            "objective": as_arrays(self.objective.adapted),
            "targets": as_arrays(self.targets.state_dict()),
        }

    def load_state(self, state: Json) -> None:
        self.optimizer.load_state(state["optimizer"])
        self.targets.load_state_dict(as_tensors(state["targets"]))
        for name, value in as_tensors(state["objective"]).items():
            self.objective.adapted[name].copy_(value)

    def _minibatches(self, batch: Batch, steps_before: int) -> Iterator[Batch]:
        for epoch in range(self.settings.epochs):
            yield from batch.split(self.settings.minibatches, self._seed, "minibatches", steps_before, epoch)

    def _since_restart(self, steps: int) -> int:
        """At its floor the learning rate only settles a policy, and one that is still unsolved has more to learn."""
        settings = self.settings
        first = max(settings.lr_restart, settings.anneal_steps)
        return (steps - first) % settings.anneal_steps if settings.lr_restart and first <= steps else steps

    def _annealed(self, floor: float, steps: int) -> float:
        """Falls in a line from 1 to `floor`. It ignores the budget, so raising that changes nothing."""
        return floor + (1 - floor) * max(0.0, 1 - steps / self.settings.anneal_steps)
