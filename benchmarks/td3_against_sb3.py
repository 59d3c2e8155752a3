"""Our TD3 beside Stable-Baselines3's, on the same settings and one torch thread.

    python benchmarks/td3_against_sb3.py speed [ENV] [NAME=VALUE ...]
    python benchmarks/td3_against_sb3.py return [ENV] [NAME=VALUE ...]

Needs the `bench` extra, and `mujoco` for the default HalfCheetah-v5. For `speed`, the two take turns, so that a change
in the machine's speed meets both. Start-up and warm-up are left out. Ours is a whole run, with its logs, saves and
evaluator. `return` trains each for 200,000 steps, and plays fresh greedy episodes with its last weights.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import mario_ppo
from mario_ppo.config.choices import choose

TURNS, STEPS_PER_TURN = 8, 640
STEPS, EPISODES = 200_000, 20


def their_td3(config):
    import torch
    from stable_baselines3 import TD3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.noise import NormalActionNoise

    torch.set_num_threads(config.run.threads)
    ours, rollout, actions = config.off_policy, config.rollout, config.task.spec.actions
    return TD3(
        "MlpPolicy",
        make_vec_env(config.other_game.env, rollout.consoles, seed=config.run.seed),
        learning_rate=config.ppo.lr,
        buffer_size=ours.capacity(config.task.spec),
        learning_starts=ours.warmup_steps,
        batch_size=ours.replay_batch,
        tau=ours.target_rate,
        gamma=config.ppo.gamma,
        train_freq=rollout.rollout_steps,
        gradient_steps=round(ours.replay_ratio * rollout.steps_per_update),
        action_noise=NormalActionNoise(np.zeros(actions), np.full(actions, ours.action_noise)),
        policy_delay=ours.actor_delay,
        target_policy_noise=ours.target_noise,
        target_noise_clip=ours.target_noise_clip,
        policy_kwargs={"net_arch": [config.network.hidden] * 2},
        seed=config.run.seed,
        device="cpu",
    )


def compare_speed(config, settings, folder):
    warmed_up = config.off_policy.warmup_steps + 2 * STEPS_PER_TURN
    theirs = their_td3(config).learn(warmed_up)
    turns, began = [], None

    def take_turns(metrics):
        nonlocal began
        if began and metrics["steps"] >= began[0] + STEPS_PER_TURN:
            steps, paused = int(metrics["steps"] - began[0]), time.perf_counter()
            theirs.learn(steps, reset_num_timesteps=False)
            turns.append((steps, paused - began[1], time.perf_counter() - paused))
            began = None
        if not began and metrics["steps"] >= warmed_up:
            began = metrics["steps"], time.perf_counter()
        return len(turns) == TURNS

    mario_ppo.train(folder, on_update=take_turns, stop_when_solved=False, **settings)
    steps, our_seconds, their_seconds = np.sum(turns, axis=0)
    print(f"Stable-Baselines3: {steps / their_seconds:,.0f} steps/s")
    print(f"mario-ppo: {steps / our_seconds:,.0f} steps/s, {their_seconds / our_seconds:.2f} times")


def compare_return(config, settings, folder):
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    fresh = make_vec_env(config.other_game.env, EPISODES, seed=config.run.seed + 1000)
    print(f"Stable-Baselines3: {evaluate_policy(their_td3(config).learn(STEPS), fresh, EPISODES)[0]:,.0f}", flush=True)
    mario_ppo.train(folder, total_steps=STEPS, stop_when_solved=False, **settings)
    last = mario_ppo.load(folder / "checkpoints" / "latest.safetensors")
    print(f"mario-ppo: {last.score('greedy', episodes=EPISODES).mean_return:,.0f}")


def main(what, env="HalfCheetah-v5", *changes):
    settings = {"algorithm": "td3", "env": env, "device": "cpu"} | dict(word.split("=") for word in changes)
    with tempfile.TemporaryDirectory() as folder:
        compare = {"speed": compare_speed, "return": compare_return}[what]
        compare(choose(flags=settings).config(), settings, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
