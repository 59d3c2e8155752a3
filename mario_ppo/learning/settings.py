"""Settings for the network and for the update."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.base.settings import setting
from mario_ppo.base.user_code import is_reference, names_module, weighted
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class NetworkSettings:
    encoder: str = setting(
        "shallow",
        "What reads the picture: shallow, small, classic, nature, impala, resnet18, or your own as MODULE:NAME.",
    )
    pretrained: bool = setting(False, "Start resnet18 from ImageNet weights, which are downloaded.")
    hidden: int = setting(192, "The width of the layer that the actor and the critic read.", 1, 8192)
    separate_critic: bool = setting(False, "Give the critic its own network, in place of sharing the actor's.")
    lstm: bool = setting(False, "Add an LSTM, and train on whole sequences.")
    normalize_observations: bool = setting(False, "Scale observations by their running mean and deviation.")
    reward_prediction: float = setting(0.0, "The weight of an auxiliary loss that predicts each step's reward.", 0, 100)
    terminal_prediction: float = setting(
        0.0, "The weight of an auxiliary loss that predicts how far the episode has run.", 0, 100
    )

    def __post_init__(self) -> None:
        if names_module(self.encoder) and not is_reference(self.encoder):
            raise InputError(f"encoder cannot be {self.encoder[:60]!r}: give MODULE:NAME, such as mine:net for mine.py")
        if self.pretrained and self.encoder != "resnet18":
            raise InputError(f"the {self.encoder} encoder has no pretrained weights: add --encoder resnet18")


@dataclass(frozen=True)
class PPOSettings:
    optimizer: Literal["muon", "adam", "amsgrad", "rmsprop"] = setting(
        "muon", "The optimiser. On Mario, muon needs the fewest steps."
    )
    lr: float = setting(2e-3, "The learning rate.", 0, 1)
    gamma: float = setting(0.98, "The discount factor: a reward one step later is worth this share as much.", 0, 1)
    gae_lambda: float = setting(
        0.85, "GAE's lambda. At 1 advantages rely on the rewards that followed, and at 0 on the critic.", 0, 1
    )
    epochs: int = setting(2, "How many passes an update makes over each rollout.", 1, 1000)
    minibatches: int = setting(4, "How many minibatches each pass is split into.", 1)
    objective: Literal["clip", "adaptive-clip", "kl-penalty"] = setting(
        "clip", "How the policy is kept near the one that played. adaptive-clip and kl-penalty aim at target_kl."
    )
    clip_range: float = setting(0.2, "How far an action's probability ratio may move from 1.", 0, 10)
    clip_range_min: float = setting(0.05, "The narrowest that an adaptive clip range gets.", 1e-6, 10)
    clip_range_max: float = setting(0.4, "The widest that an adaptive clip range gets.", 1e-6, 10)
    target_kl: float = setting(0.01, "The KL divergence that an adaptive objective aims at.", 1e-9, 100)
    stop_kl: float = setting(0.0, "End an update early once the KL divergence is above this. 0 turns this off.", 0, 100)
    entropy_weight: float = setting(0.01, "The weight of the entropy bonus.", 0, 100)
    value_weight: float = setting(0.3, "The weight of the value loss.", 0, 100)
    value_loss: Literal["mse", "smooth-l1", "clipped"] = setting(
        "mse", "The critic's loss function. clipped uses clip_range."
    )
    extra_loss: tuple[str, ...] = setting((), "Losses of your own to add, each as MODULE:NAME=WEIGHT.")
    max_grad_norm: float = setting(0.5, "The gradient-norm limit. A longer gradient is scaled down to it.", 1e-6)
    weight_decay: float = setting(
        0.0, "Each gradient step shrinks the weights by this times the learning rate.", 0, 100
    )
    critic_lr: float | Literal["same"] = setting("same", "The learning rate for a separate critic.", 0, 1)
    critic_max_grad_norm: float | Literal["same"] = setting(
        "same", "The gradient-norm limit for a separate critic.", 1e-6
    )
    critic_weight_decay: float | Literal["same"] = setting("same", "The weight decay for a separate critic.", 0, 100)
    adam_epsilon: float = setting(1e-5, "The optimiser's guard against division by zero.", 1e-12, 1)
    normalize_advantages: bool = setting(False, "Scale each rollout's advantages to mean 0 and deviation 1.")
    normalize_rewards: bool = setting(False, "Divide rewards by the running deviation of the discounted return.")
    anneal_steps: int = setting(
        1_000_000, "The learning rate and the entropy weight fall to their floors over this many steps.", 1
    )
    lr_floor: float = setting(0.2, "The share of the learning rate left after annealing.", 0, 1)
    lr_restart: int = setting(
        1_750_000, "From this step on, the learning rate restarts each time it reaches its floor. 0 turns this off.", 0
    )
    entropy_floor: float = setting(0.4, "The share of the entropy weight left after annealing.", 0, 1)
    bfloat16: bool = setting(False, "Run the update's forward pass in bfloat16.", changeable=True)
    native_bfloat16: bool = setting(
        True, "Use bfloat16 for the update on any CPU that has instructions for it.", changeable=True
    )
    compile: bool = setting(False, "Use torch.compile for the update, and CUDA graphs on a GPU.", changeable=True)

    def __post_init__(self) -> None:
        weighted("extra_loss", self.extra_loss)
        if self.clip_range_min > self.clip_range_max:
            raise InputError("clip_range_min is above clip_range_max: lower the one or raise the other")

    @property
    def for_critic(self) -> dict[str, float]:
        """What a separate critic has of its own, under the names of the actor's settings."""
        own = {name: getattr(self, f"critic_{name}") for name in ("lr", "max_grad_norm", "weight_decay")}
        return {name: value for name, value in own.items() if value != "same"}
