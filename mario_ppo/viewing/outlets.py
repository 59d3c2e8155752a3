"""Where frames and their sound go: an MP4 or GIF file, through the ffmpeg that imageio-ffmpeg ships, or a window."""

import contextlib
import functools
import importlib.util
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import imageio_ffmpeg

from mario_ppo.base.files import replacing
from mario_ppo.base.terminal import pip_install
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError, RunError
from mario_ppo.sound.chip import SAMPLE_RATE, Samples

ENCODINGS = {
    # Browsers play only yuv420p, which halves the colour's resolution, so the picture is doubled first.
    ".mp4": "-vf scale=-2:480:flags=neighbor -c:v libx264 -preset veryfast -pix_fmt yuv420p",
    # One palette for all frames would keep them all in memory. With one each, frames must be stored whole:
    # ffmpeg tells what changed by palette index, and would leave ghosts.
    ".gif": "-vf fps={gif_rate},split[a][b];[a]palettegen=64:stats_mode=single[p];[b][p]paletteuse=dither=none:new=1"
    " -gifflags 0",
}
_MOST_GIF_RATE = 20
_INSTEAD = "use --video to write a file instead"
_LONGEST_CATCH_UP = 0.1  # seconds. A window that has fallen further behind does not hurry to make it all up


class Outlet(Protocol):
    def __call__(self, picture: Bytes, sound: Samples | None = None, /) -> None:
        """Takes one frame: its RGB picture, and its sound if it has any."""


@contextlib.contextmanager
def video_file(path: Path, rate: float) -> Iterator[Outlet]:
    """`rate` frames make a second. The pictures are encoded as they come, and joined to the sound at the end."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        pictures, track = Path(folder, f"pictures{path.suffix.lower()}"), Path(folder, "sound")
        is_gif, encoders, count = pictures.suffix == ".gif", list["subprocess.Popen[bytes]"](), 0
        samples = stack.enter_context(track.open("wb"))

        def add(picture: Bytes, sound: Samples | None = None) -> None:
            nonlocal count
            if not encoders:
                encoders.append(stack.enter_context(_start_encoder(pictures, picture, rate)))
            with contextlib.suppress(BrokenPipeError):  # the cause is reported below
                assert encoders[0].stdin
                encoders[0].stdin.write(picture.tobytes())
            if sound is not None and not is_gif:
                samples.seek(count * sound.nbytes)  # which leaves silence for any frames that had no sound
                samples.write(sound.tobytes())
            count += 1

        yield add
        if not encoders:
            raise InputError(f"there is no frame to put in {path}: give a replay with at least one step")
        _finish(encoders[0], path)
        samples.close()
        with replacing(path) as partial:
            if is_gif:
                shutil.copyfile(pictures, partial)
                return
            sound = [*f"-f s16le -ar {SAMPLE_RATE} -i".split(), f"file:{track}"] if track.stat().st_size else []
            joining = ["-c:v", "copy", "-c:a", "aac", "-b:a", "96k", "-movflags", "+faststart", f"file:{partial}"]
            _finish(stack.enter_context(_ffmpeg("-i", f"file:{pictures}", *sound, *joining)), path)


def _start_encoder(path: Path, picture: Bytes, rate: float) -> "subprocess.Popen[bytes]":
    source = f"-f rawvideo -pix_fmt rgb24 -s {picture.shape[1]}x{picture.shape[0]} -r {rate} -i -"
    encoding = ENCODINGS[path.suffix].format(gif_rate=rate / math.ceil(rate / _MOST_GIF_RATE))  # an even pace
    return _ffmpeg(*source.split(), *encoding.split(), f"file:{path}")


def _ffmpeg(*words: str) -> "subprocess.Popen[bytes]":
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-loglevel", "error", *words]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)


def _finish(ffmpeg: "subprocess.Popen[bytes]", path: Path) -> None:
    complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
    if ffmpeg.returncode:
        raise RunError(f"ffmpeg could not write {path} ({complaint[-200:]}): check the free disk space")


class WindowClosed(Exception):
    """The user closed it."""


def has_display() -> bool:
    names = "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"
    return sys.platform in ("win32", "darwin") or any(os.environ.get(name) for name in names)


def _lacking() -> str:
    if not has_display():
        return "there is no display"
    return "" if importlib.util.find_spec("pygame") else f"a window needs pygame (run {pip_install('pygame-ce')})"


def check_window() -> None:
    """For a process that may not be the one to open the window, so it leaves the display alone."""
    if lacking := _lacking():
        raise InputError(f"--render cannot be used, as {lacking}: {_INSTEAD}")


def why_no_window() -> str:
    """What keeps a window from opening, or nothing if one can."""
    return _lacking() or ("" if _open_display() else "the display cannot be opened")


def _open_display() -> bool:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    import pygame

    with contextlib.suppress(pygame.error):
        pygame.display.init()
    return pygame.display.get_init() and pygame.display.get_driver() != "offscreen"


def set_title(title: str) -> None:
    import pygame

    pygame.display.set_caption(title)


@contextlib.contextmanager
def window(title: str, rate: float, on_key: Callable[[str, bool], None] | None = None) -> Iterator[Outlet]:
    """Shows `rate` frames in a second, or raises WindowClosed.

    After each frame, `on_key` is told the name of every key that has moved, and whether it is down.
    """
    if not _open_display():
        raise InputError(f"the display cannot be opened: check DISPLAY, or {_INSTEAD}")
    import pygame

    from mario_ppo.viewing.devices import Keys, Speaker

    due = time.perf_counter()

    def show(picture: Bytes, sound: Samples | None = None) -> None:
        nonlocal due
        size = picture.shape[1] * 480 // picture.shape[0], 480
        surface = pygame.display.get_surface() or pygame.display.set_mode(size)
        pygame.transform.scale(pygame.surfarray.make_surface(picture.swapaxes(0, 1)).convert(), size, surface)
        pygame.display.flip()
        if sound is not None:
            speaker().play(sound)
        # pygame's own clock counts whole milliseconds, and would outrun the sound at 60 frames a second.
        due = max(due + 1 / rate, time.perf_counter() - _LONGEST_CATCH_UP)
        time.sleep(max(due - time.perf_counter(), 0))
        for event in pygame.event.get():
            if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                raise WindowClosed
            if on_key:
                for name, is_down in keys.moved_by(event):
                    on_key(name, is_down)

    with contextlib.ExitStack() as stack:
        stack.callback(pygame.display.quit)
        keys = stack.enter_context(contextlib.closing(Keys()))
        speaker = functools.cache(lambda: stack.enter_context(contextlib.closing(Speaker())))  # opened when needed
        set_title(title)
        yield show
