"""Puts an algorithm together from the parts that the settings ask for."""

from mario_ppo.base import randomness
from mario_ppo.base.user_code import names_module
from mario_ppo.learning.algorithms.a3c import A3C
from mario_ppo.learning.algorithms.ppo import PPO
from mario_ppo.learning.algorithms.td3 import TD3
from mario_ppo.learning.cuda_graphs import StepRecorder
from mario_ppo.learning.networks.actor_critic import ActorCritic, Forward
from mario_ppo.learning.networks.deterministic import Critics, DeterministicPolicy
from mario_ppo.learning.off_policy.buffer import ReplayBuffer
from mario_ppo.learning.off_policy.exploration import Networks, ParameterNoise
from mario_ppo.learning.off_policy.replay import Replay
from mario_ppo.learning.optimizing.optimizer import FlatOptimizer, Group, Optimizer
from mario_ppo.learning.optimizing.shared_model import LocalCopy, SharedModel
from mario_ppo.learning.precision import is_bfloat16_cpu
from mario_ppo.learning.settings import OffPolicySettings, PPOSettings
from mario_ppo.learning.targets import Targets
from mario_ppo.learning.team import ALONE, Team
from mario_ppo.learning.terms import auxiliary_terms, extra_terms
from mario_ppo.learning.trust_region import Metrics, TrustRegion


def make_ppo(policy: ActorCritic, settings: PPOSettings, consoles: int, seed: int, team: Team = ALONE) -> PPO:
    bfloat16 = settings.bfloat16 or (settings.native_bfloat16 and is_bfloat16_cpu(policy.device))
    trust_region = TrustRegion(settings, policy.device, team)
    on_gpu = policy.device.type == "cuda"
    # A graph cannot stop early, wait for other ranks, or know what a user's code does.
    is_repeatable = not (settings.stop_kl or team.size > 1 or names_module(policy.settings.encoder))
    return PPO(
        policy=policy,
        settings=settings,
        forward=Forward(policy, bfloat16, settings.compile and not on_gpu),
        optimizer=Optimizer(_groups(policy, settings), settings, team),
        trust_region=trust_region,
        targets=Targets(settings, policy.settings, consoles, team).to(policy.device),
        terms=auxiliary_terms(policy.settings) + extra_terms(settings.extra_loss),
        metrics=Metrics(trust_region, team),
        seed=seed,
        team=team,
        recorder=StepRecorder(policy.device) if settings.compile and on_gpu and is_repeatable else None,
    )


def make_a3c(policy: ActorCritic, shared: SharedModel, number: int, settings: PPOSettings, consoles: int) -> A3C:
    """For the actor-learner with this number, whose own copy of the network is `policy`."""
    return A3C(
        policy=policy,
        local=LocalCopy(policy, shared),
        shared_optimizer=shared.optimizer(number),
        settings=settings,
        targets=Targets(settings, policy.settings, consoles, ALONE).to(policy.device),
        terms=auxiliary_terms(policy.settings) + extra_terms(settings.extra_loss),
    )


def make_td3(
    policy: DeterministicPolicy, update: PPOSettings, settings: OffPolicySettings, consoles: int, seed: int
) -> TD3:
    """Makes DDPG too, which differs only in its settings."""
    online = Networks(policy, Critics(policy, 2 if settings.twin_critics else 1, randomness.key(seed, "critics")))
    rule, buffer = update.optimizer, ReplayBuffer(policy.spec, settings.capacity(policy.spec), consoles)
    noise = settings.parameter_noise
    return TD3(
        online=online,
        target=online.copy(),
        actor_optimizer=FlatOptimizer(online.actor_weights.vector, rule, update.adam_epsilon, **update.for_actor),
        critic_optimizer=FlatOptimizer(
            online.critic_weights.vector, rule, update.adam_epsilon, **update.for_actor | update.for_critic
        ),
        replay=Replay(buffer, settings, update.gamma, policy.device),
        parameter_noise=ParameterNoise(online, noise, settings.parameter_noise_target) if noise else None,
        settings=settings,
        seed=seed,
    )


def _groups(policy: ActorCritic, settings: PPOSettings) -> list[Group]:
    """A critic with its own trunk also has its own learning rate, gradient clip and weight decay."""
    actor = {name: weights for name, weights in policy.named_parameters() if weights.requires_grad}
    critic = {name: actor.pop(name) for name in list(actor) if policy.critic_trunk and name.startswith("critic")}
    shared = settings.for_actor
    return [Group(actor, **shared), *([Group(critic, **shared | settings.for_critic)] if critic else [])]
