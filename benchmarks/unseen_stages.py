"""Policies on The Lost Levels, beside two blind ones: python benchmarks/unseen_stages.py CHECKPOINT..."""

import sys
from pathlib import Path
from statistics import fmean

import numpy as np

from mario_ppo.agents.model import read_model
from mario_ppo.base.terminal import text_table
from mario_ppo.evaluation.scoring import Player, batch_seed, play_out
from mario_ppo.game.actions import RIGHT, A, B
from mario_ppo.game.stages import parse_stages
from mario_ppo.kernels.network import Choice
from mario_ppo.learning.device import set_up_torch
from mario_ppo.workers.pool import Pool

ROM, EPISODES = "lost-levels", 50
JUMP_STEPS, RUN_STEPS = 8, 4


class Random:
    def __init__(self, task):
        self.count, self.generator = len(task.action_buttons), np.random.default_rng(0)

    def act(self, observations, slots):
        return Choice(self.generator.integers(self.count, size=len(slots)), None, None)


class RunAndJump:
    """Runs right, with one full jump after another. Each episode starts at its own place in that rhythm."""

    def __init__(self, task):
        run, jump = map(task.action_buttons.index, (RIGHT | B, RIGHT | B | A))
        self.rhythm, self.step = np.array([run] * RUN_STEPS + [jump] * JUMP_STEPS), 0

    def act(self, observations, slots):
        self.step += 1
        return Choice(self.rhythm[(self.step + slots) % len(self.rhythm)], None, None)


def scores(models, stage):
    """For each player, its clear rate and the mean share of the stage that its episodes reach."""
    tasks, seed = [model.task(str(stage), "sampled", "native") for model in models], batch_seed(0, "sampled", 0)
    players = [Player(model.policy, "sampled", seed, EPISODES) for model in models]
    for task, player in (
        *zip(tasks, players, strict=True),
        *((tasks[0], kind(tasks[0])) for kind in (RunAndJump, Random)),
    ):
        with Pool(task, EPISODES, seed, workers=0) as pool:
            pool.load()
            episodes = play_out(pool, player)
        yield fmean(episode.cleared for episode in episodes)
        yield fmean(episode.share for episode in episodes)


def main(*checkpoints):
    set_up_torch(threads=1)
    models = [read_model(Path(checkpoint), rom=ROM) for checkpoint in checkpoints]
    rows = {str(stage): list(scores(models, stage)) for stage in parse_stages("all", ROM)}
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    columns = [f"{who} {what}" for who in (*checkpoints, "run and jump", "random") for what in ("clears", "reaches")]
    print(text_table(["stage", *columns], [[name, *(f"{x:.1%}" for x in row)] for name, row in rows.items()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
