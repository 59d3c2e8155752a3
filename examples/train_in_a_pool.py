"""Trains three seeds, two at a time, each until it clears 1-1 once: python examples/train_in_a_pool.py"""

import multiprocessing

import mario_ppo


def has_cleared(metrics):
    return metrics["flags"] > 0


def train_seed(seed, settings):
    return mario_ppo.train(f"runs/pool/seed-{seed}", seed=seed, resume=True, on_update=has_cleared, **settings)


def train_seeds(seeds, processes, **settings):
    with multiprocessing.get_context("spawn").Pool(processes) as pool:  # torch may hang in a forked process
        return pool.starmap(train_seed, [(seed, settings) for seed in seeds])


if __name__ == "__main__":
    for summary in train_seeds(range(3), processes=2, max_cores=1, total_steps=500_000):
        print(f"{summary['run_dir']}: {summary['ended']} after {summary['steps']:,} steps")
