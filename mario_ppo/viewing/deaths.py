"""`eval --film deaths`: the last seconds of the commonest deaths, one after another."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from mario_ppo.base.terminal import tell
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import SCREEN_WIDTH
from mario_ppo.evaluation.scoring import Score
from mario_ppo.game.replay import Playback, Replay
from mario_ppo.viewing.filming import Decoration, Filming
from mario_ppo.viewing.maps import by_level, ending_of, font, hot_spots
from mario_ppo.viewing.outlets import Outlet
from mario_ppo.viewing.watching import Viewing

_MOST_DEATHS = 6
_SECONDS_BEFORE = 3
_CAPTION_LINES = 32  # those of the status bar


def commonest_deaths(scores: Sequence[Score]) -> list[tuple[str, Replay]]:
    """A caption and a typical episode for each place and cause. The scores were traced."""
    found = []
    for stage, played in by_level(scores).items():
        for spot in hot_spots(list(map(ending_of, played))):
            count, typical = len(spot.members), played[spot.typical]
            assert typical.trace
            caption = f"{ending_of(typical).label} at x={typical.x}\n{count} of {len(played)} episodes in {stage.title}"
            found.append((count, caption, typical.trace.replay))
    return [(caption, replay) for _, caption, replay in sorted(found, key=lambda each: -each[0])[:_MOST_DEATHS]]


def _captioned(caption: str) -> Decoration:
    image = Image.new("RGB", (SCREEN_WIDTH, _CAPTION_LINES))
    ImageDraw.Draw(image).text((6, 1), caption, "white", font(12), spacing=2)
    return lambda shot: np.vstack([np.asarray(image), shot.picture[_CAPTION_LINES:]])


def show_deaths(viewing: Viewing, scores: Sequence[Score], backend: Backend) -> None:
    def play(outlet: Outlet) -> None:
        for caption, replay in deaths:
            playback, rate = Playback(replay, backend), replay.frame_rate
            filming = Filming(playback.consoles, rate, outlet, _captioned(caption))
            for frame, _ in enumerate(playback):
                if frame >= len(replay.buttons) - _SECONDS_BEFORE * rate:
                    filming.show_frame()
            filming.show_ending()

    if deaths := commonest_deaths(scores):
        viewing.show(play, "the commonest deaths", deaths[0][1].frame_rate)
    else:
        tell("Every episode cleared, so there is no death to film.")
