"""Showing play: in a video file, in a window, or as a replay file."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo.base.files import check_output
from mario_ppo.base.terminal import tell
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.recording import Recording
from mario_ppo.evaluation.scoring import Player, batch_seed, play_out
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.replay import ENDINGS, Playback, Replay
from mario_ppo.viewing.filming import Decoration, film, plain
from mario_ppo.viewing.ghosts import Ghost, with_ghosts
from mario_ppo.viewing.outlets import ENCODINGS, Outlet, WindowClosed, check_window, video_file, window
from mario_ppo.viewing.overlay import overlay

if TYPE_CHECKING:
    from mario_ppo.learning.networks.policy import Policy
    from mario_ppo.other_games.environment import OtherTask


@dataclass(frozen=True)
class Viewing:
    """Where play is to be shown. Making one checks that this is possible."""

    video: Path | None = None
    render: bool = False
    save_replay: Path | None = None

    def __post_init__(self) -> None:
        if self.video:
            check_output(self.video, list(ENCODINGS))
        if self.save_replay:
            check_output(self.save_replay, ENDINGS)
        if self.render:
            check_window()

    def show(self, play: Callable[[Outlet], object], title: str, rate: float) -> None:
        """Calls `play` once for the video and once for the window, if they were asked for."""
        if self.video:
            with video_file(self.video, rate) as add:
                play(add)
            tell(f"Wrote {self.video} ({title})")
        if self.render:
            with contextlib.suppress(WindowClosed), window(f"mario-ppo: {title}", rate) as show:
                play(show)

    def show_replay(self, replay: Replay, backend: Backend, title: str, decoration: Decoration = plain) -> None:
        def play(outlet: Outlet) -> None:
            film(Playback(replay, backend, tells_progress=True), replay.frame_rate, outlet, decoration)

        if self.save_replay:
            replay.write(self.save_replay)
            tell(f"Wrote {self.save_replay} ({title})")
        self.show(play, title, replay.frame_rate)

    def show_recording(self, recording: Recording, backend: Backend, has_overlay: bool, title: str) -> None:
        self.show_replay(recording.replay, backend, title, overlay(recording.explain()) if has_overlay else plain)

    def show_ghosts(self, replays: Mapping[str, Replay], backend: Backend, title: str) -> None:
        """Runs through one stage, by name. The picture follows the quickest to clear it, or else the furthest."""

        def merit(ghost: Ghost) -> tuple[bool, int]:
            return (True, -ghost.frames) if ghost.result.outcome == "cleared" else (False, ghost.result.x)

        ghosts = [Ghost(name, replay, backend) for name, replay in replays.items()]
        best = max(reversed(ghosts), key=merit)
        self.show_replay(best.replay, backend, title, lambda shot: with_ghosts(shot, ghosts, best))

    def show_other_game(self, policy: "Policy", task: "OtherTask", mode: Mode, seed: int) -> None:
        key = batch_seed(seed, mode, 0)

        def play(outlet: Outlet) -> None:
            def show(*_: object) -> None:
                try:
                    screen = env.screen(0)
                except Exception as error:  # the environment's own code may raise anything
                    raise InputError(
                        f"{task.game.env} gives no picture ({error}): leave out --video and --render"
                    ) from None
                outlet(screen)

            env.load()
            play_out(env, Player(policy, mode, key, 1), show)

        with contextlib.closing(task.make(range(1), key, task.spec.allocate(1))) as env:
            self.show(play, f"{task.game.env}, {mode}", env.steps_per_second)
