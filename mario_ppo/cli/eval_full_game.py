"""mario-ppo eval --full-game"""

import json
from pathlib import Path

from mario_ppo.agent import Agent
from mario_ppo.cli.eval_options import Options
from mario_ppo.cli.eval_viewing import watch
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.full_game import play_full_game
from mario_ppo.files import exists
from mario_ppo.game.stages import ALL_STAGES, Stage, parse_stage
from mario_ppo.terminal import say, text_table


def _agents(path: Path) -> dict[Stage, Agent]:
    """From a folder of models named for their stages, or from one policy for all that it was trained on."""
    if files := {stage: file for stage in ALL_STAGES if exists(file := path / f"{stage}.safetensors")}:
        return {stage: Agent(file) for stage, file in files.items()}
    agent = Agent(path)
    agent._task("1-1", "greedy", "auto")  # which refuses another game's policy
    return {parse_stage(stage): agent for stage in agent.stages}


def run(options: Options, path: Path, backend: Backend) -> None:
    agents, mode = _agents(path), "greedy" if options.mode == "all" else options.mode
    if ALL_STAGES[0] not in agents:
        raise InputError(f"{path} has no policy for 1-1, where the game starts: give a folder with 1-1.safetensors")
    players = {stage: (agent._policy, agent._task(str(stage), mode, backend)) for stage, agent in agents.items()}
    watch(lambda outlet: play_full_game(players, mode, options.seed, backend, [outlet]), options, f"full game, {mode}")
    game = play_full_game(players, mode, options.seed, backend)
    game |= {"mode": mode}
    if options.json:
        say(json.dumps({"backend": backend, "full_game": game}))
        return
    say(text_table(["stage", "outcome", "x"], [list(map(str, attempt.values())) for attempt in game["attempts"]]))
    endings = {
        "finished": "Finished the game",
        "game over": "Game over in {}",
        "no policy": "Reached {}, for which there is no policy",
    }
    tally = f"{game['stages_cleared']} cleared, {game['lives']} lives left"
    say(f"{endings[game['ended']].format(game['stage'])}: {tally} ({mode}).")
