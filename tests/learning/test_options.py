"""Each option of the network and the update, on tasks with known answers."""

import dataclasses
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.config import Config
from mario_ppo.config.presets import PRESETS
from mario_ppo.explore.curriculum import Demonstration
from mario_ppo.explore.losses import imitation
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.algorithms.ppo import clipped_policy_loss, critic_loss, penalised_policy_loss
from mario_ppo.learning.assembly import make_ppo
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.networks.distributions import Gaussian
from mario_ppo.learning.networks.encoders import ENCODERS, Residual, make_encoder
from mario_ppo.learning.networks.normalizers import RewardScaler, RunningMoments
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.targets import EpisodeClock
from mario_ppo.learning.team import ALONE
from mario_ppo.learning.trust_region import TrustRegion
from tests.learning.harness import Learner, moved
from tests.toys import Toy

CPU = torch.device("cpu")


def changes(learner):
    before = learner.policy.weights()
    learner.train(1)
    return {name: abs(after - before[name]).max() for name, after in learner.policy.weights().items()}


@pytest.mark.slow
def test_the_lstm_solves_a_memory_task_that_the_plain_network_cannot():
    def last_step_rewards(lstm):
        learner = Learner(Toy("recall", length=4), {"lstm": lstm}, consoles=32, steps=10, lr=0.005, optimizer="adam")
        learner.train(60)
        return torch.cat([(rollout := learner.collect()).rewards[rollout.ended] for _ in range(4)]).mean()

    assert last_step_rewards(lstm=True) > 0.95
    assert last_step_rewards(lstm=False) < 0.6


@pytest.mark.parametrize("separate", [False, True])
def test_sequence_training_gives_the_log_probabilities_of_stepping(separate):
    learner = Learner(Toy("recall", length=3), {"lstm": True, "separate_critic": separate}, 6, 7, lr=0.02)
    learner.train(4)
    rollout = learner.collect()
    assert rollout.memory.abs().sum() > 0  # it starts in mid-episode
    assert not rollout.memory.requires_grad
    for minibatch in learner.ppo.batch(rollout).split(2, "any"):
        output = learner.policy(minibatch.observations, minibatch.memory, minibatch.ended)
        assert torch.allclose(output.distribution.log_prob(minibatch.actions), minibatch.log_probs, atol=1e-5)
        assert torch.allclose(output.values, minibatch.values, atol=1e-5)


def test_memory_is_wiped_at_an_episodes_end_but_still_values_a_cut():
    learner = Learner(Toy("match", length=3, truncates=True), {"lstm": True}, consoles=2, steps=3)
    rollout, following = learner.collect(), learner.collect()
    assert not following.memory.any()
    seen = {"cue": torch.cat([rollout.observations["cue"], following.observations["cue"][:1]]).flatten(0, 1)}
    assert torch.allclose(learner.policy(seen, rollout.memory).values[-2:], rollout.next_values[-1], atol=1e-6)
    assert not torch.allclose(following.values[0], rollout.next_values[-1], atol=1e-3)


def test_a_separate_critic_has_its_own_trunk_rate_clip_and_decay():
    def learner(**settings):
        return Learner(Toy(), {"separate_critic": True}, optimizer="adam", epochs=1, minibatches=1, **settings)

    moves = changes(learner(lr=1e-4, critic_lr=1e-2))
    assert moves["trunk.join.0.weight"] == pytest.approx(1e-4, rel=0.2)
    assert [moves["critic_trunk.join.0.weight"], moves["critic.bias"]] == pytest.approx([1e-2, 1e-2], rel=0.01)
    assert changes(learner(value_weight=0))["critic_trunk.join.0.weight"] == 0

    clipped = learner(max_grad_norm=1e-4, critic_max_grad_norm=1e-2)
    clipped.train(1)
    for is_critic, limit in (False, 1e-4), (True, 1e-2):
        own = [p.grad.flatten() for n, p in clipped.policy.named_parameters() if n.startswith("critic") == is_critic]
        assert torch.cat(own).norm() == pytest.approx(limit, rel=1e-3)

    decayed = learner(value_weight=0, lr=0.01, weight_decay=50, critic_weight_decay=10)
    before = decayed.policy.weights()
    decayed.train(1)
    after = decayed.policy.weights()
    assert after["critic.weight"] == pytest.approx(0.9 * before["critic.weight"])
    assert after["trunk.join.2.weight"] == pytest.approx(0.5 * before["trunk.join.2.weight"], abs=0.011)


def test_the_kl_penalty_worked_by_hand_and_how_it_adapts():
    penalty = TrustRegion(PPOSettings(objective="kl-penalty", target_kl=0.01), CPU, ALONE)
    weights = []
    for kl in 0.02, 0.02, 0.012, 0.001:
        penalty.adapt(torch.tensor(kl))
        weights.append(penalty.adapted["kl_weight"].item())
    assert weights == [2, 4, 4, 2]
    loss = penalised_policy_loss(torch.tensor([2.0, 1.0]).log(), torch.tensor([3.0, -1.0]), penalty.kl_weight)
    assert loss.item() == pytest.approx(2 * (1 - math.log(2)) / 2 - (6 - 1) / 2)


@pytest.mark.parametrize(("kl", "bound"), [(1.0, 0.1), (0.0, 0.3), (0.01, 0.2)])
def test_an_adaptive_clip_range_moves_towards_its_target_within_bounds(kl, bound):
    clip = TrustRegion(PPOSettings(objective="adaptive-clip", clip_range_min=0.1, clip_range_max=0.3), CPU, ALONE)
    for _ in range(20):
        clip.adapt(torch.tensor(kl))
    assert clipped_policy_loss(torch.tensor([2.0]), torch.ones(1), clip.clip_range).item() == pytest.approx(-1 - bound)


@pytest.mark.parametrize("objective", ["adaptive-clip", "kl-penalty"])
def test_an_adaptive_objective_holds_the_policy_to_its_target(objective):
    def distance(target):
        settings = {"epochs": 8, "lr": 0.002, "optimizer": "adam", "clip_range_min": 0.01, "clip_range": 0.05}
        return math.log(2) - Learner(Toy(), objective=objective, target_kl=target, **settings).train(8)["entropy"]

    assert distance(1e-7) < distance(1) / 2


def test_an_update_stops_early_on_kl():
    assert Learner(Toy(), epochs=10, lr=0.01).train(1)["gradient_steps"] == 40
    assert 1 <= Learner(Toy(), epochs=10, lr=0.01, stop_kl=1e-3).train(1)["gradient_steps"] < 10


@pytest.mark.parametrize(
    ("kind", "expected"), [("mse", (4 + 0.25) / 2), ("smooth-l1", (1.5 + 0.125) / 2), ("clipped", (4 + 7.84) / 2)]
)
def test_the_value_losses_worked_by_hand(kind, expected):
    learner = Learner(Toy(), consoles=2, steps=1)
    batch = learner.ppo.batch(learner.collect())._replace(values=torch.zeros(2), returns=torch.tensor([1.0, 3]))
    assert critic_loss(torch.tensor([-1, 2.5]), batch, PPOSettings(value_loss=kind)).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("optimizer", "kind", "options"),
    [("adam", "Adam", {"amsgrad": False}), ("amsgrad", "Adam", {"amsgrad": True}), ("rmsprop", "RMSprop", {})],
)
def test_each_optimiser_takes_the_steps_of_torchs_own(optimizer, kind, options):
    learner = Learner(Toy(), optimizer=optimizer, lr=0.01, max_grad_norm=1e6)
    ours = learner.policy.actor.bias
    theirs = ours.detach().clone().requires_grad_()
    reference = getattr(torch.optim, kind)([theirs], lr=0.01, eps=1e-5, **options)
    for gradient in 5.0, *[0.01] * 60:
        learner.ppo.optimizer.step(gradient * ours.sum(), lr_share=1)
        theirs.grad = torch.full_like(theirs, gradient)
        reference.step()
    assert torch.allclose(ours, theirs, rtol=1e-5)


def test_the_a2c_preset_takes_one_plain_policy_gradient_step():
    config = Config().updated(PRESETS["a2c"])
    learner = Learner(Toy(), steps=config.rollout.rollout_steps, **vars(config.ppo) | {"gamma": 0.5})
    measures = learner.train(150)
    assert (measures["gradient_steps"], measures["clip_fraction"], config.rollout.overlap) == (1, 0, False)
    assert "square_avg" in learner.ppo.state().optimizer["actor.bias"]
    assert measures["reward_mean"] > 0.9


def test_advantages_are_normalised_but_the_critics_targets_are_not():
    plain, scaled = (Learner(Toy(), normalize_advantages=choice) for choice in (False, True))
    rollout = plain.collect()
    before, after = plain.ppo.batch(rollout), scaled.ppo.batch(rollout)
    assert (after.advantages.mean().item(), after.advantages.std().item()) == pytest.approx((0, 1), abs=0.01)
    assert torch.equal(before.returns, after.returns)


@given(st.lists(st.lists(st.integers(-50, 50), min_size=1, max_size=6), min_size=1, max_size=5))
def test_running_moments_are_those_of_everything_seen(batches):
    moments, everything = RunningMoments(), torch.tensor([float(each) for batch in batches for each in batch])
    for batch in batches:
        moments.update(torch.tensor(batch), ALONE)
    assert moments.mean.item() == pytest.approx(everything.mean().item(), abs=1e-3)
    assert moments.variance.item() == pytest.approx(everything.var(correction=0).item(), rel=1e-4, abs=1e-3)


def test_rewards_are_scaled_by_the_deviation_of_the_return_across_rollouts_and_endings():
    scaler, ended = RewardScaler(1, gamma=0.5), torch.tensor([[False], [True], [False]])
    scaler(torch.full((3, 1), 4.0), ended, ALONE)
    scaled = scaler(torch.tensor([[-8.0]]), ended[:1], ALONE)
    assert scaled.item() == pytest.approx(-8 / torch.tensor([4.0, 6, 4, -6]).std(correction=0).item())


def test_with_normalised_rewards_their_size_does_not_matter():
    small, large = (Learner(Toy(), normalize_rewards=True) for _ in range(2))
    rollout = small.collect()
    scaled = dataclasses.replace(rollout, rewards=1000 * rollout.rewards)
    assert torch.allclose(small.ppo.batch(rollout).returns, large.ppo.batch(scaled).returns, atol=1e-4)


def test_normalised_observations_lose_their_scale_and_stay_frozen_in_play():
    plain, shifted = (Learner(Toy(), {"normalize_observations": True}, lr=0) for _ in range(2))
    rollout = plain.collect()
    far = {"cue": 100 + 30 * rollout.observations["cue"]}
    plain.ppo.update(rollout, Plan())
    shifted.ppo.update(dataclasses.replace(rollout, observations=far), Plan())
    expected = plain.policy({"cue": rollout.observations["cue"][0]}).values
    assert torch.allclose(shifted.policy({"cue": far["cue"][0]}).values, expected, atol=1e-4)
    plain.collect()
    assert plain.policy.weights()["normalizers.0.count"] == rollout.rewards.numel()


def test_the_reward_head_learns_what_each_action_pays_and_shapes_the_trunk():
    settings = {"lr": 0.01, "optimizer": "adam", "entropy_weight": 100, "max_grad_norm": 100}  # play stays random
    measures = Learner(Toy(), {"reward_prediction": 1}, **settings).train(25)
    assert measures["reward_prediction_loss"] < 0.02 < 0.2 < measures["reward_std"] ** 2
    silent = {"value_weight": 0, "entropy_weight": 0, "gamma": 0, "minibatches": 1}
    trunks = [Learner(Toy(), {"reward_prediction": weight}, **silent) for weight in (1e-9, 10)]
    assert 10 * trunks[0].train(1)["gradient_norm"] < trunks[1].train(1)["gradient_norm"]


def test_the_terminal_target_is_a_steps_age_over_the_mean_length():
    clock, ended = EpisodeClock(1), torch.tensor([0, 1, 0, 0, 0, 0, 0, 1, 0], dtype=torch.bool)[:, None]
    assert not clock(ended[:1], ALONE).any()
    assert (4 * clock(ended[1:], ALONE)[:, 0]).tolist() == [2, 1, 2, 3, 4, 4, 4, 1]


def test_the_terminal_head_learns_where_in_the_episode_it_is():
    learner = Learner(Toy("recall", length=2), {"terminal_prediction": 1}, lr=0.01, optimizer="adam")
    learner.train(30)
    features = learner.policy({"cue": torch.tensor([[1.0, 0], [0, 0]])}).features
    assert learner.policy.heads["terminal"](features).sigmoid()[:, 0].tolist() == pytest.approx([0.5, 1], abs=0.1)


@pytest.mark.parametrize("lstm", [False, True])
def test_imitation_teaches_actions_that_no_reward_does(lstm):
    learner, cues = Learner(Toy("constant"), {"lstm": lstm}, lr=0.01), torch.eye(2)
    # The third example contradicts the second, and is never drawn.
    shown = {"cue": cues[[0, 1, 1]].numpy()}, np.array([0, 1, 0])
    if lstm:  # which reads on from the row that was drawn
        shown = {"cue": cues.numpy()}, np.array([0, 1])
    for update in range(10):
        learner.ppo.update(
            learner.collect(), Plan(update, terms=[imitation(Demonstration(*shown, np.array([0, 1]), 0), 1.0, update)])
        )
    output = learner.policy({"cue": cues}, learner.policy.blank_memory(1))
    assert output.distribution.log_prob(torch.tensor([0, 1])).exp().min() > 0.9


def test_the_gaussian_agrees_with_torchs():
    means, deviations = torch.tensor([[1.0, -2]]).expand(2000, 2), torch.tensor([0.5, 3])
    ours, theirs = Gaussian(means, deviations.log()), torch.distributions.Normal(means, deviations)
    uniform = ((torch.arange(2000) + 0.5) / 2000)[:, None].expand(2000, 2)
    actions = ours.sample(uniform)
    assert torch.allclose(theirs.cdf(actions), uniform, atol=1e-5)
    assert torch.allclose(ours.log_prob(actions), theirs.log_prob(actions).sum(1), atol=1e-4)
    assert torch.allclose(ours.entropy(), theirs.entropy().sum(1))
    assert ours.sample(torch.tensor([0.0, 1.0])).isfinite().all()


@pytest.mark.parametrize("name", ENCODERS)
def test_each_encoder_reads_the_picture_and_every_weight_of_it_learns(name):
    encoder = make_encoder(name, (2, 48, 64), 16)
    with torch.no_grad():
        for weights in encoder.parameters():
            weights += 0.01  # a residual block may start at 0
    features = encoder(
        torch.randint(256, (3, 2, 48, 64), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    )
    assert features.shape == (3, 16) and not torch.allclose(features[0], features[1])
    (features * torch.arange(16)).sum().backward()
    assert all(weights.grad.any() for weights in encoder.parameters())


def test_a_residual_block_passes_its_input_on():
    block, features = Residual(2), torch.randn(1, 2, 4, 4)
    torch.nn.init.zeros_(block[3].weight), torch.nn.init.zeros_(block[3].bias)
    assert torch.equal(block(features), features)


@pytest.mark.parametrize("objective", ["adaptive-clip", "kl-penalty"])
def test_the_options_keep_to_their_device_and_never_wait_for_it(objective):
    options = {"lstm": True, "separate_critic": True, "normalize_observations": True, "normalize_rewards": True}
    options |= {"reward_prediction": 1, "terminal_prediction": 1, "objective": objective, "minibatches": 2}
    config = Config().updated(options | {"value_loss": "clipped", "normalize_advantages": True, "weight_decay": 1})
    rollout = moved(Learner(config.task, vars(config.network), consoles=2, steps=4).collect(), "meta")
    measures = make_ppo(make_policy(config.task.spec, config.network, 0).to("meta"), config.ppo, 2, 0).update(
        rollout, Plan()
    )
    assert {value.device.type for value in measures.values()} == {"meta"}
