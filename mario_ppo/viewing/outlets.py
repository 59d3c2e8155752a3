"""Where frames go: an MP4 or GIF file, through the ffmpeg that imageio-ffmpeg ships, or a window."""

import contextlib
import importlib.util
import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import imageio_ffmpeg

from mario_ppo.base.files import replacing
from mario_ppo.base.terminal import pip_install
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError, RunError

ENCODINGS = {
    # Browsers play only yuv420p, which halves the colour's resolution, so the picture is doubled first.
    ".mp4": "-vf scale=-2:480:flags=neighbor -c:v libx264 -preset veryfast -pix_fmt yuv420p -movflags +faststart",
    # One palette for all frames would keep them all in memory. With one each, frames must be stored whole:
    # ffmpeg tells what changed by palette index, and would leave ghosts.
    ".gif": "-vf fps={gif_rate},split[a][b];[a]palettegen=64:stats_mode=single[p];[b][p]paletteuse=dither=none:new=1"
    " -gifflags 0",
}
_MOST_GIF_RATE = 20
_INSTEAD = "use --video to write a file instead"


@contextlib.contextmanager
def video_file(path: Path, rate: float) -> Iterator[Callable[[Bytes], None]]:
    """Gives a function that adds one RGB frame, of which `rate` make a second."""
    with replacing(path) as partial, contextlib.ExitStack() as stack:
        encoders: list[subprocess.Popen[bytes]] = []

        def add(frame: Bytes) -> None:
            if not encoders:
                encoders.append(stack.enter_context(_start_encoder(partial, frame, rate)))
            with contextlib.suppress(BrokenPipeError):  # the cause is reported below
                assert encoders[0].stdin
                encoders[0].stdin.write(frame.tobytes())

        yield add
        if not encoders:
            raise InputError(f"there is no frame to put in {path}: give a replay with at least one step")
        complaint = encoders[0].communicate()[1].decode(errors="replace").strip()
        if encoders[0].returncode:
            raise RunError(f"ffmpeg could not write {path} ({complaint[-200:]}): check the free disk space")


def _start_encoder(path: Path, frame: Bytes, rate: float) -> "subprocess.Popen[bytes]":
    source = f"-f rawvideo -pix_fmt rgb24 -s {frame.shape[1]}x{frame.shape[0]} -r {rate} -i -"
    encoding = ENCODINGS[path.suffix.lower()].format(gif_rate=rate / math.ceil(rate / _MOST_GIF_RATE))  # an even pace
    options = f"-y -loglevel error {source} {encoding}".split()
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *options, f"file:{path}"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)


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
def window(
    title: str, rate: float, on_key: Callable[[str, bool], None] | None = None
) -> Iterator[Callable[[Bytes], None]]:
    """Gives a function that shows one RGB frame, `rate` times a second at most, or raises WindowClosed.

    After each frame, `on_key` is told the name of every key that has moved, and whether it went down.
    """
    if not _open_display():
        raise InputError(f"the display cannot be opened: check DISPLAY, or {_INSTEAD}")
    import pygame

    set_title(title)
    clock = pygame.time.Clock()

    def show(frame: Bytes) -> None:
        size = frame.shape[1] * 480 // frame.shape[0], 480
        surface = pygame.display.get_surface() or pygame.display.set_mode(size)
        pygame.transform.scale(pygame.surfarray.make_surface(frame.swapaxes(0, 1)).convert(), size, surface)
        pygame.display.flip()
        clock.tick(rate)
        for event in pygame.event.get():
            if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                raise WindowClosed
            if on_key and event.type in (pygame.KEYDOWN, pygame.KEYUP):
                on_key(pygame.key.name(event.key), event.type == pygame.KEYDOWN)

    try:
        yield show
    finally:
        pygame.display.quit()
