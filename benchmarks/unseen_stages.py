"""A policy on The Lost Levels, beside two blind ones: python benchmarks/unseen_stages.py CHECKPOINT [EPISODES]"""

import sys
from pathlib import Path
from statistics import fmean

import numpy as np

from mario_ppo.agents.model import read_model
from mario_ppo.base.terminal import text_table
from mario_ppo.evaluation.scoring import Player, batch_seed, play_out
from mario_ppo.explore.route import walk
from mario_ppo.explore.search import find_route
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.game.actions import RIGHT, A, B
from mario_ppo.game.stages import parse_stages
from mario_ppo.kernels.network import Choice
from mario_ppo.learning.device import set_up_torch
from mario_ppo.workers.pool import Pool

ROM = "lost-levels"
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


def length(task, stage):
    """The furthest x on a route that clears the stage."""
    route = find_route(stage, task.game, 0, GuideSettings.search_steps).route
    return walk(task, stage, route.frames).facts.x.max()


def scores(model, stage, count):
    """For each player, its clear rate and the mean share of the stage at which its episodes end."""
    task, seed = model.task(str(stage), "sampled", "native"), batch_seed(0, "sampled", 0)
    end = length(task, stage)
    for player in Player(model.policy, "sampled", seed, count), RunAndJump(task), Random(task):
        with Pool(task, count, seed, workers=0) as pool:
            pool.load()
            episodes = play_out(pool, player)
        yield fmean(episode.cleared for episode in episodes)
        yield fmean(episode.cleared or min(episode.x / end, 1) for episode in episodes)


def main(checkpoint, episodes="50"):
    set_up_torch(threads=1)
    model = read_model(Path(checkpoint), rom=ROM)
    rows = {str(stage): list(scores(model, stage, int(episodes))) for stage in parse_stages("all", ROM)}
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    columns = [f"{who} {what}" for who in ("policy", "run and jump", "random") for what in ("clears", "reaches")]
    print(text_table(["stage", *columns], [[name, *(f"{x:.1%}" for x in row)] for name, row in rows.items()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
