"""Settings for the network and for the update."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.base.batch import Spec
from mario_ppo.base.settings import Scope, setting
from mario_ppo.base.user_code import is_reference, names_module, weighted
from mario_ppo.errors import InputError

OFF_POLICY = "ddpg", "td3"
ONE_LEARNER = Scope(("ppo", *OFF_POLICY))
_ON_POLICY = Scope(("ppo", "a3c"))


@dataclass(frozen=True)
class NetworkSettings:
    algorithm: Literal["ppo", "a3c", "ddpg", "td3"] = setting(
        "ppo", "How the network is trained. Each has its own defaults. ddpg and td3 need continuous actions."
    )
    encoder: str = setting(
        "wide",
        "What reads the picture: shallow, medium, wide, small, deep, large, classic, nature, impala, resnet18, "
        "or your own as MODULE:NAME.",
        old="shallow",
    )
    pretrained: bool = setting(False, "Start resnet18 from ImageNet weights, which are downloaded.")
    hidden: int = setting(256, "The width of the layer that the actor and the critic read.", 1, 8192, old=192)
    separate_critic: bool = setting(
        False, "Give the critic its own network, in place of sharing the actor's.", scope=_ON_POLICY
    )
    lstm: bool = setting(False, "Add an LSTM, and train on whole sequences.", scope=_ON_POLICY)
    layer_norm: bool = setting(
        False, "For ddpg and td3: normalise the hidden layers of the actor and the critics.", scope=Scope(OFF_POLICY)
    )
    normalize_observations: bool = setting(
        False, "Scale observations by their running mean and deviation.", scope=_ON_POLICY
    )
    reward_prediction: float = setting(
        0.0, "The weight of an auxiliary loss that predicts each step's reward.", 0, 100, scope=_ON_POLICY
    )
    terminal_prediction: float = setting(
        0.0, "The weight of an auxiliary loss that predicts how far the episode has run.", 0, 100, scope=_ON_POLICY
    )

    def __post_init__(self) -> None:
        if names_module(self.encoder) and not is_reference(self.encoder):
            raise InputError(f"encoder cannot be {self.encoder[:60]!r}: give MODULE:NAME, such as mine:net for mine.py")
        if self.pretrained and self.encoder != "resnet18":
            raise InputError(f"the {self.encoder} encoder has no pretrained weights: add --encoder resnet18")
        if self.is_off_policy and (self.lstm or self.normalize_observations):
            raise InputError(f"{self.algorithm} cannot use lstm or normalize_observations: turn them off")

    @property
    def is_off_policy(self) -> bool:
        return self.algorithm in OFF_POLICY


@dataclass(frozen=True)
class UpdateSettings:
    """What every algorithm uses."""

    optimizer: Literal["muon", "adam", "amsgrad", "rmsprop"] = setting(
        "muon", "The optimiser. On Mario, muon needs the fewest steps."
    )
    lr: float = setting(3e-3, "The learning rate.", 0, 1, old=0.002)
    gamma: float = setting(0.98, "The discount factor: a reward one step later is worth this share as much.", 0, 1)
    max_grad_norm: float = setting(0.5, "The gradient-norm limit. A longer gradient is scaled down to it.", 1e-6)
    weight_decay: float = setting(
        0.0, "Each gradient step shrinks the weights by this times the learning rate.", 0, 100
    )
    critic_lr: float | Literal["same"] = setting(
        "same", "The learning rate for a separate critic.", 0, 1, scope=ONE_LEARNER
    )
    critic_max_grad_norm: float | Literal["same"] = setting(
        "same", "The gradient-norm limit for a separate critic.", 1e-6, scope=ONE_LEARNER
    )
    critic_weight_decay: float | Literal["same"] = setting(
        "same", "The weight decay for a separate critic.", 0, 100, scope=ONE_LEARNER
    )
    adam_epsilon: float = setting(1e-5, "The optimiser's guard against division by zero.", 1e-12, 1)
    anneal_steps: int = setting(
        1_000_000, "The learning rate and the entropy weight fall to their floors over this many steps.", 1
    )
    lr_floor: float = setting(0.2, "The share of the learning rate left after annealing.", 0, 1)

    def annealed(self, floor: float, steps: int) -> float:
        """Falls in a straight line from 1 to `floor` over `anneal_steps`, and stays there."""
        return floor + (1 - floor) * max(0.0, 1 - steps / self.anneal_steps)

    @property
    def for_actor(self) -> dict[str, float]:
        return {"lr": self.lr, "max_grad_norm": self.max_grad_norm, "weight_decay": self.weight_decay}

    @property
    def for_critic(self) -> dict[str, float]:
        """What a separate critic has of its own, under the names of the actor's settings."""
        own = {name: getattr(self, f"critic_{name}") for name in self.for_actor}
        return {name: value for name, value in own.items() if value != "same"}


@dataclass(frozen=True)
class ActorCriticSettings(UpdateSettings):
    SCOPE = _ON_POLICY

    gae_lambda: float = setting(
        0.85, "GAE's lambda. At 1 advantages rely on the rewards that followed, and at 0 on the critic.", 0, 1
    )
    entropy_weight: float = setting(0.01, "The weight of the entropy bonus.", 0, 100)
    entropy_floor: float = setting(0.4, "The share of the entropy weight left after annealing.", 0, 1)
    value_weight: float = setting(0.3, "The weight of the value loss.", 0, 100)
    extra_loss: tuple[str, ...] = setting((), "Losses of your own to add, each as MODULE:NAME=WEIGHT.")
    normalize_advantages: bool = setting(False, "Scale each rollout's advantages to mean 0 and deviation 1.")
    normalize_rewards: bool = setting(False, "Divide rewards by the running deviation of the discounted return.")


@dataclass(frozen=True)
class PPOSettings(ActorCriticSettings):
    SCOPE = Scope(("ppo",))

    muon_rows: int = setting(
        128,
        "Muon treats a layer in blocks of this many outputs, which is quicker in a wide one. 0 turns this off.",
        0,
        old=0,
    )
    wait_cost: float = setting(
        0.25,
        "A step with no progress is discounted this share as much as one at paid_speed. 1 turns this off.",
        0,
        1,
        scope=Scope(("ppo",), only_mario=True),
        old=1.0,
    )
    wait_steps: int = setting(
        400_000,
        "wait_cost falls from 1 to its value over this many steps, since a young policy would stand still.",
        0,
        scope=Scope(("ppo",), only_mario=True),
        old=0,
    )
    epochs: int = setting(1, "How many passes an update makes over each rollout.", 1, 1000, old=2)
    minibatches: int = setting(4, "How many minibatches each pass is split into.", 1)
    objective: Literal["clip", "adaptive-clip", "kl-penalty"] = setting(
        "clip", "How the policy is kept near the one that played. adaptive-clip and kl-penalty aim at target_kl."
    )
    clip_range: float = setting(0.2, "How far an action's probability ratio may move from 1.", 0, 10)
    clip_range_min: float = setting(0.05, "The narrowest that an adaptive clip range gets.", 1e-6, 10)
    clip_range_max: float = setting(0.4, "The widest that an adaptive clip range gets.", 1e-6, 10)
    target_kl: float = setting(0.01, "The KL divergence that an adaptive objective aims at.", 1e-9, 100)
    stop_kl: float = setting(0.0, "End an update early once the KL divergence is above this. 0 turns this off.", 0, 100)
    value_loss: Literal["mse", "smooth-l1", "clipped"] = setting(
        "mse", "The critic's loss function. clipped uses clip_range."
    )
    bfloat16: bool = setting(
        False, "Run the update's forward pass in bfloat16, and a GPU's other convolutions in TF32.", changeable=True
    )
    native_bfloat16: bool = setting(
        True, "Use bfloat16 for the update on any CPU that has instructions for it.", changeable=True, old=False
    )
    compile: bool = setting(
        False, "Speed up the update: with CUDA graphs on a GPU, else torch.compile.", changeable=True
    )

    def __post_init__(self) -> None:
        weighted("extra_loss", self.extra_loss)
        if self.clip_range_min > self.clip_range_max:
            raise InputError("clip_range_min is above clip_range_max: lower the one or raise the other")


@dataclass(frozen=True)
class A3CSettings:
    SCOPE = Scope(("a3c",))

    actor_learners: int = setting(2, "How many processes play and learn at once. Each has its own consoles.", 1, 1024)
    shared_statistics: bool = setting(True, "Share the optimiser's statistics, in place of one set for each process.")
    report_steps: int = setting(1024, "An actor-learner reports after this many steps, in whole rollouts.", 1)


@dataclass(frozen=True)
class OffPolicySettings:
    """For DDPG and TD3. Noise is in the units of the policy's actions, which lie between -1 and 1."""

    SCOPE = Scope(OFF_POLICY)

    buffer_size: int | Literal["auto"] = setting(
        "auto", "How many observations the replay buffer holds. auto is 1,000,000, or 100,000 with pictures.", 1
    )
    warmup_steps: int = setting(2000, "Play at random for this many steps before learning starts.", 0)
    replay_batch: int = setting(128, "How many stored steps a gradient step learns from.", 1, 65536)
    replay_ratio: float = setting(1.0, "How many gradient steps are taken for each step played.", 1e-6, 1000)
    n_steps: int = setting(1, "How many steps of real rewards a critic's target has.", 1, 1000)
    target_rate: float = setting(0.005, "How far the target networks move at each soft update.", 1e-9, 1)
    target_period: int = setting(
        0, "In place of soft updates, copy the networks after this many gradient steps. 0 turns this off.", 0
    )
    twin_critics: bool = setting(False, "Train two critics, and take targets from the lower.")
    target_noise: float = setting(0.0, "The deviation of the noise that smooths targets. 0 turns this off.", 0, 10)
    target_noise_clip: float = setting(0.5, "The largest that this noise may be.", 0, 10)
    actor_delay: int = setting(1, "The critics take this many gradient steps for each of the actor's.", 1, 1000)
    noise_kind: Literal["gaussian", "ornstein-uhlenbeck"] = setting(
        "gaussian", "The action noise. ornstein-uhlenbeck carries over from step to step."
    )
    action_noise: float = setting(0.1, "The deviation of the noise that each step adds. 0 turns this off.", 0, 10)
    last_action_noise: float | Literal["same"] = setting(
        "same", "The last console's deviation. The others are evenly spaced from action_noise to this.", 0, 10
    )
    noise_reversion: float = setting(0.15, "The share of ornstein-uhlenbeck noise that fades at each step.", 0, 1)
    parameter_noise: float = setting(0.0, "The deviation of noise on the actor's weights. 0 turns this off.", 0, 10)
    parameter_noise_target: float = setting(
        0.0, "Adapt parameter_noise so that it moves actions by this much. 0 keeps it fixed.", 0, 10
    )

    def __post_init__(self) -> None:
        if self.parameter_noise_target and not self.parameter_noise:
            raise InputError("parameter_noise_target needs a deviation to start from: add --parameter-noise 0.05")

    def capacity(self, spec: Spec) -> int:
        if self.buffer_size != "auto":
            return self.buffer_size
        return 100_000 if any(len(shape) == 3 for shape, _ in spec.observations.values()) else 1_000_000
