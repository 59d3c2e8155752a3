"""Choosing actions for the observations of a user's own loop."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import ArrayLike

from mario_ppo.base.batch import Array, Arrays, Spec
from mario_ppo.errors import InputError
from mario_ppo.learning.networks.policy import Policy

Observation = ArrayLike | Mapping[str, ArrayLike]


def _as_batch(observation: Observation, spec: Spec) -> tuple[Arrays, bool]:
    """The observation as the policy reads it, and whether it came as a batch."""
    wanted = ", ".join(f"{name} as {dtype} {shape}" for name, (shape, dtype) in spec.observations.items())

    def refusal(found: str) -> InputError:
        return InputError(f"this agent reads {wanted}, and was given {found}: pass what agent.make_env() gives")

    parts = observation if isinstance(observation, Mapping) else {next(iter(spec.observations)): observation}
    if missing := [name for name in spec.observations if name not in parts]:
        raise refusal(f"no {missing[0]}")
    batch, sizes = {}, set()
    for name, (shape, dtype) in spec.observations.items():
        try:
            array = np.asarray(parts[name])
        except (TypeError, ValueError):
            raise refusal(f"a {type(parts[name]).__name__}") from None
        # Floats or booleans in place of a picture's bytes lie in [0, 1], and would look black.
        kinds = "biuf" if dtype != "uint8" else "biu" if name == "past_actions" else "iu"
        if shape not in (array.shape, array.shape[1:]) or array.dtype.kind not in kinds or not array.size:
            raise refusal(f"{name} as {array.dtype} {array.shape}")
        if dtype == "uint8" and not 0 <= array.min() <= array.max() <= 255:
            raise refusal(f"{name} from {array.min()} to {array.max()}, outside 0 to 255")
        sizes.add(array.shape[: -len(shape)])
        batch[name] = np.array(array.reshape(-1, *shape), dtype, order="C")
    if len(sizes) > 1:
        raise refusal("parts with different batch sizes")
    return batch, sizes != {()}


class Actor:
    """A policy with what it carries from step to step: a recurrent state, and a random stream to sample from."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._memory: torch.Tensor | None = None
        self._random = np.random.default_rng(0)

    def reset(self, rows: ArrayLike | None, seed: int | None) -> None:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        if rows is None:
            self._memory = None
        elif self._memory is not None:
            if (mask := np.asarray(rows)).dtype != bool or mask.shape != (len(self._memory),):
                raise InputError(f"cannot tell which rows to reset: give {len(self._memory)} booleans, one for each")
            self._memory[torch.tensor(mask)] = 0

    @torch.no_grad()
    def act(self, observation: Observation, greedy: bool) -> int | Array:
        arrays, is_batch = _as_batch(observation, self._policy.spec)
        count = len(next(iter(arrays.values())))
        if self._memory is None:
            self._memory = self._policy.blank_memory(count)
        elif len(self._memory) != count:
            raise InputError(f"this agent remembers {len(self._memory)} episodes, not {count}: call reset() first")
        output = self._policy.forward({name: torch.from_numpy(array) for name, array in arrays.items()}, self._memory)
        self._memory = output.memory
        if greedy:
            actions = output.distribution.most_likely().numpy()
        else:
            noise = self._random.random((count, self._policy.spec.noise_size), np.float32)
            actions = output.distribution.sample(torch.from_numpy(noise)).numpy()
        if is_batch:
            return actions
        return np.asarray(actions[0]) if self._policy.spec.continuous else int(actions[0])
