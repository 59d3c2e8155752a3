"""Forced actions, and the discount for waiting, on rollouts whose answers can be worked out by hand."""

from types import SimpleNamespace

import pytest
import torch

from mario_ppo.base.batch import Spec
from mario_ppo.explore.losses import escapes
from mario_ppo.learning.algorithm import Plan, Transitions
from mario_ppo.learning.assembly import make_ppo
from mario_ppo.learning.experience import Rollout
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.settings import NetworkSettings, PPOSettings

SPEC = Spec({"state": ((1,), "float32")}, 3)


def learner(**settings):
    policy = make_policy(SPEC, NetworkSettings(hidden=8), 0)
    return make_ppo(policy, PPOSettings(**{"minibatches": 1} | settings), 1, 0)


def column(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)[:, None]


def rollout(rewards, value=0.0, **more):
    steps = len(rewards)
    zeros, values = column([0] * steps), column([value] * steps)
    return Rollout(
        {"state": torch.ones(steps, 1, 1)}, zeros.long(), zeros, values, column(rewards), zeros.bool(), values, **more
    )


@pytest.mark.parametrize(
    ("progress", "wait_cost", "gammas"),
    [([0, 0.5, 1, 0], 0.25, [0.95, 0.875, 0.8, 0.95]), ([0, 0.5, 1, 0], 1, [0.8] * 4), (None, 0.25, [0.8] * 4)],
)
def test_a_step_is_discounted_by_how_far_it_gets_whatever_it_pays(progress, wait_cost, gammas):
    rewards = [0, 0.05, -2, 1]
    played = rollout(rewards, value=1, progress=progress and column(progress))
    batch = learner(gamma=0.8, wait_cost=wait_cost, wait_steps=0, gae_lambda=0).batch(played)
    assert (batch.returns - torch.tensor(rewards)).tolist() == pytest.approx(gammas, abs=1e-6)


def test_a_forced_action_is_neither_credited_to_the_steps_before_it_nor_learned_from_by_the_critic():
    batch = learner(gamma=1, gae_lambda=1).batch(
        rollout([1, 2, 4, 8, 16], value=5, was_forced=column([0, 0, 1, 1, 0], torch.bool))
    )
    assert batch.advantages.tolist() == [3, 2, 0, 0, 16]
    assert batch.returns.tolist() == [8, 7, 5, 5, 21]


@pytest.mark.parametrize(("reward", "is_learned"), [(2, True), (0.2, False), (-2, False)])
def test_an_unlikely_action_is_played_in_a_trial_and_imitated_only_if_it_clearly_pays(reward, is_learned):
    ppo = learner(entropy_weight=0, gamma=0, lr=0.01)
    with torch.no_grad():
        ppo.policy.actor.bias[2] = -20
        ppo.policy.critic.weight.zero_()
    seen = {"state": torch.ones(2, 1, 1)}
    first, actor = {name: part[0] for name, part in seen.items()}, ppo.actor()
    with torch.no_grad():
        assert actor.act(first, torch.zeros(1, 1), slice(None)).item() == 0
        actions, true = torch.tensor([2]), column([1], torch.bool)
        played = actor.experience(Transitions(seen, actions[None], column([reward]), true, [], was_forced=true))
    ppo.update(played, Plan(terms=[escapes(1)]))
    gained = ppo.policy.forward(first).distribution.log_prob(actions).item() - played.log_probs.item()
    assert (gained > 0.01, gained >= 0) == (is_learned, True)


@pytest.mark.parametrize(("steps", "gamma"), [(0, 0.8), (50, 0.875), (100, 0.95), (1000, 0.95)])
def test_waiting_becomes_cheap_only_as_the_run_goes_on(steps, gamma):
    standing = SimpleNamespace(progress=torch.zeros(1))
    targets = learner(gamma=0.8, wait_cost=0.25, wait_steps=100).targets
    assert float(targets.discounts(standing, steps)) == pytest.approx(gamma)
