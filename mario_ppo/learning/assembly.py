"""Puts an algorithm together from the parts that the settings ask for."""

from mario_ppo.learning.algorithms.ppo import PPO
from mario_ppo.learning.forward import Forward
from mario_ppo.learning.networks.actor_critic import ActorCritic
from mario_ppo.learning.on_policy.metrics import Metrics
from mario_ppo.learning.on_policy.targets import Targets
from mario_ppo.learning.on_policy.trust_region import TrustRegion
from mario_ppo.learning.optimizing.optimizer import Group, Optimizer
from mario_ppo.learning.precision import is_bfloat16_cpu
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.team import ALONE, Team
from mario_ppo.learning.terms.auxiliary import auxiliary_terms
from mario_ppo.learning.terms.extra import extra_terms


def make_ppo(policy: ActorCritic, settings: PPOSettings, consoles: int, seed: int, team: Team = ALONE) -> PPO:
    bfloat16 = settings.bfloat16 or (settings.native_bfloat16 and is_bfloat16_cpu(policy.device))
    trust_region = TrustRegion(settings, policy.device, team)
    return PPO(
        policy=policy,
        settings=settings,
        forward=Forward(policy, bfloat16, settings.compile),
        optimizer=Optimizer(_groups(policy, settings), settings.optimizer, settings.adam_epsilon, team),
        trust_region=trust_region,
        targets=Targets(settings, policy.settings, consoles, team).to(policy.device),
        terms=auxiliary_terms(policy.settings) + extra_terms(settings.extra_loss),
        metrics=Metrics(trust_region, team),
        seed=seed,
        team=team,
    )


def _groups(policy: ActorCritic, settings: PPOSettings) -> list[Group]:
    """A critic with its own trunk also has its own learning rate, gradient clip and weight decay."""
    actor = {name: weights for name, weights in policy.named_parameters() if weights.requires_grad}
    critic = {name: actor.pop(name) for name in list(actor) if policy.critic_trunk and name.startswith("critic")}
    shared = {"lr": settings.lr, "max_grad_norm": settings.max_grad_norm, "weight_decay": settings.weight_decay}
    return [Group(actor, **shared), *([Group(critic, **shared | settings.for_critic)] if critic else [])]
