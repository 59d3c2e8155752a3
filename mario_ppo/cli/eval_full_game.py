"""mario-ppo eval --full-game"""

import dataclasses
import json
from pathlib import Path

from mario_ppo.agents.full_game import play_stored
from mario_ppo.base.terminal import say, text_table
from mario_ppo.cli.eval_options import Options
from mario_ppo.emulator import Backend
from mario_ppo.viewing.watching import Viewing

_ENDINGS = {
    "finished": "Finished the game",
    "game over": "Game over in {}",
    "no policy": "Reached {}, for which there is no policy",
}


def run(options: Options, path: Path, backend: Backend) -> None:
    mode = "greedy" if options.mode == "all" else options.mode
    game = play_stored(path, mode, options.seed, backend, Viewing(options.video, options.render))
    if options.json:
        say(json.dumps({"backend": backend, "full_game": dataclasses.asdict(game)}))
        return
    say(text_table(["stage", "outcome", "x"], [[each.stage, each.outcome, str(each.x)] for each in game.attempts]))
    say(f"{_ENDINGS[game.ended].format(game.stage)}: {game.stages_cleared} cleared, {game.lives} lives left ({mode}).")
