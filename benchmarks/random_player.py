"""A random player's score in another game: python benchmarks/random_player.py CONFIG [EPISODES]"""

import contextlib
import sys
from pathlib import Path
from statistics import fmean

import numpy as np

from mario_ppo.config.choices import choose


def main(config, episodes="30"):
    task, random, returns = choose(file=Path(config)).config().other_task, np.random.default_rng(0), []
    with contextlib.closing(task.make(range(1), 0, task.spec.allocate(1))) as env:
        env.load()
        while len(returns) < int(episodes):
            returns += [episode.reward for episode in env.step(random.integers(task.spec.actions, size=1)).episodes]
    print(f"{fmean(returns):.1f} over {len(returns)} episodes")


if __name__ == "__main__":
    main(*sys.argv[1:])
