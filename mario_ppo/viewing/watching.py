"""Showing play: in a video file, in a window, or as a replay file."""

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo.base.outputs import check_output
from mario_ppo.base.terminal import tell
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError
from mario_ppo.evaluation.recording import Recording
from mario_ppo.evaluation.scoring import Player, batch_seed, play_out
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.replay import ENDINGS, Replay, play_replay
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.viewing.overlay import with_overlay
from mario_ppo.viewing.progress import progress_teller
from mario_ppo.viewing.video import ENCODINGS, video_file
from mario_ppo.viewing.window import WindowClosed, check_window, window

if TYPE_CHECKING:
    from mario_ppo.other_games.environment import OtherTask

Outlet = Callable[[Bytes], None]
"""Takes each frame's RGB picture."""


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

    def show_replay(
        self, replay: Replay, backend: Backend, title: str, through: Callable[[Outlet], Outlet] = lambda outlet: outlet
    ) -> None:
        """`through` may change each picture on its way to the outlet."""
        if self.save_replay:
            replay.write(self.save_replay)
            tell(f"Wrote {self.save_replay} ({title})")

        def play(outlet: Outlet) -> None:
            play_replay(replay, backend, [through(outlet)], progress_teller(replay))

        self.show(play, title, replay.frame_rate)

    def show_recording(self, recording: Recording, backend: Backend, overlay: bool, title: str) -> None:
        def with_panel(outlet: Outlet) -> Outlet:
            decisions = map(recording.decision_at, itertools.count())
            return lambda screen: outlet(with_overlay(screen, next(decisions), recording.action_buttons))

        self.show_replay(recording.replay, backend, title, with_panel if overlay else lambda outlet: outlet)

    def show_other_game(self, policy: Policy, task: "OtherTask", mode: Mode, seed: int) -> None:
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
