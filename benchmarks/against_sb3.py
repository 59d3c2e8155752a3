"""Stable-Baselines3 on nes-py beside mario-ppo, in one run: python benchmarks/against_sb3.py [--seconds N]

Needs the `bench` extra. Both sides play the same game with the same observations, and use the
network and update settings of configs/nature.toml. Start-up is left out, except in our whole run.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np

from mario_ppo.config import Config
from mario_ppo.config.choices import choose
from mario_ppo.emulator.legacy import import_nes_py

import_nes_py()  # silently, before Stable-Baselines3 sets off gym's notice

SAME_WORK = Path(__file__).parents[1] / "configs" / "nature.toml"
CONFIG = choose(None, SAME_WORK, {"backend": "nes-py"}).config()
UPDATES = 3
WHOLE_RUN = "--world 3 --stage 2 --guide off --no-stop-when-solved --total-steps 500000"


class OneConsole(gymnasium.Env):
    def __init__(self):
        task = CONFIG.task
        self.observation_space = gymnasium.spaces.Box(0, 255, task.spec.observations["frames"][0], np.uint8)
        self.action_space = gymnasium.spaces.Discrete(task.spec.actions)
        self.env = task.make(range(1), 0, task.spec.allocate(1))
        self.env.load()

    def reset(self, *, seed=None, options=None):
        return self.env.observations["frames"][0].copy(), {}

    def step(self, action):
        step = self.env.step(np.array([action]))
        return self.env.observations["frames"][0].copy(), float(step.rewards[0]), bool(step.episodes), False, {}


def sb3_rate():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import SubprocVecEnv

    rollout, ppo = CONFIG.rollout, CONFIG.ppo
    envs = SubprocVecEnv([OneConsole] * rollout.consoles)
    batch_size = rollout.steps_per_update // ppo.minibatches
    model = PPO(
        "CnnPolicy", envs, n_steps=rollout.rollout_steps, n_epochs=ppo.epochs, batch_size=batch_size, device="cpu"
    )
    model.learn(rollout.steps_per_update)
    started = time.perf_counter()
    model.learn(UPDATES * rollout.steps_per_update, reset_num_timesteps=False)
    rate = UPDATES * rollout.steps_per_update / (time.perf_counter() - started)
    envs.close()
    return rate


def our_result(*flags):
    command = [sys.executable, "-m", "mario_ppo", "bench", "train", "--json", "--device", "cpu", *map(str, flags)]
    command += sys.argv[1:]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["results"][0]


def whole_run_rate():
    """From launch to exit, with the evaluator."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command = [sys.executable, "-m", "mario_ppo", "train", "--device", "cpu", "--run-dir", folder]
        subprocess.run([*command, *WHOLE_RUN.split()], capture_output=True, check=True)
        seconds = time.perf_counter() - started
        return json.loads(Path(folder, "summary.json").read_text())["steps"] / seconds


def gemm_rate():
    """Float32 operations a second in a large matrix product, on all cores."""
    import torch

    matrix, times = torch.randn(2048, 2048), []
    for _ in range(5):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * 2048**3 / min(times)


def update_operations(config):
    """The floating-point operations that the update spends on one step, as torch counts them."""
    from torch.utils.flop_counter import FlopCounterMode

    from mario_ppo.kernels import layers
    from mario_ppo.learning.algorithm import Plan
    from mario_ppo.learning.assembly import make_ppo
    from mario_ppo.learning.networks.actor_critic import make_policy
    from mario_ppo.rollout.collector import Collector
    from mario_ppo.workers.pool import Pool

    config = config.updated({"backend": "native"})
    policy = make_policy(config.task.spec, config.network, 0)
    ppo = make_ppo(policy, config.ppo, config.rollout.consoles, 0)
    collector = Collector(
        Pool(config.task, config.rollout.consoles, 0, 0), ppo.actor(), config.rollout.rollout_steps, 0
    )
    collector.start()
    rollout = collector.collect().experience
    with mock.patch.object(layers, "IS_BUILT", False), FlopCounterMode(display=False) as counter:  # it cannot see C
        ppo.update(rollout, Plan())
    return counter.get_total_flops() / config.rollout.steps_per_update


def main():
    theirs = sb3_rate()
    print(f"Stable-Baselines3 on nes-py: {theirs:,.0f} steps/s", flush=True)
    whole = whole_run_rate()
    print(f"mario-ppo, a whole run: {whole:,.0f} steps/s, {whole / theirs:.1f} times", flush=True)
    for name, config, flags in (
        ("same work", CONFIG, ["--config", SAME_WORK]),
        ("fast", Config(), []),
        ("deep", Config().updated({"encoder": "deep"}), ["--encoder", "deep"]),
    ):
        result = our_result(*flags)
        ours = result["steps_per_second"]
        operations = update_operations(config) * ours / result["update_share"]
        print(f"mario-ppo, {name}: {ours:,.0f} steps/s, {ours / theirs:.1f} times; {json.dumps(result)}")
        print(
            f"  the update runs at {operations / 1e9:.0f} GFLOP/s; GEMM on all cores at {gemm_rate() / 1e9:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
