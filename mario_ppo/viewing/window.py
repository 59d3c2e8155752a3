"""A window that shows frames at the game's speed."""

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator

from mario_ppo.base.terminal import pip_install
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError

_INSTEAD = "use --video to write a file instead"


class WindowClosed(Exception):
    """The user closed it."""


def has_display() -> bool:
    names = "DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"
    return sys.platform in ("win32", "darwin") or any(os.environ.get(name) for name in names)


def check_window() -> None:
    if not has_display():
        raise InputError(f"--render needs a display, and there is none: {_INSTEAD}")
    if not importlib.util.find_spec("pygame"):
        raise InputError(f"--render needs the render extra: run {pip_install('pygame-ce')}, or {_INSTEAD}")


def why_no_window() -> str:
    """What keeps a window from opening, or nothing if one can."""
    if not has_display():
        return "there is no display"
    if not importlib.util.find_spec("pygame"):
        return f"a window needs pygame ({pip_install('pygame-ce')})"
    return "" if _open_display() else "the display cannot be opened"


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
