"""mario-ppo play"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mario_ppo.base.files import check_output, unused_name
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import command_line, say, say_written, tell
from mario_ppo.cli.checkpoint_options import CodeOptions
from mario_ppo.cli.parsing import parse
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.interface import FRAME_RATES, Bytes, Rom
from mario_ppo.errors import InputError
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import ENDINGS, Replay
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage
from mario_ppo.viewing.outlets import WindowClosed, set_title, why_no_window, window
from mario_ppo.viewing.playing import KEYS, Attempt, Chooser, HandPlay, Keyboard


@dataclass(frozen=True)
class Options(CodeOptions):
    world: int | None = setting(None, "The world to play. The default is the checkpoint's, or 1.", 1, 8)
    stage: int | None = setting(None, "The stage of that world. The default is the checkpoint's, or 1.", 1, 4)
    checkpoint: Path | None = setting(None, "An agent, such as builtin:stages. Tab hands control to it and back.")
    save_replay: Path | None = setting(None, "The replay file to write. The default is a new play-STAGE.json.")
    rom: Rom | None = setting(None, "The game to play. The default is the checkpoint's, or smb.")
    backend: Backend = setting("auto", "The emulator.")


def main(words: Sequence[str]) -> None:
    options = parse("play", Options, words)
    if reason := why_no_window():
        raise InputError(f"play cannot open a window, as {reason}: run it on a desktop, with the render extra")
    task, new_agent = _task_and_agent(options)
    stage = task.game.played_stages[0]
    path = options.save_replay or unused_name(f"play-{stage}", "_", ".json")
    check_output(path, ENDINGS)
    tell(KEYS + " Tab hands control to the agent and back." * bool(new_agent))

    keyboard, rate = Keyboard(), FRAME_RATES[task.game.rom]
    with contextlib.suppress(WindowClosed), window(f"mario-ppo {stage}", rate, keyboard.on_key) as show_frame:

        def show(screen: Bytes, status: str) -> None:
            show_frame(screen)
            set_title(f"mario-ppo {stage}: {status}")

        play = HandPlay(task, keyboard, show, new_agent)
        try:
            play.play_until_cleared()
        finally:  # also after Esc or Ctrl-C
            _save(play.best, stage, path)


def _task_and_agent(options: Options) -> tuple[MarioTask, Callable[[], Chooser] | None]:
    stage, backend = Stage(options.world or 1, options.stage or 1), resolve_backend(options.backend)
    if not options.checkpoint:
        game = GameSettings(world=stage.world, stage=stage.number, rom=options.rom or "smb")
        return MarioTask(game, ObservationSettings(), RewardSettings(), backend), None

    # Imported only now, since playing alone needs no torch.
    from mario_ppo.agents.folders import checkpoint_for
    from mario_ppo.agents.model import read_model
    from mario_ppo.evaluation.scoring import Player
    from mario_ppo.learning.device import set_up_torch

    def new_agent() -> Chooser:
        player = Player(model.policy, "greedy", seed=0, count=1)
        return lambda observations: int(player.act(observations, np.array([0]))[0][0])

    set_up_torch(threads=1)
    model = read_model(checkpoint_for(options.checkpoint, stage), options.named, rom=options.rom)
    if not (options.world or options.stage):
        stage = model.config.game.played_stages[0]
    return model.task(str(stage), "greedy", backend), new_agent


def _save(attempt: Attempt, stage: Stage, path: Path) -> None:
    if not attempt.buttons:
        say("Nothing was played, so no replay was written.")
        return
    Replay(stage, 1, bytes(attempt.buttons)).write(path)
    if attempt.outcome == Outcome.CLEARED:
        say_written(path, f": it clears {stage}.")
        game = () if stage.rom == "smb" else ("--rom", stage.rom)
        guided = command_line("train", *game, "--world", stage.world, "--stage", stage.number, "--guide-from", path)
        tell(f"To train along it: {guided}")
    else:
        say_written(path, f": your furthest attempt, to x={attempt.furthest_x}. Only a clear can guide a run.")
