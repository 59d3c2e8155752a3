"""The first episode of mario-ppo eval: filmed, shown in a window, or saved as a replay."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable

from mario_ppo.agent import Agent
from mario_ppo.cli.eval_options import Options
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError
from mario_ppo.evaluation.overlay import with_overlay
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.scoring import Player, batch_seed, play_out
from mario_ppo.evaluation.settings import Mode
from mario_ppo.evaluation.video import video_file
from mario_ppo.evaluation.window import WindowClosed, window
from mario_ppo.game.replay import show_replay
from mario_ppo.terminal import tell

Outlet = Callable[[Bytes], None]


def watch(play: Callable[[Outlet], object], options: Options, title: str) -> None:
    """Play it once for the video and once for the window, if they were asked for."""
    if options.video:
        with video_file(options.video) as add:
            play(add)
        tell(f"Wrote {options.video} ({title})")
    if options.render:
        with contextlib.suppress(WindowClosed), window(f"mario-ppo: {title}") as show:
            play(show)


def show_mario(agent: Agent, assistant: Agent | None, options: Options, stage: str, mode: Mode) -> None:
    task = dataclasses.replace(agent._task(stage, mode, options.backend), frozen_picture=options.frozen_picture)
    if assistant and options.assist_until_x:
        (start,) = assistant._head_starts(stage, mode, options.assist_until_x, 1, options.seed, options.backend)
        if start.buttons is None:
            raise InputError("the first episode ends before the handover: try another --seed, or a lower x")
        task = dataclasses.replace(task, head_starts=(start.buttons,))
    recording = record_episode(agent._policy, task, mode, options.seed)

    def play(outlet: Outlet) -> None:
        def with_panel(screen: Bytes) -> None:
            outlet(with_overlay(screen, recording.decision_at(next(frames)), recording.action_buttons))

        frames = itertools.count()
        show_replay(recording.replay, options.backend, [with_panel if options.overlay else outlet])

    if options.save_replay:
        recording.replay.write(options.save_replay)
    watch(play, options, f"{stage}, {mode}")


def show_other_game(agent: Agent, options: Options, mode: Mode) -> None:
    task, key = dataclasses.replace(agent._config.other_task, pictured=True), batch_seed(options.seed, mode, 0)

    def play(outlet: Outlet) -> None:
        def show(*_: object) -> None:
            try:
                screen = env.screen(0)
            except Exception as error:  # the environment's own code may raise anything
                raise InputError(
                    f"{task.game.env} gives no picture ({error}): leave out --video and --render"
                ) from None
            outlet(screen)

        with contextlib.closing(task.make(range(1), key, task.spec.allocate(1))) as env:
            env.load(None, lambda: None)
            play_out(env, Player(agent._policy, mode, key, 1), show)

    watch(play, options, f"{task.game.env}, {mode}")
