"""A policy of our own layers, which plays without torch. What it chooses for one row depends on no other."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from mario_ppo.base.batch import Array, Arrays, Spec
from mario_ppo.kernels.layers import Layer, Weighted

_NORM_EPSILON = 1e-5  # torch's


class Choice(NamedTuple):
    actions: Array
    log_probs: Array | None
    """Of every action. None if they are continuous."""

    values: Array | None
    memory: Array | None = None


class Chooser(Protocol):
    """A policy as those who only play it see it: a `Network`, or one of torch."""

    spec: Spec
    temperature: float

    def choose(self, observations: Arrays, noise: Array | None, memory: Array | None = None) -> Choice:
        """`noise` is uniform in [0, 1). Without it, each action is the most likely one."""

    def blank_memory(self, count: int) -> Any: ...

    def load_weights(self, weights: Arrays) -> None: ...

    def quickest(self) -> "Chooser":
        """The same policy, as it is now, in the form that plays fastest."""


class Norm(NamedTuple):
    """Layer normalisation, and its ReLU."""

    name: str


@dataclass(frozen=True)
class Blueprint:
    """One picture goes through the `encoder`. Any other numbers, times `vector_gain`, then `join` its features."""

    spec: Spec
    encoder: tuple[Layer | Norm, ...]
    join: tuple[Layer | Norm, ...]
    vector_gain: float


class Network:
    def __init__(self, blueprint: Blueprint) -> None:
        self.spec, self.temperature, self._blueprint = blueprint.spec, 1.0, blueprint
        (self._picture,) = (name for name, (shape, _) in self.spec.observations.items() if len(shape) == 3)

    def load_weights(self, weights: Arrays) -> None:
        self._weights = weights = {name: np.asarray(array, np.float32) for name, array in weights.items()}
        layers = (*self._blueprint.encoder, *self._blueprint.join, Layer("actor"), Layer("critic"))
        self._layers = {
            each.name: Weighted(each, weights[f"{each.name}.weight"], weights[f"{each.name}.bias"], transposed=True)
            for each in layers
            if isinstance(each, Layer)
        }

    def choose(self, observations: Arrays, noise: Array | None, memory: Array | None = None) -> Choice:
        features, gain = (
            self._through(self._blueprint.encoder, observations[self._picture]),
            self._blueprint.vector_gain,
        )
        others = (
            observations[name].reshape(len(features), -1) for name in self.spec.observations if name != self._picture
        )
        features = np.concatenate([features, *(np.float32(gain) * each for each in others)], axis=1, dtype=np.float32)
        features = np.ascontiguousarray(self._through(self._blueprint.join, features))

        logits = self._layers["actor"].forward(features) / np.float32(self.temperature)
        logits -= logits.max(axis=1, keepdims=True)
        log_probs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        actions = log_probs.argmax(axis=1) if noise is None else (np.exp(log_probs[:, :-1]).cumsum(1) <= noise).sum(1)
        return Choice(actions, log_probs, self._layers["critic"].forward(features)[:, 0])

    def blank_memory(self, count: int) -> None:
        return None

    def quickest(self) -> "Network":
        return self

    def _through(self, layers: tuple[Layer | Norm, ...], features: Array) -> Array:
        for each in layers:
            if layer := self._layers.get(each.name):
                features = layer.forward(layer.read(features))
            else:
                centred = features - features.mean(axis=1, keepdims=True)
                normal = centred / np.sqrt(np.square(centred).mean(axis=1, keepdims=True) + np.float32(_NORM_EPSILON))
                features = np.maximum(
                    normal * self._weights[f"{each.name}.weight"] + self._weights[f"{each.name}.bias"], 0
                )
        return features
