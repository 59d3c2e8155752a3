"""The options of mario-ppo eval, and which of them go together."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mario_ppo.agents import original
from mario_ppo.base.settings import flag, setting
from mario_ppo.cli.checkpoint_options import CHECKPOINT_HELP, CodeOptions
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import SOLVED_EPISODES, Mode
from mario_ppo.game.actions import ActionSet
from mario_ppo.game.stages import parse_stages
from mario_ppo.game.whole_game import MOST_LIVES
from mario_ppo.viewing.outlets import check_window


@dataclass(frozen=True)
class Options(CodeOptions):
    checkpoint: Path | None = setting(None, CHECKPOINT_HELP)
    world: int | None = setting(None, "With --stage, play another stage than the one trained on.", 1, 8)
    stage: int | None = setting(None, "The stage of that world.", 1, 4)
    stages: str | None = setting(None, "Play these stages, such as 1-1,2-3, or all.")
    rom: Rom | None = setting(None, "Play this game. The default is the one that the policy was trained on.")
    mode: Mode | Literal["all"] = setting("all", "How the episodes are played. all is greedy, sampled and sticky.")
    episodes: int = setting(SOLVED_EPISODES, "Episodes in each mode but greedy, which has one.", 1, 1_000_000)
    seed: int = setting(0, "Chooses the episodes. None of them was used in training.", 0)
    backend: Backend = setting("auto", "The emulator.")
    workers: int | Literal["auto"] = setting("auto", "Processes that run the game.", 0, 1024)
    video: Path | None = setting(None, "Write the first episode or game to this .mp4 or .gif file.")
    save_replay: Path | None = setting(None, "Write the first episode or game to this replay file.")
    render: bool = setting(False, "Show the first episode or game in a window, at the game's speed.")
    overlay: bool = setting(False, "Add what the agent sees, its action probabilities and its value to the picture.")
    frozen_picture: bool = setting(False, "Show the policy only its first picture: a control that it should fail.")
    assist: Path | None = setting(None, "A checkpoint whose policy plays the start of each episode.")
    assist_until_x: int | None = setting(None, "The x at which the assisting policy hands over.", 1, 100_000)
    full_game: bool = setting(False, "Play on from 1-1 in one game. The checkpoint may be a folder of models.")
    games: int | None = setting(None, "With --full-game, how many games to play. Several are sampled.", 1, 1000)
    lives: int | None = setting(None, "With --full-game, start with this many lives in place of 3.", 1, MOST_LIVES)
    saved_path: Path | None = setting(None, "In place of --checkpoint: the folder with the stage's policy.")
    output_path: Path | None = setting(None, "In place of --video: the folder to write video_WORLD_STAGE.mp4 to.")
    actions: ActionSet | None = setting(None, "Check that the policy has this action set.")
    json: bool = setting(False, "Print the results as JSON.")

    def refuse(self, names: str, reason: str) -> None:
        for name in names.split():
            if getattr(self, name):
                raise InputError(f"{flag(name)} {reason}: leave it out")


def checked(options: Options) -> Options:
    if options.saved_path and not options.checkpoint:
        found = original.find_saved(options.saved_path, options.world or 1, options.stage or 1)
        options = dataclasses.replace(options, checkpoint=found, world=options.world or 1, stage=options.stage or 1)
    if (options.world is None) != (options.stage is None):
        raise InputError("--world and --stage go together: give both, or neither for the stage trained on")
    if options.overlay and not (options.video or options.render or options.output_path):
        raise InputError("--overlay adds to a picture: give --video or --render too")
    if (options.assist is None) != (options.assist_until_x is None):
        raise InputError("--assist and --assist-until-x go together: give both")
    if options.assist:
        options.refuse("frozen_picture overlay", "does not go with --assist")
    if options.full_game:
        options.refuse("world stages overlay frozen_picture assist output_path", "does not go with --full-game")
        if options.rom not in (None, "smb"):
            raise InputError(f"{options.rom} has no full game here: give --stages all in place of --full-game")
        if options.mode == "sticky":
            raise InputError("--full-game has no sticky mode: use greedy, sampled or shuffled")
        if options.mode == "greedy" and (options.games or 1) > 1:
            raise InputError("every greedy game is the same: leave out --games, or use --mode sampled")
    else:
        options.refuse("games lives", "is only for --full-game")
    if options.stages is not None:
        options.refuse("world", "does not go with --stages")
        parse_stages(options.stages, options.rom or "smb")
    if options.render:
        check_window()
    return options
