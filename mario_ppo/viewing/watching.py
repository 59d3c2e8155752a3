"""Showing play: in a video file, in a window, or as a replay file."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mario_ppo.base.files import check_output
from mario_ppo.base.terminal import tell
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError
from mario_ppo.evaluation.recording import Decision, Recording
from mario_ppo.evaluation.scoring import Player, batch_seed, play_out
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.actions import button_names
from mario_ppo.game.replay import ENDINGS, Replay, play_replay
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.viewing.outlets import ENCODINGS, WindowClosed, check_window, video_file, window

if TYPE_CHECKING:
    from mario_ppo.other_games.environment import OtherTask

Outlet = Callable[[Bytes], None]
"""Takes each frame's RGB picture."""

_WIDTH, _MARGIN = 288, 16
_VIEW_BOX = (256, 168)
_BACKGROUND, _TEXT, _DIM, _CHOSEN = (24, 24, 28), (235, 235, 235), (120, 125, 140), (252, 160, 68)


def _write(panel: Bytes, text: str, x: int, y: int, colour: tuple[int, int, int] = _TEXT) -> None:
    cv2.putText(panel, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)


def _with_overlay(screen: Bytes, decision: Decision, action_buttons: Sequence[int]) -> Bytes:
    """Adds a panel beside the game: what the agent sees, what it would press, and what it expects."""
    game = screen.repeat(2, axis=0).repeat(2, axis=1)
    panel = np.full((len(game), _WIDTH, 3), _BACKGROUND, np.uint8)

    _write(panel, "what the agent sees", _MARGIN, 22)
    view = np.ascontiguousarray(decision.view.transpose(1, 2, 0))
    if view.shape[2] == 2:  # the scenery in gray, and what moves in red
        view = np.dstack([view.max(axis=2), view[..., 0], view[..., 0]])
    scale = min(_VIEW_BOX[0] / view.shape[1], _VIEW_BOX[1] / view.shape[0])
    view = np.atleast_3d(cv2.resize(view, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST))
    panel[32 : 32 + view.shape[0], _MARGIN : _MARGIN + view.shape[1]] = view

    _write(panel, f"value {decision.value:.2f}", _MARGIN, 224)
    _write(panel, "action probabilities", _MARGIN, 250)
    pitch = min(26, 216 // len(action_buttons))
    for action, (buttons, probability) in enumerate(zip(action_buttons, decision.probabilities, strict=True)):
        top, colour = 260 + action * pitch, _CHOSEN if action == decision.action else _DIM
        _write(panel, button_names(buttons), _MARGIN, top + 12, colour)
        panel[top + 2 : top + 14, 116 : 117 + round(probability * 110)] = colour
        _write(panel, f"{probability:.0%}", 234, top + 12, colour)
    return np.hstack([game, panel])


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
            play_replay(replay, backend, [through(outlet)], tells_progress=True)

        self.show(play, title, replay.frame_rate)

    def show_recording(self, recording: Recording, backend: Backend, overlay: bool, title: str) -> None:
        def with_panel(outlet: Outlet) -> Outlet:
            decisions = map(recording.decision_at, itertools.count())
            return lambda screen: outlet(_with_overlay(screen, next(decisions), recording.action_buttons))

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
