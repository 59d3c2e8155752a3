"""mario-ppo record: an agent's or a person's play as a Minari dataset."""

import functools
import importlib.util
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import mario_ppo
from mario_ppo.agents.scores import episode_count, stage_or_levels
from mario_ppo.base import randomness
from mario_ppo.base.files import check_output, exists, is_folder
from mario_ppo.base.settings import Values, setting
from mario_ppo.base.terminal import pip_install, say_written
from mario_ppo.cli.models import CodeOptions, OneModel, start_torch
from mario_ppo.emulator import Backend
from mario_ppo.emulator.roms import SHIPPED_ROMS
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import IDLE_FRAMES, STICKINESS
from mario_ppo.game.replay import read_replay
from mario_ppo.game.stages import Stage, parse_stage, tidy_levels

if TYPE_CHECKING:
    from minari.data_collector.episode_buffer import EpisodeBuffer

    from mario_ppo.agents.environments import Env

    _Play = tuple[Env, Iterator[EpisodeBuffer], str]

_ENV_ID = "mario_ppo.gym:MarioPPO-v0"


@dataclass(frozen=True)
class RecordOptions(CodeOptions, OneModel):
    replay: tuple[Path, ...] = setting((), "In place of --checkpoint: replay files, such as those that play writes.")
    levels: str = setting("", "Generated levels to play in turn, such as generated:1000..1199.", tidy=tidy_levels)
    out: Path | None = setting(None, "The new folder for the dataset.")
    mode: Literal["greedy", "sampled", "sticky"] = setting("sampled", "How the agent's episodes are played.")
    episodes: int = setting(10, "The agent's episodes in each of its stages. greedy plays a level once.", 1, 1_000_000)
    seed: int = setting(0, "Chooses the episodes.", 0)
    backend: Backend = setting("auto", "The emulator.")


def _portable(stage: Stage) -> Stage:
    """A dataset must replay on any machine, and name none of the user's files."""
    if stage.rom not in SHIPPED_ROMS or (stage.level and not stage.is_generated):
        raise InputError("a dataset cannot hold a level file or a cartridge: record the game's own or generated levels")
    return stage


def _agents_play(options: RecordOptions) -> "_Play":
    from mario_ppo.agents.datasets import played_episode

    start_torch()
    agent, is_greedy = mario_ppo.load(options.path, **options.named), options.mode == "greedy"
    if agent.settings["env"]:
        raise InputError(f"{options.path} plays {agent.stages[0]}, and record is only for Mario: use a Mario policy")
    asked = stage_or_levels(str(options.chosen_stage or ""), options.levels)
    stages = [_portable(parse_stage(name, agent.settings["rom"])) for name in ([asked] if asked else agent.stages)]
    chance = {"idle_frames": IDLE_FRAMES * (not is_greedy), "sticky": STICKINESS * (options.mode == "sticky")}
    env = agent.make_env(str(stages[0]), render_mode=None, backend=options.backend, **chance)

    def episode(stage: Stage, number: int) -> "EpisodeBuffer":
        agent.reset(seed=(seed := randomness.key(options.seed, "record", str(stage), number) % 2**63))
        return played_episode(env, functools.partial(agent.act, greedy=is_greedy), seed, stage.member(number))

    counts = {stage: episode_count(stage, options.mode, options.episodes) for stage in stages}
    player = f"{agent.settings['algorithm']}, {options.mode}"
    return env, (episode(stage, number) for stage in stages for number in range(counts[stage])), player


def _replayed(options: RecordOptions) -> "_Play":
    """An action is a controller byte, since a person may press anything."""
    import gymnasium

    from mario_ppo.agents.datasets import played_episode

    replays = list(map(read_replay, options.replay))
    for path, replay in zip(options.replay, replays, strict=True):
        if replay.lives or replay.random_state or not replay.buttons:
            raise InputError(f"{path} is empty, shuffled or of a whole game: give a replay from mario-ppo play")
        if _portable(replay.stage).rom != replays[0].stage.rom:
            raise InputError(f"{path} is of another game than {options.replay[0]}: record each game by itself")
    frame_skip = math.gcd(*(replay.frame_skip for replay in replays))
    game: Values = {"rom": replays[0].stage.rom, "actions": list(range(256)), "frame_skip": frame_skip}
    env = gymnasium.make(_ENV_ID, **game, idle_frames=0, sticky=0, stall_steps=0, backend=options.backend)

    def episodes() -> Iterator["EpisodeBuffer"]:
        for replay in replays:
            buttons = iter(replay.frames[::frame_skip])
            yield played_episode(env, lambda _: next(buttons, None), 0, replay.stage)  # noqa: B023

    return env, episodes(), "replay files"


def record(options: RecordOptions) -> None:
    if not (out := options.out) or bool(options.checkpoint) == bool(options.replay):
        raise InputError("record needs a player and a place: give --out DIR, and either --checkpoint or --replay")
    if exists(out) and (not is_folder(out) or any(out.iterdir())):
        raise InputError(f"{out} is in use: give --out a new or empty folder")
    if not all(map(importlib.util.find_spec, ("minari", "h5py"))):
        raise InputError(f"record needs the minari extra: run {pip_install('minari[hdf5]')}")
    from mario_ppo.agents.datasets import write_dataset

    play = _replayed(options) if options.replay else _agents_play(options)
    check_output(out / "data", [""])
    episodes, steps = write_dataset(out, *play)
    say_written(out, f": {episodes:,} episode{'s' * (episodes > 1)}, {steps:,} steps.")
