"""Searches generated levels for routes: python benchmarks/search_generated.py [SPEC [ROM [CONFIRMED]]]

The first CONFIRMED levels are searched in a copy of the ROM that has the level's IPS patch, entered through the title
screen. Their routes are then played from that file on nes-py.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from mario_ppo.explore.search import find_route
from mario_ppo.game.replay import play_replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import Stage
from mario_ppo.levels.sets import parse_levels
from tests.levels.playing import patched_stage

MOST_STEPS = 200_000


def main(spec="generated:0..299", rom="smb", confirmed="20"):
    levels, routes, steps, outcomes = parse_levels(spec), 0, [], []
    with tempfile.TemporaryDirectory() as folder:
        for index in range(len(levels)):
            stage = Stage(0, 0, rom, levels.name(index))
            if is_confirmed := len(outcomes) < int(confirmed):
                stage = patched_stage(levels.level(index), rom, Path(folder, f"{index}.nes"))
            found = find_route(stage, GameSettings(), 0, MOST_STEPS)
            print(f"{levels.name(index)}: {'a' if found.route else 'no'} route in {found.steps:,} steps", flush=True)
            routes += bool(found.route)
            steps.append(found.steps)
            if found.route and is_confirmed:
                outcomes.append(play_replay(found.route, "nes-py").outcome)
    print(f"Routes through {routes} of {len(levels)} levels, in a median of {statistics.median(steps):,.0f} steps")
    print(f"{outcomes.count('cleared')} of {len(outcomes)} routes clear on nes-py")
    return routes < 0.97 * len(levels) or any(outcome != "cleared" for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
