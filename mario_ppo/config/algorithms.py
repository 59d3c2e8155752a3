"""Each algorithm's defaults, and which settings it uses."""

import dataclasses
from collections.abc import Iterable

from mario_ppo.base.settings import Values
from mario_ppo.errors import InputError
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.learning.settings import A3CSettings, OffPolicySettings, PPOSettings

_A3C: Values = {
    "threads": 1,
    "consoles": 8,
    "rollout_steps": 20,
    "optimizer": "adam",
    "lr": 1e-3,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "entropy_weight": 0.0,
    "value_weight": 0.5,
    "max_grad_norm": 0.5,
    "normalize_advantages": False,
    "anneal_steps": 1_000_000,
    "lr_floor": 0.2,
    "entropy_floor": 0.4,
}
_A3C_ON_MARIO = _A3C | {
    "guide": "off",
    "varied_starts": 0.0,
    "colour": "ink",
    "view": "lens",
    "eval_sharpness": 1.0,
    "shuffled_mark": 0.0,
    "encoder": "shallow",
    "hidden": 192,
    "consoles": 16,
    "rollout_steps": 16,
    "lr": 5e-4,
    "gamma": 0.98,
    "gae_lambda": 0.85,
    "entropy_weight": 0.01,
    "value_weight": 0.3,
}
_DDPG: Values = {
    "threads": 1,
    "hidden": 128,
    "separate_critic": False,
    "normalize_observations": False,
    "consoles": 4,
    "rollout_steps": 16,
    "optimizer": "adam",
    "lr": 1e-3,
    "gamma": 0.99,
    "max_grad_norm": 1e6,  # in effect no clipping, as in the papers
    "adam_epsilon": 1e-8,
    "lr_floor": 1.0,
}
_TD3 = _DDPG | {"twin_critics": True, "target_noise": 0.2, "actor_delay": 2}

DEFAULTS: dict[str, Values] = {"ppo": {}, "a3c": _A3C, "ddpg": _DDPG, "td3": _TD3}
"""For another game. They lie over the `general` preset."""

MARIO_DEFAULTS: dict[str, Values] = {"a3c": _A3C_ON_MARIO}


def _names(section: type) -> set[str]:
    return {field.name for field in dataclasses.fields(section)}


_OPTIMIZING = {"optimizer", "lr", "gamma", "max_grad_norm", "weight_decay", "adam_epsilon"}
_OPTIMIZING |= {"anneal_steps", "lr_floor", "lr_restart"}
_ACTOR_CRITIC = {"gae_lambda", "entropy_weight", "entropy_floor", "value_weight", "extra_loss"}
_ACTOR_CRITIC |= {"normalize_advantages", "normalize_rewards", "normalize_observations"}
_ACTOR_CRITIC |= {"separate_critic", "lstm", "reward_prediction", "terminal_prediction", "assist", "assist_until_x"}
_OFF_POLICY = _OPTIMIZING | _names(OffPolicySettings) | {"layer_norm", "groups"}
_OFF_POLICY |= {"critic_lr", "critic_max_grad_norm", "critic_weight_decay"}
_USED = {
    "ppo": _names(PPOSettings) | _names(GuideSettings) | _ACTOR_CRITIC | {"overlap", "groups", "rank_seconds"},
    "a3c": _OPTIMIZING | _ACTOR_CRITIC | _names(A3CSettings),
    "ddpg": _OFF_POLICY,
    "td3": _OFF_POLICY,
}
"""A setting that is listed for no algorithm is used by all."""


def _users(setting: str) -> list[str]:
    return [algorithm for algorithm, used in _USED.items() if setting in used] or list(_USED)


def uses(algorithm: str, setting: str) -> bool:
    return algorithm in _users(setting)


def refuse_unused(algorithm: str, names: Iterable[str]) -> None:
    for name in names:
        if not uses(algorithm, name):
            raise InputError(
                f"{algorithm} does not use {name}, which is for {', '.join(_users(name))}: "
                "leave out that setting or the preset that has it, or choose another --algorithm"
            )
