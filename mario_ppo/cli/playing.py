"""mario-ppo demo, play, replay and search: the game played by the built-in agent, a person, a file or a search."""

import contextlib
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mario_ppo.agents.folders import BUILTIN_GAME, checkpoint_for
from mario_ppo.base.files import check_output, file_name, unused_name
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import command_line, say, say_written, tell
from mario_ppo.cli.full_game import ending, policies, stored_models
from mario_ppo.cli.models import CodeOptions, start_torch
from mario_ppo.config import Config
from mario_ppo.config.choices import check_one_choice_of_stage
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.interface import Bytes, Rom
from mario_ppo.emulator.roms import cartridge, tidy_rom
from mario_ppo.errors import InputError, RunError
from mario_ppo.evaluation.decisions import Witness
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.scoring import Player
from mario_ppo.explore.search import find_route, require_snapshots
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import ENDINGS, Replay, play_replay, read_replay
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage
from mario_ppo.kernels.network import Chooser
from mario_ppo.viewing.filming import Shot, film, plain
from mario_ppo.viewing.outlets import ENCODINGS, Outlet, WindowClosed, set_title, why_no_window, window
from mario_ppo.viewing.playing import KEYS, Attempt, HandPlay, Keyboard, Partner

if TYPE_CHECKING:
    from mario_ppo.viewing.racing import Race


@dataclass(frozen=True)
class DemoOptions:
    video: Path | None = setting(None, "Write this .mp4 or .gif file in place of opening a window.")
    worlds: int | None = setting(None, "Stop after this many worlds. A window shows all 8, and a video 1.", 1, 8)
    seed: int = setting(0, "Chooses the game. Each seed plays differently.", 0)
    overlay: bool = setting(False, "Add what the agent sees and thinks to the picture.")
    backend: Backend = setting("auto", "The emulator.")


def demo(options: DemoOptions) -> None:
    video, backend = options.video, resolve_backend(options.backend)
    if not video and (reason := why_no_window()):
        video = unused_name("mario-ppo-demo", "-", ".mp4")
        tell(f"Writing {video}, as {reason}.")
    worlds = options.worlds or (1 if video else 8)  # filming the whole game takes minutes

    from mario_ppo.evaluation.controller import Trained
    from mario_ppo.evaluation.full_game import FullGames, GamePlan
    from mario_ppo.viewing.overlay import LiveOverlay
    from mario_ppo.viewing.watching import Viewing

    def play(outlet: Outlet) -> None:
        players = policies(models, backend)
        if options.overlay:
            seen = {id(p): Trained(Witness(p.policy, p.task, panel.note), p.task) for p in players.values()}
            players = {stage: seen[id(trained)] for stage, trained in players.items()}
        plan = GamePlan("sampled", seed=options.seed, backend=backend)
        games = FullGames(plan, players, lambda stage, _: tell(f"Playing {stage}"))
        film(games, rate, outlet, panel if options.overlay else plain)
        (game,) = games.results
        stopped = f"Cleared {game.stages_cleared} stages. To see the whole game, add --worlds 8"
        say(f"{stopped if game.ended == 'no policy' and worlds < 8 else ending(game)}.")

    start_torch()
    models, rate, panel = stored_models(Path(BUILTIN_GAME), worlds=worlds), cartridge().frame_rate, LiveOverlay()
    Viewing(video, render=not video).show(play, "demo", rate)


@dataclass(frozen=True)
class PlayOptions(CodeOptions):
    world: int | None = setting(None, "The world to play. The default is the checkpoint's, or 1.", 1, 8)
    stage: int | None = setting(None, "The stage of that world. The default is the checkpoint's, or 1.", 1, 4)
    levels: str = setting("", "Play a level file, or a generated level such as generated:7.")
    checkpoint: Path | None = setting(None, "An agent, such as builtin:stages. Tab hands control to it and back.")
    race: bool = setting(False, "Race the checkpoint's agent, which is shown as a ghost.")
    save_replay: Path | None = setting(None, "The replay file to write. The default is a new play-STAGE.json.")
    rom: Rom | None = setting(None, "smb, lost-levels or a .nes file. The default is the checkpoint's.", tidy=tidy_rom)
    backend: Backend = setting("auto", "The emulator.")


def play(options: PlayOptions) -> None:
    if options.race and not options.checkpoint:
        raise InputError("--race needs an agent to race: add --checkpoint builtin:stages, or a run of your own")
    if reason := why_no_window():
        raise InputError(f"play cannot open a window, as {reason}: run it on a desktop, with the render extra")
    task, policy = _task_and_policy(options)
    stage = task.game.played_stages[0]
    path = options.save_replay or unused_name(file_name(f"play-{Path(stage.title).stem}"), "_", ".json")
    check_output(path, ENDINGS)
    race = _race_against(policy, task) if policy and options.race else None
    new_agent = functools.partial(_greedy_agent, policy) if policy and not race else None
    tell(KEYS + " Tab hands control to the agent and back." * bool(new_agent))

    def decoration(shot: Shot) -> Bytes:
        return race.picture(shot, (by_hand.attempts or [Attempt()])[-1]) if race else shot.picture

    keyboard, title = Keyboard(), f"mario-ppo {stage.title}"
    with contextlib.suppress(WindowClosed), window(title, cartridge(stage.rom).frame_rate, keyboard.on_key) as show:
        by_hand = HandPlay(task, keyboard, show, lambda status: set_title(f"{title}: {status}"), new_agent, decoration)
        try:
            by_hand.play_until_cleared()
        finally:  # also after Esc or Ctrl-C
            _save(by_hand.best, stage, path)
            if race and by_hand.attempts:
                say(race.result(by_hand.best))


def _chosen_stage(options: "PlayOptions | SearchOptions") -> Stage:
    place = {"world": options.world or 1, "stage": options.stage or 1, "levels": options.levels}
    check_one_choice_of_stage(place)
    stage, *others = Config().updated(place | {"rom": options.rom or "smb"}).game.played_stages
    if others or stage.is_set:
        raise InputError(f"{options.levels} is more than one level: give one file, or one number as in generated:7")
    _ = stage.image  # refuses a faulty cartridge or level before a window opens
    return stage


def _task_and_policy(options: PlayOptions) -> tuple[MarioTask, Chooser | None]:
    stage, backend = _chosen_stage(options), resolve_backend(options.backend)
    if not options.checkpoint:
        return MarioTask(GameSettings().playing(stage), ObservationSettings(), RewardSettings(), backend), None

    from mario_ppo.agents.model import read_model  # only now, since playing alone needs no torch

    start_torch()
    model = read_model(checkpoint_for(options.checkpoint, stage), options.named, rom=options.rom)
    if not (options.world or options.stage or options.levels):
        stage = model.config.game.played_stages[0].member(0)
    return model.task(str(stage), "greedy", backend), model.policy


def _greedy_agent(policy: Chooser) -> Partner:
    player = Player(policy, "greedy", seed=0, count=1)
    return lambda observations: int(player.act(observations, np.array([0])).actions[0])


def _race_against(policy: Chooser, task: MarioTask) -> "Race":
    from mario_ppo.viewing.ghosts import Ghost  # only now, as OpenCV is slow to import
    from mario_ppo.viewing.racing import Race

    return Race(Ghost("agent", record_episode(policy, task, "greedy", seed=0).replay, task.backend))


def _save(attempt: Attempt, stage: Stage, path: Path) -> None:
    if not attempt.buttons:
        say("Nothing was played, so no replay was written.")
        return
    Replay(stage, 1, bytes(attempt.buttons)).write(path)
    if attempt.outcome == Outcome.CLEARED:
        say_written(path, f": it clears {stage}.")
        game = () if stage.rom == "smb" else ("--rom", stage.rom)
        place = ("--levels", stage.level) if stage.level else ("--world", stage.world, "--stage", stage.number)
        guided = command_line("train", *game, *place, "--guide-from", path)
        tell(f"To train along it: {guided}")
    else:
        say_written(path, f": your furthest attempt, to x={attempt.furthest_x}. Only a clear can guide a run.")


@dataclass(frozen=True)
class ReplayOptions:
    POSITIONAL = "file"

    file: Path | None = setting(None, "The replay file.")
    backend: Backend = setting("auto", "The emulator.")
    video: Path | None = setting(None, "Also write the run to this .mp4 or .gif file.")
    render: bool = setting(False, "Also show the run in a window, at the game's speed.")
    rom: Rom | None = setting(None, "Your own .nes file, if the replay was played on one.", tidy=tidy_rom)
    json: bool = setting(False, "Print the result as JSON.")


def replay(options: ReplayOptions) -> None:
    if not options.file:
        raise InputError("no replay file was given: run mario-ppo replay FILE")
    replay = read_replay(options.file, options.rom)
    if options.video:
        check_output(options.video, list(ENCODINGS), inputs=[options.file])
    if options.video or options.render:
        from mario_ppo.viewing.watching import Viewing  # only now, as OpenCV is slow to import

        Viewing(options.video, options.render).show_replay(replay, options.backend, options.file.name)
    result = play_replay(replay, options.backend, tells_progress=True)
    title = f"A game with {replay.lives} lives" if replay.lives else replay.stage
    sentence = f"{title}: {result.outcome.replace('_', ' ')} after {result.steps} steps, at x={result.x}"
    say(json.dumps(vars(result)) if options.json else sentence)


@dataclass(frozen=True)
class SearchOptions:
    world: int = setting(1, "The world to search.", 1, 8)
    stage: int = setting(1, "The stage of that world.", 1, 4)
    levels: str = setting("", "Search a level file, or a generated level such as generated:7.")
    rom: Rom = setting("smb", "The game: smb, lost-levels or a .nes file.")
    seed: int = setting(0, "Fixes the route that is found.", 0)
    search_steps: int = setting(GuideSettings.search_steps, "Give up after this many steps.", 1)
    out: Path | None = setting(None, "The replay file to write.")


def search(options: SearchOptions) -> None:
    if not options.out:
        raise InputError("there is nowhere to write the route: add --out FILE")
    require_snapshots("auto", "search")
    check_output(options.out, ENDINGS)
    stage = _chosen_stage(options)
    found = find_route(stage, GameSettings(), options.seed, options.search_steps)
    if not found.route:
        raise RunError(
            f"no route through {stage} in {found.steps:,} steps: raise --search-steps, or try another --seed"
        )
    found.route.write(options.out)
    say_written(options.out, f": it clears {stage} in {len(found.route.buttons)} steps, found in {found.steps:,}.")
