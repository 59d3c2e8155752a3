"""`train --render` and `train --video`: the evaluator's greedy episodes, shown and filmed by other processes."""

import collections
import contextlib
import functools
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from mario_ppo.base.files import write_atomically
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import RunError
from mario_ppo.game.replay import Playback, Replay
from mario_ppo.runs.dashboards import write_clip
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.settings import RunSettings
from mario_ppo.sound.chip import Samples
from mario_ppo.viewing.filming import film
from mario_ppo.viewing.outlets import Outlet, WindowClosed, video_file, window
from mario_ppo.workers.background import Background


class _Projector:
    """Plays replays in a child process. The viewer and the filmer are one each."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._open = backend, contextlib.ExitStack()
        self._show: Outlet | None = None

    def show(self, replay: Replay) -> str:
        title = "mario-ppo: the latest greedy episode"
        self._show = show = self._show or self._open.enter_context(window(title, replay.frame_rate))
        try:
            self._play(replay, lambda picture, _: show(picture))  # the music would go on for as long as the run
        except WindowClosed:
            return "closed"
        return "shown"

    def film(self, replay: Replay, steps: int) -> tuple[int, bytes, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            mp4, gif = Path(folder, "clip.mp4"), Path(folder, "clip.gif")
            with video_file(mp4, replay.frame_rate) as add_to_mp4, video_file(gif, replay.frame_rate) as add_to_gif:
                self._play(replay, add_to_mp4, add_to_gif)
            return steps, mp4.read_bytes(), gif.read_bytes()

    def _play(self, replay: Replay, *outlets: Callable[[Bytes, Samples | None], None]) -> None:
        def show(picture: Bytes, sound: Samples | None = None) -> None:
            heartbeat()
            for outlet in outlets:
                outlet(picture, sound)

        film(Playback(replay, self._backend), replay.frame_rate, show)


class Spectator:
    def __init__(
        self, folder: RunFolder, run: RunSettings, on_clip: Callable[[int, Path], None] = lambda *_: None
    ) -> None:
        """`on_clip` is given the steps and the file of each new clip."""
        projector = functools.partial(_Projector, run.backend)
        self._folder, self._on_clip = folder, on_clip
        self._viewer = Background("viewer", projector, False, run.hang_seconds) if run.render else None
        self._filmer = Background("filmer", projector, False, run.hang_seconds) if run.video else None
        self._latest: Replay | None = None
        self._to_film: collections.deque[tuple[Replay, int]] = collections.deque()

    def offer(self, replay: Replay, steps: int, is_best: bool) -> None:
        self._latest = replay
        if is_best and self._filmer:
            self._to_film.append((replay, steps))

    def refresh(self, wait: float = 0.0) -> None:
        """With a `wait`, finish the clips, giving each that long."""
        try:
            self._keep_showing()
            self._keep_filming(wait)
        except RunError as error:
            logging.getLogger(__name__).warning("training goes on without --render and --video: %s", error)
            self.close()

    def close(self) -> None:
        for helper in filter(None, (self._viewer, self._filmer)):
            helper.close()
        self._viewer = self._filmer = None

    def _keep_showing(self) -> None:
        if self._viewer and self._viewer.answer() == "closed":
            self._viewer.close()
            self._viewer = None
        if self._viewer and self._latest and not self._viewer.busy:
            self._viewer.submit("show", self._latest)

    def _keep_filming(self, wait: float) -> None:
        while self._filmer and (self._filmer.busy or self._to_film):
            if not self._filmer.busy:
                self._filmer.submit("film", *self._to_film.popleft())
            if not (clip := self._filmer.answer(wait)):
                return
            steps, mp4, gif = clip
            self._folder.videos.mkdir(exist_ok=True)
            write_atomically(self._folder.clip(steps), mp4)
            write_clip(self._folder.tensorboard, steps, gif)
            self._on_clip(steps, self._folder.clip(steps))
