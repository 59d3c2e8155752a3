"""mario-ppo eval --full-game: which models play, and the report."""

import collections
import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo.agents.folders import stage_files
from mario_ppo.base.files import Json
from mario_ppo.base.terminal import say, tell, text_table
from mario_ppo.config.trust import Named
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.game.stages import ALL_STAGES, Stage, parse_stage
from mario_ppo.game.whole_game import OWN_LIVES

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent
    from mario_ppo.agents.model import Model
    from mario_ppo.cli.eval import EvalOptions
    from mario_ppo.evaluation.controller import Trained
    from mario_ppo.evaluation.full_game import FullGame

_ENDINGS = {
    "finished": "Finished the game",
    "warped": "Reached the last axe by a warp, which does not count as finished",
    "game over": "Game over in {}",
    "stuck": "The game froze in {}",
    "no policy": "Reached {}, for which there is no policy",
}


def what_was_scored(by_stage: Mapping[str, "Agent | Model"]) -> tuple[str, Json]:
    """Each policy's file and step, as lines of text and for --json."""
    steps = {policy.file: policy.steps for policy in by_stage.values()}
    lines = [f"Scored {file}" + ("" if step is None else f", from step {step:,}") for file, step in steps.items()]
    return "\n".join(lines), {stage: {"file": each.file, "steps": each.steps} for stage, each in by_stage.items()}


def stored_models(path: Path, named: Named | None = None, worlds: int = 8) -> dict[Stage, "Model"]:
    """From a folder of models, or from one policy for all the stages that it was trained on.

    One that was trained on other levels than the game's may try them all.
    """
    from mario_ppo.agents.model import read_model

    if files := stage_files(path):
        models = {stage: read_model(file, named) for stage, file in files.items() if stage.world <= worlds}
    elif (model := read_model(path, named)).config.other_game.env:
        raise InputError(f"{path} plays {model.config.title}, and this is only for Mario: use a Mario policy")
    else:
        known = ALL_STAGES if model.config.game.levels else map(parse_stage, model.stages)
        models = {stage: model for stage in known if stage.world <= worlds}
    for model in models.values():
        if model.rom != "smb":
            raise InputError(f"{model.path} plays {model.rom}, which has no full game here: give --stages all")
    if ALL_STAGES[0] not in models:
        raise InputError(f"{path} has no policy for 1-1, where the game starts: give a folder with 1-1.safetensors")
    return models


def policies(models: dict[Stage, "Model"], backend: Backend) -> dict[Stage, "Trained"]:
    """Stages that have the same model share one, so that nothing is reset between them."""
    from mario_ppo.evaluation.controller import Trained

    each = {id(m): Trained(m.policy, m.task(str(stage), "greedy", backend)) for stage, m in models.items()}
    return {stage: each[id(model)] for stage, model in models.items()}


def ending(game: "FullGame") -> str:
    return f"{_ENDINGS[game.ended].format(game.stage)}: {game.stages_cleared} cleared, {game.lives} lives left"


def _lives_lost(games: Sequence["FullGame"]) -> dict[str, int]:
    deaths = (attempt.stage for game in games for attempt in game.attempts if attempt.outcome == "died")
    return dict(collections.Counter(sorted(deaths)))


def _games_table(games: Sequence["FullGame"]) -> str:
    """One game's attempts, or what each stage cost several games."""
    if len(games) == 1:
        return text_table(
            ["stage", "outcome", "x", "cause"],
            [[a.stage, a.outcome, str(a.x), a.cause or ""] for a in games[0].attempts],
        )
    reached = collections.Counter(stage for game in games for stage in {attempt.stage for attempt in game.attempts})
    lost = collections.Counter(_lives_lost(games))
    over = collections.Counter(game.stage for game in games if game.ended != "finished")
    rows = [[stage, str(reached[stage]), str(lost[stage]), str(over[stage])] for stage in sorted(reached | over)]
    return text_table(["stage", "games", "lives lost", "games ended"], rows)


def eval_full_game(options: "EvalOptions", path: Path, backend: Backend) -> None:
    from mario_ppo.evaluation.full_game import FullGames, GamePlan
    from mario_ppo.evaluation.scoring import wilson_interval
    from mario_ppo.viewing.watching import Viewing

    mode = options.mode if options.mode != "all" else "sampled" if (options.games or 1) > 1 else "greedy"
    plan = GamePlan(
        mode,
        options.games or 1,
        options.lives or OWN_LIVES,
        options.seed,
        backend,
        options.emulator or "own",
        options.delay,
    )
    if plan.emulator == "cynes":
        options.refuse(
            "video render save_replay", "does not go with --emulator cynes, whose play ours would not repeat"
        )
    viewing = Viewing(options.video, options.render, options.save_replay)
    models = stored_models(path, options.named)
    for model in models.values():
        options.check_actions(model.config.game.actions)
    batch = FullGames(
        plan, policies(models, backend), lambda stage, count: tell(f"Playing {stage}: {count} games go on")
    )
    collections.deque(batch, maxlen=0)
    games = batch.results
    viewing.show_replay(batch.replay, backend, f"full game, {mode}")

    finished, model_per_stage = sum(game.ended == "finished" for game in games), bool(stage_files(path))
    low, high = wilson_interval(finished, len(games))
    scored, checkpoints = what_was_scored({str(stage): model for stage, model in models.items()})
    if options.json:
        each = [dataclasses.asdict(game) for game in games]
        how = {
            "backend": backend,
            "emulator": plan.emulator,
            "starting_lives": plan.lives,
            "own_lives": plan.lives == OWN_LIVES,
        }
        totals = {"finished": finished, "finish_interval": [low, high], "lives_lost": _lives_lost(games)}
        who = {"model_per_stage": model_per_stage, "checkpoints": checkpoints}
        say(json.dumps(how | who | totals | {"full_game": each[0], "games": each}))
        return
    say(f"{scored}\n{_games_table(games)}")
    if len(games) == 1:
        say(f"{ending(games[0])} ({mode}).")
    else:
        say(f"Finished {finished} of {len(games)} games ({mode}); the 95% interval is {low:.0%} to {high:.0%}.")
    if plan.lives != OWN_LIVES:
        say(f"Played with --lives {plan.lives}, not the game's own {OWN_LIVES} lives.")
    if model_per_stage:
        say("Each stage was played by its own model, chosen by the stage's number.")
