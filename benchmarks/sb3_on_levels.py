"""Stable-Baselines3's row of docs/benchmark.md: python benchmarks/sb3_on_levels.py [--levels SPEC] [--seeds N]

Needs the `bench` extra. Give the same command again to go on from its last save. To enter another method, replace
`trained` and `act`.
"""

import argparse
import io
import json
import sys
import time
from pathlib import Path

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

import mario_ppo
from mario_ppo.base.files import check_writable, file_name, write_atomically
from mario_ppo.campaign.held_out import final_table, side_figures
from mario_ppo.config.choices import choose
from mario_ppo.gym.sb3 import make_vec_env

PROTOCOL = Path(__file__).parents[1] / "configs" / "benchmark.toml"
PICTURE = {"view": "sharp-lens", "colour": "motion"}  # as our own policy sees it
CONSOLES = 64
# Its usual settings for Atari, with our rollout and discount, and half as many passes at twice the learning rate.
SETTINGS = {"n_steps": 32, "batch_size": 256, "n_epochs": 2, "gamma": 0.98, "ent_coef": 0.01}
LEARNING_RATE = 5e-4  # falling to 0 over the budget
SAVE_SECONDS = 30


class Saving(BaseCallback):
    def __init__(self, path):
        super().__init__()
        self.path, self.saved_at = path, time.monotonic()

    def _on_step(self):
        return True

    def _on_rollout_start(self):
        if time.monotonic() - self.saved_at > SAVE_SECONDS:
            self._on_training_end()

    def _on_training_end(self):
        model, content, now = self.model, io.BytesIO(), time.monotonic()
        model.seconds, self.saved_at = model.seconds + now - self.saved_at, now
        model.save(content)
        write_atomically(self.path, content.getvalue())
        cleared = sum(model.ep_success_buffer) / max(len(model.ep_success_buffer), 1)
        print(f"{self.path.stem}: {model.num_timesteps:,} steps, {cleared:.0%} cleared lately", file=sys.stderr)


def trained(path, levels, seed, steps):
    envs = make_vec_env(CONSOLES, levels=levels, **PICTURE)
    if path.exists():
        model = PPO.load(path, envs)
        model.set_random_seed(seed + model.num_timesteps)  # or it would play its first levels again
    else:
        model = PPO("CnnPolicy", envs, lambda left: LEARNING_RATE * max(left, 0), seed=seed, **SETTINGS)
        model.seconds = 0.0
    if model.num_timesteps < steps:
        model.learn(steps - model.num_timesteps, Saving(path), reset_num_timesteps=False)
    envs.close()
    return model


def result(options, held_out, seed):
    stem = options.out / file_name(f"{options.levels}_steps{options.steps}_seed{seed}")
    stored = Path(f"{stem}_episodes{options.episodes}.json")
    if stored.exists():
        return json.loads(stored.read_bytes())
    check_writable(stored)
    options.out.mkdir(parents=True, exist_ok=True)
    model = trained(Path(f"{stem}.zip"), options.levels, seed, options.steps)
    started, found = time.monotonic(), {"steps": model.num_timesteps}

    def act(observations):
        return model.predict(observations)[0]

    torch.manual_seed(seed)
    for side, levels in ("sampled", options.levels), ("held_out", held_out):
        found |= side_figures(side, [mario_ppo.score(act, levels=levels, episodes=options.episodes, **PICTURE)])
    found["seconds"] = model.seconds + time.monotonic() - started
    write_atomically(stored, json.dumps(found).encode())
    return found


def main():
    protocol = choose(file=PROTOCOL).own
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", default="generated", help="the training set")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--steps", type=int, default=protocol["total_steps"])
    parser.add_argument("--episodes", type=int, default=1000, help="on each of the two sets")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-sb3"))
    options = parser.parse_args()
    if min(options.seeds, options.steps, options.episodes) < 1:
        parser.error("--seeds, --steps and --episodes must be 1 or more")
    try:
        choose(file=PROTOCOL, flags={"levels": options.levels}).config()  # refuses held-out levels
        runs = [result(options, protocol["eval_levels"], seed) for seed in range(options.seeds)]
    except mario_ppo.InputError as error:
        parser.exit(2, f"error: {error}\n")
    print(final_table({f"Stable-Baselines3 PPO, {options.levels}": runs}))


if __name__ == "__main__":
    main()
