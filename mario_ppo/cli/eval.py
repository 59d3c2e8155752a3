"""mario-ppo eval. Its flags are checked before torch is imported."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Literal

import mario_ppo
from mario_ppo.agents.description import score_cells
from mario_ppo.agents.folders import checkpoint_for, find_saved, stage_files
from mario_ppo.agents.scores import check_map
from mario_ppo.base.files import file_name
from mario_ppo.base.settings import Values, flag, setting
from mario_ppo.base.terminal import say, tell, text_table
from mario_ppo.cli.full_game import eval_full_game, what_was_scored
from mario_ppo.cli.models import CodeOptions, OneModel, ScoringOptions, start_torch
from mario_ppo.config.trust import Named, missing_from
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.interface import Rom
from mario_ppo.emulator.roms import tidy_rom
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES, SOLVED_RATES, Mode
from mario_ppo.game.actions import ActionSet
from mario_ppo.game.causes import commonest_causes
from mario_ppo.game.stages import level_stages, parse_stage, parse_stages
from mario_ppo.game.whole_game import MOST_LIVES
from mario_ppo.levels.sets import ENDLESS, parse_levels
from mario_ppo.viewing.outlets import check_window

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent
    from mario_ppo.evaluation.scoring import Score

_ONLY_MARIO = "map ghosts levels world stages actions save_replay overlay frozen_picture assist output_path"


@dataclass(frozen=True)
class EvalOptions(ScoringOptions, CodeOptions, OneModel):
    world: int | None = setting(None, "With --stage, play another stage than the one trained on.", 1, 8)
    stages: str | None = setting(None, "Play these stages, such as 1-1,2-3 or 2-1..3-4, or all.")
    levels: str | None = setting(None, "Play these levels: generated:0..99, a level file or a folder of them.")
    rom: Rom | None = setting(
        None, "Play smb, lost-levels or a .nes file, in place of the policy's own game.", tidy=tidy_rom
    )
    mode: Mode | Literal["all"] = setting("all", "How the episodes are played. all is greedy, sampled and sticky.")
    seed: int = setting(0, "Chooses the episodes. None of them was used in training.", 0)
    backend: Backend = setting("auto", "The emulator.")
    video: Path | None = setting(None, "Write the first episode or game to this .mp4 or .gif file.")
    save_replay: Path | None = setting(None, "Write the first episode or game to this replay file.")
    render: bool = setting(False, "Show the first episode or game in a window, at the game's speed.")
    overlay: bool = setting(False, "Add what the agent sees, its action probabilities and its value to the picture.")
    map: Path | None = setting(None, "Draw the level, the paths taken and each death in this .png or .pdf file.")
    film: Literal["first", "deaths"] = setting(
        "first", "What --video and --render show: the first episode, or the last seconds of the commonest deaths."
    )
    ghosts: int | None = setting(None, "Show this many of the run's checkpoints as ghosts in one film.", 2, 12)
    frozen_picture: bool = setting(False, "Show the policy only its first picture: a control that it should fail.")
    assist: Path | None = setting(None, "A checkpoint whose policy plays the start of each episode.")
    assist_until_x: int | None = setting(None, "The x at which the assisting policy hands over.", 1, 100_000)
    full_game: bool = setting(False, "Play on from 1-1 in one game. The checkpoint may be a folder of models.")
    games: int | None = setting(None, "With --full-game, how many games to play. Several are sampled.", 1, 1000)
    emulator: Literal["own", "cynes"] | None = setting(None, "With --full-game, play on ours or on cynes.")
    delay: int | None = setting(None, "With --full-game, hold the buttons back for this many frames, and not 1.", 0, 60)
    lives: int | None = setting(None, "With --full-game, start with this many lives in place of 3.", 1, MOST_LIVES)
    saved_path: Path | None = setting(None, "In place of --checkpoint: the folder with the stage's policy.")
    output_path: Path | None = setting(None, "In place of --video: the folder to write video_WORLD_STAGE.mp4 to.")
    actions: ActionSet | None = setting(None, "Check that the policy has this action set.")
    json: bool = setting(False, "Print the results as JSON.")

    def refuse(self, names: str, reason: str) -> None:
        for name in names.split():
            if getattr(self, name):
                raise InputError(f"{flag(name)} {reason}: leave it out")

    def check_actions(self, trained: object) -> None:
        if self.actions not in (None, trained):
            raise InputError(f"this policy has the {trained} actions, not {self.actions}: leave the flag out")


def _checked(options: EvalOptions) -> EvalOptions:
    """With the checkpoint and stage that --saved_path stands for."""
    if options.overlay and not (options.video or options.render or options.output_path):
        raise InputError("--overlay adds to a picture: give --video or --render too")
    if (options.assist is None) != (options.assist_until_x is None):
        raise InputError("--assist and --assist-until-x go together: give both")
    if options.film == "deaths":
        if not (options.video or options.render):
            raise InputError("--film deaths needs somewhere to show them: give --video or --render too")
        options.refuse("overlay ghosts save_replay assist full_game", "does not go with --film deaths")
    if options.ghosts:
        options.refuse("overlay assist frozen_picture save_replay full_game", "does not go with --ghosts")
        if not (options.video or options.render):
            raise InputError("--ghosts adds to a picture: give --video or --render too")
    if options.levels is not None:
        options.refuse("world stage stages full_game saved_path", "does not go with --levels")
        parse_levels(options.levels)
    if options.assist:
        options.refuse("frozen_picture overlay map", "does not go with --assist")
    if options.full_game:
        options.refuse(
            "map world stage stages overlay frozen_picture assist output_path", "does not go with --full-game"
        )
        if options.rom not in (None, "smb"):
            raise InputError(f"{options.rom} has no full game here: give --stages all in place of --full-game")
        if options.mode == "sticky":
            raise InputError("--full-game has no sticky mode: use greedy, sampled or shuffled")
        if options.mode == "greedy" and (options.games or 1) > 1:
            raise InputError("every greedy game is the same: leave out --games, or use --mode sampled")
    else:
        options.refuse("games lives emulator delay", "is only for --full-game")
    if options.stages is not None:
        options.refuse("world stage", "does not go with --stages")
        parse_stages(options.stages, options.rom or "smb")
    if options.render:
        check_window()
    if options.map:
        check_map(options.map)
    if options.saved_path and not options.checkpoint:
        options.refuse("full_game stages", "does not go with --saved_path")
        world, stage = options.world or 1, options.stage or 1
        found = find_saved(options.saved_path, world, stage)
        return dataclasses.replace(options, checkpoint=found, world=world, stage=stage)
    if (options.world is None) != (options.stage is None):
        raise InputError("--world and --stage go together: give both, or neither for the stage trained on")
    return options


def _verdict(scores: Sequence["Score"]) -> tuple[bool | None, list[str]]:
    """Whether Mario's stages are solved, and the lines that say so."""
    from mario_ppo.evaluation.scoring import is_solved

    modes, stages = dict.fromkeys(score.mode for score in scores), dict.fromkeys(score.stage for score in scores)
    solved, lines = is_solved(scores), []
    if len(stages) > 1:
        means = (f"{fmean(score.clear_rate for score in scores if score.mode == mode):.1%} {mode}" for mode in modes)
        unsolved = [stage for stage in stages if is_solved([each for each in scores if each.stage == stage]) is False]
        named = f" Not solved: {', '.join(unsolved)}." if unsolved else ""
        lines.append(f"Mean over {len(stages)} stages: {', '.join(means)}.{named}")
    rule = " and ".join(f"{rate:.0%} {mode}" for mode, rate in SOLVED_RATES.items())
    if scores[0].helped_by_ram:
        lines.append("These scores had help from RAM, and never count as solved.")
    elif solved is not None:
        lines.append(f"Solved: at least {rule}." if solved else f"Not solved: that takes {rule}.")
    return solved, lines


def _agents(options: EvalOptions, path: Path) -> dict[str, "Agent"]:
    """The agent for each stage: those asked for, or else all that the folder or the checkpoint has."""
    names = str(options.chosen_stage or options.stages or "")
    how: Values = options.named | {"rom": options.rom}
    if files := stage_files(path):
        if options.levels:
            raise InputError(
                f"{path} has a model for each stage, and --levels needs one: give builtin:general or a file"
            )
        known = [stage for stage in parse_stages("all", options.rom or "smb") if str(stage) in map(str, files)]
        stages = parse_stages(names, options.rom or "smb") if names else known
        return {str(stage): mario_ppo.load(checkpoint_for(path, stage), **how) for stage in stages or files}
    agent = mario_ppo.load(path, **how)
    if options.levels:
        return dict.fromkeys(map(str, level_stages(options.levels)), agent)
    if not names and options.rom and agent.settings["stages"].strip().lower() == "all":
        names = "all"
    asked = parse_stages(names, options.rom or agent.settings["rom"]) if names else agent.stages
    return dict.fromkeys(map(str, asked), agent)


def _compare_with_training(options: EvalOptions, trained: Named) -> None:
    options.check_actions(trained["actions"])
    if trained["assist"] and not options.assist:
        tell(f"This policy trained from x={trained['assist_until_x']} on. To play the pair, add --assist.")
    for name, word in missing_from(options.named, trained):
        if name == "extra_reward":
            tell(f"The returns leave out an extra reward. If you trust its code, add --extra-reward {word!r}")


def _eval_stages(options: EvalOptions, path: Path, backend: Backend) -> None:
    from mario_ppo.agents.ghosts import show_ghosts
    from mario_ppo.viewing.deaths import show_deaths
    from mario_ppo.viewing.maps import write_map
    from mario_ppo.viewing.watching import Viewing

    agents = _agents(options, path)
    first, is_mario = next(iter(agents)), not any(agent.settings["env"] for agent in agents.values())
    modes = (options.mode,) if options.mode != "all" else MODES if is_mario else MODES[:2]
    if not is_mario:
        options.refuse(_ONLY_MARIO, "is only for Mario")
        if options.film == "deaths":
            raise InputError("--film deaths is only for Mario: leave it out")
    for agent in dict.fromkeys(agents.values()):
        _compare_with_training(options, agent.settings)
    if options.levels and options.episodes < len(numbers := parse_stage(first).numbers) and numbers != ENDLESS:
        tell(f"Each episode plays the next level, so only {options.episodes} of these {len(numbers):,} are played.")
    if is_mario and backend == "nes-py" and modes != ("greedy",) and options.episodes > 10:
        tell("Scoring on nes-py takes some minutes.")

    how = {name: getattr(options, name) for name in ("seed", "backend", "frozen_picture", "assist", "assist_until_x")}
    where = {name: getattr(options, name) for name in ("video", "render", "save_replay", "overlay")}
    if options.output_path and not options.video:
        where["video"] = options.output_path / f"video_{file_name(Path(first).name).replace('-', '_')}.mp4"
    deaths = Viewing(options.video, options.render) if options.film == "deaths" else None
    if options.ghosts:
        viewing = Viewing(options.video, options.render)
        show_ghosts(path, options.ghosts, viewing, first, modes[0], options.seed, backend, options.named, options.rom)
    elif any(where.values()) and not deaths:
        agents[first].watch(modes[0], stage=first, **where, **how)
    scores = options.scores(agents, modes, traced=bool(options.map or deaths), **how)
    if options.map:
        write_map(options.map, scores, backend)
        tell(f"Wrote {options.map}")
    if deaths:
        show_deaths(deaths, scores, backend)

    rows = [score.to_json() for score in scores]
    cells = [row | {"causes": commonest_causes(each["cause"] for each in row["played"])} for row in rows]
    solved, verdict = _verdict(scores) if is_mario else (None, [])
    scored, checkpoints = what_was_scored(agents)
    results = {"backend": backend if is_mario else "gymnasium", "solved": solved, "results": rows}
    report = "\n".join([scored, text_table(*score_cells(cells, is_mario)), *verdict])
    say(json.dumps(results | {"checkpoints": checkpoints}) if options.json else report)


def evaluate(options: EvalOptions) -> None:
    options, backend = _checked(options), resolve_backend(options.backend)
    if not options.checkpoint:
        raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
    start_torch()
    run = eval_full_game if options.full_game else _eval_stages
    run(options, options.checkpoint, backend)
