"""What a checkpoint keeps of an algorithm, beside the policy's weights."""

from dataclasses import dataclass, field

from mario_ppo.base.batch import Arrays


@dataclass(frozen=True)
class OffPolicyState:
    networks: Arrays
    """The critics and the target networks."""

    gradient_steps: int
    steps: int
    buffer_count: int
    parameter_noise: float


@dataclass(frozen=True)
class LearnerState:
    optimizer: dict[str, Arrays] = field(default_factory=dict)
    """What the optimiser remembers about each parameter."""

    objective: Arrays = field(default_factory=dict)
    """Coefficients that adapt from one update to the next."""

    targets: Arrays = field(default_factory=dict)
    """Running statistics of rewards and episode lengths."""

    off_policy: OffPolicyState | None = None
