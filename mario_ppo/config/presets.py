"""Named sets of settings, and each algorithm's defaults. Each holds only what differs from the defaults."""

from typing import Literal

from mario_ppo.base.settings import Values

Preset = Literal["fast", "classic", "a2c", "general"]

PRESETS: dict[str, Values] = {
    "fast": {},  # the defaults
    "classic": {
        "actions": "simple",
        "idle_frames": 0,
        "sticky": 0.0,
        "varied_starts": 0.0,
        "stall_steps": 0,
        "height": 84,
        "width": 84,
        "crop_top": 0,
        "crop_bottom": 0,
        "view": "plain",
        "resize": "bilinear",
        "max_pool": True,
        "colour": "gray",
        "stack": 4,
        "past_actions": 0,
        "progress": "velocity",
        "progress_reward": 0.1,
        "paid_speed": 0.0,
        "time_penalty": 0.1,
        "score_reward": 0.0025,
        "death_penalty": 6.5,
        "clear_reward": 5.0,
        "encoder": "classic",
        "hidden": 512,
        "lr": 1e-4,
        "gamma": 0.9,
        "wait_cost": 1.0,
        "gae_lambda": 1.0,
        "epochs": 10,
        "minibatches": 16,
        "clip_range": 0.2,
        "entropy_weight": 0.01,
        "value_weight": 1.0,
        "value_loss": "smooth-l1",
        "max_grad_norm": 0.5,
        "optimizer": "adam",
        "adam_epsilon": 1e-8,
        "normalize_advantages": False,
        "lr_floor": 1.0,
        "entropy_floor": 1.0,
        "native_bfloat16": False,
        "consoles": 8,
        "rollout_steps": 512,
        "seed": 123,
        "eval_average": 0.0,
        "eval_sharpness": 1.0,
        "shuffled_mark": 0.0,
        "guide": "off",
    },
    "a2c": {
        "optimizer": "rmsprop",
        "lr": 7e-4,
        "gae_lambda": 1.0,
        "epochs": 1,
        "minibatches": 1,  # so every probability ratio is 1, and the clipped loss is the plain policy gradient
        "rollout_steps": 5,
        "native_bfloat16": False,
        "guide": "off",
    },
    "general": {  # what --env starts from
        "frame_skip": 1,
        "max_episode_steps": 27_000,
        "eval_max_steps": 27_000,
        "eval_average": 0.0,
        "height": 84,
        "width": 84,
        "crop_top": 0,
        "crop_bottom": 0,
        "colour": "gray",
        "stack": 4,
        "encoder": "nature",
        "hidden": 64,
        "separate_critic": True,
        "normalize_observations": True,
        "consoles": 16,
        "rollout_steps": 128,
        "optimizer": "adam",
        "lr": 1e-3,
        "lr_floor": 0.2,
        "gae_lambda": 0.95,
        "epochs": 10,
        "minibatches": 8,
        "entropy_weight": 0.0,
        "value_weight": 0.5,
        "normalize_advantages": True,
        "normalize_rewards": True,
        "native_bfloat16": False,
        "total_steps": 1_000_000,
    },
}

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

_OFTEN_CONFIRMED: Values = {"eval_share": 0.3}  # each new best must meet the marks again
GOALS: dict[str, Values] = {
    "speed": {"paid_speed": 0.0, "wait_cost": 1.0, "death_penalty": 4.0, "score_reward": 0.0} | _OFTEN_CONFIRMED,
    "score": {"paid_speed": 1.5, "wait_cost": 0.25, "death_penalty": 12.0, "score_reward": 0.01, "guide": "off"}
    | {"goal_patience": 1_000_000}  # hunting for points first makes it die more, and that takes long to mend
    | _OFTEN_CONFIRMED,
}
"""They lie over what a run inherits."""
