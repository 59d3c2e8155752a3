"""Searches every stage, then confirms each route on nes-py: python benchmarks/search_all.py [SEED [ROM]]"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

from mario_ppo.base.machine import usable_cores
from mario_ppo.explore.search import find_route
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.game.replay import play_replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import parse_stages


def search(stage, seed, rom):
    started = time.monotonic()
    found = find_route(stage, GameSettings(rom=rom), seed, GuideSettings.search_steps)
    return SimpleNamespace(route=found.route, steps=found.steps), time.monotonic() - started


def confirm(found):
    return play_replay(found.route, "nes-py").outcome if found.route else "no route"


def main(seed="0", rom="smb"):
    stages = parse_stages("all", rom)[::-1]  # the longest search first
    with ProcessPoolExecutor(usable_cores()) as pool:
        started = time.monotonic()
        found, seconds = zip(*pool.map(search, stages, [int(seed)] * len(stages), [rom] * len(stages)), strict=True)
        print(f"{time.monotonic() - started:.0f} s and {sum(each.steps for each in found):,} steps in all", flush=True)
        outcomes = list(pool.map(confirm, found))
    for stage, each, spent, outcome in reversed(list(zip(stages, found, seconds, outcomes, strict=True))):
        print(f"{stage}: {spent:5.1f} s, {each.steps:9,} steps, on nes-py: {outcome}")
    return any(outcome != "cleared" for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
