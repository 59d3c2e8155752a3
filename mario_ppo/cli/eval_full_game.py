"""mario-ppo eval --full-game"""

import collections
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from mario_ppo.agents.folders import stage_files
from mario_ppo.agents.full_game import stored_players
from mario_ppo.base.terminal import say, tell, text_table
from mario_ppo.cli.eval_options import Options
from mario_ppo.emulator import Backend
from mario_ppo.evaluation.full_game import FullGame, GameBatch, GamePlan
from mario_ppo.evaluation.scoring import wilson_interval
from mario_ppo.game.whole_game import OWN_LIVES
from mario_ppo.viewing.watching import Viewing

_ENDINGS = {
    "finished": "Finished the game",
    "warped": "Reached the last axe by a warp, which does not count as finished",
    "game over": "Game over in {}",
    "stuck": "The game froze in {}",
    "no policy": "Reached {}, for which there is no policy",
}


def ending(game: FullGame) -> str:
    return f"{_ENDINGS[game.ended].format(game.stage)}: {game.stages_cleared} cleared, {game.lives} lives left"


def _lives_lost(games: Sequence[FullGame]) -> dict[str, int]:
    deaths = (attempt.stage for game in games for attempt in game.attempts if attempt.outcome == "died")
    return dict(collections.Counter(sorted(deaths)))


def _table(games: Sequence[FullGame]) -> str:
    """One game's attempts, or what each stage cost several games."""
    if len(games) == 1:
        return text_table(["stage", "outcome", "x"], [[a.stage, a.outcome, str(a.x)] for a in games[0].attempts])
    reached = collections.Counter(stage for game in games for stage in {attempt.stage for attempt in game.attempts})
    lost = collections.Counter(_lives_lost(games))
    over = collections.Counter(game.stage for game in games if game.ended != "finished")
    rows = [[stage, str(reached[stage]), str(lost[stage]), str(over[stage])] for stage in sorted(reached | over)]
    return text_table(["stage", "games", "lives lost", "games ended"], rows)


def run(options: Options, path: Path, backend: Backend) -> None:
    mode = options.mode if options.mode != "all" else "sampled" if (options.games or 1) > 1 else "greedy"
    plan = GamePlan(mode, options.games or 1, options.lives or OWN_LIVES, options.seed, backend)
    viewing = Viewing(options.video, options.render, options.save_replay)
    players = stored_players(path, backend, options.named)
    for load in players.values():
        load()  # so that a damaged model is refused now, and not when the games get to it
    batch = GameBatch(plan)
    games = batch.play(players, lambda stage, count: tell(f"Playing {stage}: {count} of {plan.games} games"))
    viewing.show_replay(batch.first_replay(), backend, f"full game, {mode}")

    finished, model_per_stage = sum(game.ended == "finished" for game in games), bool(stage_files(path))
    low, high = wilson_interval(finished, len(games))
    if options.json:
        each = [dataclasses.asdict(game) for game in games]
        how = {"backend": backend, "starting_lives": plan.lives, "own_lives": plan.lives == OWN_LIVES}
        totals = {"finished": finished, "finish_interval": [low, high], "lives_lost": _lives_lost(games)}
        say(json.dumps(how | {"model_per_stage": model_per_stage} | totals | {"full_game": each[0], "games": each}))
        return
    say(_table(games))
    if len(games) == 1:
        say(f"{ending(games[0])} ({mode}).")
    else:
        say(f"Finished {finished} of {len(games)} games ({mode}); the 95% interval is {low:.0%} to {high:.0%}.")
    if plan.lives != OWN_LIVES:
        say(f"Played with --lives {plan.lives}, not the game's own {OWN_LIVES} lives.")
    if model_per_stage:
        say("Each stage was played by its own model, chosen by the stage's number.")
