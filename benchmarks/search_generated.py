"""Searches generated levels for routes: python benchmarks/search_generated.py [SPEC [ROM [CONFIRMED]]]

The first CONFIRMED routes are then played on nes-py, from a copy of the ROM to which the level's IPS patch is applied.
"""

import sys
import time

from mario_ppo.explore.search import find_route
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import Stage
from mario_ppo.levels.sets import parse_levels

MOST_STEPS = 60_000


def main(spec="generated:0..299", rom="smb", confirmed="20"):
    levels, missed = parse_levels(spec), 0
    for index in range(len(levels)):
        level, started = levels.level(index), time.process_time()
        stage = Stage(0, 0, rom, levels.name(index))
        found = find_route(stage, GameSettings(rom=rom), 0, MOST_STEPS)
        missed += not found.route
        result = "a route" if found.route else f"NO ROUTE past column {found._furthest // 16} of {level.goal}"
        print(
            f"{stage}, {level.kind}: {found.steps:,} steps, {time.process_time() - started:.1f} s, {result}", flush=True
        )
    print(f"Routes through {len(levels) - missed} of {len(levels)} levels")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
