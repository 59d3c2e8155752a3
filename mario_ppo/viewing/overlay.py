"""A panel beside the game: what the agent sees, what it would press, and what it expects."""

from collections.abc import Sequence

import cv2
import numpy as np

from mario_ppo.emulator.interface import Bytes
from mario_ppo.evaluation.recording import Decision
from mario_ppo.game.actions import button_names

_WIDTH, _MARGIN = 288, 16
_VIEW_BOX = (256, 168)
_BACKGROUND, _TEXT, _DIM, _CHOSEN = (24, 24, 28), (235, 235, 235), (120, 125, 140), (252, 160, 68)


def _write(panel: Bytes, text: str, x: int, y: int, colour: tuple[int, int, int] = _TEXT) -> None:
    cv2.putText(panel, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)


def with_overlay(screen: Bytes, decision: Decision, action_buttons: Sequence[int]) -> Bytes:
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
