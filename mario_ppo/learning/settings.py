"""Settings for the network and for the update."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.settings import setting


@dataclass(frozen=True)
class NetworkSettings:
    encoder: str = setting("small", "What reads the picture: small, classic or nature.")
    hidden: int = setting(128, "The width of the layer that the actor and the critic read.", 1, 8192)


@dataclass(frozen=True)
class PPOSettings:
    optimizer: Literal["muon", "adam"] = setting("muon", "Muon needs fewer steps here than Adam does.")
    lr: float = setting(2e-3, "The learning rate.", 0, 1)
    gamma: float = setting(0.98, "The discount on each step's delay of a reward.", 0, 1)
    gae_lambda: float = setting(0.8, "How far advantages trust rewards over the critic.", 0, 1)
    epochs: int = setting(1, "Passes over each rollout.", 1, 1000)
    minibatches: int = setting(4, "The number of minibatches in a pass.", 1)
    clip_range: float = setting(0.2, "How far an action's probability ratio may move from 1.", 0, 10)
    entropy_weight: float = setting(0.008, "The weight of the entropy bonus.", 0, 100)
    value_weight: float = setting(0.3, "The weight of the value loss.", 0, 100)
    value_loss: Literal["mse", "smooth-l1"] = setting("mse", "The critic's loss.")
    max_grad_norm: float = setting(0.5, "Longer gradients are scaled down to this.", 1e-6)
    adam_epsilon: float = setting(1e-5, "The optimiser's guard against division by zero.", 1e-12, 1)
    normalize_advantages: bool = setting(False, "Scale each rollout's advantages to mean 0 and deviation 1.")
    anneal_steps: int = setting(2_000_000, "The steps over which annealed settings fall to their floors.", 1)
    lr_floor: float = setting(0.2, "The share of the learning rate left after annealing.", 0, 1)
    entropy_floor: float = setting(0.25, "The share of the entropy weight left after annealing.", 0, 1)
    bfloat16: bool = setting(False, "Run the update's forward pass in bfloat16.", changeable=True)
    compile: bool = setting(False, "Use torch.compile for the update, and CUDA graphs on a GPU.", changeable=True)
