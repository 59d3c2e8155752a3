"""mario-ppo search"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import check_output
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say_written
from mario_ppo.cli.parsing import parse
from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError, RunError
from mario_ppo.explore.search import find_route, require_snapshots
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.game.replay import ENDINGS
from mario_ppo.game.settings import GameSettings


@dataclass(frozen=True)
class Options:
    world: int = setting(1, "The world to search.", 1, 8)
    stage: int = setting(1, "The stage of that world.", 1, 4)
    rom: Rom = setting("smb", "The game: Super Mario Bros., or worlds 1 to 4 of The Lost Levels.")
    seed: int = setting(0, "Fixes the route that is found.", 0)
    search_steps: int = setting(GuideSettings.search_steps, "Give up after this many steps.", 1)
    out: Path | None = setting(None, "The replay file to write.")


def main(words: Sequence[str]) -> None:
    options = parse("search", Options, words)
    if not options.out:
        raise InputError("there is nowhere to write the route: add --out FILE")
    require_snapshots("auto", "search")
    check_output(options.out, ENDINGS)
    game = GameSettings(world=options.world, stage=options.stage, rom=options.rom)
    (stage,) = game.played_stages
    found = find_route(stage, game, options.seed, options.search_steps)
    if not found.route:
        raise RunError(
            f"no route through {stage} in {found.steps:,} steps: raise --search-steps, or try another --seed"
        )
    found.route.write(options.out)
    say_written(options.out, f": it clears {stage} in {len(found.route.buttons)} steps, found in {found.steps:,}.")
