"""The panel beside the game: what the agent sees, what moved its decision, what it would press and what it expects."""

import bisect
from collections.abc import Mapping

import cv2
import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.emulator.interface import Bytes
from mario_ppo.evaluation.decisions import Decision
from mario_ppo.game import memory
from mario_ppo.game.actions import button_names
from mario_ppo.viewing.drawing import MARGIN, Colour, beside, blank_panel, write
from mario_ppo.viewing.filming import Decoration, Shot

_VIEW_BOX = (256, 192)
_DIM, _CHOSEN = (140, 145, 160), (252, 160, 68)
_SCENERY, _MOTION, _HEAT = (128, 128, 128), (255, 0, 0), (0, 230, 255)
_LEAST_FULL_HEAT = 1.0  # in log-odds, so that a picture of which nothing matters stays cold


def overlay(decisions: Mapping[int, Decision]) -> Decoration:
    """`decisions` has them in order, by the number of the first frame that each one steers."""
    frames = list(decisions)
    return lambda shot: _with_panel(shot, decisions[frames[max(bisect.bisect(frames, shot.number) - 1, 0)]])


class LiveOverlay:
    """For a policy that is shown while it plays. Let a `Witness` of it tell `note` each decision."""

    def __init__(self) -> None:
        self._latest: Decision | None = None

    def note(self, decision: Decision) -> None:
        self._latest = decision

    def __call__(self, shot: Shot) -> Bytes:
        return _with_panel(shot, self._latest)


def _with_panel(shot: Shot, decision: Decision | None) -> Bytes:
    panel = blank_panel()
    write(panel, f"x {int(shot.ram[memory.X_PAGE]) * 256 + int(shot.ram[memory.X_PIXEL])}", MARGIN, 274)
    if decision:
        write(panel, f"value {decision.value:.2f}", 116, 274)
        _draw_actions(panel, decision)
        if decision.view is not None and decision.heat is not None:
            _draw_view(panel, decision.view, decision.heat)
    return beside(shot.picture, panel)


def _draw_view(panel: Bytes, seen: Array, heat: Array) -> None:
    write(panel, "what the agent sees", MARGIN, 18)
    view: Array = np.ascontiguousarray(seen.transpose(1, 2, 0))
    legend: dict[str, Colour] = {"moved the decision": _HEAT}
    if len(seen) == 2:
        view = np.dstack([view.max(axis=2), view[..., 0], view[..., 0]])
        legend = {"still": _SCENERY, "moving": _MOTION} | legend
    scale = min(_VIEW_BOX[0] / view.shape[1], _VIEW_BOX[1] / view.shape[0])
    view = cv2.resize(view.repeat(3 // view.shape[2], 2), None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)
    height, width = view.shape[:2]
    cover = cv2.resize(0.7 * np.square(heat / max(heat.max(), _LEAST_FULL_HEAT), dtype=np.float32), (width, height))
    tinted = cv2.blendLinear(view, np.tile(np.array(_HEAT, np.uint8), (height, width, 1)), 1 - cover, cover)
    panel[26 : 26 + height, MARGIN : MARGIN + width] = tinted

    for place, (meaning, colour) in enumerate(reversed(legend.items())):
        left, top = MARGIN + 100 * (place == 2), 224 + 16 * (place > 0)
        panel[top : top + 10, left : left + 10] = colour
        write(panel, meaning, left + 16, top + 10, _DIM)


def _draw_actions(panel: Bytes, decision: Decision) -> None:
    write(panel, "action probabilities", MARGIN, 298)
    pitch = min(24, 170 // len(decision.action_buttons))
    for action, (buttons, probability) in enumerate(zip(decision.action_buttons, decision.probabilities, strict=True)):
        top, colour = 306 + action * pitch, _CHOSEN if action == decision.action else _DIM
        write(panel, button_names(buttons), MARGIN, top + 12, colour)
        panel[top + 2 : top + 14, 116 : 117 + round(probability * 110)] = colour
        write(panel, f"{probability:.0%}", 234, top + 12, colour)
