"""Searches all 32 stages on every core, then confirms each route on nes-py: python benchmarks/search_all.py [SEED]"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor

from mario_ppo.base.machine import usable_cores
from mario_ppo.explore.search import find_route
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.game.replay import play_replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import ALL_STAGES


def search(stage, seed):
    started = time.monotonic()
    return find_route(stage, GameSettings(), seed, GuideSettings.search_steps), time.monotonic() - started


def confirm(found):
    return play_replay(found.route, "nes-py").outcome if found.route else "no route"


def main(seed):
    stages = ALL_STAGES[::-1]  # the longest search first
    with ProcessPoolExecutor(usable_cores()) as pool:
        started = time.monotonic()
        found, seconds = zip(*pool.map(search, stages, [seed] * len(stages)), strict=True)
        print(f"{time.monotonic() - started:.0f} s and {sum(each.steps for each in found):,} steps in all", flush=True)
        outcomes = list(pool.map(confirm, found))
    for stage, each, spent, outcome in reversed(list(zip(stages, found, seconds, outcomes, strict=True))):
        print(f"{stage}: {spent:5.1f} s, {each.steps:9,} steps, on nes-py: {outcome}")
    return any(outcome != "cleared" for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 0))
