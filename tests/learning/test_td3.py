"""DDPG and TD3, through the real collector, buffer and update."""

import numpy as np
import pytest
import torch

from mario_ppo.config.choices import choose
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.assembly import make_td3
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.off_policy.exploration import ActionNoise
from mario_ppo.learning.settings import OffPolicySettings
from mario_ppo.rollout.collector import Collector
from mario_ppo.workers.pool import Pool

# It shows its step count, in a picture and in numbers, and pays the action's first number.
GAME = {"env": "tests.other_games.games:Bounded-v0", "height": 8, "width": 8, "stack": 1, "encoder": "shallow"}
SMALL = {"algorithm": "td3", "hidden": 16, "consoles": 2, "rollout_steps": 4, "warmup_steps": 0, "replay_batch": 32}


class Learner:
    def __init__(self, **settings):
        config = choose(flags=GAME | SMALL | {"buffer_size": 500} | settings).config()
        policy, consoles = make_policy(config.task.spec, config.network, 0), config.rollout.consoles
        self.td3 = make_td3(policy, config.ppo, config.off_policy, consoles, 0)
        self.collector = Collector(Pool(config.task, consoles, 0, 0), self.td3.actor(), config.rollout.rollout_steps, 0)
        self.collector.start()

    def collect(self):
        return self.collector.collect().experience

    def batch(self, rollouts=2):
        """Every step has paid 1."""
        for _ in range(rollouts):
            played = self.collect()
            played.rewards.fill_(1)
            self.td3.replay.add(played)
        return next(self.td3.replay.minibatches(1, "test"))

    def train(self, updates):
        return [self.td3.update(self.collect(), Plan(self.td3.replay.steps)) for _ in range(updates)][-1]


def fix_values(networks, *values):
    with torch.no_grad():
        networks.critics.weights[-1].zero_()
        networks.critics.biases[-1][:, 0, 0] = torch.tensor(values)


def counts(observations):
    return observations["more.size"][:, 0].tolist()


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        ("true", {0: 1.75 + 8 / 8, 1: 1.75 + 8 / 8, 2: 1.75, 3: 1.5, 4: 1}),
        ("false", {0: 1.75 + 8 / 8, 1: 1.75 + 8 / 8, 2: 1.75 + 8 / 8, 3: 1.5 + 8 / 4, 4: 1 + 8 / 2}),
    ],
)
def test_an_n_step_target_stops_at_an_ending_and_bootstraps_through_a_time_limit(ends, expected):
    learner = Learner(env_arg=["length=5", f"ends={ends}"], n_steps=3, gamma=0.5, replay_batch=200)
    batch = learner.batch(rollouts=5)  # four whole episodes, which lie across the rollouts' ends
    fix_values(learner.td3.target, 8, 8)
    assert set(zip(counts(batch.observations), learner.td3.targets(batch).tolist(), strict=True)) == expected.items()
    bootstraps = batch.discounts > 0
    later = (batch.observations["more.size"] + 3).clamp(max=5)  # at the limit: its last observation, not the next first
    assert torch.equal(batch.later_observations["more.size"][bootstraps], later[bootstraps])
    assert torch.equal(batch.later_observations["picture"][bootstraps, 0, 0, :1], 10 * later[bootstraps].byte())


def test_the_newest_steps_bootstrap_from_where_the_rollout_stopped():
    batch = Learner(env_arg=["length=8"], n_steps=3, gamma=0.5, replay_batch=200).batch(rollouts=1)
    found = zip(counts(batch.observations), counts(batch.later_observations), batch.discounts.tolist(), strict=True)
    assert set(found) == {(0, 3, 1 / 8), (1, 4, 1 / 8), (2, 4, 1 / 4), (3, 4, 1 / 2)}


def test_a_full_buffer_keeps_its_arrays_and_draws_evenly_from_the_newest_steps():
    learner = Learner(buffer_size=40, replay_batch=6000)
    buffer, paid = learner.td3.replay.buffer, []
    pictures = buffer.observations["picture"]
    for _ in range(20):
        learner.td3.replay.add(played := learner.collect())
        paid += played.rewards.flatten().tolist()
    batch = next(learner.td3.replay.minibatches(1, "test"))
    assert buffer.observations["picture"] is pictures and (pictures.dtype, len(pictures)) == (np.uint8, 40)
    rewards, times = batch.rewards.unique(return_counts=True)
    assert len(rewards) > 24 and set(rewards.tolist()) == set(paid[-len(rewards) :])
    assert times.max() < 1.5 * times.min()
    assert torch.allclose(batch.rewards, batch.actions[:, 0], atol=1e-6)
    assert torch.equal(batch.later_observations["more.size"], batch.observations["more.size"] + 1)


@pytest.mark.parametrize("values", [(2, 6), (6, 2)])
def test_the_target_takes_the_smaller_of_two_critics(values):
    learner = Learner(gamma=0.5)
    fix_values(learner.td3.target, *values)
    assert learner.td3.targets(learner.batch()).unique().tolist() == [1 + 0.5 * 2]


def test_target_smoothing_adds_clipped_noise_to_the_targets_action():
    learner = Learner(target_noise=0.2, target_noise_clip=0.3, replay_batch=2000, gamma=1)
    with torch.no_grad():
        learner.td3.target.policy.actor.weight.zero_()
    learner.td3.target.critics = lambda states, actions: actions.T[:1]
    noise = learner.td3.targets(learner.batch()) - 1
    assert (noise.min().item(), noise.max().item()) == pytest.approx((-0.3, 0.3))
    assert (noise.abs() < 0.2).float().mean().item() == pytest.approx(0.68, abs=0.03)


def moves(learner, steps):
    """The gradient steps at which each set of weights changed."""
    td3, batch = learner.td3, learner.batch()
    vectors = {"actor": td3.online.actor_weights.vector, "critic": td3.online.critic_weights.vector}
    vectors |= {"target actor": td3.target.actor_weights.vector, "target critic": td3.target.critic_weights.vector}
    moved = {name: [] for name in vectors}
    for step in range(1, steps + 1):
        before = {name: vector.clone() for name, vector in vectors.items()}
        td3.gradient_step(batch, 1)
        for name, vector in vectors.items():
            moved[name] += [step] * (not torch.equal(vector, before[name]))
    return moved


def test_the_actor_and_the_targets_wait_for_the_delay():
    delayed = dict.fromkeys(["actor", "target actor", "target critic"], [3, 6])  # noqa: RUF024
    assert moves(Learner(actor_delay=3), 7) == {"critic": [1, 2, 3, 4, 5, 6, 7]} | delayed
    assert list(moves(Learner(algorithm="ddpg"), 2).values()) == [[1, 2]] * 4


def test_a_soft_update_moves_part_of_the_way_and_a_hard_one_all_of_it():
    soft = Learner(algorithm="ddpg", target_rate=0.25)
    before = soft.td3.target.policy.actor.bias.clone()
    moves(soft, 1)
    assert torch.allclose(soft.td3.target.policy.actor.bias, 0.75 * before + 0.25 * soft.td3.policy.actor.bias)
    hard = Learner(target_period=3)
    assert moves(hard, 6)["target critic"] == [3, 6]
    assert torch.equal(hard.td3.target.critic_weights.vector, hard.td3.online.critic_weights.vector)


@pytest.mark.parametrize(("frozen", "changed"), [("lr", {"encoders"}), ("critic_lr", {"join", "actor"})])
def test_only_the_critic_trains_the_encoder_and_each_has_its_own_rate(frozen, changed):
    learner = Learner(**{"critic_lr": 1e-3, "layer_norm": True} | {frozen: 0})
    before = learner.td3.policy.weights()
    learner.train(1)
    moved = [name for name, array in learner.td3.policy.weights().items() if not np.array_equal(array, before[name])]
    assert {name.removeprefix("trunk.").partition(".")[0] for name in moved} == changed


def test_the_actor_and_the_critic_have_their_own_clip_and_decay():
    td3 = Learner(lr=0.1, weight_decay=1, critic_weight_decay=2, max_grad_norm=3, critic_max_grad_norm=4).td3
    groups = (td3.actor_optimizer, td3.online.actor_weights), (td3.critic_optimizer, td3.online.critic_weights)
    for (optimizer, weights), kept, limit in zip(groups, (0.9, 0.8), (3, 4), strict=True):
        before, long = weights.vector.clone(), torch.ones_like(weights.vector)
        optimizer.step(torch.zeros_like(before), 1)
        assert torch.allclose(weights.vector, kept * before)
        optimizer.step(long, 1)
        assert long.norm().item() == pytest.approx(limit, rel=1e-4)


@pytest.mark.parametrize(("kind", "correlation"), [("gaussian", 0), ("ornstein-uhlenbeck", 0.85)])
def test_action_noise_has_each_consoles_scale_and_its_kinds_memory(kind, correlation):
    settings = OffPolicySettings(noise_kind=kind, action_noise=0.1, last_action_noise=0.5)
    noise, uniform = ActionNoise(settings, 3, 20_000, torch.device("cpu")), torch.Generator().manual_seed(0)
    first, second = (noise.draw(torch.rand(3, 20_000, generator=uniform), slice(0, 3)) for _ in range(2))
    assert first.std(1).tolist() == pytest.approx([0.1, 0.3, 0.5], rel=0.03)
    assert ((first * second).sum(1) / first.square().sum(1)).tolist() == pytest.approx([correlation] * 3, abs=0.03)
    noise.reset(1)
    assert noise.draw(torch.full((1, 20_000), 0.5), slice(1, 2)).abs().max() == 0


def test_the_warm_up_plays_at_random_and_learns_nothing():
    learner = Learner(warmup_steps=80, rollout_steps=40, action_noise=0)
    assert learner.td3.update(played := learner.collect(), Plan()) == {}
    assert played.actions.std() > 0.5 and learner.collect().actions.std() < 0.1


@pytest.mark.parametrize(("target", "factor"), [(5, 1.01**3), (1e-6, 1.01**-3), (0, 1)])
def test_parameter_noise_grows_while_it_moves_actions_too_little_and_shrinks_otherwise(target, factor):
    logged = Learner(parameter_noise=0.1, parameter_noise_target=target, replay_ratio=0.1).train(3)
    assert logged["parameter_noise"].item() == pytest.approx(0.1 * factor)


def test_adapted_parameter_noise_settles_at_its_target():
    learner = Learner(parameter_noise=0.01, parameter_noise_target=0.2, layer_norm=True)
    noise, seen = learner.td3.parameter_noise, learner.batch().observations
    distances = [noise.adapt(seen, number)["parameter_noise_distance"].item() for number in range(400)]
    assert np.median(distances[:20]) < 0.1
    assert np.median(distances[-100:]) == pytest.approx(0.2, rel=0.2)


def test_each_console_keeps_its_perturbed_weights_for_one_episode():
    learner = Learner(parameter_noise=0.1, action_noise=0)
    actor, before = learner.collector.actor, learner.td3.policy.weights()
    seen = {name: torch.from_numpy(array) for name, array in learner.collector.pool.observations.items()}
    with torch.no_grad():
        first = actor.act(seen, torch.zeros(2, 2), slice(0, 2))
        actor.end_episodes([1])
        second = actor.act(seen, torch.zeros(2, 2), slice(0, 2))
    assert not torch.equal(*first) and torch.equal(first[0], second[0]) and not torch.equal(first[1], second[1])
    assert all(np.array_equal(array, before[name]) for name, array in learner.td3.policy.weights().items())


@pytest.mark.parametrize("algorithm", ["ddpg", "td3"])
def test_it_learns_the_action_that_pays(algorithm):
    learner = Learner(algorithm=algorithm, warmup_steps=32, gamma=0.5, lr=0.01, action_noise=0.2)
    learner.train(14)
    assert learner.collect().rewards.mean() > 0.8


def test_a_loaded_state_learns_as_the_original_does():
    settings = {"parameter_noise": 0.1, "parameter_noise_target": 0.1, "replay_ratio": 3 / 8}
    original, loaded = Learner(**settings), Learner(**settings).td3
    original.train(1)
    loaded.policy.load_weights(original.td3.policy.weights())
    loaded.load_state(original.td3.state())
    batch = original.batch()
    for td3 in original.td3, loaded:
        td3.gradient_step(batch, 1)
    assert torch.equal(loaded.target.actor_weights.vector, original.td3.target.actor_weights.vector)
    assert torch.equal(loaded.target.critic_weights.vector, original.td3.target.critic_weights.vector)
    assert loaded.parameter_noise.scale == original.td3.parameter_noise.scale != 0.1
