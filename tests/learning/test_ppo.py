import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.config import Config
from mario_ppo.config.presets import PRESETS
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.algorithms.ppo import clipped_policy_loss, estimate_advantages
from mario_ppo.learning.assembly import make_ppo
from mario_ppo.learning.experience import Rollout
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.networks.distributions import Categorical
from mario_ppo.learning.optimizing.update_rules import muon, orthogonalised
from tests.learning.harness import Learner, moved
from tests.toys import Toy

MARIO_PRESETS = [name for name in PRESETS if name != "general"]


def one_console(rewards, values, next_values, ended):
    rewards, values, next_values = (
        torch.tensor(x, dtype=torch.float32)[:, None] for x in (rewards, values, next_values)
    )
    return Rollout({}, rewards, rewards, values, rewards, torch.tensor(ended, dtype=torch.bool)[:, None], next_values)


def test_advantages_worked_by_hand_across_a_death_and_a_cut():
    rollout = one_console([1, 2, 3, 4, 5], [2, 4, 1, 2, 6], next_values=[4, 0, 2, 8, 2], ended=[0, 1, 0, 1, 0])
    # With gamma 0.5 the surprises are 1, -2, 3, 6 and 0, and a quarter of each passes to the step before.
    assert estimate_advantages(rollout, 0.5, 0.5)[:, 0].tolist() == [0.5, -2, 4.5, 6, 0]


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(-5, 5)), min_size=1, max_size=12))
def test_with_lambda_one_the_target_is_the_discounted_return_whatever_the_critic_says(steps):
    rewards, values = zip(*steps, strict=True)
    rollout = one_console(rewards, values, [*values[1:], 0], [0] * (len(steps) - 1) + [1])
    target = estimate_advantages(rollout, 0.9, 1.0)[0, 0] + values[0]
    assert target == pytest.approx(sum(reward * 0.9**delay for delay, reward in enumerate(rewards)), abs=1e-4)


def test_the_clipped_loss_worked_by_hand_and_where_it_has_no_gradient():
    ratios = torch.tensor([1.5, 0.5, 1.5, 0.5, 1.1], requires_grad=True)
    loss = clipped_policy_loss(ratios, torch.tensor([2.0, 2.0, -1.0, -1.0, 10.0]), 0.2)
    loss.backward()
    assert loss.item() == pytest.approx(-(2.4 + 1.0 - 1.5 - 0.8 + 11.0) / 5)
    assert (ratios.grad * 5).tolist() == pytest.approx([0, -2, 1, 0, -10])


def test_the_whole_loss_worked_by_hand():
    learner = Learner(Toy(), consoles=2, steps=1, minibatches=1, value_weight=0.5, entropy_weight=0.1, lr=0)
    batch = learner.ppo.batch(learner.collect())
    with torch.no_grad():
        for parameter in learner.policy.parameters():
            parameter.zero_()  # both actions now have probability 0.5, and every value is 0
    old = {"log_probs": torch.tensor([0.25, 0.5]).log(), "advantages": torch.ones(2), "returns": torch.tensor([1.0, 3])}
    loss = learner.ppo.loss(batch._replace(**old), Plan(entropy_share=0.5))
    learner.ppo.metrics.add(loss, torch.zeros(()))
    measures = learner.ppo.metrics.means(batch, 0)
    clip = learner.ppo.settings.clip_range
    assert loss.total.item() == pytest.approx(-(1 + clip + 1) / 2 + 0.5 * 5 - 0.05 * math.log(2))
    assert measures["clip_fraction"] == 0.5
    assert measures["kl"].item() == pytest.approx((2 - 1 - math.log(2)) / 2)


@pytest.mark.parametrize("preset", MARIO_PRESETS)
@pytest.mark.parametrize(("bfloat16", "within"), [(False, 1e-4), (True, 0.1)])
def test_the_ratio_is_one_on_the_first_minibatch(preset, bfloat16, within):
    config = Config().updated(PRESETS[preset])
    values = {"epochs": 1, "minibatches": 1, "clip_range": within, "bfloat16": bfloat16, "native_bfloat16": False}
    learner = Learner(config.task, vars(config.network), consoles=4, steps=8, **values)
    measures = learner.train(3)
    assert measures["clip_fraction"] == 0
    assert measures["gradient_norm"] > 0


@pytest.mark.parametrize(("truncates", "expected"), [(True, 1 / (1 - 0.8)), (False, (1 + 1.8) / 2)])
def test_the_value_of_constant_reward_counts_what_follows_a_cut_but_not_an_ending(truncates, expected):
    learner = Learner(Toy("constant", length=2, truncates=truncates), gamma=0.8, lr=0.01)
    learner.train(60)
    assert learner.collect().values.mean().item() == pytest.approx(expected, rel=0.05)


def test_a_toy_task_is_learned():
    learner = Learner(Toy("match"), gamma=0.5, lr=0.003)
    assert learner.collect().rewards.mean() < 0.6
    assert learner.train(25)["reward_mean"] > 0.95


def test_the_entropy_bonus_keeps_the_policy_open():
    low, high = (Learner(Toy(), entropy_weight=weight, lr=0.003).train(20)["entropy"] for weight in (0, 2))
    assert high > 0.6 > 0.3 > low


def test_gradients_are_clipped():
    learner = Learner(Toy(), max_grad_norm=1e-3)
    assert learner.train(1)["gradient_norm"] > 0.1
    assert torch.cat([p.grad.flatten() for p in learner.policy.parameters()]).norm() == pytest.approx(1e-3, rel=1e-3)


def test_annealing_falls_in_a_line_to_the_floor_and_stays():
    learner = Learner(Toy(), lr=0.01, lr_floor=0.2, entropy_weight=1, entropy_floor=0.5, anneal_steps=2 * 320)
    seen = [
        (learner.runner.schedule.plan(learner.runner.steps).entropy_share, learner.train(1)["lr"])[::-1]
        for _ in range(4)
    ]
    assert seen == [pytest.approx(pair) for pair in [(0.01, 1), (0.006, 0.75), (0.002, 0.5), (0.002, 0.5)]]


def test_sampling_follows_the_probabilities():
    distribution = Categorical(torch.tensor([0.1, 0.0, 0.6, 0.3]).log().expand(1000, 4))
    actions = distribution.sample((torch.arange(1000)[:, None] + 0.5) / 1000)
    assert actions.bincount().tolist() == [100, 0, 600, 300]


def test_an_idle_units_momentum_ends_at_zero_before_its_square_is_denormal():
    weights, gradient, state = torch.zeros(2, 3), torch.ones(2, 3), {}
    for _ in range(500):
        muon(weights, gradient, state, 1e-3, 0)
        gradient[0] = 0
        assert all(value == 0 or value**2 > torch.finfo().tiny for value in state["momentum"][0].tolist())
    assert state["momentum"].tolist() == [[0, 0, 0], pytest.approx([1, 1, 1])]


def test_muon_evens_out_a_gradients_directions():
    left, right = torch.linalg.qr(torch.randn(40, 6))[0], torch.linalg.qr(torch.randn(6, 6))[0]
    evened = orthogonalised((left @ torch.diag(torch.tensor([100.0, 50, 20, 10, 5, 2])) @ right)[None])[0]
    scales = left.T @ evened @ right.T
    assert torch.allclose(scales, scales.diag().diag(), atol=0.02)
    assert 0.6 < scales.diag().min() <= scales.diag().max() < 1.25


def test_muon_moves_each_block_of_rows_as_it_would_alone():
    gradient, together, apart = torch.randn(20, 3, 4), torch.zeros(20, 3, 4), torch.zeros(20, 3, 4)
    muon(together, gradient, {}, 0.1, 0, rows=8)
    for block, its_gradient in zip(apart.split(8), gradient.split(8), strict=True):
        muon(block, its_gradient, {}, 0.1, 0)
    assert together.abs().min() > 0 and torch.allclose(together, apart, atol=1e-5)


@pytest.mark.parametrize("preset", MARIO_PRESETS)
def test_an_update_keeps_to_its_device_and_never_waits_for_it(preset):
    """The meta device holds no numbers, so mixing in a CPU tensor or reading a value back raises."""
    config = Config().updated(PRESETS[preset] | {"epochs": 1, "minibatches": 2})
    rollout = moved(Learner(config.task, consoles=2, steps=4).collect(), "meta")
    policy = make_policy(config.task.spec, config.network, 0).to("meta")
    measures = make_ppo(policy, config.ppo, 2, 0).update(rollout, Plan())
    assert {value.device.type for value in measures.values()} == {"meta"}
    assert all(parameter.grad.is_meta for parameter in policy.parameters())


@pytest.mark.parametrize("supported", [False, True])
def test_bfloat16_is_the_default_only_on_a_cpu_that_has_it(monkeypatch, supported):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: supported)
    default, exact = (Learner(Toy(), **values).train(2) for values in ({}, {"native_bfloat16": False}))
    assert (default["value_loss"] != exact["value_loss"]) == supported


def test_bfloat16_rounds_differently_and_still_learns():
    learners = (Learner(Toy(), gamma=0.5, lr=0.003, bfloat16=b, native_bfloat16=False) for b in (False, True))
    exact, rounded = (learner.train(25) for learner in learners)
    assert rounded["value_loss"] != exact["value_loss"]
    assert rounded["reward_mean"] > 0.9


def test_muon_treats_each_block_of_rows_as_a_layer_of_its_own():
    gradient, in_blocks = torch.randn(10, 3, 2, 2, generator=torch.Generator().manual_seed(0)), torch.zeros(10, 3, 2, 2)
    muon(in_blocks, gradient, {}, 0.1, 0, rows=4)
    for first in 0, 4, 8:
        muon(alone := torch.zeros_like(gradient[first : first + 4]), gradient[first : first + 4], {}, 0.1, 0)
        assert alone.abs().mean() > 0.01 and torch.allclose(in_blocks[first : first + 4], alone)


@pytest.mark.parametrize("lstm", [False, True])
def test_copying_a_batchs_tensors_gives_the_other_batchs_loss(lstm):  # as a CUDA graph is fed
    learner = Learner(Toy(), {"lstm": lstm}, consoles=4, steps=6)
    first, second = learner.ppo.batch(learner.collect()).split(2, "test")
    assert learner.ppo.loss(first, Plan()).total != learner.ppo.loss(second, Plan()).total
    for old, new in zip(first.tensors(), second.tensors(), strict=True):
        old.copy_(new)
    assert learner.ppo.loss(first, Plan()).total == learner.ppo.loss(second, Plan()).total
